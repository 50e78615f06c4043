"""From all that annotation files hold to the one tier and rater that give the phases."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache

import numpy as np
import pandas as pd

from mmreswvl.annotations.formats.marks import Labelling, Mark, passed_over
from mmreswvl.annotations.names import label_key, some
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.out_of_body import is_out_of_body
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.spans import Spans
from mmreswvl.annotations.tracks import INTERVALS, SAMPLES, FrameColumn, FrameRate, Track
from mmreswvl.errors import InputError
from mmreswvl.log import logger


def choose_tracks(
    labellings: Sequence[Labelling], options: TableOptions, frame_rate: FrameRate
) -> list[Track]:
    """A track for each video. What is not chosen is kept aside where it may exclude frames."""
    rated = _of_rater(labellings, options.rater)
    tiers = _tiers(rated, options.track)
    of_tiers = [mark for found in rated for mark in found.marks if mark.track in tiers]
    as_starts = all(mark.end is None for mark in of_tiers)
    is_rated = set(map(id, rated))
    named = set(map(label_key, [*options.ignore, *options.exclude, *options.rename]))
    matters: Callable[[str], bool] = cache(
        lambda label: label_key(label) in named or is_out_of_body(label)
    )

    problems = Problems()
    chosen: dict[str, list[tuple[Labelling, Track]]] = defaultdict(list)
    aside: dict[str, list[Track]] = defaultdict(list)
    for found in labellings:
        phases, others = _part(found, tiers if id(found) in is_rated else (), as_starts)
        others = [mark for mark in others if matters(mark.label)]
        video = found.names[0].casefold()
        with problems.collect():
            if phases:
                chosen[video].append((found, _track(found, phases, frame_rate, options)))
            if others:
                points = [m._replace(end=m.start) if m.end is None else m for m in others]
                aside[video].append(_track(found, points, frame_rate, options))
    problems.add(*filter(None, map(_several_raters, chosen.values())))
    problems.raise_if_any()

    if empty := [f.names[0] for f in labellings if f.names[0].casefold() not in chosen]:
        logger.warning("No phase is marked in %s", some(list(dict.fromkeys(empty))))
    tracks = []
    for video in dict.fromkeys([*chosen, *aside]):
        intervals = [interval for track in aside[video] for interval in track.intervals]
        tracks += [replace(track, aside=intervals) for _, track in chosen[video]]
        if not chosen[video]:
            only = aside[video][0]
            tracks.append(replace(only, kind=INTERVALS, intervals=[], aside=intervals))
    return tracks


def _part(
    found: Labelling, tiers: Collection[str], as_starts: bool
) -> tuple[list[Mark], list[Mark]]:
    """The marks that give phases, and the others that have a label."""
    phases, others = [], []
    blanks = points = 0
    for mark in found.marks:
        if not mark.label:
            blanks += mark.track in tiers
        elif mark.end is None and not as_starts:
            points += bool(tiers)
            others.append(mark)
        elif mark.track in tiers:
            phases.append(mark)
        else:
            others.append(mark)
    passed_over(found.source, blanks, "without a label")
    passed_over(found.source, points, "point events")
    return phases, others


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(label_key(name), label_key(pattern).replace("[", "[[]"))


def _of_rater(labellings: Sequence[Labelling], rater: str | None) -> Sequence[Labelling]:
    raters = sorted({found.rater for found in labellings if found.rater})
    if rater is None or not raters:
        return labellings
    rated = [
        found
        for found in labellings
        if _matches(found.rater, rater) or _matches(found.source.path.stem, rater)
    ]
    if not rated:
        place = labellings[0].source.path
        raise InputError(f"{place}: has no rater {rater!r}, only {some(list(map(repr, raters)))}")
    return rated


def _several_raters(versions: Sequence[tuple[Labelling, Track]]) -> str | None:
    raters = {found.rater: found.source.place() for found, _ in versions}
    if len(raters) < 2:
        return None
    listed = some([f"{rater!r} ({place})" for rater, place in raters.items()])
    return f"{versions[0][1].video} was annotated by {listed}; choose with --rater"


def _tiers(labellings: Sequence[Labelling], wanted: str | None) -> set[str]:
    """The names of the tiers to read. `stages` also means `stages/name`, if that is the one."""
    marks = [(found, mark) for found in labellings for mark in found.marks if mark.label]
    paths = {mark.track: found.source.path for found, mark in marks}
    if paths.keys() <= {""}:
        return {""}
    if wanted is None:
        # Points beside intervals are events, so their tiers are no rivals.
        tiers = {mark.track for _, mark in marks if mark.end is not None} or set(paths)
    elif wanted in paths:
        return {wanted}
    else:
        tiers = {tier for tier in paths if _matches(tier or "default", wanted)} or {
            tier for tier in paths if any(_matches(part, wanted) for part in tier.split("/"))
        }
        if tiers and "*" in wanted:
            return tiers
    if len(tiers) == 1:
        return tiers
    listed = some([repr(tier or "default") for tier in paths], shown=30)
    place = paths[min(tiers or paths)]
    if not tiers:
        raise InputError(f"{place}: has no track {wanted!r}, only {listed}")
    raise InputError(
        f"{place}: there are several tracks: {listed}; name the one that holds the phases with "
        "--track, or join several with a pattern such as --track '*'"
    )


def _track(
    found: Labelling, marks: list[Mark], frame_rate: FrameRate, options: TableOptions
) -> Track:
    for mark in marks:
        if math.isnan(mark.start + (mark.end or 0)):
            raise InputError(
                f"{found.source.place(mark.row)}: {mark.label!r} on {mark.track!r} has no times "
                "of its own; align it, or choose another --track"
            )
        if mark.start < 0:
            raise InputError(f"{found.source.place(mark.row)}: starts before the video does")
    tiers, starts, ends, labels, rows = zip(*sorted(marks, key=lambda m: m.start), strict=True)
    codes, distinct = pd.factorize(np.array(labels, dtype=object))
    spans = Spans(np.array(starts, float), codes, list(distinct), np.array(rows), found.source)
    if ends[0] is None:
        spans.end_at_next_start(options.ignore)
    else:
        spans.end_at(np.array(ends, float))

    kind, fps = spans.kind, None
    if frames := found.frames:
        kind, step = (SAMPLES, 1) if frames.labels_each else (kind, None)
        fps = frames.fps or frame_rate(
            FrameColumn(
                found.source, found.names, step, spans.end, False, frames.usual_fps, frames.advice
            )
        )
    intervals, duration_s = spans.in_seconds(fps or 1)
    layout = ", ".join([found.title, *(f"track {tier!r}" for tier in sorted(set(tiers)) if tier)])
    return Track(
        found.names,
        found.source,
        kind,
        intervals,
        duration_s,
        fps,
        layout,
        found.assumption,
        found.facts,
        parts=found.parts,
    )
