"""One video as the score page shows it: its ribbons, their time axis, and its longest errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmreswvl.evaluation import find_runs
from mmreswvl.steps import clock

ERRORS_SHOWN = 3
_TICKS = 8
_TICK_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


class Error(NamedTuple):
    """Steps from `start` up to `end` that have one phase as label and another as prediction."""

    start: int
    end: int
    labelled: int
    predicted: int


@dataclass(frozen=True)
class VideoRibbons:
    name: str
    labels: np.ndarray
    predictions: Mapping[str, np.ndarray]
    sample_rate: float

    def clock(self, steps: int) -> str:
        return short_clock(steps / self.sample_rate)

    def duration(self, steps: int) -> str:
        seconds = round(steps / self.sample_rate, 2)
        return (
            f"{seconds:g} s" if seconds < 60 else "{} min {} s".format(*divmod(round(seconds), 60))
        )

    def ticks(self) -> list[tuple[float, str]]:
        """Round times, each with its place in percent of the ribbon."""
        length_s = len(self.labels) / self.sample_rate
        hours = 3600 * np.ceil(length_s / _TICKS / 3600)
        gap_s = next((gap for gap in _TICK_S if gap * _TICKS >= length_s), hours)
        # The last one leaves room for its text.
        times_s = np.arange(0, 0.95 * length_s, gap_s).tolist()
        return [(round(100 * time_s / length_s, 2), short_clock(time_s)) for time_s in times_s]

    def longest_errors(self, method: str) -> list[Error]:
        """The longest first. Steps where either side has no phase are not scored, so no error."""
        labels, predicted = self.labels, self.predictions[method]
        is_wrong = (labels != predicted) & (labels >= 0) & (predicted >= 0)
        pairs = labels.astype(np.int64) * (int(predicted.max()) + 1) + predicted
        runs = find_runs(np.where(is_wrong, pairs, -1))
        starts, ends = runs.starts[runs.values >= 0], runs.ends[runs.values >= 0]
        longest = np.argsort(starts - ends, kind="stable")[:ERRORS_SHOWN]
        return [
            Error(start, end, int(labels[start]), int(predicted[start]))
            for start, end in zip(starts[longest].tolist(), ends[longest].tolist(), strict=True)
        ]


def short_clock(time_s: float) -> str:
    """A time as a player shows it, to a tenth of a second: 0:07.5, 12:00, 1:02:03."""
    return clock(round(time_s, 1)).removeprefix("00:").removeprefix("0")


def strokes(labels: np.ndarray) -> dict[int, str]:
    """For each label, an SVG line over its steps: `m` skips steps and `h` draws them.

    That is half the size of filled boxes, which counts on a page of hundreds of videos.
    """
    lines: dict[int, str] = {}
    reached: dict[int, int] = {}
    for label, start, end in zip(*(part.tolist() for part in find_runs(labels)), strict=True):
        lines[label] = lines.get(label, "") + f"m{start - reached.get(label, 0)} 0h{end - start}"
        reached[label] = end
    return lines
