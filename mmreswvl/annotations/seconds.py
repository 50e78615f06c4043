"""From a video's intervals to one label a step."""

import bisect
import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from mmreswvl.annotations.labels import EXCLUDED, UNLABELLED, VideoLabels
from mmreswvl.annotations.options import OVERLAP_RULES
from mmreswvl.annotations.phase_numbers import PhaseNumbers
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tracks import INTERVALS, SAMPLES, STARTS, Interval, Track
from mmreswvl.errors import InputError
from mmreswvl.steps import ROUNDING_S, steps_before
from mmreswvl.video.probe import MAX_DURATION_S

MAX_AT_ONCE = 20
MAX_CRACK_S = 0.05
# Rows at 30 a second are often written as 0.033, 0.067, 0.1.
_WRITTEN_ROUNDING_S = 0.0006


def label_steps(
    track: Track, phase_number: PhaseNumbers, overlap: str | None, sample_rate: float = 1
) -> VideoLabels:
    """Give each step the label in force at its time. An interval holds its start, not its end."""
    numbers = _look_up(track, phase_number)
    phases = [interval for interval in track.intervals if numbers[interval.label] >= 0]
    if track.kind == INTERVALS:
        phases = _without_cracks(phases)
    phases.sort(key=lambda interval: (interval.start_s, -interval.end_s, interval.row))
    excluded_s = excluded_seconds(track, phase_number.is_excluded)

    is_timed_row = track.kind == SAMPLES and track.fps is None
    rounding_s = _WRITTEN_ROUNDING_S if is_timed_row else ROUNDING_S
    step_at = partial(steps_before, sample_rate=sample_rate, rounding_s=rounding_s)
    duration_s = track.duration_s
    if track.kind != SAMPLES:
        margins = [seconds.stop for seconds in excluded_s if seconds.stop < MAX_DURATION_S]
        duration_s = max([duration_s, *margins])
    labels = np.full(step_at(duration_s), UNLABELLED, np.int64)
    problems = Problems()
    # An interval governs from its start on; `active` are those that have begun and not ended.
    active: list[Interval] = []
    for interval, following in itertools.zip_longest(phases, phases[1:]):
        active = [each for each in active if each.end_s > interval.start_s]
        if len(active) >= MAX_AT_ONCE:
            raise InputError(
                f"{track.source.place(interval.row)}: more than {MAX_AT_ONCE} intervals overlap "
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
            labels[step_at(start) : step_at(end)] = _settle(in_force, numbers, overlap)
    problems.raise_if_any()

    for seconds in excluded_s:
        labels[step_at(seconds.start) : step_at(seconds.stop)] = EXCLUDED
    last = numbers[track.intervals[-1].label] if track.intervals else UNLABELLED
    runs_on = track.kind == STARTS or (track.kind == SAMPLES and last == EXCLUDED)
    return VideoLabels(
        labels,
        track.source.path,
        track.duration_s,
        open_ended=track.kind in (INTERVALS, STARTS),
        afterwards=last if runs_on else UNLABELLED,
        excluded_s=excluded_s,
    )


def excluded_seconds(track: Track, is_excluded: Callable[[str], bool]) -> list[range]:
    """The whole seconds in or near excluded intervals. One that has no end lasts for ever."""
    # A second's frame is taken up to a frame before it, or by some tools half a second after it.
    excluded = [
        range(math.floor(interval.start_s), math.ceil(interval.end_s) + 1)
        for interval in [*track.aside, *track.intervals]
        if is_excluded(interval.label)
    ]
    if track.intervals and track.kind != INTERVALS and is_excluded(track.intervals[-1].label):
        excluded.append(range(excluded[-1].stop, MAX_DURATION_S))
    return excluded


def _without_cracks(phases: list[Interval]) -> list[Interval]:
    """Tools close a state a millisecond or a frame before the next; no step may fall between."""
    starts = sorted(interval.start_s for interval in phases)
    closed = []
    for interval in phases:
        at = bisect.bisect_left(starts, interval.end_s)
        is_crack = at < len(starts) and starts[at] - interval.end_s <= MAX_CRACK_S
        closed.append(interval._replace(end_s=starts[at]) if is_crack else interval)
    return closed


def _look_up(track: Track, phase_number: PhaseNumbers) -> dict[str, int]:
    problems = Problems()
    numbers = {}
    for interval in track.intervals:
        if interval.label not in numbers:
            numbers[interval.label] = UNLABELLED
            try:
                numbers[interval.label] = phase_number(interval.label)
            except InputError as error:
                problems.add(f"{track.source.place(interval.row)}: {error}")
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
        f"{track.source.place(earlier.row, later.row)}: {earlier.label!r} and {later.label!r} "
        f"overlap by {_shared_s(earlier, later):.1f} s in {track.video}; mend the rows, --ignore "
        f"one label, or choose with --overlap {'|'.join(OVERLAP_RULES)}"
    )
