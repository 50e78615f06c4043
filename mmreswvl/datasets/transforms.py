"""The transforms that MMAction2 lacks."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmaction.registry import TRANSFORMS
from mmaction.structures import ActionDataSample
from mmcv.transforms import BaseTransform

from mmreswvl.datasets.features import FeatureCache
from mmreswvl.video import Recording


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
    """

    def __init__(
        self,
        size: int = 224,
        flip_ratio: float = 0.5,
        shift: float = 0.1,
        scale: tuple[float, float] = (0.9, 1.2),
        degrees: float = 15,
    ) -> None:
        self.size, self.flip_ratio = size, flip_ratio
        self.shift, self.scale, self.degrees = shift, scale, degrees

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        extent = np.array(results["imgs"][0].shape[1::-1])
        angle = np.random.uniform(-self.degrees, self.degrees)
        warp = cv2.getRotationMatrix2D((0, 0), angle, np.random.uniform(*self.scale))
        if np.random.random() < self.flip_ratio:
            warp[:, 0] *= -1
        centre = (extent - 1) / 2 + extent * np.random.uniform(-self.shift, self.shift, 2)
        warp[:, 2] = (self.size - 1) / 2 - warp[:, :2] @ centre
        results["img_shape"] = shape = (self.size, self.size)
        results["imgs"] = [cv2.warpAffine(image, warp, shape) for image in results["imgs"]]
        return results


@TRANSFORMS.register_module()
class LoadFeatures(BaseTransform):
    """Needs `frames_key`. Adds `video`: its cached features, (T, D).

    `TwoStageRunner` sets `folder` to that of its own encoder.
    """

    def __init__(self, folder: str) -> None:
        self.cache = FeatureCache(Path(folder))

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        return {**results, "video": self.cache.read(results["frames_key"])}


@TRANSFORMS.register_module()
class RandomTimeStretch(BaseTransform):
    """Plays a video up to `max_factor` times faster or slower. Changes `video` and `label`."""

    def __init__(self, max_factor: float = 2.0) -> None:
        self.max_factor = max_factor

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        length = len(results["video"])
        stretched = max(round(length * self.max_factor ** np.random.uniform(-1, 1)), 1)
        seconds = ((np.arange(stretched) + np.random.random()) * length / stretched).astype(int)
        labels = results["label"][seconds]
        if labels.max() < 0:  # Every labelled second was skipped.
            return results
        return {**results, "video": results["video"][seconds], "label": labels}


@TRANSFORMS.register_module()
class SampleVideo(BaseTransform):
    """Needs `filename`. Adds `video`: its frames as the frame cache has them, (T, H, W, 3)."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        path = Path(results["filename"])
        return {**results, "video": np.stack(list(Recording(path.stem, (path,)).frames()))}


@TRANSFORMS.register_module()
class PackVideo(BaseTransform):
    """Packs `video`, and `label` and `video_id` if there, for `TemporalPhaseRecognizer`."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        sample = ActionDataSample(metainfo={"video_id": results.get("video_id")})
        if "label" in results:
            sample.set_gt_label(results["label"])
        return {"inputs": torch.from_numpy(results["video"]), "data_samples": sample}
