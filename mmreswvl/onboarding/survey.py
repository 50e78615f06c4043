"""Reading a user's data, and deciding all that a config needs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmreswvl.annotations import UNLABELLED, Case, OwnData, TableOptions
from mmreswvl.annotations.cases import resolve_splits
from mmreswvl.annotations.names import label_key
from mmreswvl.annotations.out_of_body import out_of_body_labels
from mmreswvl.annotations.phase_numbers import MAX_PHASES, excluded_keys
from mmreswvl.annotations.problems import Problems
from mmreswvl.errors import InputError
from mmreswvl.onboarding import phases as phase_names
from mmreswvl.onboarding.recipes import DEFAULT
from mmreswvl.onboarding.splits import MAX_FOLDS, SPLITS, count_folds, split_cases
from mmreswvl.video.view import View

_SPLIT_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


@dataclass(frozen=True)
class Survey:
    """What was understood and chosen. The cases' labels count in the order of `phases`."""

    data: OwnData
    phases: tuple[str, ...]
    cases: list[Case]
    splits: dict[str, list[str]]
    split_reason: str
    recipe: str
    folds: int | None
    warnings: list[str]
    view: View
    out_of_body: list[str]
    """The labels that were excluded without being asked for."""


def survey(
    videos: Path,
    annotations: Path,
    options: TableOptions,
    phases: Sequence[str] | None,
    splits: Mapping[str, Sequence[str]],
    recipe: str,
    view: View,
    seed: int = 0,
    keep_out_of_body: bool = False,
) -> Survey:
    """Check everything, and choose the phases' order and the splits unless given."""
    data = OwnData(videos.absolute(), phases, {"path": annotations.absolute(), **options.to_dict()})
    out_of_body = []
    if not keep_out_of_body:
        out_of_body = out_of_body_labels(data.labels, options, phases or ())
        data.exclude(out_of_body)
    cases, warnings = _load_cases(data, view.sample_rate)
    phases, cases = (tuple(phases), cases) if phases else _in_usual_order(data.phases, cases)
    labels = [case.labels for case in cases]
    look_alikes = phase_names.look_alikes(phases, labels)
    excluded = excluded_keys(data.options)
    stored = [label for label in [*phases, *options.ignore] if label_key(label) not in excluded]
    warnings += look_alikes + phase_names.outside_the_body(stored, data.options.exclude)

    given = _given_splits(data, cases, splits)
    patients = {name: track.facts.get("patient", "") for name, track in data.tracks.items()}
    try:
        chosen = split_cases(cases, patients, given, seed)
        folds = count_folds(chosen, patients)
    except InputError as error:
        raise InputError(*error.problems, *look_alikes) from None
    drawn = f"drawn by {'patient' if any(patients.values()) else 'case'} with seed {seed}"
    split_reason = {0: drawn, 3: "as given"}.get(len(given), f"partly given, the rest {drawn}")
    if folds:
        kept = "as given, and " if given else "the cases are few, so none is held out; "
        split_reason = f"{kept}{folds}-fold cross-validation takes the place of validation"

    split_of = {name: split for split, names in chosen.items() for name in names}
    train = [case.labels for case in cases if split_of.get(case.name) == "train"]
    for phase in np.flatnonzero(phase_names.steps_per_phase(train, len(phases)) == 0):
        warnings.append(f"{phases[phase]!r} has no second in training, so cannot be learned")
    if unused := [case.name for case in cases if case.name not in split_of]:
        warnings.append(f"in no split: {', '.join(unused)}")
    return Survey(
        data,
        phases,
        cases,
        chosen,
        split_reason,
        recipe,
        folds,
        warnings,
        view,
        out_of_body,
    )


def survey_unlabelled(videos: Path, phases: Sequence[str], recipe: str, view: View) -> Survey:
    """The survey of a study whose first cases are still to be labelled in `review`."""
    if not 2 <= len(set(map(label_key, phases))) == len(phases) <= MAX_PHASES:
        raise InputError(f"without ANNOTATIONS, name 2 to {MAX_PHASES} different --phases")
    data = OwnData(videos.absolute(), phases, {"path": None})
    splits: dict[str, list[str]] = {split: [] for split in SPLITS}
    reason = "every case that is approved in `mmreswvl review` joins the training cases"
    return Survey(data, tuple(phases), [], splits, reason, recipe, MAX_FOLDS, [], view, [])


def choose_view(
    recipe: str, sample_rate: float, crop: bool | None, blank: Sequence[Sequence[float]]
) -> View:
    view = View(sample_rate, recipe == DEFAULT if crop is None else crop, blank)
    view.field_of_view()  # It checks the areas to blank.
    return view


def _load_cases(data: OwnData, sample_rate: float) -> tuple[list[Case], list[str]]:
    """The cases that have both a recording and labels, and a warning about each that has not."""
    if not 2 <= len(data.phases) <= MAX_PHASES:
        raise InputError(
            f"{data.path}: there must be 2 to {MAX_PHASES} phases, not "
            f"{len(data.phases)} ({', '.join(data.phases[:5])}); is --phase-column right?"
        )
    problems = Problems()
    cases = []
    for name in filter(data.tracks.__contains__, data.recordings):
        with problems.collect():
            cases.append(data.load(name, sample_rate))
            if sample_rate > 1 and data.recordings[name].is_frame_folder:
                raise InputError(f"{name}: a folder of frames has one a second, not {sample_rate}")
    problems.raise_if_any()

    left_out = {
        "labels but no video": [name for name in data.tracks if name not in data.recordings],
        "a video but no labels": [name for name in data.recordings if name not in data.tracks],
        "no second that has a phase": [case.name for case in cases if case.labels.max() < 0],
    }
    warnings = [f"left out, with {why}: {', '.join(who)}" for why, who in left_out.items() if who]
    cases = [case for case in cases if case.labels.max() >= 0]
    if sparse := [case.name for case in cases if np.mean(case.labels != UNLABELLED) < 0.5]:
        warnings.append(f"less than half labelled (is the unit right?): {', '.join(sparse)}")
    if not cases:
        raise InputError(f"no video in {data.root} has labels in {data.path}", *warnings)
    return cases, warnings


def _in_usual_order(phases: Sequence[str], cases: list[Case]) -> tuple[tuple[str, ...], list[Case]]:
    order = phase_names.usual_order([case.labels for case in cases], len(phases))
    rank = np.argsort(order)
    renumbered = [
        replace(case, labels=np.where(case.labels < 0, case.labels, rank[case.labels.clip(0)]))
        for case in cases
    ]
    return tuple(phases[phase] for phase in order), renumbered


def _given_splits(
    data: OwnData, cases: list[Case], asked: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    """The splits that were asked for, or else those in the table's `split` column."""
    problems = Problems()
    listed = defaultdict(list)
    for case in [] if asked else cases:
        if split := data.tracks[case.name].facts.get("split"):
            listed[_SPLIT_SPELLINGS.get(split, split)].append(case.name)
    given = resolve_splits(data, asked or listed, problems)
    usable = {case.name for case in cases}
    for split, names in given.items():
        for name in names:
            if name not in usable:
                problems.add(f"{name} is in splits.{split}, but lacks a video or labels")
    problems.raise_if_any()
    return given
