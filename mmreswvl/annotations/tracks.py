"""From a table's rows to each video's intervals in seconds."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmreswvl.annotations.names import label_key, video_name
from mmreswvl.annotations.options import NO_COLUMN, TableOptions
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tables import HEAD_ROWS, Table, distinct_texts
from mmreswvl.annotations.time_columns import read_times
from mmreswvl.annotations.times import is_time
from mmreswvl.errors import InputError
from mmreswvl.video.probe import MAX_DURATION_S

MAX_INTERVALS = 100_000

INTERVALS, STARTS, SAMPLES = "intervals", "starts only", "one row a frame or second"

logger = logging.getLogger("mmreswvl")


class Interval(NamedTuple):
    start_s: float
    end_s: float
    label: str
    row: int


@dataclass(frozen=True)
class Track:
    """What one table says about one video."""

    video: str
    table: Table
    kind: str
    intervals: list[Interval]
    duration_s: float
    fps: float | None
    """The rate at which frame numbers were read, if the table has any."""
    facts: dict[str, str]
    """The video's `patient` and `split`, where the table has those columns."""


class FrameColumn(NamedTuple):
    """What a frame rate can be told from."""

    table: Table
    video: str
    step: float | None
    """Frames from one row to the next, where the rows are evenly spaced."""
    length: float


FrameRate = Callable[[FrameColumn], float]


def read_tracks(table: Table, options: TableOptions, frame_rate: FrameRate) -> list[Track]:
    """Every video's track, or one error with all the table's bad rows."""
    problems = Problems()
    has_ends = "end" in table.columns or "duration" in table.columns
    if not has_ends and options.end_column != NO_COLUMN:
        _refuse_hidden_ends(table)
    videos = []
    with problems.collect():
        videos = list(_rows_by_video(table))
    with problems.collect():
        starts, ends, in_frames = read_times(table, options)
    problems.raise_if_any()

    codes, labels = table.texts("phase")
    numbers = table.cells.index.to_numpy()
    facts: dict[str, tuple[np.ndarray, list[str]]] = {
        role: table.texts(role) for role in ("patient", "split") if role in table.columns
    }
    tracks = []
    for video, rows in videos:
        rows = rows[np.argsort(starts[rows], kind="stable")]
        with problems.collect():
            spans = _Spans(starts[rows], codes[rows], labels, numbers[rows], table)
            if ends is not None:
                spans.end_at(ends[rows])
            else:
                spans.end_at_next_start(in_frames)
            fps = (
                frame_rate(FrameColumn(table, video, spans.step, spans.end)) if in_frames else None
            )
            intervals, duration_s = spans.in_seconds(fps or 1)
            known = {role: _fact(table, role, *facts[role], rows) for role in facts}
            tracks.append(Track(video, table, spans.kind, intervals, duration_s, fps, known))
    problems.raise_if_any()
    return tracks


