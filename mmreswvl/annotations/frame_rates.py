"""How many frames make a second, for files that count in frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mmreswvl.annotations.labels import MAX_MISMATCH_S
from mmreswvl.annotations.tracks import FrameColumn
from mmreswvl.errors import InputError

BENCHMARK_FPS = 25
_USUAL_FPS = (24, 25, 30, 50, 60)
# Four hours as seconds and ten minutes as frames: the benchmarks' videos all lie between.
_TOO_MANY_FOR_SECONDS = 15_000


def stated_rate(frames: FrameColumn, fps: float | None) -> float:
    """The rate that the user gave, the format's usual one, or that of one row a second."""
    rate = fps or frames.usual_fps or (frames.step if frames.step in _USUAL_FPS else None)
    if rate is None:
        raise InputError(
            f"{frames.source.path}: counts frames, but not how many make a second; "
            f"give --fps ({frames.advice})"
        )
    return rate


@dataclass
class ScoredRates:
    """The rate of either side of a comparison, where one `--fps` cannot serve both."""

    fps: float | None
    benchmark_rate: int | None
    """Rows a second in the benchmark's own label files."""
    other_side_s: Callable[[Sequence[str]], float | None]
    """How long the video of these names lasts on the other side."""

    def __call__(self, frames: FrameColumn) -> float:
        if frames.step is not None:
            if other_s := self.other_side_s(frames.names):
                for rate in filter(None, (self.fps, BENCHMARK_FPS, frames.step)):
                    if abs(frames.length / rate - other_s) <= MAX_MISMATCH_S:
                        return rate
        elif self.fps and frames.usual_fps and (other_s := self.other_side_s(frames.names)):
            # Intervals may end early, so all that can be told is that they run too long.
            limit_s = other_s + MAX_MISMATCH_S
            if frames.length / frames.usual_fps <= limit_s < frames.length / self.fps:
                return frames.usual_fps
        if self.fps or frames.usual_fps or self.benchmark_rate is None:
            return stated_rate(frames, self.fps)
        if frames.step != 1 or frames.length > _TOO_MANY_FOR_SECONDS:
            return BENCHMARK_FPS
        return self.benchmark_rate if frames.names_phases else 1
