"""What can be guessed without a picture: the score that a model must beat."""

from collections.abc import Iterable

import numpy as np

PACE = 1.5
"""A case may run this many times faster or slower than one that was seen."""


def guess_from_elapsed_time(
    training_labels: Iterable[np.ndarray], steps: int, num_phases: int
) -> np.ndarray:
    """For each of `steps`, the phase that the training cases are most often in around that time.

    A guess depends on its step alone, and not on how many follow. Where no training case has a
    label around a step, as after the end of the longest, the guess before it holds.
    """
    cases = [labels for labels in map(np.asarray, training_labels) if (labels >= 0).any()]
    length = max([steps, *map(len, cases)])
    votes = np.zeros((length + 1, num_phases))
    for labels in cases:
        labelled = np.flatnonzero(labels >= 0)
        # Scores are means over cases, so a step of a short case counts for more.
        votes[labelled + 1, labels[labelled]] += 1 / len(labelled)
    before = votes.cumsum(axis=0)
    now = np.arange(length)
    starts = np.ceil(now / PACE).astype(int)
    ends = np.minimum((now * PACE).astype(int) + 1, length)
    nearby = (before[ends] - before[starts]).round(12)  # or rounding errors would break ties

    has_votes = nearby.any(axis=1)
    latest = np.maximum.accumulate(np.where(has_votes, now, has_votes.argmax()))
    return nearby.argmax(axis=1)[latest[:steps]]
