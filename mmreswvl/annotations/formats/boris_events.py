"""What BORIS's projects and exports share: states that start and stop, and a player's files."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mmreswvl.annotations.formats.marks import Labelling, Mark, media_name, names_of
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tracks import Source
from mmreswvl.errors import InputError


class Event(NamedTuple):
    time_s: float
    track: str
    label: str
    modifier: str
    status: str
    """START, STOP or POINT; or STATE where starts and stops take turns."""
    row: int


def track_name(category: str, subject: str) -> str:
    return "/".join(name for name in (category, subject) if name not in ("", "No focal subject"))


def pair_events(events: Iterable[Event], source: Source) -> list[Mark]:
    marks = []
    running: dict[tuple[str, str, str], Event] = {}
    for event in sorted(events, key=lambda event: event.time_s):
        key = event.track, event.label, event.modifier
        if event.status == "POINT":
            marks.append(Mark(event.track, event.time_s, None, event.label, event.row))
        elif key in running and event.status != "START":
            start = running.pop(key)
            marks.append(Mark(event.track, start.time_s, event.time_s, event.label, start.row))
        elif key in running or event.status == "STOP":
            cause = "starts again before it stops" if key in running else "stops, but never started"
            raise InputError(f"{source.place(event.row)}: {event.label!r} {cause}")
        else:
            running[key] = event
    if running:
        raise InputError(
            *(
                f"{source.place(event.row)}: {event.label!r} starts at {event.time_s:g} s and "
                "never stops; close it in BORIS (Fix unpaired events)"
                for event in running.values()
            )
        )
    return marks


def observation(
    title: str,
    source: Source,
    identifier: str,
    files: Sequence[str],
    offset_s: float,
    marks: list[Mark],
    options: TableOptions,
) -> Labelling:
    """Times run on across the first player's files, and include the observation's offset."""
    videos = tuple(filter(None, map(media_name, files)))
    stems = {re.sub(r"(?i)[ ._-]+(part[ ._-]?)?\(?\d+\)?$", "", video) for video in videos}
    if len(videos) == 1:
        names = names_of(videos[0], identifier)
    else:
        names = names_of(stems.pop() if len(stems) == 1 else "", identifier)
    found = Labelling(title, source, names, marks, rater=identifier)
    if len(videos) > 1:
        found.parts = videos
    if offset_s and not options.ignore_offset:
        found.assumption = "the observation's time offset is subtracted (--ignore-offset)"
        found.marks = [
            mark._replace(
                start=round(mark.start - offset_s, 6),
                end=None if mark.end is None else round(mark.end - offset_s, 6),
            )
            for mark in marks
        ]
    return found
