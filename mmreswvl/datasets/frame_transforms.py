"""Stage 1's transforms that MMAction2 lacks."""

import math
from typing import Any

import cv2
import numpy as np
import torch
from mmaction.registry import TRANSFORMS
from mmaction.structures import ActionDataSample
from mmcv.transforms import BaseTransform


@TRANSFORMS.register_module()
class RandomAffineCrop(BaseTransform):
    """The paper's augmentation in one warp: flip, shift, scale, rotate, then a central crop.

    Needs `imgs`. Changes `imgs` and `img_shape`. All frames of a clip get the same warp.

    Args:
        size: The side of the crop, in pixels.
        flip_ratio: The chance of a horizontal flip.
        shift: The largest shift, as a share of the frame's width and height.
        scale: The least and the greatest magnification.
        degrees: The largest rotation, either way.
        aspect: The largest factor by which width is stretched against height, either way.
    """

    def __init__(
        self,
        size: int = 224,
        flip_ratio: float = 0.5,
        shift: float = 0.1,
        scale: tuple[float, float] = (0.9, 1.2),
        degrees: float = 15,
        aspect: float = 1,
    ) -> None:
        self.size, self.flip_ratio, self.aspect = size, flip_ratio, aspect
        self.shift, self.scale, self.degrees = shift, scale, degrees

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        extent = np.array(results["imgs"][0].shape[1::-1])
        angle = np.random.uniform(-self.degrees, self.degrees)
        warp = cv2.getRotationMatrix2D((0, 0), angle, np.random.uniform(*self.scale))
        if np.random.random() < self.flip_ratio:
            warp[:, 0] *= -1
        if self.aspect != 1:
            stretch = self.aspect ** np.random.uniform(-0.5, 0.5)
            warp[:, :2] *= (stretch, 1 / stretch)
        centre = (extent - 1) / 2 + extent * np.random.uniform(-self.shift, self.shift, 2)
        warp[:, 2] = (self.size - 1) / 2 - warp[:, :2] @ centre
        results["img_shape"] = shape = (self.size, self.size)
        results["imgs"] = [cv2.warpAffine(image, warp, shape) for image in results["imgs"]]
        return results


@TRANSFORMS.register_module()
class RandomColour(BaseTransform):
    """Varies what differs between cameras and light sources. Changes `imgs`, all frames alike.

    Args:
        strength: The largest relative change of brightness, saturation and contrast.
        balance: The same for each colour's gain.
    """

    def __init__(self, strength: float = 0.3, balance: float = 0.1) -> None:
        self.strength, self.balance = strength, balance

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        brightness, saturation, contrast = 1 + np.random.uniform(-self.strength, self.strength, 3)
        gains = brightness * (1 + np.random.uniform(-self.balance, self.balance, 3))
        mixing = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
        grey = (1 - contrast) * brightness * results["imgs"][0].mean()
        matrix = np.column_stack([contrast * mixing, np.full(3, grey)])
        results["imgs"] = [cv2.transform(image, matrix) for image in results["imgs"]]
        return results


@TRANSFORMS.register_module()
class LoadTokens(BaseTransform):
    """A whole pipeline: packs a frame's cached tokens (L, C) for `FramePhaseRecognizer`.

    Args:
        patch_share: Keep only this share of the patch tokens, drawn anew each time. It cuts the
            cost of a step alike, and is the one augmentation that cached tokens allow.
    """

    def __init__(self, patch_share: float = 1.0) -> None:
        self.patch_share = patch_share

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        tokens = np.load(results["tokens"], "r")[results["row"]]
        patches = math.isqrt(len(tokens)) ** 2  # A square of them follows the class tokens.
        kept = np.arange(len(tokens))
        if self.patch_share < 1:
            drawn = np.random.permutation(kept[-patches:])[: math.ceil(self.patch_share * patches)]
            kept = np.append(kept[:-patches], drawn)
        sample = ActionDataSample(metainfo={k: results[k] for k in ("video_id", "timestamp")})
        sample.set_gt_label(results["label"])
        return {"inputs": torch.from_numpy(np.array(tokens[kept])), "data_samples": sample}
