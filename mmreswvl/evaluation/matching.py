"""Reading labels and predictions, and putting them on the same videos and steps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mmreswvl.annotations import UNLABELLED, Benchmark, TableOptions, VideoLabels
from mmreswvl.annotations.label_sets import Tracks, label_side, read_side
from mmreswvl.annotations.labels import MAX_MISMATCH_S
from mmreswvl.annotations.names import VideoNames, some
from mmreswvl.annotations.out_of_body import out_of_body_labels
from mmreswvl.annotations.phase_numbers import all_labels, refuse_unknown_labels
from mmreswvl.annotations.predicted import HOW_TO_ACCEPT, unaccepted
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.ranges import expand_ranges
from mmreswvl.annotations.tracks import SAMPLES
from mmreswvl.errors import InputError
from mmreswvl.evaluation.agreement import Difference, differences
from mmreswvl.evaluation.origins import Origin, label_notes, origin_of
from mmreswvl.evaluation.phase_lists import phases_of
from mmreswvl.steps import steps_before, time_of

_CHOOSE = "to score only some videos, name them with --videos or --split"
Videos = dict[str, np.ndarray]


@dataclass
class Matched:
    """Labels and each method's predictions, of one length for each video."""

    phases: Sequence[str]
    sample_rate: float
    are_raters: bool
    """Whether the other side is annotations too, which may have gaps."""
    labels: Videos = field(default_factory=dict)
    methods: dict[str, Videos] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Everything that was read but is not scored, and where labels or predictions came from."""
    origins: dict[str, Origin] = field(default_factory=dict)

    def scored_labels(self) -> Videos:
        """The labels where every side has a phase."""
        scored = {}
        for video, labels in self.labels.items():
            has_gap = np.any([method[video] < 0 for method in self.methods.values()], axis=0)
            scored[video] = np.where(has_gap & (labels >= 0), UNLABELLED, labels)
        return scored

    def differences(self) -> dict[str, list[Difference]]:
        """For each method. What a model says in the labels' gaps is no difference."""
        found = {}
        for method, other in self.methods.items():
            stretches = differences(self.labels, other, self.phases, self.sample_rate)
            found[method] = [row for row in stretches if row.labelled or self.are_raters]
        return found

    def seconds(self, steps: int | np.integer) -> str:
        return f"{time_of(int(steps), self.sample_rate):g}"


