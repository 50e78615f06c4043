"""Whether one method is better than another on the same videos."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from mmreswvl.errors import InputError

METRICS = ("accuracy", "jaccard", "edit")
RESAMPLES = 10_000


def combine(scores: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """What scores.json holds: one method's scores as they are, or several with their comparison."""
    first, *others = scores.values()
    if not others:
        return first
    shared = {key: first[key] for key in ("protocol", "sample_rate", "dataset", "videos", "phases")}
    return shared | {"methods": dict(scores), "comparisons": compare(scores)}


def compare(scores: Mapping[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Paired differences over videos for each pair of methods (the later less the earlier).

    `scores` maps a method's name to what `score` returned. The p-values are two-sided and are not
    corrected for the number of comparisons.
    """
    comparisons = []
    for baseline, method in combinations(scores, 2):
        before, after = scores[baseline]["per_video"], scores[method]["per_video"]
        if before.keys() != after.keys():
            raise InputError(f"{method} and {baseline} were scored on different videos")
        for metric in METRICS:
            gains = np.array([after[video][metric] - before[video][metric] for video in before])
            comparisons.append(
                {"method": method, "baseline": baseline, "metric": metric, **_paired(gains)}
            )
    return comparisons


def _paired(gains: np.ndarray) -> dict[str, Any]:
    gains = gains.round(10)  # or rounding errors would break the ties that the ranks rely on
    several = len(gains) > 1
    return {
        "difference": float(gains.mean()),
        "interval_95": _bootstrap_interval(gains) if several else None,
        "wilcoxon_p": _wilcoxon_p(gains) if several else None,
        "videos_better": int((gains > 0).sum()),
        "videos_worse": int((gains < 0).sum()),
        "videos": len(gains),
    }


def _bootstrap_interval(gains: np.ndarray) -> list[float]:
    # Sorted and seeded, so that the interval depends on nothing but the differences.
    means = _times_drawn(len(gains)) @ np.sort(gains) / len(gains)
    return np.percentile(means, [2.5, 97.5]).tolist()


@lru_cache(maxsize=1)
def _times_drawn(videos: int) -> np.ndarray:
    """How often each resample draws each video. Every pair and metric uses the same draws."""
    drawn = np.random.default_rng(0).integers(videos, size=(RESAMPLES, videos))
    return np.array([np.bincount(resample, minlength=videos) for resample in drawn], float)


def _wilcoxon_p(gains: np.ndarray) -> float:
    differing = gains[gains != 0]
    if len(differing) < 2:
        return 1.0
    from scipy.stats import wilcoxon  # takes a second to import

    return float(wilcoxon(differing).pvalue)
