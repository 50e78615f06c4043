"""ELAN's tab-delimited text, whose columns the user chose.

A row has a tier and a participant; the begin, the end and the duration, each in one or more
notations; the label; and the file. With a header, each tier may have a column of its own instead.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mmreswvl.annotations.files import AnnotationFile, Rows
from mmreswvl.annotations.formats.marks import Labelling, Mark, media_name, number
from mmreswvl.annotations.names import label_key, tidy
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tables.times import SECONDS_IN, is_clock, parse_clock
from mmreswvl.annotations.tracks import Source
from mmreswvl.errors import InputError
from mmreswvl.log import logger

TITLE = "an ELAN export"
_TIME_TITLE = re.compile(r"(.+) - (hh:mm:ss\.ms|ss\.msec|msec|PAL.*|NTSC.*)", re.IGNORECASE)
_CLOCK = re.compile(r"\d\d:\d\d:\d\d[.,]\d{3}")
_TIMECODE = re.compile(r"\d\d:\d\d:\d\d[:;]\d\d")
_NUMBER = re.compile(r"\d{1,12}([.,]\d+)?")


@dataclass(frozen=True)
class _Layout:
    begin: int
    end: int
    after_times: int
    in_ms: bool


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    return any(_is_export(rows, options) for rows in file.heads.values())


def _is_export(head: Rows, options: TableOptions) -> bool:
    if max(map(len, head), default=0) < 3:
        return False
    rows = [[tidy(cell) for cell in row] for row in head]
    if any(map(_is_header, rows)):
        return True
    rows = [row for row in rows if _is_data(row)]
    has_other_header = rows and not any(map(_is_time, rows[0]))
    if not rows or (has_other_header and options.format != "elan"):
        return False
    layout = _layout(rows)
    if layout is None:
        return False
    leading = [str(position + 1) for position in range(layout.begin)]
    if options.video_column in leading or options.phase_column in leading:
        return False
    if options.format == "elan":
        return True
    has_participant = layout.begin >= 2 and not any(row[layout.begin - 1] for row in rows)
    repeats_times = layout.after_times - layout.begin > 2
    has_clock = _CLOCK.fullmatch(rows[0][layout.begin]) is not None
    return has_participant or (layout.begin > 0 and (has_clock or repeats_times))


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    exports = (key for key, rows in file.heads.items() if _is_export(rows, options))
    heads = list(exports) if file.is_workbook else [next(exports)]
    for head in heads:
        source = Source(file.path)
        if file.is_workbook:
            source = Source(file.path, f"sheet {head!r}", "row")
        rows = {at: [tidy(cell) for cell in row] for at, row in file.rows(head).items()}
        yield from _read_rows(rows, source, file.names, options)
    if file.is_workbook and len(heads) < len(file.heads):
        others = [title for title in file.heads if title not in heads]
        logger.warning("%s: not read, as they are no ELAN exports: sheets %s", file.path, others)


def _read_rows(
    rows: dict[int, list[str]], source: Source, names: tuple[str, ...], options: TableOptions
) -> Iterator[Labelling]:
    header = next(filter(_is_header, rows.values()), [])
    rows = {at: row for at, row in rows.items() if _is_data(row) and not _is_header(row)}
    if not rows:
        return
    layout = _titled_layout(header) if header else _layout(list(rows.values())[:100])
    if layout is None:
        raise InputError(
            f"{source.place(min(rows))}: an ELAN export needs a begin and an end time in "
            "hh:mm:ss.ms, ss.msec or msec, and then the annotation"
        )
    unit_s = SECONDS_IN["ms" if layout.in_ms else "s"]
    if not header and layout.in_ms and options.time_unit in SECONDS_IN:
        unit_s = SECONDS_IN[options.time_unit]
    columns = _label_columns(header, layout, options, source)

    videos: dict[tuple[str, ...], list[Mark]] = defaultdict(list)
    for at, row in rows.items():
        try:
            start, end = (_seconds(row[column], unit_s) for column in (layout.begin, layout.end))
        except (ValueError, IndexError):
            raise InputError(f"{source.place(at)}: has no begin and end time") from None
        files = [cell[:-4] for cell in row[layout.after_times :] if cell.lower().endswith(".eaf")]
        marks = videos[(media_name(files[0]),) if files else names]
        for column, tier in columns.items():
            label = row[column] if column < len(row) else ""
            if label or tier is None:
                tier = (row[0] if layout.begin else "") if tier is None else tier
                marks.append(Mark(tier, start, end, label, at))
    assumed = "whole numbers are milliseconds (--time-unit)" if layout.in_ms and not header else ""
    for video, marks in videos.items():
        yield Labelling(TITLE, source, video, marks, assumption=assumed)


def _label_columns(
    header: list[str], layout: _Layout, options: TableOptions, source: Source
) -> dict[int, str | None]:
    """The columns with labels, each with its tier, or None where the row names that."""
    wanted, keys = options.phase_column, list(map(label_key, header))
    if wanted and label_key(wanted) in keys:
        return {keys.index(label_key(wanted)): None}
    if wanted and wanted.isdecimal() and int(wanted) > layout.after_times:
        return {int(wanted) - 1: None}
    if wanted and wanted.isdecimal():
        logger.warning(
            "%s: column %s holds times, so the phases are read from column %d",
            source.place(),
            wanted,
            layout.after_times + 1,
        )
    if layout.begin or not header:
        return {layout.after_times: None}
    after = range(layout.after_times, len(header))
    return {at: header[at] for at in after if header[at] and keys[at] not in ("file", "filepath")}


def _is_header(row: Sequence[str]) -> bool:
    return sum(_TIME_TITLE.fullmatch(cell) is not None for cell in row) >= 2


def _is_data(row: Sequence[str]) -> bool:
    """Not a line that names a media file, nor a title."""
    return sum(map(bool, row)) > 1 and not row[0].startswith("#file:")


def _is_time(cell: str) -> bool:
    return is_clock(cell) or any(form.fullmatch(cell) for form in (_NUMBER, _TIMECODE))


def _seconds(cell: str, unit_s: float) -> float:
    return parse_clock(cell, None) if is_clock(cell) else number(cell) * unit_s


def _titled_layout(header: Sequence[str]) -> _Layout | None:
    """The titles are in the user's language, but the begin always comes before the end."""
    titles = {at: match for at, cell in enumerate(header) if (match := _TIME_TITLE.fullmatch(cell))}
    begin = min(titles)
    ends = [at for at, title in titles.items() if title[1] != titles[begin][1]]
    if not ends or titles[ends[0]][1].casefold() == "duration":
        return None
    return _Layout(begin, ends[0], max(titles) + 1, titles[begin][2].casefold() == "msec")


