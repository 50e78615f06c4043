"""A case is a recording with its labels; a split is a checked list of cases."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from mmreswvl.annotations.labels import EXCLUDED, MAX_MISMATCH_S, VideoLabels
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.ranges import expand_ranges
from mmreswvl.errors import InputError
from mmreswvl.steps import checked_rate, steps_before
from mmreswvl.video import Recording

logger = logging.getLogger("mmreswvl")

Split = Sequence[int | str] | int | str | None


@dataclass
class Case:
    """One operation: its recording, and one label for each of its steps."""

    recording: Recording
    labels: np.ndarray
    excluded_s: frozenset[int] = frozenset()
    """The whole seconds whose frames are never stored. Every step in them is EXCLUDED."""

    @property
    def name(self) -> str:
        return self.recording.name


class CaseSource(Protocol):
    """Where cases come from: a benchmark's folder, or a user's videos and tables."""

    phases: tuple[str, ...]

    def name_of(self, video: int | str) -> str:
        """The name of the case that an entry of a split means."""

    def load(self, name: str, sample_rate: float = 1) -> Case:
        """Read and check one case."""

    def labels_of(self, name: str, sample_rate: float = 1) -> VideoLabels:
        """A case's labels as far as they go, for which no video is needed."""

    def all_recordings(self) -> list[Recording]:
        """Every recording that is there, in a split or not. No video is opened."""

    def exclusions(self) -> list[tuple[Recording, list[range]]]:
        """Every recording that has excluded seconds, with those. No video is opened.

        So the seconds may reach past a recording's end: up to 24 h after a start without an end.
        """

    def patient_of(self, name: str) -> str:
        """The group of cases that must stay in one split or fold."""


def group_of(case: str, patient: str | None) -> str:
    """The patient if known, or else the operation, whose parts may have been labelled apart."""
    operation = re.sub(r"(?i)[ ._-]+part[ ._-]?\d+$", "", case)
    return f"patient {patient}" if patient else f"case {operation}"


def pair(recording: Recording, annotated: VideoLabels, sample_rate: float) -> Case:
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
    labels = annotated.lasting(steps_before(duration_s, sample_rate))
    excluded_s: set[int] = set()
    for seconds in annotated.excluded_s:
        first, end = (steps_before(time, sample_rate) for time in (seconds.start, seconds.stop))
        labels[first:end] = EXCLUDED
        excluded_s.update(range(seconds.start, min(seconds.stop, math.ceil(duration_s))))
    return Case(recording, labels, frozenset(excluded_s))


def load_splits(
    source: CaseSource, splits: Mapping[str, Split], wanted: Iterable[str], sample_rate: float = 1
) -> dict[str, list[Case]]:
    """Check all the splits and load the wanted ones, raising one error with every problem.

    Only the test split may be empty.
    """
    sample_rate = checked_rate(sample_rate)
    problems = Problems()
    names = resolve_splits(source, splits, problems)
    loaded: dict[str, list[Case]] = {}
    for split in wanted:
        if split != "test" and not _entries(splits.get(split)):
            problems.add(f"splits.{split} is empty: list its videos by number or name")
        loaded[split] = []
        for name in dict.fromkeys(names.get(split, [])):
            with problems.collect():
                loaded[split].append(source.load(name, sample_rate))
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
        with problems.collect():
            for video in expand_ranges(_entries(videos), partial(_is_case, source)):
                with problems.collect():
                    names[split].append(source.name_of(video))
        for name, count in Counter(names[split]).items():
            if count > 1:
                problems.add(f"{name} is in splits.{split} {count} times")
            if first_split.setdefault(name, split) != split:
                problems.add(f"{name} is in both splits.{first_split[name]} and splits.{split}")
    return names


def _is_case(source: CaseSource, name: str) -> bool:
    try:
        source.name_of(name)
    except InputError:
        return False
    return True
