"""The cells of an xlsx workbook."""

import datetime
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from mmreswvl.errors import InputError
from mmreswvl.log import logger

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_COLUMNS = 256

Sheet = dict[int, Sequence[object]]
"""The rows that hold something, by their numbers."""


def read_sheets(path: Path) -> dict[str, Sheet]:
    """The rows of each visible sheet. Numbers stay numbers, and time cells become clock times."""
    import openpyxl  # Slow to import, and most runs read no workbook.

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles and other things we never read.
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
                visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
                if hidden := [sheet.title for sheet in book.worksheets if sheet not in visible]:
                    logger.warning("%s: hidden sheets are not read: %s", path, hidden)
                return {sheet.title: _rows(sheet) for sheet in visible}
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise InputError(f"{path}: cannot be read as an xlsx workbook ({error})") from error


def _rows(sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # Some programs write wrong ones.
    rows: Sheet = {}
    for number, cells in enumerate(sheet.rows, start=1):
        if not cells:
            continue
        row = [_value(cell) for cell in cells[:MAX_COLUMNS]]
        while row and row[-1] == "":
            row.pop()
        if row:
            rows[number] = row
    return rows


def _value(cell: Any) -> str | float:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        clock = "{}:{:02d}".format(*divmod(int(minutes), 60))
        # Who types 12:30 for minutes and seconds gets 12 h 30 min, so pass on only what they saw.
        hides_seconds = "s" not in cell.number_format.lower() and not seconds
        return clock if hides_seconds else f"{clock}:{seconds:06.3f}"
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return "" if value is None else str(value)
