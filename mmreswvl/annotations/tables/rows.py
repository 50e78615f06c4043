"""From a table's rows to each video's intervals in seconds."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mmreswvl.annotations.files import HEAD_ROWS
from mmreswvl.annotations.names import label_key, video_name
from mmreswvl.annotations.options import NO_COLUMN, TableOptions
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.spans import Spans
from mmreswvl.annotations.tables.layouts import Table, distinct_texts
from mmreswvl.annotations.tables.time_columns import read_times
from mmreswvl.annotations.tables.times import is_time, split_unit
from mmreswvl.annotations.tracks import STARTS, FrameColumn, FrameRate, Track
from mmreswvl.errors import InputError

_PROBABILITY = re.compile(r"0?[.,]\d+(e-\d+)?|[01]([.,]0+)?|[\d.]+e-\d+")


def read_tracks(table: Table, options: TableOptions, frame_rate: FrameRate) -> list[Track]:
    """Every video's track, or one error with all the table's bad rows."""
    problems = Problems()
    may_hide_ends = not {"end", "duration"} & table.columns.keys()
    if may_hide_ends:
        _refuse_stop_rows(table)
    may_hide_ends &= options.end_column != NO_COLUMN
    if may_hide_ends and "start" in table.columns:
        _refuse_hidden_ends(table)
    videos = []
    with problems.collect():
        videos = list(rows_by_video(table))
    with problems.collect():
        starts, ends, in_frames = read_times(table, options)
    problems.raise_if_any()
    starts, ends, assumption = half_open(starts, ends, in_frames, [v[1] for v in videos], options)

    codes, labels = table.texts("phase")
    if label_key(labels[codes[-1]]) in ("total", "sum"):
        raise InputError(f"{table.place(table.cells.index[-1])}: is a row of totals; delete it")
    names_phases = table.has_header and not any(map(str.isdecimal, labels))
    numbers = table.cells.index.to_numpy()
    facts = Facts(table)
    tracks = []
    for names, rows in videos:
        rows = rows[np.argsort(starts[rows], kind="stable")]
        with problems.collect():
            spans = Spans(starts[rows], codes[rows], labels, numbers[rows], table.source)
            if ends is not None:
                spans.end_at(ends[rows])
            elif "time" in table.columns and spans.are_samples(in_frames):
                from_one = in_frames and options.first_frame is None and starts[rows[0]] == 1
                spans.join_samples(in_frames, from_one)
            else:
                spans.end_at_next_start(options.ignore)
            frames = FrameColumn(table.source, names, spans.step, spans.end, names_phases)
            fps = frame_rate(frames) if in_frames else None
            intervals, duration_s = spans.in_seconds(fps or 1)
            tracks.append(
                Track(
                    names,
                    table.source,
                    spans.kind,
                    intervals,
                    duration_s,
                    fps,
                    table.layout,
                    assumption,
                    facts.of(rows),
                    has_header=table.has_header,
                )
            )
    problems.raise_if_any()
    if may_hide_ends and "time" in table.columns and any(t.kind == STARTS for t in tracks):
        _refuse_hidden_ends(table)
    return tracks


def half_open(
    starts: np.ndarray,
    ends: np.ndarray | None,
    in_frames: bool,
    videos: Sequence[np.ndarray],
    options: TableOptions,
) -> tuple[np.ndarray, np.ndarray | None, str]:
    """Times that count from 0 with ends that are not included, and what was assumed for that.

    Ends are included where rows mostly follow each other as 1 to 20 and 21 to 43 do.
    """
    first = (options.first_frame or 0) if in_frames else 0
    if ends is None:
        return np.maximum(starts - first, 0), None, ""
    assumption = ""
    if not (starts % 1).any() and not (ends % 1).any() and options.ends != "exclusive":
        touches, precedes = np.zeros((2, len(ends)), bool)
        for rows in videos:
            touches[rows] = np.isin(ends[rows], starts[rows][starts[rows] < ends[rows]])
            precedes[rows] = np.isin(ends[rows] + 1, starts[rows])
        joins = len(ends) - len(videos)
        if options.ends or (precedes.sum() > touches.sum() and 2 * precedes.sum() >= joins):
            ends = np.where(touches | (ends < starts), ends, ends + 1)
            assumption = "the ends are included (--ends)"
            if in_frames and options.first_frame is None and starts.min() == 1:
                first = 1
                assumption += ", and frames count from 1 (--first-frame)"
    return np.maximum(starts - first, 0), ends - first, assumption


def rows_by_video(table: Table) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """Each video's names and the positions of its rows."""
    if "video" not in table.columns:
        yield table.names, np.arange(len(table.cells))
        return
    codes, cells = table.texts("video")
    if "" in cells:
        row = table.cells.index[np.argmax(codes == cells.index(""))]
        raise InputError(
            f"{table.place(row)}: the video is empty; name it in every row, without merged cells"
        )
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(name.casefold(), name) for name in map(video_name, cells)]
    groups, videos = pd.factorize(np.array(names, dtype=object))
    for group, rows in pd.Series(codes).groupby(groups[codes]).indices.items():
        yield (videos[group],), rows


class Facts:
    """A table's `patient` and `split` columns, which hold one value a video."""

    def __init__(self, table: Table) -> None:
        self._table = table
        roles: list[str] = [role for role in ("patient", "split") if role in table.columns]
        self._columns = {role: table.texts(role) for role in roles}

    def of(self, rows: np.ndarray) -> dict[str, str]:
        return {role: self._value(role, rows) for role in self._columns}

    def _value(self, role: str, rows: np.ndarray) -> str:
        codes, texts = self._columns[role]
        distinct, first_rows = np.unique(codes[rows], return_index=True)
        values = {
            texts[code].casefold(): self._table.cells.index[rows[at]]
            for code, at in zip(distinct, first_rows, strict=True)
            if texts[code]
        }
        if len(values) > 1:
            place = self._table.place(*list(values.values())[:2])
            raise InputError(f"{place}: one video has two {role}s")
        return next(iter(values), "")


def _unused_columns(table: Table) -> Iterator[tuple[int, list[str]]]:
    """The position and first distinct texts of each column that has no role."""
    used = {column.position for column in table.columns.values()}
    for position in table.cells.columns.difference(list(used)):
        texts = distinct_texts(table.cells[position].iloc[:HEAD_ROWS])[1]
        yield position, [text for text in texts if text]


def _refuse_stop_rows(table: Table) -> None:
    for _, texts in _unused_columns(table):
        words = set(map(str.casefold, texts))
        if words & {"start", "begin"} and words & {"stop", "end"}:
            raise InputError(
                f"{table.place()}: has separate START and STOP rows, but is no export of BORIS; "
                "write one row an interval"
            )


def _refuse_hidden_ends(table: Table) -> None:
    """Reading only the starts of a table that also has ends would fill its gaps."""
    for position, texts in _unused_columns(table):
        if "time" in table.columns and all(map(_PROBABILITY.fullmatch, texts)):
            continue
        if texts and 2 * sum(is_time(split_unit(text)[0]) for text in texts) >= len(texts):
            raise InputError(
                f"{table.place()}: no column is named as the end, but column {position + 1} holds "
                f"numbers; give --end-column {position + 1}, or --end-column {NO_COLUMN} if each "
                "phase lasts until the next one starts"
            )
