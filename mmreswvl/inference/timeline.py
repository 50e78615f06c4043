"""What a model says about a whole recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mmreswvl.errors import InputError
from mmreswvl.evaluation import find_runs
from mmreswvl.steps import exact_rate, seconds_of

NO_PHASE = -1


@dataclass(frozen=True)
class Segment:
    """A stretch of one phase; `end_s` is exclusive."""

    phase: str
    start_s: float
    end_s: float


class Timeline:
    """The probability of each phase at each step, (T, P), and what follows from it.

    Step k is at k / sample_rate seconds. `missing` marks the steps that had no picture, whose
    probabilities mean nothing, and `unfamiliar` those that are unlike the training video.
    Times and durations are in seconds, and are ints at one step a second.
    """

    def __init__(
        self,
        probabilities: np.ndarray,
        phases: Sequence[str],
        sample_rate: float = 1,
        missing: ArrayLike | None = None,
        unfamiliar: ArrayLike | None = None,
    ) -> None:
        if probabilities.shape[1:] != (len(phases),) or not len(probabilities):
            raise InputError(
                f"a timeline takes one or more rows of {len(phases)} probabilities, "
                f"not an array of shape {probabilities.shape}"
            )
        self.probabilities = probabilities
        self.phases = tuple(phases)
        self.sample_rate = sample_rate
        self.missing = _flags("missing", missing, len(probabilities))
        self.unfamiliar = _flags("unfamiliar", unfamiliar, len(probabilities))
        self._rate = exact_rate(sample_rate)

    def seconds(self, steps: int) -> float:
        """The time of a step, which is also how long that many steps last."""
        return seconds_of(steps, self._rate)

    @cached_property
    def times_s(self) -> np.ndarray:
        """The time of each step."""
        return np.array([self.seconds(step) for step in range(len(self.probabilities))])

    @cached_property
    def labels(self) -> np.ndarray:
        """The number of each step's most probable phase; -1 where it is missing."""
        return np.where(self.missing, NO_PHASE, self.probabilities.argmax(axis=1))

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each step's most probable phase; 0 where it is missing."""
        return np.where(self.missing, 0, self.probabilities.max(axis=1))

    @property
    def segments(self) -> list[Segment]:
        """The stretches of one phase, in order. Only missing steps leave gaps between them."""
        return [
            Segment(self.phases[label], self.seconds(start), self.seconds(end))
            for label, start, end in zip(*find_runs(self.labels), strict=True)
            if label != NO_PHASE
        ]

    @property
    def durations_s(self) -> dict[str, float]:
        """Each phase's seconds in all, 0 for one that was not seen."""
        steps = np.bincount(self.labels[~self.missing], minlength=len(self.phases))
        return dict(zip(self.phases, map(self.seconds, steps), strict=True))

    def stretches_s(self, marked: np.ndarray) -> list[tuple[float, float]]:
        """The start and the exclusive end of each run of marked steps, such as `missing`."""
        return [
            (self.seconds(start), self.seconds(end))
            for is_marked, start, end in zip(*find_runs(marked), strict=True)
            if is_marked
        ]


def _flags(name: str, values: ArrayLike | None, steps: int) -> np.ndarray:
    flags = np.zeros(steps, bool) if values is None else np.asarray(values, bool)
    if flags.shape != (steps,):
        raise InputError(
            f"{name} takes one entry for each of {steps} steps, not an array of shape {flags.shape}"
        )
    return flags
