"""How many frames make a second, for tables that count in frames."""

from collections.abc import Callable
from dataclasses import dataclass

from mmreswvl.annotations.labels import MAX_MISMATCH_S, VideoLabels
from mmreswvl.annotations.tracks import FrameColumn
from mmreswvl.errors import InputError

BENCHMARK_FPS = 25
_USUAL_FPS = (24, 25, 30, 50, 60)
# Four hours as seconds and ten minutes as frames: the benchmarks' videos all lie between.
_TOO_MANY_FOR_SECONDS = 15_000


def stated_rate(frames: FrameColumn, fps: float | None) -> float:
    """The rate that the user gave, or that of a file with one row a second."""
    if fps is None and frames.step not in _USUAL_FPS:
        raise InputError(
            f"{frames.table.place()}: counts frames, but not how many make a second; "
            "give --fps (--fps 1 if the rows count seconds)"
        )
    return fps or frames.step or 1


@dataclass
class ScoredRates:
    """The rate of either side of a comparison, where one `--fps` cannot serve both."""

    fps: float | None
    benchmark_rate: int | None
    """Rows a second in the benchmark's own label files."""
    other_side: Callable[[str], VideoLabels | None]

    def __call__(self, frames: FrameColumn) -> float:
        other = self.other_side(frames.video)
        if other is not None and frames.step is not None:
            for rate in filter(None, (self.fps, BENCHMARK_FPS, frames.step)):
                if abs(frames.length / rate - other.duration_s) <= MAX_MISMATCH_S:
                    return rate
        if self.fps is not None or self.benchmark_rate is None:
            return stated_rate(frames, self.fps)
        if frames.step != 1 or frames.length > _TOO_MANY_FOR_SECONDS:
            return BENCHMARK_FPS
        has_names = not any(text.isdecimal() for text in frames.table.texts("phase")[1])
        return self.benchmark_rate if frames.table.has_header and has_names else 1
