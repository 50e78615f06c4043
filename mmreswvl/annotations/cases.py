"""A case is a recording with its labels; a split is a checked list of cases."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mmreswvl.annotations.labels import MAX_MISMATCH_S, VideoLabels
from mmreswvl.annotations.problems import Problems
from mmreswvl.errors import InputError
from mmreswvl.video import Recording

logger = logging.getLogger("mmreswvl")

Split = Sequence[int | str] | int | str | None


@dataclass
class Case:
    """One operation: its recording, and one label for each of its seconds."""

    recording: Recording
    labels: np.ndarray

    @property
    def name(self) -> str:
        return self.recording.name


class CaseSource(Protocol):
    """Where cases come from: a benchmark's folder, or a user's videos and tables."""

    phases: tuple[str, ...]

    def name_of(self, video: int | str) -> str:
        """The name of the case that an entry of a split means."""

    def load(self, name: str) -> Case:
        """Read and check one case."""


def pair(recording: Recording, annotated: VideoLabels) -> Case:
    """Check that the labels belong to the recording, and give them its length."""
    duration_s = recording.duration_s()
    surplus_s = annotated.duration_s - duration_s
    mismatch_s = max(surplus_s, 0) if annotated.open_ended else abs(surplus_s)
    lengths = (
        f"{annotated.path}: the labels of {recording.name} last {annotated.duration_s:.2f} s, "
        f"but {recording.parts[0]} lasts {duration_s:.2f} s"
    )
    if mismatch_s > MAX_MISMATCH_S:
        raise InputError(
            f"{lengths}; they may differ by {MAX_MISMATCH_S} s at most "
            "(swapped files, a missing part, or the wrong unit of time?)"
        )
    if mismatch_s >= 0.01:
        logger.info("%s; accepted", lengths)
    return Case(recording, annotated.lasting(math.ceil(duration_s)))


def load_splits(
    source: CaseSource, splits: Mapping[str, Split], wanted: Iterable[str]
) -> dict[str, list[Case]]:
    """Check all the splits and load the wanted ones, raising one error with every problem."""
    problems = Problems()
    names = resolve_splits(source, splits, problems)
    loaded: dict[str, list[Case]] = {}
    for split in wanted:
        if not _entries(splits.get(split)):
            problems.add(f"splits.{split} is empty: list its videos by number or name")
        loaded[split] = []
        for name in dict.fromkeys(names.get(split, [])):
            with problems.collect():
                loaded[split].append(source.load(name))
    problems.raise_if_any()
    return loaded


def _entries(split: Split) -> list[int | str]:
    """A command line gives `splits.val=4` as a scalar and `splits.val=` as empty text."""
    if split is None or split == "":
        return []
    return list(split) if isinstance(split, Iterable) and not isinstance(split, str) else [split]


def resolve_splits(
    source: CaseSource, splits: Mapping[str, Split], problems: Problems
) -> dict[str, list[str]]:
    """The names of each split's cases, none of which may be listed twice."""
    names: dict[str, list[str]] = {}
    first_split: dict[str, str] = {}
    for split, videos in splits.items():
        if split not in ("train", "val", "test"):
            problems.add(f"splits.{split} is not a split: they are train, val and test")
            continue
        names[split] = []
        for video in _entries(videos):
            with problems.collect():
                names[split].append(source.name_of(video))
        for name, count in Counter(names[split]).items():
            if count > 1:
                problems.add(f"{name} is in splits.{split} {count} times")
            if first_split.setdefault(name, split) != split:
                problems.add(f"{name} is in both splits.{first_split[name]} and splits.{split}")
    return names
