"""Reading labels and predictions, and putting them on the same videos and seconds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mmreswvl.annotations import Benchmark, TableOptions, VideoLabels, read_label_set
from mmreswvl.annotations.labels import MAX_MISMATCH_S
from mmreswvl.annotations.names import match_video
from mmreswvl.annotations.problems import Problems
from mmreswvl.errors import InputError

_CHOOSE = "to score only some videos, name them with --videos or --split"


@dataclass
class Matched:
    """Labels and each method's predictions, of one length for each video."""

    labels: dict[str, np.ndarray] = field(default_factory=dict)
    methods: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Everything that was read but is not scored."""


def read_matched(
    labels_path: Path,
    method_paths: Mapping[str, Path],
    phases: Sequence[str],
    benchmark: Benchmark | None,
    options: TableOptions,
    videos: Sequence[int | str] | None = None,
) -> Matched:
    """Read both sides, and raise one InputError with everything that does not fit.

    Without `videos`, both sides must hold the same ones; but a benchmark's root that holds more
    than was predicted stands for its test split.
    """
    labels = read_label_set(labels_path, phases, benchmark, options)
    problems = Problems()
    methods = {}
    for method, path in method_paths.items():
        with problems.collect():
            methods[method] = read_label_set(path, phases, benchmark, options, like=labels)
    problems.raise_if_any()

    predicted = {video for each in methods.values() for video in each}
    chosen = list(labels)
    if videos is not None:
        chosen = _find(videos, labels, benchmark, labels_path)
    elif benchmark and benchmark.label_files(labels_path) and predicted != labels.keys():
        test = set(map(benchmark.name_of, benchmark.splits["test"]))
        chosen = [video for video in labels if video in test] or chosen

    for method, each in methods.items():
        if missing := [video for video in chosen if video not in each]:
            problems.add(f"{method_paths[method]}: no predictions for {_some(missing)}; {_CHOOSE}")
        for video in each:
            if videos is None and video not in chosen:
                cause = "is not in the test split" if video in labels else "has no labels"
                problems.add(f"{each[video].path}: {video} {cause} in {labels_path}; {_CHOOSE}")

    matched = Matched(methods={method: {} for method in methods})
    if others := sorted((labels.keys() | predicted) - set(chosen)):
        matched.notes.append(f"Not among the chosen videos, so not scored: {_some(others)}.")
    cut_s = {}
    for video in chosen:
        guesses = {method: each[video] for method, each in methods.items() if video in each}
        if guesses:
            with problems.collect():
                cut_s[video] = _add_video(matched, video, labels[video], guesses)
    problems.raise_if_any()
    gaps_s = {video: int((seconds < 0).sum()) for video, seconds in matched.labels.items()}
    for cause, lost_s in (("At the end of one side only", cut_s), ("Without a phase", gaps_s)):
        if lost := [f"{seconds} s of {video}" for video, seconds in lost_s.items() if seconds]:
            matched.notes.append(f"{cause}, so not scored: {', '.join(lost)}.")
    return matched


def _find(
    videos: Sequence[int | str], labelled: Collection[str], benchmark: Benchmark | None, path: Path
) -> list[str]:
    names = [(benchmark and benchmark.name_of(video)) or str(video) for video in videos]
    found = {name: match_video(name, labelled) for name in names}
    if missing := [name for name, match in found.items() if match is None]:
        raise InputError(f"{path}: no labels for {_some(missing)}")
    return list(dict.fromkeys(filter(None, found.values())))


def _add_video(
    matched: Matched, video: str, truth: VideoLabels, guesses: Mapping[str, VideoLabels]
) -> int:
    """Add the seconds of one video that every side has, and return how many were cut off."""
    lengths = [len(guess.labels) for guess in guesses.values()]
    labelled_s = max(len(truth.labels), *lengths) if truth.afterwards >= 0 else len(truth.labels)
    lengths = [
        max(length, labelled_s) if guess.afterwards >= 0 else length
        for length, guess in zip(lengths, guesses.values(), strict=True)
    ]
    common_s = min(lengths) if truth.open_ended else min(labelled_s, *lengths)
    labels = matched.labels[video] = truth.lasting(common_s)

    problems = []
    for length, (method, guess) in zip(lengths, guesses.items(), strict=True):
        seconds = matched.methods[method][video] = guess.lasting(common_s)
        holes = np.flatnonzero((seconds < 0) & (labels >= 0))
        too_long = length - labelled_s > MAX_MISMATCH_S and not truth.open_ended
        if too_long or labelled_s - length > MAX_MISMATCH_S:
            problems.append(
                f"{guess.path}: {length} s of predictions for {video}, but {labelled_s} s of "
                f"labels in {truth.path}; they may differ by {MAX_MISMATCH_S} s at most"
            )
        elif len(holes):
            problems.append(
                f"{guess.path}: {len(holes)} labelled s of {video} have no prediction, "
                f"the first at {holes[0]} s"
            )
    if not problems and not (labels >= 0).any():
        problems.append(f"{truth.path}: no second of {video} has a phase")
    if problems:
        raise InputError(*problems)
    return max(labelled_s, *lengths) - common_s


def _some(videos: Sequence[str], shown: int = 10) -> str:
    rest = f" and {len(videos) - shown} more" if len(videos) > shown else ""
    return ", ".join(videos[:shown]) + rest
