"""Steps and seconds: step k is k / sample_rate seconds into a recording."""

from fractions import Fraction

from mmreswvl.errors import InputError

MIN_SAMPLE_RATE = 0.1
MAX_SAMPLE_RATE = 30


def exact_rate(sample_rate: float | Fraction) -> Fraction:
    """The rate as a fraction, so that 0.1 means one step in exactly ten seconds."""
    if not MIN_SAMPLE_RATE <= float(sample_rate) <= MAX_SAMPLE_RATE:
        raise InputError(
            f"sample_rate must be from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} frames a second, "
            f"not {sample_rate}"
        )
    return Fraction(float(sample_rate)).limit_denominator(1000)


def seconds_of(steps: int, rate: Fraction) -> float:
    """How long so many steps last: an int at one step a second."""
    if rate == 1:
        return int(steps)
    return int(steps) * rate.denominator / rate.numerator


def clock(time_s: float | Fraction) -> str:
    """A time as hh:mm:ss, and its milliseconds if it has any."""
    seconds, milliseconds = divmod(round(1000 * float(time_s)), 1000)
    whole = f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"
    return f"{whole}.{milliseconds:03d}".rstrip("0") if milliseconds else whole
