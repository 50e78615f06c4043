"""Which frame is on screen at each sampling instant."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np

from mmreswvl.video.pixels import Display


class Clock:
    """Counts sampling instants along one video, whose `first` tick lies at `offset_s`."""

    def __init__(
        self, fps: Fraction, tick_s: Fraction, first: int, offset_s: Fraction = Fraction(0)
    ) -> None:
        # Fine ticks hold rounded times; coarse ones count whole frames and are exact.
        rounding = Fraction(1, 2) if tick_s <= Fraction(1, 1000) else 0
        slope = tick_s * fps
        intercept = offset_s * fps - (first + rounding) * slope
        # Integers keep this exact, and far quicker than fractions.
        self._slope = slope.numerator * intercept.denominator
        self._intercept = intercept.numerator * slope.denominator
        self._divisor = slope.denominator * intercept.denominator

    def instants_before(self, pts: int) -> int:
        return -(-(pts * self._slope + self._intercept) // self._divisor)


class Screen:
    """Is shown frames in order, and yields the picture at each instant as soon as it is certain."""

    def __init__(self) -> None:
        self._taken = 0
        self._shown: tuple[Display, av.VideoFrame] | None = None

    @property
    def pts(self) -> int | None:
        """The timestamp of the frame on screen."""
        return self._shown[1].pts if self._shown else None

    def play(self, frames: Iterable[av.VideoFrame], clock: Clock) -> Iterator[np.ndarray]:
        display = None
        for frame in frames:
            assert frame.pts is not None
            yield from self.hold(clock.instants_before(frame.pts))
            display = display or Display(frame)
            self._shown = display, frame
            yield from self.hold(clock.instants_before(frame.pts + 1))

    def hold(self, instants: int) -> Iterator[np.ndarray]:
        """Keep the present frame on screen until `instants` pictures have been taken in all."""
        while self._shown and self._taken < instants:
            display, frame = self._shown
            self._taken += 1
            yield display.show(frame)
