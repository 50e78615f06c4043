"""Scores of single seconds, with nothing forgiven (Funke et al., "Metrics Matter").

Everything follows from `confusions`, (V, P, P): video, labelled phase, predicted phase.
"""

from typing import Any

import numpy as np

from mmreswvl.evaluation.averages import divide, harmonic_mean, mean, plain, spread


def confusion(labels: np.ndarray, predictions: np.ndarray, num_phases: int) -> np.ndarray:
    """Seconds for each labelled phase (rows) and predicted phase (columns)."""
    pairs = labels * num_phases + predictions
    return np.bincount(pairs, minlength=num_phases**2).reshape(num_phases, num_phases)


def accuracies(confusions: np.ndarray) -> np.ndarray:
    """Each video's accuracy in percent."""
    return 100 * confusions.trace(axis1=1, axis2=2) / confusions.sum((1, 2))


def kappa(counts: np.ndarray) -> float | None:
    """Cohen's kappa of one confusion matrix; None where chance alone agrees on everything."""
    shares = divide(counts, counts.sum())
    by_chance = shares.sum(0) @ shares.sum(1)
    return plain(divide(shares.trace() - by_chance, 1 - by_chance))


def cells(confusions: np.ndarray, skip_absent: bool) -> dict[str, np.ndarray]:
    """Precision, recall and Jaccard in percent, each (V, P), NaN where a cell is left out."""
    hits = confusions.diagonal(axis1=1, axis2=2)
    labelled, predicted = confusions.sum(2), confusions.sum(1)
    wholes = {"precision": predicted, "recall": labelled, "jaccard": labelled + predicted - hits}
    counted = np.where(skip_absent & (labelled == 0), np.nan, hits)
    return {name: divide(100 * counted, whole) for name, whole in wholes.items()}


def summary(confusions: np.ndarray) -> dict[str, Any]:
    """Accuracy, and the phase metrics under both treatments of absent phases."""
    accuracy = accuracies(confusions)
    return {
        "accuracy": {"mean": plain(accuracy.mean()), "std_over_videos": plain(spread(accuracy))},
        "absent_phases_skipped": _averages(cells(confusions, skip_absent=True)),
        "absent_phases_scored": _averages(cells(confusions, skip_absent=False)),
    }


def _averages(tables: dict[str, np.ndarray]) -> dict[str, Any]:
    block: dict[str, Any] = {}
    for name, table in tables.items():
        of_phases = mean(table, axis=0)
        block[name] = {
            "mean": plain(mean(table)),
            "mean_of_phase_means": plain(mean(of_phases)),
            "std_over_phases": plain(spread(of_phases)),
            "std_over_videos": plain(spread(mean(table, axis=1))),
        }
    block["f1"] = plain(harmonic_mean(mean(tables["precision"]), mean(tables["recall"])))
    return block
