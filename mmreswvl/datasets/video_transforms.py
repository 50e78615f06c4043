"""Stage 2's transforms, on whole videos."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmaction.registry import TRANSFORMS
from mmaction.structures import ActionDataSample
from mmcv.transforms import BaseTransform

from mmreswvl.video import Recording
from mmreswvl.video.view import View


def _take(results: dict[str, Any], steps: np.ndarray) -> dict[str, Any]:
    """Those steps of a video, unless none of them has a label to learn from."""
    labels = results["label"][steps]
    if labels.max() < 0:
        return results
    return {**results, "video": results["video"][steps], "label": labels}


@TRANSFORMS.register_module()
class LoadFeatures(BaseTransform):
    """Needs `source`, which `TwoStageRunner` provides. Adds `video`: its features, (T, D)."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        return {**results, "video": results["source"].features()}


@TRANSFORMS.register_module()
class RandomTimeStretch(BaseTransform):
    """Plays a video up to `max_factor` times faster or slower. Changes `video` and `label`."""

    def __init__(self, max_factor: float = 2.0) -> None:
        self.max_factor = max_factor

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        length = len(results["video"])
        stretched = max(round(length * self.max_factor ** np.random.uniform(-1, 1)), 1)
        steps = (np.arange(stretched) + np.random.random()) * length / stretched
        return _take(results, steps.astype(int))


@TRANSFORMS.register_module()
class RandomStart(BaseTransform):
    """With probability `chance`, starts a video anywhere, as a recorder switched on late does.

    A head that knows the elapsed time learns from this not to rely on it.
    """

    def __init__(self, chance: float = 0.25) -> None:
        self.chance = chance

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if np.random.random() >= self.chance:
            return results
        length = len(results["video"])
        return _take(results, np.arange(np.random.randint(length), length))


@TRANSFORMS.register_module()
class ReverseTime(BaseTransform):
    """Plays a video backwards. Changes `video` and `label`."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        return _take(results, np.arange(len(results["video"]))[::-1])


@TRANSFORMS.register_module()
class SampleVideo(BaseTransform):
    """Needs `filename`. Adds `video`: its frames as the frame cache has them, (T, H, W, 3)."""

    def __init__(
        self, sample_rate: float = 1, crop: bool = False, blank: Sequence[Sequence[float]] = ()
    ) -> None:
        self.view = View(sample_rate, crop, blank)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        path = Path(results["filename"])
        pictures = self.view.pictures(Recording(path.stem, (path,)))
        return {**results, "video": np.stack([picture.pixels for picture in pictures])}


@TRANSFORMS.register_module()
class PackVideo(BaseTransform):
    """Packs `video`, and `label` and `video_id` if there, for `TemporalPhaseRecognizer`."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        sample = ActionDataSample(metainfo={"video_id": results.get("video_id")})
        if "label" in results:
            sample.set_gt_label(results["label"])
        return {"inputs": torch.from_numpy(results["video"]), "data_samples": sample}