def read_matched(
    labels_path: Path,
    method_paths: Mapping[str, Path],
    phases: Sequence[str] | None,
    benchmark: Benchmark | None,
    options: TableOptions,
    videos: Sequence[int | str] | None = None,
    sample_rate: float = 1,
    *,
    label_options: TableOptions | None = None,
    are_raters: bool = False,
    as_predicted: bool = False,
) -> Matched:
    """Read both sides, and raise one InputError with everything that does not fit.

    Without `videos`, both sides must hold the same ones, unless the labels' others are left out
    `as_predicted`. A benchmark's root that holds more than was predicted stands for its test split.
    Without `phases`, they are those of the labels.
    """
    label_options = label_options or options
    labelled, predicted = _read_sides(labels_path, method_paths, benchmark, label_options, options)
    unchecked = unaccepted(list(labelled.values()), label_options)
    if len(unchecked) == len(labelled):  # Two models' answers are compared, as a note will say.
        unchecked = []
    labelled, predicted = _without(unchecked, labelled, predicted)
    guesses = [track for tracks in predicted.values() for track in tracks.values()]
    in_use = all_labels([*labelled.values(), *guesses])
    if phases is None:  # Else a misspelt label shows as an unknown phase.
        refuse_unknown_labels(options, in_use, labels_path)
    private = [] if benchmark else out_of_body_labels(in_use, label_options, phases or ())
    label_options = replace(label_options, exclude=[*label_options.exclude, *private])
    options = replace(options, exclude=[*options.exclude, *private])
    phases = phases or phases_of(labelled.values(), label_options, guesses, options)

    labels = label_side(labelled, phases, label_options, sample_rate)
    problems = Problems()
    methods = {}
    for method, tracks in predicted.items():
        with problems.collect():
            methods[method] = label_side(tracks, phases, options, sample_rate)
    problems.raise_if_any()

    are_raters |= all(track.kind != SAMPLES for track in [*labelled.values(), *guesses])
    matched = Matched(phases, sample_rate, are_raters, methods={method: {} for method in methods})
    if unchecked:
        matched.notes.append(
            f"Not scored, as their labels are predictions that nobody has edited: "
            f"{', '.join(unchecked)}. {HOW_TO_ACCEPT}."
        )
    if private:
        matched.notes.append(f"Out of body, so not scored: {some(list(map(repr, private)))}.")
    if videos is None and as_predicted:
        videos = list(dict.fromkeys(video for found in methods.values() for video in found))
    chosen = _choose(labels_path, labels, methods, benchmark, videos)
    for method, found in methods.items():
        if missing := [video for video in chosen if video not in found]:
            problems.add(f"{method_paths[method]}: no predictions for {some(missing)}; {_CHOOSE}")
        for video in found:
            if videos is None and video not in chosen:
                cause = "is not in the test split" if video in labels else "has no labels"
                problems.add(f"{found[video].path}: {video} {cause} in {labels_path}; {_CHOOSE}")
    if others := sorted(set(labels).union(*methods.values()) - set(chosen)):
        matched.notes.append(f"Not among the chosen videos, so not scored: {some(others)}.")
    cut = {}
    for video in chosen:
        if sides := {method: found[video] for method, found in methods.items() if video in found}:
            with problems.collect():
                if are_raters:
                    cut[video] = _add_rated_video(matched, video, labels[video], sides)
                else:
                    ours = [name for name in sides if predicted[name][video].began_as_prediction]
                    cut[video] = _add_video(matched, video, labels[video], sides, ours)
    problems.raise_if_any()
    _note_what_is_lost(matched, cut)
    matched.notes += label_notes({video: labelled[video] for video in chosen})
    for method, tracks in predicted.items():
        origin = origin_of(method_paths[method], {video: tracks[video] for video in chosen})
        matched.origins[method] = origin
        matched.notes += origin.notes(method)
    return matched


def _without(
    cases: Collection[str], labelled: Tracks, predicted: Mapping[str, Tracks]
) -> tuple[Tracks, dict[str, Tracks]]:
    videos = {video for video, track in labelled.items() if track.video in cases}

    def rest(tracks: Tracks) -> Tracks:
        return {video: track for video, track in tracks.items() if video not in videos}

    return rest(labelled), {method: rest(tracks) for method, tracks in predicted.items()}


def _read_sides(
    labels_path: Path,
    method_paths: Mapping[str, Path],
    benchmark: Benchmark | None,
    label_options: TableOptions,
    options: TableOptions,
) -> tuple[Tracks, dict[str, Tracks]]:
    def predictions_at_stated_rate() -> Tracks:
        """Their lengths show whether `--fps` was meant for them and not for the labels."""
        if options.fps is None or options.fps != label_options.fps:
            return {}
        return read_side(next(iter(method_paths.values())), benchmark, options)

    labelled = read_side(labels_path, benchmark, label_options, predictions_at_stated_rate)
    problems = Problems()
    predicted: dict[str, Tracks] = {}
    for method, path in method_paths.items():
        with problems.collect():
            predicted[method] = read_side(path, benchmark, options, lambda: labelled, True)
    problems.raise_if_any()
    return labelled, predicted


