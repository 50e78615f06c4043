"""Reading labels and predictions, and putting them on the same videos and steps."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mmreswvl.annotations import Benchmark, TableOptions, VideoLabels, read_label_set
from mmreswvl.annotations.labels import MAX_MISMATCH_S
from mmreswvl.annotations.names import VideoNames
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.ranges import expand_ranges
from mmreswvl.annotations.steps import checked_rate, steps_before, time_of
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
    sample_rate: float = 1,
) -> Matched:
    """Read both sides, and raise one InputError with everything that does not fit.

    Without `videos`, both sides must hold the same ones; but a benchmark's root that holds more
    than was predicted stands for its test split.
    """
    labels = read_label_set(labels_path, phases, benchmark, options, None, sample_rate)
    problems = Problems()
    methods = {}
    for method, path in method_paths.items():
        with problems.collect():
            methods[method] = read_label_set(path, phases, benchmark, options, labels, sample_rate)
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
    cut = {}
    for video in chosen:
        guesses = {method: each[video] for method, each in methods.items() if video in each}
        if guesses:
            with problems.collect():
                cut[video] = _add_video(matched, video, labels[video], guesses, sample_rate)
    problems.raise_if_any()
    gaps = {video: int((steps < 0).sum()) for video, steps in matched.labels.items()}
    for cause, counts in (("At the end of one side only", cut), ("Without a phase", gaps)):
        if lost := [
            f"{time_of(n, sample_rate):g} s of {video}" for video, n in counts.items() if n
        ]:
            matched.notes.append(f"{cause}, so not scored: {', '.join(lost)}.")
    return matched


def _find(
    videos: Sequence[int | str], labelled: Collection[str], benchmark: Benchmark | None, path: Path
) -> list[str]:
    known = VideoNames(labelled)
    videos = expand_ranges(videos, lambda name: known.find(name) is not None)
    names = [(benchmark and benchmark.name_of(video)) or str(video) for video in videos]
    found = {name: known.find(name) for name in names}
    if missing := [name for name, match in found.items() if match is None]:
        raise InputError(f"{path}: no labels for {_some(missing)}")
    return list(dict.fromkeys(filter(None, found.values())))


def _add_video(
    matched: Matched,
    video: str,
    truth: VideoLabels,
    guesses: Mapping[str, VideoLabels],
    sample_rate: float,
) -> int:
    """Add the steps of one video that every side has, and return how many were cut off."""
    lengths = [len(guess.labels) for guess in guesses.values()]
    labelled = max(len(truth.labels), *lengths) if truth.afterwards >= 0 else len(truth.labels)
    lengths = [
        max(length, labelled) if guess.afterwards >= 0 else length
        for length, guess in zip(lengths, guesses.values(), strict=True)
    ]
    common = min(lengths) if truth.open_ended else min(labelled, *lengths)
    labels = matched.labels[video] = truth.lasting(common)

    def seconds(steps: int) -> str:
        return f"{time_of(int(steps), sample_rate):g}"

    allowed = steps_before(MAX_MISMATCH_S, sample_rate)
    problems = []
    for length, (method, guess) in zip(lengths, guesses.items(), strict=True):
        steps = matched.methods[method][video] = guess.lasting(common)
        holes = np.flatnonzero((steps < 0) & (labels >= 0))
        too_long = length - labelled > allowed and not truth.open_ended
        if too_long or labelled - length > allowed:
            problems.append(
                f"{guess.path}: {seconds(length)} s of predictions for {video}, but "
                f"{seconds(labelled)} s of labels in {truth.path}; "
                f"they may differ by {MAX_MISMATCH_S} s at most"
            )
        elif len(holes):
            problems.append(
                f"{guess.path}: {seconds(len(holes))} labelled s of {video} have no prediction, "
                f"the first at {seconds(holes[0])} s"
            )
    if not problems and not (labels >= 0).any():
        problems.append(f"{truth.path}: no second of {video} has a phase")
    if problems:
        raise InputError(*problems)
    return max(labelled, *lengths) - common


def _some(videos: Sequence[str], shown: int = 10) -> str:
    rest = f" and {len(videos) - shown} more" if len(videos) > shown else ""
    return ", ".join(videos[:shown]) + rest


def rate_of_runs(paths: Iterable[Path]) -> float:
    """The sample rate of those predictions that are a run's, which its scores.json holds; or 1."""
    rates = {}
    for path in paths:
        folder = (path if path.is_dir() else path.parent).absolute()
        files = [folder / "scores.json"]
        if folder.name.startswith("predictions"):
            files.append(folder.parent / "scores.json")
        for file in filter(Path.is_file, files):
            try:
                rates[path] = checked_rate(json.loads(file.read_bytes()).get("sample_rate", 1))
            except (ValueError, AttributeError) as error:
                raise InputError(f"{file}: tells no rate ({error}); give --sample-rate") from error
    if len(set(rates.values())) > 1:
        listed = ", ".join(f"{path} at {rate:g}" for path, rate in rates.items())
        raise InputError(f"the runs differ in their rate ({listed}); choose with --sample-rate")
    return next(iter(rates.values()), 1)
