"""The time axis: step k lies at k / sample_rate seconds."""

import math
from fractions import Fraction
from functools import cache

from mmreswvl.errors import InputError

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 0.1, 30
ROUNDING_S = 6e-7
"""Times are held to the microsecond, so one that is this close after a step lies on it."""


def checked_rate(sample_rate: object) -> float:
    """The rate as configs and scores show it: a whole one is an int."""
    if (
        isinstance(sample_rate, bool)
        or not isinstance(sample_rate, int | float | Fraction)
        or not MIN_SAMPLE_RATE <= float(sample_rate) <= MAX_SAMPLE_RATE
    ):
        raise InputError(
            f"sample_rate is {sample_rate!r}, but must be a number "
            f"from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}"
        )
    return int(sample_rate) if sample_rate % 1 == 0 else float(sample_rate)


@cache
def exact_rate(sample_rate: float | Fraction) -> Fraction:
    """The rate as a fraction, so that 0.1 means one step in exactly ten seconds."""
    return Fraction(checked_rate(sample_rate)).limit_denominator(1000)


def steps_before(time_s: float, sample_rate: float, rounding_s: float = ROUNDING_S) -> int:
    """How many steps lie before a time, which is the number of the first one that does not."""
    rate = exact_rate(sample_rate)
    return math.ceil((time_s - rounding_s) * rate.numerator / rate.denominator)


def time_of(step: int, sample_rate: float) -> float:
    """A step's time in seconds, to the microsecond; a whole one is an int."""
    rate = exact_rate(sample_rate)
    seconds, rest = divmod(step * rate.denominator, rate.numerator)
    return round(seconds + rest / rate.numerator, 6) if rest else seconds


def seconds_of(steps: int, rate: Fraction) -> float:
    """How long so many steps last, unrounded: an int at one step a second."""
    if rate == 1:
        return int(steps)
    return int(steps) * rate.denominator / rate.numerator


def clock(time_s: float | Fraction) -> str:
    """A time as hh:mm:ss, and its milliseconds if it has any."""
    seconds, milliseconds = divmod(round(1000 * float(time_s)), 1000)
    whole = f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"
    return f"{whole}.{milliseconds:03d}".rstrip("0") if milliseconds else whole
