"""From a CSV, TSV or xlsx file to the rows under its header."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mmreswvl.annotations.files import AnnotationFile, Rows, head_of
from mmreswvl.annotations.names import label_key, tidy, video_of_file
from mmreswvl.annotations.options import NO_COLUMN, TableOptions
from mmreswvl.annotations.out_of_body import is_out_of_body
from mmreswvl.annotations.tables.columns import (
    Columns,
    columns_in_header,
    columns_without_header,
    names_times,
)
from mmreswvl.annotations.tables.times import is_clock, is_time
from mmreswvl.annotations.tracks import Source
from mmreswvl.errors import InputError
from mmreswvl.log import logger

_LONG_TEXT = 2**16
"""From this length on, categories save more time than they take to set up."""
_Layout = tuple[Columns, int, bool]
"""A table's columns, its first row of data, and whether it has a header."""


class NoHeaderError(InputError):
    """No row of the file names the columns that are needed."""


@dataclass(frozen=True)
class Table:
    source: Source
    names: tuple[str, ...]
    """Of the video of rows that name none."""
    columns: Columns
    has_header: bool
    above: Rows
    """The rows before the data, of which the header is the last."""
    cells: pd.DataFrame
    """Columns by position, and rows by the number that an editor shows."""
    delimiter: str | None = None

    def place(self, *rows: int) -> str:
        return self.source.place(*rows)

    @property
    def layout(self) -> str:
        return ", ".join(f"{role}={column.title!r}" for role, column in self.columns.items())

    def column(self, *titles: str) -> list[str]:
        """The cells under the first of these headers that the table has, or else blanks."""
        keys = [label_key(cell) for cell in self.above[-1]]
        for key in map(label_key, titles):
            if key in keys:
                codes, texts = distinct_texts(self.cells[keys.index(key)])
                return [texts[code] for code in codes]
        return [""] * len(self.cells)

    def texts(self, role: str) -> tuple[np.ndarray, list[str]]:
        """A column as each row's index into the column's distinct texts."""
        return distinct_texts(self.cells[self.columns[role].position])


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, values = pd.factorize(column.array)
    texts: dict[str, int] = {}
    merged = [texts.setdefault(tidy(value), len(texts)) for value in values]
    return np.array(merged, dtype=np.intp)[codes], list(texts)


def read_tables(file: AnnotationFile, options: TableOptions) -> list[Table]:
    """The table in a text file, or those on a workbook's sheets."""
    tables = _read_workbook(file, options) if file.is_workbook else [_read_text(file, options)]
    for table in tables:
        _refuse_data_above(table)
    return tables


def _read_workbook(file: AnnotationFile, options: TableOptions) -> list[Table]:
    heads = file.heads
    if options.sheet is not None:
        if options.sheet not in heads:
            raise InputError(f"{file.path}: has no sheet {options.sheet!r}, only {list(heads)}")
        heads = {options.sheet: heads[options.sheet]}
    layouts = _find_layouts(file.path, heads, options)
    tables = []
    for title, head in heads.items():
        source = Source(file.path, f"sheet {title!r}", "row")
        if title not in layouts:
            _report_unread_sheet(source, list(file.sheets[title].values()), options)
            continue
        columns, first, has_header = layouts[title]
        rows = {number: row for number, row in file.sheets[title].items() if number > first}
        width = max(map(len, head))
        padded = [[*row[:width], *[""] * (width - len(row))] for row in rows.values()]
        cells = pd.DataFrame(padded, index=list(rows), columns=range(width), dtype=object)
        names = (video_of_file(title),) if len(layouts) > 1 else file.names
        data = _data_rows(cells, columns)
        tables.append(Table(source, names, columns, has_header, head[:first], data))
    return tables


def _report_unread_sheet(source: Source, rows: Rows, options: TableOptions) -> None:
    """Notes may lie beside the tables, but labels must not get lost."""
    excluded = set(map(label_key, options.exclude))
    for row in rows[:1000]:
        texts = [text for text in map(tidy, row) if text]
        is_private = any(label_key(text) in excluded or is_out_of_body(text) for text in texts)
        has_times = sum(map(is_time, texts)) > 1
        if len(texts) > 1 and (
            names_times(texts) or any(map(is_clock, texts)) or (is_private and has_times)
        ):
            raise InputError(
                f"{source.place()}: holds times, but not under the headers of the other sheets; "
                "give it those, hide it, or choose one sheet with --sheet"
            )
    if rows:
        logger.warning("%s: holds no table of phases, so is not read", source.place())


def _refuse_data_above(table: Table) -> None:
    """Titles are passed over, but not a row that was meant as data."""
    start = (table.columns.get("start") or table.columns["time"]).position
    phase = table.columns["phase"].position
    for number, row in enumerate(table.above[: len(table.above) - table.has_header], start=1):
        texts = [tidy(cell) for cell in row]
        if not table.has_header and names_times(texts[phase : phase + 1]):
            raise _no_header(table.source.path, [row], TableOptions())
        if len(texts) > max(start, phase) and is_time(texts[start]) and texts[phase]:
            cause = "lies above the header" if table.has_header else "differs from those below it"
            raise InputError(f"{table.place(number)}: looks like a row of data, but {cause}")


