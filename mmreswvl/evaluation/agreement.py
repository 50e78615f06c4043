"""How far two annotations of the same videos agree, and where they do not."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mmreswvl.annotations.labels import EXCLUDED, UNLABELLED
from mmreswvl.evaluation import strict
from mmreswvl.evaluation.segments import find_runs
from mmreswvl.steps import time_of

Videos = Mapping[str, np.ndarray]


class Difference(NamedTuple):
    """A stretch with one label on each side. An empty one is a gap."""

    video: str
    start_s: float
    end_s: float
    labelled: str
    other: str


def agreement(
    labels: Videos, other: Videos, phases: Sequence[str], sample_rate: float
) -> dict[str, Any]:
    """Both sides may have gaps. Time that either excludes, or neither labels, does not count."""
    counts = np.zeros((len(phases) + 1,) * 2, np.int64)  # A gap is the first row and column.
    for video, first in labels.items():
        kept = (first != EXCLUDED) & (other[video] != EXCLUDED)
        counts += strict.confusion(first[kept] + 1, other[video][kept] + 1, len(counts))
    counts[0, 0] = 0
    return {
        "kappa": strict.kappa(counts[1:, 1:]),
        "kappa_with_gaps": strict.kappa(counts),
        "same_s": time_of(int(counts.trace()), sample_rate),
        "different_s": time_of(int(counts[1:, 1:].sum() - counts.trace()), sample_rate),
        "only_labels_s": time_of(int(counts[:, 0].sum()), sample_rate),
        "only_other_s": time_of(int(counts[0].sum()), sample_rate),
        "differences": [row._asdict() for row in differences(labels, other, phases, sample_rate)],
    }


def differences(
    labels: Videos, other: Videos, phases: Sequence[str], sample_rate: float
) -> list[Difference]:
    """The stretches where the sides differ, in order."""
    names = dict(enumerate(phases)) | {UNLABELLED: ""}
    found = []
    for video, first in labels.items():
        second = other[video]
        differs = (first != second) & (first != EXCLUDED) & (second != EXCLUDED)
        pairs = np.where(differs, (first + 1) * (len(phases) + 1) + second + 1, -1)
        for pair, start, end in zip(*(part.tolist() for part in find_runs(pairs)), strict=True):
            if pair >= 0:
                start_s, end_s = time_of(start, sample_rate), time_of(end, sample_rate)
                found.append(
                    Difference(video, start_s, end_s, names[first[start]], names[second[start]])
                )
    return found
