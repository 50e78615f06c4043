"""A table's columns of times, as numbers."""

import numpy as np
import pandas as pd

from mmreswvl.annotations.names import tidy
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tables import times
from mmreswvl.annotations.tables.layouts import Table
from mmreswvl.errors import InputError

_BAD_CELLS_SHOWN = 10


def read_times(
    table: Table, options: TableOptions, plain_decimals: bool = False
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """Each row's start, its end if the table has ends, and whether they are frames, not seconds.

    With `plain_decimals`, the table is known to group no thousands with points.
    """
    columns = {
        role: column
        for role in ("time", "start", "end", "duration")
        if (column := table.columns.get(role))
    }
    # `Start` beside `end_ms` is in milliseconds too.
    shared_unit = options.time_unit or next((c.unit for c in columns.values() if c.unit), None)
    units = {role: column.unit or shared_unit for role, column in columns.items()}
    in_frames = "frames" in units.values()
    if in_frames and len(set(units.values())) > 1:
        raise InputError(f"{table.place()}: some times are in frames and others are not")

    cells = {role: table.cells[column.position] for role, column in columns.items()}
    notation = _Notation(table, list(cells.values()), shared_unit, options, plain_decimals)
    problems = Problems()
    values = {}
    for role in columns:
        with problems.collect():
            values[role] = _read_column(table, role, cells[role], units[role], notation)
    problems.raise_if_any()
    starts = values["start" if "start" in values else "time"]
    ends = starts + values["duration"] if "duration" in values else values.get("end")
    return starts, ends, in_frames


class _Notation:
    """How a table writes its times, as far as the options or its own cells show."""

    def __init__(
        self,
        table: Table,
        columns: list[pd.Series],
        unit: str | None,
        options: TableOptions,
        plain_decimals: bool,
    ) -> None:
        texts = []
        for column in columns:
            if pd.api.types.is_integer_dtype(column):
                texts.append(str(column.max()))  # One whole number tells as much as all of them.
            else:
                texts += [tidy(cell) for cell in column.unique() if isinstance(cell, str)]
        numbers = [times.split_unit(text)[0] for text in texts]
        # Where commas part the cells, nobody groups thousands with points.
        has_comma = "," in "".join(numbers)
        if not has_comma and (plain_decimals or (table.delimiter == "," and unit != "frames")):
            shown: str | None = "."
        else:
            shown = times.decimal_mark(numbers, unit)
        self.decimal = options.decimal or shown
        self.short_clock_unit = options.time_unit or times.short_clock_unit(texts)

    def read(self, cell: object, unit: str | None) -> float:
        text = tidy(cell)
        if times.is_clock(text) and unit != "frames":
            stated = unit in ("mm:ss", "hh:mm")
            return times.parse_clock(text, unit if stated else self.short_clock_unit)
        digits, own_unit = times.split_unit(text) if unit != "frames" else (text, None)
        unit = own_unit or unit
        number = times.parse_number(digits, self.decimal if isinstance(cell, str) else ".")
        if number == 0 or unit == "frames":
            return number
        if unit not in times.SECONDS_IN:
            raise InputError(
                f"{text!r} has no unit; put it in the header (start_s, start_ms, start_frame), "
                "or give --time-unit s, ms, min or frames"
            )
        return number * times.SECONDS_IN[unit]


def _read_column(
    table: Table, role: str, cells: pd.Series, unit: str | None, notation: _Notation
) -> np.ndarray:
    if pd.api.types.is_integer_dtype(cells) and unit in ("frames", "s") and cells.min() >= 0:
        return cells.to_numpy(float)
    codes, distinct = pd.factorize(cells.to_numpy())
    values = np.zeros(len(distinct))
    problems: dict[str, str] = {}
    for code, cell in enumerate(distinct):
        try:
            values[code] = notation.read(cell, unit)
        except InputError as error:
            place = table.place(cells.index[np.argmax(codes == code)])
            advice = str(error).partition("; ")[2]  # One flag settles all cells of that kind.
            problems.setdefault(advice or place, f"{place}: {table.columns[role].title} {error}")
            if advice or len(problems) == _BAD_CELLS_SHOWN:
                break
    if problems:
        raise InputError(*problems.values())
    return values[codes]