def _with_tabs(text: str) -> str:
    """For lines such as `0:10 Open up` and `0:10 - 0:20 Open up`, whose labels may hold spaces."""
    time, dash = r"(\d[\d:.,]*)", r"(?: +| *[-\u2013] *)"
    lines = text[: 2**15].split("\n")[:100]
    if 2 * sum(bool(re.match(rf" *{time}{dash}{time} +\S", line)) for line in lines) > len(lines):
        return re.sub(rf"(?m)^ *{time}{dash}{time} +(?:[-\u2013] +)?", r"\1\t\2\t", text)
    if text.count(" ") == text.count("\n") + 1:
        return text.replace(" ", "\t")
    return re.sub(r"(?m)^ *(\S+) +(?:[-\u2013] +)?", r"\1\t", text)


def _read_text(file: AnnotationFile, options: TableOptions) -> Table:
    text, heads = file.text, file.heads
    try:
        layouts = _find_layouts(file.path, heads, options, first_only=True)
    except NoHeaderError as error:
        if "\t" in text:
            raise
        text = _with_tabs(text)
        heads = {"\t": head_of(text, "\t")}
        try:
            layouts = _find_layouts(file.path, heads, options)
        except NoHeaderError:
            raise error from None
    [(delimiter, (columns, first, has_header))] = layouts.items()

    width = len(heads[delimiter][first - has_header])
    positions = range(max(width, *map(len, heads[delimiter][first:]), 0) + 1)
    start = (columns.get("start") or columns["time"]).position
    text_type = "category" if len(text) > _LONG_TEXT else object
    cells = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=delimiter,
        skiprows=first,
        names=positions,
        dtype={position: text_type for position in positions if position != start},
        decimal="\x01",  # Whole numbers are parsed here, fast. The others stay text, to be checked.
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    cells.index = pd.RangeIndex(first + 1, first + 1 + len(cells))
    above, data = heads[delimiter][:first], _data_rows(cells, columns)
    table = Table(Source(file.path), file.names, columns, has_header, above, data, delimiter)
    for position in positions[width:]:
        if any(map(tidy, cells[position].unique())):
            row = cells.index[cells[position].map(tidy).astype(bool).to_numpy().argmax()]
            raise InputError(
                f"{table.place(row)}: has more than the table's {width} cells; "
                f"a cell that holds {delimiter!r} needs quotation marks"
            )
    return table


def _find_layouts(
    path: Path, heads: Mapping[str, Rows], options: TableOptions, first_only: bool = False
) -> dict[str, _Layout]:
    """The layout of each head that has a table."""
    for find, has_header in ((columns_in_header, True), (columns_without_header, False)):
        layouts = {}
        for key, rows in heads.items():
            for at, row in enumerate(rows):
                try:
                    columns = find(_without_probabilities(path, row), options)
                except InputError as error:
                    raise InputError(f"{path}, row {at + 1}: {error}") from None
                if columns:
                    layouts[key] = columns, at + has_header, has_header
                    break
            if layouts and first_only:
                break
        if layouts:
            return layouts
    raise _no_header(path, [row for rows in heads.values() for row in rows], options)


def _without_probabilities(path: Path, row: Sequence[object]) -> Sequence[object]:
    """Our own seconds.csv has a column for each phase, and a phase may be called `End`."""
    return row[:2] if path.name == "seconds.csv" else row


def _no_header(path: Path, rows: Rows, options: TableOptions) -> InputError:
    filled = [[tidy(cell)[:40] for cell in row if tidy(cell)] for row in rows]
    widest = max(filled, key=len, default=[])
    if not widest:
        return InputError(f"{path}: is empty")
    wanted = ", ".join(map(repr, (name for name in options.columns.values() if name != NO_COLUMN)))
    return NoHeaderError(
        f"{path}: no row names a phase column and a start, time or frame column"
        f"{f', along with {wanted}' if wanted else ''}; the nearest is {widest[:20]}. "
        "Give their names or numbers with --video-column, --phase-column, --start-column "
        "and --end-column"
    )


def _data_rows(cells: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """The cells without empty rows, and without the headers that joined files repeat."""
    if pd.api.types.is_integer_dtype(cells[(columns.get("start") or columns["time"]).position]):
        return cells
    empty = np.ones(len(cells), bool)
    header = empty.copy()
    for role in columns.keys() - {"video", "patient", "split", "tier"}:
        codes, texts = distinct_texts(cells[columns[role].position])
        empty &= np.array([not text for text in texts], bool)[codes]
        header &= np.array([text == columns[role].title for text in texts], bool)[codes]
    dropped = empty | header
    return cells[~dropped] if dropped.any() else cells
