"""Ratios and averages in which NaN marks a value that is not defined."""

import numpy as np
from numpy.typing import ArrayLike


def divide(part: ArrayLike, whole: ArrayLike) -> np.ndarray:
    """Divide without a warning: 0/0 is NaN and x/0 is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.true_divide(part, whole)


def mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The mean of the defined values, NaN where there is none."""
    return divide(np.nansum(values, axis), np.sum(~np.isnan(values), axis))


def spread(values: np.ndarray) -> float:
    """The standard deviation of the defined values with n - 1, NaN for fewer than two."""
    defined = values[~np.isnan(values)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan


def harmonic_mean(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """F1 from precision and recall; 0 where either is 0."""
    return np.where((a == 0) | (b == 0), 0.0, divide(2 * a * b, a + b))


def plain(value: float | np.ndarray) -> float | None:
    """A number as JSON holds it."""
    number = float(value)
    return None if number != number else number
