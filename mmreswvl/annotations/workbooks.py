"""The cells of an xlsx workbook."""

import datetime
import itertools
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from mmreswvl.errors import InputError

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_COLUMNS = 256

Row = list[str | float]


def read_sheets(path: Path) -> dict[str, list[Row]]:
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
                return {sheet.title: _rows(sheet) for sheet in visible}
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise InputError(f"{path}: cannot be read as an xlsx workbook ({error})") from error


def _rows(sheet: Any) -> list[Row]:
    sheet.reset_dimensions()  # Some programs write wrong ones.
    return [[_value(cell) for cell in itertools.islice(row, MAX_COLUMNS)] for row in sheet.rows]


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
