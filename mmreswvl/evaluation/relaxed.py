"""The relaxed scores of the m2cai16 challenge's MATLAB script, with its faults.

Most published tables use that script, so only a faithful copy of its behaviour compares with them.
"""

from collections.abc import Sequence

import numpy as np

from mmreswvl.evaluation.averages import divide, mean, plain
from mmreswvl.evaluation.segments import find_runs

WINDOW_S = 10
# For each phase: by how many phases a prediction may lag at its start, and lead at its end.
_CHOLEC80 = [(1, 1)] * 3 + [(1, 2)] * 2 + [(2, 2)] * 2
TOLERANCES = {"cholec80": _CHOLEC80, "m2cai16": [(1, 1), *_CHOLEC80]}


def relaxed_scores(
    videos: Sequence[tuple[np.ndarray, np.ndarray]],
    confusions: np.ndarray,
    dataset: str,
    sample_rate: float,
) -> dict[str, float | None]:
    """Score (labels, predictions) pairs, whose (V, P, P) strict `confusions` are given."""
    window = round(WINDOW_S * sample_rate)
    forgiven = np.stack([_forgiven(*video, TOLERANCES[dataset], window) for video in videos])
    exact = confusions.diagonal(axis1=1, axis2=2)
    labelled, predicted = confusions.sum(2), confusions.sum(1)
    # A forgiven second counts for the predicted phase too, which can take a score past 100.
    hits = np.where(labelled > 0, exact + forgiven.sum(1) + forgiven.sum(2), np.nan)
    wholes = {"precision": predicted, "recall": labelled, "jaccard": labelled + predicted - exact}
    accuracy = 100 * (exact.sum(1) + forgiven.sum((1, 2))) / labelled.sum(1)
    return {"accuracy": plain(accuracy.mean())} | {
        name: plain(mean(mean(np.minimum(divide(100 * hits, whole), 100), axis=0)))
        for name, whole in wholes.items()
    }


def _forgiven(
    labels: np.ndarray, predictions: np.ndarray, tolerances: list[tuple[int, int]], max_window: int
) -> np.ndarray:
    """The confusion matrix of the wrong seconds that the script lets pass."""
    counts = np.zeros((len(tolerances), len(tolerances)), dtype=np.int64)
    for phase, start, end in zip(*(part.tolist() for part in find_runs(labels)), strict=True):
        lag, lead = tolerances[phase]
        window = min(max_window, end - start)
        opening = predictions[start : start + window].tolist()
        closing = predictions[end - window : end].tolist()
        # The script's known fault: an early change at the end forgives a second at the start.
        for first, last in zip(opening, closing, strict=True):
            if first != phase and (0 < phase - first <= lag or 0 < last - phase <= lead):
                counts[phase, first] += 1
    return counts