def _choose(
    labels_path: Path,
    labelled: Collection[str],
    methods: Mapping[str, Collection[str]],
    benchmark: Benchmark | None,
    videos: Sequence[int | str] | None,
) -> list[str]:
    """The videos to score, in the labels' spelling."""
    if videos is None:
        is_whole = set().union(*methods.values()) == set(labelled)
        if benchmark and benchmark.label_files(labels_path) and not is_whole:
            test = set(map(benchmark.name_of, benchmark.splits["test"]))
            return [video for video in labelled if video in test] or list(labelled)
        return list(labelled)
    known = VideoNames(labelled)
    videos = expand_ranges(videos, lambda name: known.find(name) is not None)
    names = [(benchmark and benchmark.name_of(video)) or str(video) for video in videos]
    found = {name: known.find(name) for name in names}
    if missing := [name for name, match in found.items() if match is None]:
        raise InputError(f"{labels_path}: no labels for {some(missing)}")
    return list(dict.fromkeys(filter(None, found.values())))


def _add_rated_video(
    matched: Matched, video: str, first: VideoLabels, others: Mapping[str, VideoLabels]
) -> int:
    """Add all steps that any rater has, so none is cut off."""
    steps = max(len(side.labels) for side in (first, *others.values()))
    labels = matched.labels[video] = first.lasting(steps)
    shared = labels >= 0
    for method, side in others.items():
        matched.methods[method][video] = side.lasting(steps)
        shared &= matched.methods[method][video] >= 0
    if not shared.any():
        raise InputError(f"{first.path}: no second of {video} has a phase on every side")
    return 0


def _add_video(
    matched: Matched,
    video: str,
    truth: VideoLabels,
    guesses: Mapping[str, VideoLabels],
    may_have_gaps: Collection[str],
) -> int:
    """Add the steps of one video that every side has, and return how many were cut off.

    `predict` leaves gaps where there was no picture, and a person where they deleted a row.
    """
    lengths = [len(guess.labels) for guess in guesses.values()]
    labelled = max(len(truth.labels), *lengths) if truth.afterwards >= 0 else len(truth.labels)
    lengths = [
        max(length, labelled) if guess.afterwards >= 0 else length
        for length, guess in zip(lengths, guesses.values(), strict=True)
    ]
    common = min(lengths) if truth.open_ended else min(labelled, *lengths)
    labels = matched.labels[video] = truth.lasting(common)

    allowed = steps_before(MAX_MISMATCH_S, matched.sample_rate)
    problems = []
    for length, (method, guess) in zip(lengths, guesses.items(), strict=True):
        steps = matched.methods[method][video] = guess.lasting(common)
        holes = np.flatnonzero((steps < 0) & (labels >= 0))
        too_long = length - labelled > allowed and not truth.open_ended
        if too_long or labelled - length > allowed:
            problems.append(
                f"{guess.path}: {matched.seconds(length)} s of predictions for {video}, but "
                f"{matched.seconds(labelled)} s of labels in {truth.path}; "
                f"they may differ by {MAX_MISMATCH_S} s at most"
            )
        elif len(holes) and method not in may_have_gaps:
            problems.append(
                f"{guess.path}: {matched.seconds(len(holes))} labelled s of {video} have no "
                f"prediction, the first at {matched.seconds(holes[0])} s; if these are a "
                "person's annotations, add --raters"
            )
    if not problems and not (labels >= 0).any():
        problems.append(f"{truth.path}: no second of {video} has a phase")
    if problems:
        raise InputError(*problems)
    return max(labelled, *lengths) - common


def _note_what_is_lost(matched: Matched, cut: Mapping[str, int]) -> None:
    scored = matched.scored_labels()
    losses = {
        "At the end of one side only": cut,
        "Without a phase": {v: int((steps < 0).sum()) for v, steps in matched.labels.items()},
        "Labelled, but left open by the other side": {
            video: int((steps != scored[video]).sum()) for video, steps in matched.labels.items()
        },
    }
    for cause, counts in losses.items():
        if lost := [f"{matched.seconds(n)} s of {video}" for video, n in counts.items() if n]:
            matched.notes.append(f"{cause}, so not scored: {', '.join(lost)}.")
