"""Making a model's confidence equal how often it is right."""

from collections.abc import Sequence

import numpy as np

# Held-out cases are few, so they may sharpen a model only a little.
TEMPERATURES = (0.7, 50.0)
_LEAST = 1e-37  # About the least that float32 holds.


def soften(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Divide the log-probabilities (..., P) by a temperature. No phase changes its rank."""
    if temperature == 1:
        return probabilities
    logits = np.log(np.maximum(probabilities, _LEAST)) / temperature
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def fit_temperature(probabilities: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> float:
    """The temperature at which mean confidence equals accuracy, both as means over the videos."""
    from scipy.optimize import brentq  # slow to import, and `predict` does not need it

    videos = [(p[y >= 0], y[y >= 0]) for p, y in zip(probabilities, labels, strict=True)]
    if not videos:
        return 1.0
    accuracy = np.mean([np.mean(p.argmax(1) == y) for p, y in videos])

    def overconfidence(temperature: float) -> float:
        return float(np.mean([soften(p, temperature).max(1).mean() for p, _ in videos]) - accuracy)

    lowest, highest = TEMPERATURES
    if overconfidence(lowest) <= 0:
        return lowest
    if overconfidence(highest) >= 0:
        return highest
    return round(brentq(overconfidence, lowest, highest, xtol=1e-3), 3)
