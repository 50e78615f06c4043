"""From a CSV, TSV or xlsx file to the rows under its header."""

import csv
import io
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import charset_normalizer
import numpy as np
import pandas as pd

from mmreswvl.annotations.columns import Columns, columns_in_header, columns_without_header
from mmreswvl.annotations.names import tidy, video_of_file
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.workbooks import read_sheets
from mmreswvl.errors import InputError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".ods", ".numbers", ".xlsb")
MAX_FILE_BYTES = 256 * 2**20
MAX_ROWS = 10_000_000
HEAD_ROWS = 100
"""The header is looked for in these."""

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
_DELIMITERS = "\t;,| "
_Key = TypeVar("_Key")
_Rows = Sequence[Sequence[object]]


class NoHeaderError(InputError):
    """No row of the file names the columns that are needed."""


@dataclass(frozen=True)
class Table:
    path: Path
    sheet: str | None
    video: str
    """The video of rows that name none."""
    columns: Columns
    has_header: bool
    cells: pd.DataFrame
    """Columns by position, and rows by the number that an editor shows."""
    delimiter: str | None = None

    def place(self, *rows: int) -> str:
        """Where a message's subject is: `a.csv, line 3` or `a.xlsx, sheet 'B', rows 3 and 4`."""
        where = str(self.path) if self.sheet is None else f"{self.path}, sheet {self.sheet!r}"
        word = ("line" if self.sheet is None else "row") + "s" * (len(rows) > 1)
        return f"{where}, {word} {' and '.join(map(str, rows))}" if rows else where

    def texts(self, role: str) -> tuple[np.ndarray, list[str]]:
        """A column as each row's index into the column's distinct texts."""
        return distinct_texts(self.cells[self.columns[role].position])


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, values = pd.factorize(column)
    texts: dict[str, int] = {}
    merged = [texts.setdefault(tidy(value), len(texts)) for value in values]
    return np.array(merged, dtype=np.intp)[codes], list(texts)


def read_tables(path: Path, options: TableOptions) -> list[Table]:
    """The table in a text file, or those on a workbook's sheets."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        if path.suffix.lower() in OTHER_SPREADSHEETS:
            raise InputError(f"{path}: {path.suffix} files are not read; save it as xlsx or CSV")
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return _read_workbook(path, options)
        return [_read_text(path, options)]
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).split("error: ")[-1].strip()
        cause = re.sub(r"EOF inside string.*", "a quotation mark is never closed", cause)
        raise InputError(f"{path}: is not a regular table ({cause})") from error


def _read_workbook(path: Path, options: TableOptions) -> list[Table]:
    sheets = read_sheets(path)
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise InputError(f"{path}: has no sheet {options.sheet!r}, only {list(sheets)}")
        sheets = {options.sheet: sheets[options.sheet]}
    heads = {title: rows[:HEAD_ROWS] for title, rows in sheets.items()}
    layouts = _find_layouts(path, heads, options)
    tables = []
    for title, (columns, first, has_header) in layouts.items():
        rows = sheets[title]
        cells = pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=object).iloc[first:]
        cells = cells.where(cells.notna(), "")
        video = video_of_file(title if len(layouts) > 1 else path.stem)
        tables.append(Table(path, title, video, columns, has_header, _data_rows(cells, columns)))
    return tables


def _decode(path: Path, encoding: str | None) -> str:
    encodings = [encoding] if encoding else _ENCODINGS
    decoded = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=encodings, threshold=1.0
    ).best()
    if decoded is None:
        raise InputError(
            f"{path}: is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}; "
            "save it as CSV UTF-8, or name its encoding with --encoding"
        )
    text = str(decoded).replace("\r\n", "\n").replace("\r", "\n").rstrip(" \t\n\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: holds a NUL byte, so is damaged or not text")
    if len(text) > MAX_ROWS and text.count("\n") > MAX_ROWS:
        raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} rows")
    return text


def _read_text(path: Path, options: TableOptions) -> Table:
    text = _decode(path, options.encoding)
    heads = {delimiter: _head(text, delimiter) for delimiter in _DELIMITERS}
    # Titles hold spaces too, so those part only a frame from its phase.
    heads[" "] = [row if len(list(filter(None, row))) == 2 else [] for row in heads[" "]]
    layouts = _find_layouts(path, heads, options, first_only=True)
    [(delimiter, (columns, first, has_header))] = layouts.items()

    if path.name == "seconds.csv":
        video = tidy(path.absolute().parent.name)
    else:
        video = video_of_file(path.stem)
    width = len(heads[delimiter][first - has_header])
    positions = range(max(width, *map(len, heads[delimiter][first:]), 0) + 1)
    start = (columns.get("start") or columns["time"]).position
    cells = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=delimiter,
        skiprows=first,
        names=positions,
        dtype={position: "category" for position in positions if position != start},
        decimal="\x01",  # Whole numbers are parsed here, fast. The others stay text, to be checked.
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    cells.index = pd.RangeIndex(first + 1, first + 1 + len(cells))
    table = Table(path, None, video, columns, has_header, _data_rows(cells, columns), delimiter)
    for position in positions[width:]:
        if any(map(tidy, cells[position].cat.categories)):
            row = cells.index[cells[position].map(tidy).astype(bool).to_numpy().argmax()]
            raise InputError(
                f"{table.place(row)}: has more than the table's {width} cells; "
                f"a cell that holds {delimiter!r} needs quotation marks"
            )
    return table


def _head(text: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(text[: 2**15], newline="")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return list(itertools.islice(rows, HEAD_ROWS))


def _find_layouts(
    path: Path, heads: Mapping[_Key, _Rows], options: TableOptions, first_only: bool = False
) -> dict[_Key, tuple[Columns, int, bool]]:
    """For each head with a table: its columns, its first row of data, and if it has a header."""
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


def _no_header(path: Path, rows: _Rows, options: TableOptions) -> InputError:
    filled = [[tidy(cell)[:40] for cell in row if tidy(cell)] for row in rows]
    widest = max(filled, key=len, default=[])
    if not widest:
        return InputError(f"{path}: is empty")
    wanted = ", ".join(map(repr, options.columns.values()))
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
    for role in columns.keys() - {"video", "patient", "split"}:
        codes, texts = distinct_texts(cells[columns[role].position])
        empty &= np.array([not text for text in texts], bool)[codes]
        header &= np.array([text == columns[role].title for text in texts], bool)[codes]
    return cells[~(empty | header)]
