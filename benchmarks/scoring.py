"""`evaluate`'s formulas beside scikit-learn, and its report, on videos of Cholec80's lengths."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import metrics

from mmreswvl.annotations import BENCHMARKS
from mmreswvl.evaluation import score, strict_scores
from mmreswvl.reports import write_report

PHASES = BENCHMARKS["cholec80"].phases
Videos = dict[str, np.ndarray]


def generate(count: int) -> tuple[Videos, Videos]:
    """Operations of 12 to 67 minutes, and predictions with some 50 segments each."""
    rng = np.random.default_rng(0)
    labels, predictions = {}, {}
    for video in map(str, range(count)):
        shares = rng.dirichlet([2, 15, 3, 14, 2, 3, 2])
        truth = np.repeat(np.arange(len(PHASES)), rng.multinomial(rng.integers(720, 4000), shares))
        guess = truth.copy()
        for start in rng.integers(len(truth), size=30):
            guess[start : start + rng.integers(1, 25)] = rng.integers(len(PHASES))
        labels[video], predictions[video] = truth, guess
    return labels, predictions


def with_scikit_learn(labels: Videos, predictions: Videos) -> list[float]:
    """Mean accuracy, precision, recall and Jaccard, with all of a video's phases in each call."""
    accuracies, cells = [], []
    for video, truth in labels.items():
        pair, options = (truth, predictions[video]), {"labels": np.unique(truth), "average": None}
        accuracies.append(metrics.accuracy_score(*pair))
        rates = metrics.precision_recall_fscore_support(*pair, **options, zero_division=np.nan)
        cells.append([*rates[:2], metrics.jaccard_score(*pair, **options)])
    return [100 * np.mean(accuracies), *100 * np.nanmean(np.hstack(cells), axis=1)]


def cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    return min(timeit.repeat(work, timer=time.process_time, repeat=repeats, number=1))


def report_row(folder: Path, labels: Videos, predictions: Videos) -> dict:
    """Four methods, as a run has."""
    methods = {
        f"{delay} s late": {video: np.roll(steps, delay) for video, steps in predictions.items()}
        for delay in (0, 5, 10, 20)
    }
    scores = {name: score(labels, videos, PHASES, "cholec80") for name, videos in methods.items()}
    seconds = cpu_seconds(partial(write_report, folder, labels, methods, scores, PHASES), repeats=2)
    page_mb = (folder / "report.html").stat().st_size / 1e6
    return {
        "work": f"evaluate: write_report, {len(labels)} videos",
        "ours_s": seconds,
        "note": f"CPU time; four methods, with pictures; the page has {page_mb:.1f} MB",
    }


def measure(scratch: Path) -> list[dict]:
    """One row for each size and amount of work."""
    rows = []
    for count in (40, 400):
        videos = generate(count)
        strict = partial(strict_scores, *videos, len(PHASES))
        ours = strict()
        means = [
            ours["absent_phases_skipped"][m]["mean"] for m in ("precision", "recall", "jaccard")
        ]
        np.testing.assert_allclose([ours["accuracy"]["mean"], *means], with_scikit_learn(*videos))
        rival_s = cpu_seconds(partial(with_scikit_learn, *videos), repeats=2)
        for work, note in (
            (strict, "the same figures"),
            (partial(score, *videos, PHASES, "cholec80"), "every protocol; the rival only strict"),
        ):
            rows.append(
                {
                    "work": f"evaluate: {work.func.__name__}, {count} videos",
                    "rival": "scikit-learn, per video and phase",
                    "ours_s": cpu_seconds(work, repeats=5),
                    "rival_s": rival_s,
                    "note": f"CPU time; {note}",
                }
            )
        rows.append(report_row(scratch / f"report{count}", *videos))
    return rows
