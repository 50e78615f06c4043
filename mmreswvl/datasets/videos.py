"""A case as training uses it: its labels, and wherever its inputs lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmreswvl.annotations import UNLABELLED, Case
from mmreswvl.annotations.labels import MAX_MISMATCH_S
from mmreswvl.errors import InputError
from mmreswvl.video import CachedFrames, FrameCache


@dataclass(frozen=True)
class LabelledVideo:
    """One label for each step, and a digest of what the steps show."""

    name: str
    labels: np.ndarray
    content: str


@dataclass(frozen=True)
class FilmedVideo(LabelledVideo):
    """A video whose frames are in the cache. `tokens` has a row for every `stride`-th of them."""

    case: Case
    frames: CachedFrames
    tokens: Path | None = None
    stride: int = 1

    def steps(self, stride: int = 1) -> range:
        return range(0, self.frames.count, stride)


@dataclass(frozen=True)
class EncodedVideo(LabelledVideo):
    """A video as one row a step, in a file or in memory. The first `width` columns are features;
    see `FrameEncoder.describe` for the rest."""

    rows: Path | np.ndarray
    width: int
    is_transposed: bool = False
    hold: int = 1
    """There is a row for every such step only."""

    def features(self) -> np.ndarray:
        return np.array(self._rows()[:, : self.width], np.float32, order="C")

    def untuned_features(self) -> np.ndarray:
        return np.array(self._rows()[:, -self.width :], np.float32, order="C")

    def _rows(self) -> np.ndarray:
        rows = np.load(self.rows, "r") if isinstance(self.rows, Path) else self.rows
        rows = rows.T if self.is_transposed else rows
        if self.hold == 1:
            return rows
        before = np.arange(len(self.labels)) // self.hold
        # A new phase must not be learned from the last picture of the one before it.
        has_changed = self.labels != self.labels[before * self.hold]
        return rows[np.minimum(before + has_changed, len(rows) - 1)]


def extract_frames(cases: Sequence[Case], cache: FrameCache) -> list[FilmedVideo]:
    """Fill the frame cache. Steps that have no picture lose their label."""
    cached = cache.fill([(case.recording, case.excluded_s) for case in cases])
    rate = cache.view.sample_rate
    labels = labels_as_decoded(cases, [(frames.count, frames.missing) for frames in cached], rate)
    return [
        FilmedVideo(case.name, fitted, frames.content, case, frames)
        for case, fitted, frames in zip(cases, labels, cached, strict=True)
    ]


def labels_as_decoded(
    cases: Sequence[Case], decoded: Sequence[tuple[int, Sequence[int]]], rate: float
) -> list[np.ndarray]:
    """Fit each case's labels to its number of steps, and to those of them that had no picture."""
    fitted, problems = [], []
    for case, (count, missing) in zip(cases, decoded, strict=True):
        # A header can lie, so the decoded frames have the last word on the length.
        labels = fit_length(case.labels, count)
        labels[list(missing)] = np.minimum(labels[list(missing)], UNLABELLED)
        if abs(count - len(case.labels)) > max(MAX_MISMATCH_S * rate, 1):
            problems.append(
                f"{case.recording.parts[0]}: {count / rate:.0f} s could be decoded, "
                f"but its header and labels say {len(case.labels) / rate:.0f} s"
            )
        elif labels.max() < 0:
            problems.append(f"{case.name}: no second has a phase; take it out of the splits")
        fitted.append(labels)
    if problems:
        raise InputError(*problems)
    return fitted


def fit_length(labels: np.ndarray, steps: int) -> np.ndarray:
    """A copy of the labels, cut or padded with unlabelled steps."""
    padding = max(steps - len(labels), 0)
    return np.pad(labels[:steps], (0, padding), constant_values=UNLABELLED).astype(np.int64)
