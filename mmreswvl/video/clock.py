"""Which frame is on screen at each sampling instant."""

import sys
from collections.abc import Iterable, Iterator
from copy import copy
from enum import Enum
from fractions import Fraction

import av
import numpy as np

from mmreswvl.video.decoding import Gap
from mmreswvl.video.pixels import Display, look_alike
from mmreswvl.video.timing import TimeAxis

MIN_HOLE_FRAMES = 10


class Blank(Enum):
    """Why there is no picture."""

    DAMAGED = "damaged"
    NOT_RECORDED = "not recorded"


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
        self._first, self._limit = -sys.maxsize, sys.maxsize

    def instants_before(self, pts: int) -> int:
        instants = -(-(pts * self._slope + self._intercept) // self._divisor)
        return min(max(instants, self._first), self._limit)

    def within(self, first: int, limit: int) -> "Clock":
        """A clock with only the instants from `first` up to `limit`."""
        clock = copy(self)
        clock._first, clock._limit = first, limit
        return clock


class Screen:
    """Is shown frames in order, and yields the picture at each instant as soon as it is certain.

    With a `size`, the pictures are shrunk to it.
    """

    def __init__(self, first_instant: int = 0, size: int | None = None) -> None:
        self.size = size
        self.limit = sys.maxsize  # no more instants than these are taken
        self.taken = first_instant
        self._shown: tuple[Display, av.VideoFrame] | Blank = Blank.DAMAGED

    def play(
        self,
        frames: Iterable[av.VideoFrame | Gap],
        clock: Clock,
        axis: TimeAxis,
        display: Display | None = None,
    ) -> Iterator[np.ndarray | Blank]:
        previous = None
        for frame in frames:
            assert frame.pts is not None
            if previous and (start := _start_of_hole(previous, frame, axis)) is not None:
                yield from self.blank(clock.instants_before(start), Blank.NOT_RECORDED)
            if isinstance(frame, Gap):
                yield from self.blank(clock.instants_before(frame.pts), Blank.DAMAGED)
                previous = None
                continue
            yield from self.hold(clock.instants_before(frame.pts))
            display = display or Display(frame)
            self._shown, previous = (display, frame), frame
            yield from self.hold(clock.instants_before(frame.pts + 1))

    def blank(self, instant: int, cause: Blank) -> Iterator[np.ndarray | Blank]:
        """Show no picture from an instant on."""
        yield from self.hold(instant)
        self._shown = cause

    def hold(self, instants: int) -> Iterator[np.ndarray | Blank]:
        """Keep the screen as it is until `instants` have been taken in all."""
        while self.taken < min(instants, self.limit):
            self.taken += 1
            if isinstance(self._shown, Blank):
                yield self._shown
            else:
                display, frame = self._shown
                yield display.show(frame, self.size)


def _start_of_hole(shown: av.VideoFrame, coming: av.VideoFrame | Gap, axis: TimeAxis) -> int | None:
    """A pause is a hole if it breaks a steady rate and the picture has moved on meanwhile."""
    assert shown.pts is not None
    following = axis.after(shown.pts)
    if following is None or following - shown.pts <= axis.min_hole:
        return None
    interval = axis.steady_interval(shown.pts)
    if interval is None or following - shown.pts < MIN_HOLE_FRAMES * interval:
        return None
    if not isinstance(coming, Gap) and look_alike(shown, coming):
        return None
    return shown.pts + interval
