"""Scores of whole segments: edit score and segment F1 (as in MS-TCN), and transition times."""

from typing import NamedTuple

import numpy as np


class Runs(NamedTuple):
    """The stretches of one value in a sequence; `ends` are exclusive."""

    values: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def find_runs(sequence: np.ndarray) -> Runs:
    """Split a sequence wherever its value changes."""
    is_edge = np.ones(len(sequence) + 1, dtype=bool)
    is_edge[1:-1] = sequence[1:] != sequence[:-1]
    edges = is_edge.nonzero()[0]
    return Runs(sequence[edges[:-1]], edges[:-1], edges[1:])


class SegmentMatch:
    """One video's labelled and predicted segments, and the pairs of one phase that overlap."""

    def __init__(self, labels: np.ndarray, predictions: np.ndarray) -> None:
        self.labelled, self.predicted = find_runs(labels), find_runs(predictions)
        # Each stretch of agreement is the overlap of exactly one pair, so no table of all
        # pairs is needed.
        stretches = find_runs(np.where(labels == predictions, labels, -1))
        agrees = stretches.values >= 0
        starts = stretches.starts[agrees]
        self._overlap = stretches.ends[agrees] - starts
        self._in_labelled = self.labelled.ends.searchsorted(starts, side="right")
        self._in_predicted = self.predicted.ends.searchsorted(starts, side="right")

    def edit_score(self) -> float:
        """100 minus the Levenshtein distance of the two orders, in percent of the longer."""
        shorter, longer = sorted((self.labelled.values, self.predicted.values), key=len)
        # A row of the usual table, less its column number, which makes insertions free.
        row = np.zeros(len(longer) + 1, dtype=np.int64)
        for phase in shorter:
            row[1:] = np.minimum(row[1:] + 1, row[:-1] - (longer == phase))
            row[0] += 1
            np.minimum.accumulate(row, out=row)
        return -100 * int(row[-1]) / len(longer)

    def hits(self, min_ious: list[float]) -> list[int]:
        """For each threshold, the labelled segments that are a predicted one's best match."""
        union = (
            (self.labelled.ends - self.labelled.starts)[self._in_labelled]
            + (self.predicted.ends - self.predicted.starts)[self._in_predicted]
            - self._overlap
        )
        iou = self._overlap / union
        order = np.lexsort((-iou, self._in_predicted))
        best = order[find_runs(self._in_predicted[order]).starts]
        reached = np.zeros(len(self.labelled.values))
        np.maximum.at(reached, self._in_labelled[best], iou[best])
        return [int(np.count_nonzero(reached >= min_iou)) for min_iou in min_ious]

    def transition_errors(self, steps: np.ndarray) -> np.ndarray:
        """How late each labelled segment but the first is recognised, in steps.

        That is the start of the first predicted segment of its phase to overlap it, less its own
        start: negative if early, NaN if there is none. `steps` holds the step of each sample.
        """
        found = find_runs(self._in_labelled)
        recognised = np.full(len(self.labelled.values), np.nan)
        recognised[found.values] = steps[self.predicted.starts[self._in_predicted[found.starts]]]
        return (recognised - steps[self.labelled.starts])[1:]
