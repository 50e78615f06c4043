"""Writing CSV in which users' text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from mmreswvl.files import atomic_write

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a table; text that a spreadsheet would run as a formula gets an apostrophe."""
    with atomic_write(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_spreadsheet_cell, header))
        writer.writerows(map(_spreadsheet_cell, row) for row in rows)


def _spreadsheet_cell(cell: str | float) -> str | float:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
