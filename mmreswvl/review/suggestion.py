"""From a model's probabilities to a few segments, and the stretches that deserve a look."""

import numpy as np

from mmreswvl.evaluation import find_runs
from mmreswvl.inference.timeline import Timeline
from mmreswvl.reports.review import DOUBTFUL_BELOW
from mmreswvl.review.records import Record

# A change of phase must gain as much probability as this share of the recording could hold.
CHANGE_SHARE, MAX_CHANGE_S = 0.01, 15
MIN_MARK_GAP_S = 5


def suggest(timeline: Timeline) -> Record:
    """`segments` and `marks` as (label, start_s, end_s), and the `confidence` in each step.

    `doubt` is the share of the pictures that are doubtful or unfamiliar.
    """
    seen = ~timeline.missing
    probabilities = np.where(seen[:, None], timeline.probabilities, 0)
    change = min(CHANGE_SHARE * len(seen), MAX_CHANGE_S * timeline.sample_rate)
    labels = _steady_labels(probabilities, change)
    confidence = probabilities[np.arange(len(labels)), labels]
    doubtful = (confidence < DOUBTFUL_BELOW) & seen
    gap = max(change, MIN_MARK_GAP_S * timeline.sample_rate)
    marked = {
        "doubtful": _without_specks(doubtful, gap) & seen,
        "unfamiliar": _without_specks(timeline.unfamiliar, gap) & seen,
        "missing": timeline.missing,
    }
    return {
        "segments": [
            (timeline.phases[label], timeline.seconds(start), timeline.seconds(end))
            for label, start, end in zip(*find_runs(labels), strict=True)
        ],
        "marks": [
            (kind, *stretch)
            for kind, steps in marked.items()
            for stretch in timeline.stretches_s(steps)
        ],
        "confidence": np.round(100 * confidence).astype(int).tolist(),
        "step_s": timeline.seconds(1),
        "doubt": float((doubtful | timeline.unfamiliar).sum() / max(1, seen.sum())),
    }


def _steady_labels(probabilities: np.ndarray, change: float) -> np.ndarray:
    """The labels with the largest sum of probabilities, less `change` for each change."""
    phases = np.arange(probabilities.shape[1])
    totals = np.zeros(len(phases))
    came_from = np.empty(probabilities.shape, int)
    for step, row in enumerate(probabilities):
        after_change = totals.max() - change
        came_from[step] = np.where(totals >= after_change, phases, totals.argmax())
        totals = np.maximum(totals, after_change) + row
    labels = np.full(len(probabilities), totals.argmax())
    for step in range(len(labels) - 1, 0, -1):
        labels[step - 1] = came_from[step, labels[step]]
    return labels


def _without_specks(marked: np.ndarray, steps: float) -> np.ndarray:
    """Join stretches that lie fewer than `steps` apart, then drop those under a third of that."""
    marked = marked.copy()
    for is_marked, start, end in zip(*find_runs(marked), strict=True):
        if not is_marked and end - start < steps and start > 0 and end < len(marked):
            marked[start:end] = True
    for _, start, end in zip(*find_runs(marked), strict=True):
        if end - start < steps / 3:
            marked[start:end] = False
    return marked
