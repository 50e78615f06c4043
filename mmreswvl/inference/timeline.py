"""What a model says about a whole recording."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.evaluation import find_runs


@dataclass(frozen=True)
class Segment:
    """A stretch of one phase; `end_s` is exclusive."""

    phase: str
    start_s: int
    end_s: int


@dataclass(frozen=True, eq=False)
class Timeline:
    """The probability of each phase at each second, (T, P), and what follows from it."""

    probabilities: np.ndarray
    phases: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.probabilities.shape[1:] != (len(self.phases),) or not len(self.probabilities):
            raise InputError(
                f"a timeline takes one or more rows of {len(self.phases)} probabilities, "
                f"not an array of shape {self.probabilities.shape}"
            )

    @cached_property
    def labels(self) -> np.ndarray:
        """The number of each second's most probable phase."""
        return self.probabilities.argmax(axis=1)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each second's most probable phase."""
        return self.probabilities.max(axis=1)

    @property
    def segments(self) -> list[Segment]:
        """The stretches of one phase, in order and without gaps."""
        return [
            Segment(self.phases[label], int(start), int(end))
            for label, start, end in zip(*find_runs(self.labels), strict=True)
        ]

    @property
    def durations_s(self) -> dict[str, int]:
        """Each phase's seconds in all, 0 for one that was not seen."""
        seconds = np.bincount(self.labels, minlength=len(self.phases))
        return dict(zip(self.phases, seconds.tolist(), strict=True))
