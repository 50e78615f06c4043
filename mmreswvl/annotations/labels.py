"""Per-second labels: an int64 array whose k-th entry is the phase at k seconds."""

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
    """The label of the seconds after the annotations: a last start without an end runs on."""

    def lasting(self, seconds: int) -> np.ndarray:
        """The labels, cut or padded to a length."""
        missing = max(seconds - len(self.labels), 0)
        return np.pad(self.labels[:seconds], (0, missing), constant_values=self.afterwards)
