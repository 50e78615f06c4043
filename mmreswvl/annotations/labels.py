"""A video's labels: an int64 array whose k-th entry is the phase at step k."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Both stay on the time axis, but out of losses and scores. An excluded frame is never stored.
UNLABELLED = -1
EXCLUDED = -2

MAX_MISMATCH_S = 2


@dataclass(frozen=True)
class VideoLabels:
    """The labels of one video, as far as its annotations go."""

    labels: np.ndarray
    path: Path
    duration_s: float
    open_ended: bool = False
    """Whether the video may go on after the annotations, as after a last interval."""
    afterwards: int = UNLABELLED
    """The label of the steps after the annotations: a last start without an end runs on."""
    excluded_s: Sequence[range] = ()
    """The whole seconds whose frames are never stored, which may reach past the video's end."""

    def lasting(self, steps: int) -> np.ndarray:
        """The labels, cut or padded to a length."""
        missing = max(steps - len(self.labels), 0)
        return np.pad(self.labels[:steps], (0, missing), constant_values=self.afterwards)