class _Spans:
    """One video's rows in order of their starts, in the table's own unit."""

    def __init__(
        self,
        starts: np.ndarray,
        codes: np.ndarray,
        labels: list[str],
        rows: np.ndarray,
        table: Table,
    ) -> None:
        self.starts, self.codes, self.labels, self.rows = starts, codes, labels, rows
        self.table = table
        self.ends = starts
        self.kind = INTERVALS
        self.step: float | None = None

    @property
    def end(self) -> float:
        return float(self.ends.max())

    def end_at(self, ends: np.ndarray) -> None:
        self.ends = ends
        problems = Problems()
        for row in self.rows[ends < self.starts]:
            problems.add(f"{self.table.place(row)}: the end lies before the start")
        problems.raise_if_any()

    def end_at_next_start(self, in_frames: bool) -> None:
        steps = np.diff(self.starts)
        changes = np.diff(self.codes) != 0
        for at in np.flatnonzero((steps == 0) & changes):
            first, second = (self.labels[code] for code in self.codes[at : at + 2])
            if label_key(first) != label_key(second):
                place = self.table.place(*self.rows[at : at + 2])
                raise InputError(f"{place}: {first!r} and {second!r} start at the same time")
        step = float(np.median(steps[steps > 0])) if steps.any() else 1.0
        # A `time` or `frame` column holds samples, unless its rows are few and mark the changes.
        dense = step <= (60 if in_frames else 1)
        if "time" in self.table.columns and (dense or changes.mean() < 0.5):
            self._join_samples(step, in_frames)
        else:
            self.kind = STARTS
            self.ends = np.append(self.starts[1:], self.starts[-1])

    def _join_samples(self, step: float, in_frames: bool) -> None:
        """A row lasts until the next, unless rows are missing between them."""
        self.kind, self.step = SAMPLES, step
        starts = self.starts - 1 if in_frames and self.starts[0] == 1 else self.starts
        # Variable frame rates leave short holes, which are no sign of missing rows.
        gaps = np.diff(starts) > (1.5 * step if in_frames else max(1.5 * step, 1))
        if not in_frames and len(starts) > 1 and not gaps.any():
            step = (starts[-1] - starts[0]) / (len(starts) - 1)  # The times are rounded.
        ends = np.append(np.where(gaps, starts[:-1] + step, starts[1:]), starts[-1] + step)
        blank = np.array([not label for label in self.labels])[self.codes]
        holes = np.append(starts[0] > 0, gaps) | blank
        if holes.any():
            place = self.table.place(self.rows[holes.argmax()])
            logger.warning("%s: rows are missing or have no phase; that time is unlabelled", place)
        first = np.flatnonzero(np.append(True, gaps | (np.diff(self.codes) != 0)))
        self.ends = ends[np.append(first[1:] - 1, -1)]
        self.starts, self.codes, self.rows = starts[first], self.codes[first], self.rows[first]

    def in_seconds(self, rate: float) -> tuple[list[Interval], float]:
        """The intervals, and the time at which they end."""
        if self.end / rate > MAX_DURATION_S:
            raise InputError(
                f"{self.table.place(self.rows[self.ends.argmax()])}: {self.end / rate:,.0f} s is "
                f"beyond the limit of {MAX_DURATION_S // 3600} h a case; is the unit of time right?"
            )
        if len(self.rows) > MAX_INTERVALS:
            raise InputError(
                f"{self.table.place()}: is beyond the limit of {MAX_INTERVALS:,} intervals a case"
            )
        starts, ends = (np.round(times / rate, 6).tolist() for times in (self.starts, self.ends))
        labels = [self.labels[code] for code in self.codes]
        intervals = list(map(Interval, starts, ends, labels, self.rows.tolist()))
        unnamed = [interval.row for interval in intervals if not interval.label]
        if unnamed and (self.kind != SAMPLES or len(unnamed) == len(intervals)):
            raise InputError(*(f"{self.table.place(row)}: the phase is empty" for row in unnamed))
        return [interval for interval in intervals if interval.label], max(ends)


def _rows_by_video(table: Table) -> Iterator[tuple[str, np.ndarray]]:
    if "video" not in table.columns:
        yield table.video, np.arange(len(table.cells))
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
        yield videos[group], rows


def _fact(table: Table, role: str, codes: np.ndarray, texts: list[str], rows: np.ndarray) -> str:
    """The one value that a video's rows have in a column."""
    distinct, first_rows = np.unique(codes[rows], return_index=True)
    values = {
        texts[code].casefold(): table.cells.index[rows[at]]
        for code, at in zip(distinct, first_rows, strict=True)
        if texts[code]
    }
    if len(values) > 1:
        raise InputError(f"{table.place(*list(values.values())[:2])}: one video has two {role}s")
    return next(iter(values), "")


def _refuse_hidden_ends(table: Table) -> None:
    """Reading only the starts of a table that also has ends would fill its gaps."""
    used = {column.position for column in table.columns.values()}
    for position in table.cells.columns.difference(list(used)):
        texts = distinct_texts(table.cells[position].iloc[:HEAD_ROWS])[1]
        if "stop" in map(str.casefold, texts):
            raise InputError(
                f"{table.place()}: has separate START and STOP rows; "
                "export one row an interval (in BORIS: aggregated events)"
            )
        if "start" in table.columns and any(texts) and all(map(is_time, filter(None, texts))):
            raise InputError(
                f"{table.place()}: no column is named as the end, but column {position + 1} holds "
                f"numbers; give --end-column {position + 1}, or --end-column {NO_COLUMN} if each "
                "phase lasts until the next one starts"
            )
