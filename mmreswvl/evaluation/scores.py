"""Every protocol's scores for one method, as scores.json holds them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.evaluation import strict
from mmreswvl.evaluation.averages import harmonic_mean, mean, plain
from mmreswvl.evaluation.relaxed import TOLERANCES, relaxed_scores
from mmreswvl.evaluation.segments import SegmentMatch
from mmreswvl.steps import checked_rate, time_of

SEGMENT_IOUS = (10, 25, 50)

Videos = Mapping[str, np.ndarray]


def strict_scores(labels: Videos, predictions: Videos, num_phases: int) -> dict[str, Any]:
    """The `accuracy` and `absent_phases_*` parts of `score`, which are all validation needs."""
    videos = _labelled_steps(labels, predictions, num_phases)
    return strict.summary(_confusions(videos, num_phases))


def score(
    labels: Videos,
    predictions: Videos,
    phases: Sequence[str],
    dataset: str | None = None,
    sample_rate: float = 1,
) -> dict[str, Any]:
    """Score one method, in percent but for `kappa` and keys that end in `_s`; None if undefined.

    Both mappings hold one phase number a step for each video, `sample_rate` to the second. Steps
    with a negative label are left out. `dataset` selects the relaxed rules, which exist for
    cholec80 and m2cai16.
    """
    sample_rate = checked_rate(sample_rate)
    videos = _labelled_steps(labels, predictions, len(phases))
    confusions = _confusions(videos, len(phases))
    cells = strict.cells(confusions, skip_absent=True)
    matches = [SegmentMatch(*video) for video in videos]
    edits = np.array([match.edit_score() for match in matches])
    labelled, predicted = confusions.sum(2), confusions.sum(1)
    duration_errors = np.where(labelled > 0, (predicted - labelled) / sample_rate, np.nan)
    transitions = [
        _transitions(match, np.flatnonzero(np.asarray(steps) >= 0), phases, sample_rate)
        for match, steps in zip(matches, labels.values(), strict=True)
    ]
    delays = np.array([each["error_s"] for video in transitions for each in video], dtype=float)
    entered = np.concatenate([match.labelled.values[1:] for match in matches])
    of_videos = {
        "accuracy": strict.accuracies(confusions),
        **_means(cells, axis=1),
        "edit": edits,
        "duration_error_s": mean(np.abs(duration_errors), axis=1),
    }
    of_phases = _means(cells, axis=0)
    of_cells = cells | {"duration_error_s": duration_errors}
    has_relaxed_rules = dataset is not None and len(TOLERANCES.get(dataset, ())) == len(phases)
    return {
        "protocol": f"strict, {sample_rate:g} fps, per video, absent phases skipped",
        "sample_rate": sample_rate,
        "dataset": dataset,
        "videos": list(labels),
        "phases": list(phases),
        **strict.summary(confusions),
        "kappa": strict.kappa(confusions.sum(0)),
        "edit": float(edits.mean()),
        **_segment_f1(matches),
        "segments_per_video": float(np.mean([len(match.predicted.values) for match in matches])),
        "relaxed_legacy": (
            relaxed_scores(videos, confusions, str(dataset), sample_rate)
            if has_relaxed_rules
            else None
        ),
        "duration_error_s": _errors(duration_errors),
        "transition_error_s": _delays(delays),
        "confusion_matrix": confusions.sum(0).tolist(),
        "per_phase": {
            phase: {
                "videos": int(np.count_nonzero(labelled[:, p])),
                **_pick(of_phases, p),
                "duration_error_s": _errors(duration_errors[:, p]),
                "transition_error_s": _delays(delays[entered == p]),
            }
            for p, phase in enumerate(phases)
        },
        "per_video": {
            name: {
                "scored_s": time_of(len(videos[v][0]), sample_rate),
                **_pick(of_videos, v),
                "kappa": strict.kappa(confusions[v]),
                "segments": len(matches[v].predicted.values),
                "phases": {phase: _pick(of_cells, (v, p)) for p, phase in enumerate(phases)},
                "transitions": transitions[v],
            }
            for v, name in enumerate(labels)
        },
    }


def _labelled_steps(
    labels: Videos, predictions: Videos, num_phases: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each video's labels and predictions without the steps that have no label."""
    problems = [f"{name}: predicted, but has no labels" for name in predictions.keys() - labels]
    videos = []
    for name, steps in labels.items():
        if name not in predictions:
            problems.append(f"{name}: labelled, but has no predictions")
            continue
        truth, guess = np.asarray(steps, np.int64), np.asarray(predictions[name], np.int64)
        if truth.shape != guess.shape:
            problems.append(f"{name}: {len(truth)} labels, but {len(guess)} predictions")
            continue
        kept = truth >= 0
        truth, guess = truth[kept], guess[kept]
        if not len(truth):
            problems.append(f"{name}: no second has a label")
        elif guess.min() < 0:
            first = np.flatnonzero(kept)[np.argmax(guess < 0)]
            count = np.count_nonzero(guess < 0)
            problems.append(f"{name}: {count} labels have no prediction, first at step {first}")
        elif (highest := max(truth.max(), guess.max())) >= num_phases:
            problems.append(f"{name}: phase {highest} is outside 0 to {num_phases - 1}")
        videos.append((truth, guess))
    if problems or not videos:
        raise InputError(*sorted(problems) or ["there is no video to score"])
    return videos


def _confusions(videos: list[tuple[np.ndarray, np.ndarray]], num_phases: int) -> np.ndarray:
    return np.stack([strict.confusion(*video, num_phases) for video in videos])


def _means(cells: dict[str, np.ndarray], axis: int) -> dict[str, np.ndarray]:
    means = {name: mean(table, axis) for name, table in cells.items()}
    return means | {"f1": harmonic_mean(means["precision"], means["recall"])}


def _pick(tables: dict[str, np.ndarray], index: int | tuple[int, int]) -> dict[str, float | None]:
    return {name: plain(table[index]) for name, table in tables.items()}


def _segment_f1(matches: list[SegmentMatch]) -> dict[str, float]:
    hits = np.sum([match.hits([iou / 100 for iou in SEGMENT_IOUS]) for match in matches], axis=0)
    segments = sum(len(match.labelled.values) + len(match.predicted.values) for match in matches)
    return {
        f"segment_f1_at_{iou}": 200 * int(count) / segments
        for iou, count in zip(SEGMENT_IOUS, hits, strict=True)
    }


def _transitions(
    match: SegmentMatch, steps: np.ndarray, phases: Sequence[str], sample_rate: float
) -> list[dict[str, Any]]:
    return [
        {
            "phase": phases[phase],
            "time_s": time_of(int(steps[start]), sample_rate),
            "error_s": plain(error / sample_rate),
        }
        for phase, start, error in zip(
            match.labelled.values[1:],
            match.labelled.starts[1:],
            match.transition_errors(steps),
            strict=True,
        )
    ]


def _errors(signed: np.ndarray) -> dict[str, Any]:
    defined = signed[~np.isnan(signed)]
    return {
        "mean_absolute": plain(mean(np.abs(defined))),
        "median_absolute": float(np.median(np.abs(defined))) if len(defined) else None,
        "mean_signed": plain(mean(defined)),
    }


def _delays(delays: np.ndarray) -> dict[str, Any]:
    return _errors(delays) | {"transitions": len(delays), "missed": int(np.isnan(delays).sum())}
