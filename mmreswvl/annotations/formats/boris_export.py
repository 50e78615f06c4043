"""BORIS's exports: aggregated, with a row an interval, and tabular, with START and STOP rows.

Up to version 7, a tabular export names its observation, files and offset above the header.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.boris_events import Event, observation, pair_events, track_name
from mmreswvl.annotations.formats.marks import Labelling, Mark, media_name, number
from mmreswvl.annotations.names import label_key, tidy
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tables.layouts import Table, read_tables
from mmreswvl.annotations.tables.rows import Facts
from mmreswvl.annotations.tables.time_columns import read_times
from mmreswvl.errors import InputError

TITLE = "a BORIS export"


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    return _header(file, options) is not None


def _header(file: AnnotationFile, options: TableOptions) -> set[str] | None:
    if not file.mentions("behavior"):
        return None
    for rows in file.heads.values():
        for row in rows:
            if len(row) < 2:
                continue
            keys = set(map(label_key, row))
            is_tabular = "time" in keys and bool(keys & {"status", "behaviortype"})
            is_marked = options.format == "boris" or bool(keys & {"observationid", "behaviortype"})
            if "behavior" in keys and (
                is_tabular or ({"start(s)", "stop(s)"} <= keys and is_marked)
            ):
                return keys
    return None


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    keys = _header(file, options) or set()
    start, end = ("Start (s)", "Stop (s)") if "start(s)" in keys else ("Time", "none")
    phase = options.phase_column if label_key(options.phase_column) in keys else "Behavior"
    video = options.video_column if label_key(options.video_column) in keys else "none"
    columns = replace(
        options, video_column=video, phase_column=phase, start_column=start, end_column=end
    )
    for table in read_tables(file, columns):
        if len(table.cells):
            yield from _read_table(table, replace(columns, time_unit="s"))


def _read_table(table: Table, options: TableOptions) -> Iterator[Labelling]:
    above = [[tidy(cell) for cell in row] for row in table.above if len(row) > 1]
    stated = {label_key(row[0]): row[1] for row in above}
    starts, ends, _ = read_times(table, options, plain_decimals=True)
    labels = table.column(table.columns["phase"].title)
    statuses = [status.upper() for status in table.column("Status", "Behavior type")]
    tracks = list(map(track_name, table.column("Behavioral category"), table.column("Subject")))
    modifiers = table.column("Modifier #1", "Modifier 1", "Modifiers")
    offsets, players = table.column("Time offset (s)"), table.column("Source")
    media = table.column("Media file name", "Media file path", "Media file")
    videos = table.column(table.columns["video"].title) if "video" in table.columns else None
    identifiers = table.column("Observation id")
    numbers = table.cells.index.tolist()
    facts = Facts(table)

    observations: dict[str, list[int]] = defaultdict(list)
    for at, identifier in enumerate(identifiers):
        unnamed = stated.get("observationid") or media_name(videos[at] if videos else "")
        observations[identifier or unnamed or table.names[0]].append(at)
    for identifier, rows in observations.items():
        if ends is None:
            if odd := [at for at in rows if statuses[at] not in ("START", "STOP", "POINT")]:
                raise InputError(f"{table.place(numbers[odd[0]])}: is no START, STOP or POINT")
            events = [
                Event(starts[at], tracks[at], labels[at], modifiers[at], statuses[at], numbers[at])
                for at in rows
            ]
            marks = pair_events(events, table.source)
        else:
            stops = [None if statuses[at] == "POINT" else ends[at] for at in rows]
            marks = [
                Mark(tracks[at], starts[at], stop, labels[at], numbers[at])
                for at, stop in zip(rows, stops, strict=True)
            ]
        files = _files(players[rows[0]], above)
        shown = [name for name in dict.fromkeys(media[at] for at in rows) if name not in ("", "NA")]
        given = {offsets[at] for at in rows if offsets[at]} or {stated.get("timeoffset(s)") or "0"}
        offset_s, *others = set(map(number, given))
        if others:
            raise InputError(f"{table.place()}: {identifier!r} has several time offsets")
        found = observation(
            TITLE, table.source, identifier, files or shown, offset_s, marks, options
        )
        if not files:
            found.parts = ()  # The rows show only those files that have events.
        if videos and len({videos[at] for at in rows}) == 1:
            found.names = (media_name(videos[rows[0]]) or identifier,)
        found.facts = facts.of(np.array(rows))
        yield found


def _files(players: str, above: Sequence[Sequence[str]]) -> list[str]:
    """The first player's, from `player #1:a.mp4;b.mp4|player #2:c.mp4` or from rows above."""
    if first := re.match(r"(?i)player #1:(.*?)(\|?\s*player #\d|$)", players):
        return first[1].split(";")
    return [row[1] for row in above if label_key(row[0]) == "player#1"]
