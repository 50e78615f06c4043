"""Ignored rows among starts: an event leaves the phase around it whole, an end stops it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from mmreswvl.annotations.names import label_key
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.out_of_body import is_out_of_body
from mmreswvl.annotations.phase_numbers import excluded_keys
from mmreswvl.annotations.tracks import STARTS, Interval, Track
from mmreswvl.log import logger

_NO_PHASE = re.compile(
    r"(op|case|video|surgery|operation|phase)?(end|ende|stop|fin|finish(ed)?)(of.*)?"
    r"|pause|break|gap|idle|none|nophase|background|unlabell?ed"
)


def set_events_aside(tracks: Sequence[Track], options: TableOptions) -> list[Track]:
    """An ignored label is an event, unless its name or always coming last makes it an end."""
    ignored = set(map(label_key, options.ignore)) - excluded_keys(options)
    renamed = {label_key(old): new for old, new in options.rename.items()}
    starts = [track for track in tracks if track.kind == STARTS]
    within = {label_key(row.label) for track in starts for row in track.intervals[:-1]}
    events = set()
    for label in sorted({row.label for track in starts for row in track.intervals}):
        meant = renamed.get(label_key(label), label)
        is_state = _NO_PHASE.fullmatch(label_key(meant)) or any(map(is_out_of_body, (label, meant)))
        if label_key(meant) not in ignored or is_state:
            continue
        if label_key(label) in within:
            events.add(label)
        else:
            logger.warning("%r is ignored and always comes last, so it ends the last phase", label)
    return [_without(track, events) if track.kind == STARTS else track for track in tracks]


def _without(track: Track, events: set[str]) -> Track:
    kept: list[Interval] = []
    aside = list(track.aside)
    for row in track.intervals:
        if row.label not in events:
            kept.append(row)
            continue
        aside.append(row._replace(end_s=row.start_s))
        if kept:
            kept[-1] = kept[-1]._replace(end_s=row.end_s)
    return replace(track, intervals=kept, aside=aside)
