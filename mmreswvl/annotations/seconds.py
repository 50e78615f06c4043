"""From a video's intervals to one label a second."""

import itertools
import math

import numpy as np

from mmreswvl.annotations.labels import EXCLUDED, UNLABELLED, VideoLabels
from mmreswvl.annotations.options import OVERLAP_RULES
from mmreswvl.annotations.phase_numbers import PhaseNumbers
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tracks import INTERVALS, SAMPLES, STARTS, Interval, Track
from mmreswvl.errors import InputError

MAX_AT_ONCE = 20


def label_seconds(track: Track, phase_number: PhaseNumbers, overlap: str | None) -> VideoLabels:
    """Give second k the label in force at time k. An interval holds its start, but not its end."""
    numbers = _look_up(track, phase_number)
    excluded = [each for each in track.intervals if numbers[each.label] == EXCLUDED]
    phases = [each for each in track.intervals if numbers[each.label] >= 0]
    phases.sort(key=lambda each: (each.start_s, -each.end_s, each.row))

    seconds = math.ceil(track.duration_s)
    if track.kind != SAMPLES:
        seconds = max([seconds, *(math.ceil(each.end_s) + 1 for each in excluded)])
    labels = np.full(seconds, UNLABELLED, np.int64)
    problems = Problems()
    # An interval governs from its start on; `active` are those that have begun and not ended.
    active: list[Interval] = []
    for interval, following in itertools.zip_longest(phases, phases[1:]):
        active = [each for each in active if each.end_s > interval.start_s]
        if len(active) >= MAX_AT_ONCE:
            raise InputError(
                f"{track.table.place(interval.row)}: more than {MAX_AT_ONCE} intervals overlap "
                "here; does the table lack a video column (--video-column)?"
            )
        for earlier in active if overlap is None else []:
            if _clash(earlier, interval, numbers):
                problems.add(_describe_clash(track, earlier, interval))
        active.append(interval)
        until = following.start_s if following else track.duration_s
        ends = sorted(each.end_s for each in active if each.end_s < until)
        for start, end in itertools.pairwise([interval.start_s, *ends, until]):
            in_force = [each for each in active if each.end_s > start]
            labels[math.ceil(start) : math.ceil(end)] = _settle(in_force, numbers, overlap)
    problems.raise_if_any()

    # A second's frame is taken up to a frame before it, or by some tools half a second after it.
    for interval in excluded:
        labels[math.floor(interval.start_s) : math.ceil(interval.end_s) + 1] = EXCLUDED
    last = numbers[track.intervals[-1].label] if track.intervals else UNLABELLED
    runs_on = track.kind == STARTS or (track.kind == SAMPLES and last == EXCLUDED)
    return VideoLabels(
        labels,
        track.table.path,
        track.duration_s,
        open_ended=track.kind in (INTERVALS, STARTS),
        afterwards=last if runs_on else UNLABELLED,
    )


def _look_up(track: Track, phase_number: PhaseNumbers) -> dict[str, int]:
    problems = Problems()
    numbers = {}
    for interval in track.intervals:
        if interval.label not in numbers:
            numbers[interval.label] = UNLABELLED
            try:
                numbers[interval.label] = phase_number(interval.label)
            except InputError as error:
                problems.add(f"{track.table.place(interval.row)}: {error}")
    problems.raise_if_any()
    return numbers


def _contains(outer: Interval, inner: Interval) -> bool:
    same = (outer.start_s, outer.end_s) == (inner.start_s, inner.end_s)
    return outer.start_s <= inner.start_s and inner.end_s <= outer.end_s and not same


def _shared_s(earlier: Interval, later: Interval) -> float:
    return round(min(earlier.end_s, later.end_s) - later.start_s, 6)


def _clash(earlier: Interval, later: Interval, numbers: dict[str, int]) -> bool:
    """Whether two phases overlap in a way that neither nesting nor rounding explains."""
    differ = numbers[earlier.label] != numbers[later.label]
    return differ and not _contains(earlier, later) and _shared_s(earlier, later) >= 1


def _settle(in_force: list[Interval], numbers: dict[str, int], overlap: str | None) -> int:
    """The label where these intervals, in order of their starts, all hold."""
    if not in_force:
        return UNLABELLED
    latest = in_force[-1]
    rivals = [
        each
        for each in in_force[:-1]
        if _clash(each, latest, numbers) and not any(_contains(each, other) for other in in_force)
    ]
    if not rivals or overlap == "later":
        return numbers[latest.label]
    return numbers[rivals[0].label] if overlap == "earlier" else UNLABELLED


def _describe_clash(track: Track, earlier: Interval, later: Interval) -> str:
    return (
        f"{track.table.place(earlier.row, later.row)}: {earlier.label!r} and {later.label!r} "
        f"overlap by {_shared_s(earlier, later):.1f} s in {track.video}; mend the rows, --ignore "
        f"one label, or choose with --overlap {'|'.join(OVERLAP_RULES)}"
    )
