"""Finding out, on held-out video, whether a quicker precision picks float32's phases."""

from collections.abc import Sequence

import numpy as np
import torch
from mmengine.device import get_device

from mmreswvl.datasets.videos import FilmedVideo, LabelledVideo
from mmreswvl.engine.features import Features
from mmreswvl.engine.fitting import Fit
from mmreswvl.errors import DivergedError
from mmreswvl.inference.precisions import MIN_AGREEMENT, MIN_STEPS, quick_precisions

MAX_STEPS, MAX_VIDEOS = 2400, 6


class PrecisionTrial:
    """Tallies the fits that are added, each on the videos that it has not seen.

    Of longer material it takes one stretch from each of a few videos, early to late.
    """

    def __init__(self, held_out: Sequence[LabelledVideo]) -> None:
        videos = [video for video in held_out if isinstance(video, FilmedVideo)]
        self.stretches = _stretches(videos)
        self.planned = sum(len(self._labelled(v)) for v in videos if v.name in self.stretches)
        self.trials: dict[str, list[int]] = {}

    def add(self, fit: Fit, held_out: Sequence[LabelledVideo]) -> None:
        if fit.features is None or self.planned < MIN_STEPS:
            return
        for device in dict.fromkeys(["cpu", get_device()]):
            for precision in quick_precisions(device):
                for video in held_out:
                    if isinstance(video, FilmedVideo) and self._is_worth_trying(video, precision):
                        self._try(fit, fit.features, video, device, precision)

    def _is_worth_trying(self, video: FilmedVideo, precision: str) -> bool:
        agreed, steps = self.trials.get(precision, (0, 0))
        has_failed = 100 * (steps - agreed) > (100 - MIN_AGREEMENT) * self.planned
        return video.name in self.stretches and not has_failed

    def _try(
        self, fit: Fit, features: Features, video: FilmedVideo, device: str, precision: str
    ) -> None:
        rounded = fit.int8_weights if precision == "int8" else {}
        if precision == "int8" and not rounded:
            return
        stretch, steps = self.stretches[video.name], self._labelled(video)
        (encoded,) = features.of_cached_frames([video])
        exact = encoded.features()[: stretch.stop]
        quick = exact.copy()
        tally = self.trials.setdefault(precision, [0, 0])
        tally[1] += len(steps)
        try:
            quick[stretch.start :] = features.reduced(video, stretch, device, precision, rounded)
        except DivergedError:  # float16 overflows on some encoders.
            return
        first, second = (
            fit.heads.online.probabilities(torch.from_numpy(rows)).argmax(1)[steps]
            for rows in (exact, quick)
        )
        tally[0] += int((first == second).sum())

    def _labelled(self, video: FilmedVideo) -> np.ndarray:
        steps = np.array(self.stretches[video.name])
        return steps[video.labels[steps] >= 0]


def _stretches(videos: Sequence[FilmedVideo]) -> dict[str, range]:
    if sum(len(video.labels) for video in videos) <= MAX_STEPS:
        return {video.name: range(len(video.labels)) for video in videos}
    places = np.linspace(0, len(videos) - 1, min(len(videos), MAX_VIDEOS)).round().astype(int)
    stretches = {}
    for number, place in enumerate(places):
        video = videos[place]
        length = min(MAX_STEPS // len(places), len(video.labels))
        start = round((len(video.labels) - length) * (number + 0.5) / len(places))
        stretches[video.name] = range(start, start + length)
    return stretches