def _layout(rows: Sequence[Sequence[str]]) -> _Layout | None:
    """Find the columns by their sums, since a tier or a label may be a number too."""
    width = min(20, max(map(len, rows)))
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]
    # A stray bad cell is reported later, with its line.
    timed = [2 * sum(map(_is_time, column)) > len(rows) for column in columns]
    begin = next((at for at in range(width - 1) if timed[at] and timed[at + 1]), None)
    if begin is None or begin > 3:
        return None
    in_ms = all(cell.isdecimal() for row in rows for cell in row[begin : begin + 2])

    def holds(position: int, expected: Sequence[float | None]) -> bool:
        if position >= width or not timed[position]:
            return False
        return any(_agree(_values(columns[position], unit), expected) for unit in (1, 0.001))

    starts = _values(columns[begin], 0.001 if in_ms else 1)
    end = begin + 1
    while end < width and (holds(end, starts) or _TIMECODE.fullmatch(columns[end][0])):
        end += 1
    notations = end - begin
    if end >= width or not timed[end] or _TIMECODE.fullmatch(columns[begin][0]):
        return None
    ends = _values(columns[end], 0.001 if in_ms else 1)
    lengths = [None if a is None or b is None else b - a for a, b in zip(starts, ends, strict=True)]
    after = end + notations
    if holds(after, lengths):
        after += notations
    return _Layout(begin, end, after, in_ms) if after < max(map(len, rows)) else None


def _values(column: Sequence[str], unit_s: float) -> list[float | None]:
    values: list[float | None] = []
    for cell in column:
        try:
            values.append(_seconds(cell, unit_s))
        except ValueError:
            values.append(None)
    return values


def _agree(first: Sequence[float | None], second: Sequence[float | None]) -> bool:
    pairs = [(a, b) for a, b in zip(first, second, strict=True) if a is not None and b is not None]
    return 2 * sum(abs(a - b) < 0.002 for a, b in pairs) > len(pairs)
