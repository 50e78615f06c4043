"""From the heads' probabilities to the results with the workflow prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmreswvl.inference.calibration import fit_temperature, soften
from mmreswvl.inference.prior import WorkflowPrior


@dataclass(frozen=True)
class Guess:
    """What a model says about a labelled video that it has not seen. Each array is (T, P)."""

    name: str
    labels: np.ndarray
    online: np.ndarray
    reversed: np.ndarray | None = None
    """From the head that reads the recording backwards; in the recording's order."""
    frame_scores: np.ndarray | None = None
    """From stage 1's classifier."""

    def softened(self, temperature: float) -> "Guess":
        return replace(self, online=soften(self.online, temperature))


@dataclass(frozen=True)
class Readout:
    """A prior for the past alone and one for the whole recording, with their temperatures."""

    prior: WorkflowPrior
    offline_prior: WorkflowPrior
    prior_temperature: float = 1
    offline_temperature: float = 1

    @classmethod
    def tune(cls, prior: WorkflowPrior, guesses: Sequence[Guess]) -> "Readout":
        """Set everything on held-out guesses. Without any, the priors change nothing."""
        labels = [guess.labels for guess in guesses]
        online = [guess.online for guess in guesses]
        both = [_both_ways(guess.online, guess.reversed) for guess in guesses]
        offline_prior = online_prior = prior.tune(online, labels)
        if any(guess.reversed is not None for guess in guesses):
            offline_prior = prior.tune(both, labels)
        return cls(
            online_prior,
            offline_prior,
            fit_temperature(list(map(online_prior.filter, online)), labels),
            fit_temperature(list(map(offline_prior.smooth, both)), labels),
        )

    def with_prior(self, online: np.ndarray) -> np.ndarray:
        """(T, P), each step given the steps up to its own."""
        return soften(self.prior.filter(online), self.prior_temperature)

    def step(self, online: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`with_prior` for one step."""
        corrected, state = self.prior.step(online, state)
        return soften(corrected, self.prior_temperature), state

    def offline(self, online: np.ndarray, reversed: np.ndarray | None) -> np.ndarray:
        """(T, P), given the whole recording."""
        smoothed = self.offline_prior.smooth(_both_ways(online, reversed))
        return soften(smoothed, self.offline_temperature)

    def to_dicts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The `prior` and the `readout` of a model file."""
        rest = {**vars(self), "offline_prior": self.offline_prior.to_dict()}
        return rest.pop("prior").to_dict(), rest

    @classmethod
    def from_dicts(cls, prior: Mapping[str, Any], rest: Mapping[str, Any]) -> "Readout":
        offline_prior = WorkflowPrior.from_dict(rest.get("offline_prior", prior))
        return cls(WorkflowPrior.from_dict(prior), **{**rest, "offline_prior": offline_prior})


def _both_ways(online: np.ndarray, reversed: np.ndarray | None) -> np.ndarray:
    """The geometric mean of what the past and the future say."""
    if reversed is None:
        return online
    product = np.sqrt(online.astype(np.float64) * reversed) + 1e-30
    return (product / product.sum(1, keepdims=True)).astype(online.dtype)
