"""What one annotation file holds: plain tables, or the labellings of a tool's format."""

import csv
import re
from pathlib import Path

import pandas as pd

from mmreswvl.annotations.files import (
    JSON_SUFFIXES,
    OTHER_SPREADSHEETS,
    TEXT_SUFFIXES,
    XML_SUFFIXES,
    AnnotationFile,
    NotTextError,
)
from mmreswvl.annotations.formats import cataract101, read_format
from mmreswvl.annotations.formats.marks import Labelling
from mmreswvl.annotations.options import FORMATS, TableOptions
from mmreswvl.annotations.tables.layouts import NoHeaderError, Table, read_tables
from mmreswvl.errors import InputError


class UnknownFormatError(InputError):
    """The file is neither a table nor in one of the formats."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path}: is not a kind of file that is read. Those are tables (CSV, TSV, xlsx) "
            f"and the formats {', '.join(FORMATS)}"
        )


def read_file(
    file: AnnotationFile, options: TableOptions, mixed: bool
) -> tuple[list[Table], list[Labelling]]:
    """The plain tables in a file, or else what the reader of its format finds."""
    if file.suffix in OTHER_SPREADSHEETS:
        raise InputError(f"{file.path}: {file.suffix} files are not read; save it as xlsx or CSV")
    try:
        if cataract101.is_companion(file):
            return [], []
        if (labellings := read_format(file, options, mixed)) is not None:
            return [], labellings
        if file.json is not None or file.xml is not None or file.suffix in (".srt", ".vtt"):
            raise UnknownFormatError(file.path)
        if options.format and not mixed:
            raise InputError(f"{file.path}: is not in the format {options.format}")
        tables = [table for table in _tables(file, options, mixed) if len(table.cells)]
    except (NoHeaderError, NotTextError):
        if file.suffix in TEXT_SUFFIXES or file.is_workbook or _is_meant_as_text(file, options):
            raise
        raise UnknownFormatError(file.path) from None
    except OSError as error:
        raise InputError(f"{file.path}: cannot be read ({error.strerror})") from error
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).split("error: ")[-1].strip()
        cause = re.sub(r"EOF inside string.*", "a quotation mark is never closed", cause)
        raise InputError(f"{file.path}: is not a regular table ({cause})") from error
    if not tables:
        raise InputError(f"{file.path}: is empty below its header")
    return tables, []


def _is_meant_as_text(file: AnnotationFile, options: TableOptions) -> bool:
    """A damaged file of a known suffix is an error, even among good ones."""
    return file.suffix in JSON_SUFFIXES + XML_SUFFIXES or bool(options.columns)


def _tables(file: AnnotationFile, options: TableOptions, mixed: bool) -> list[Table]:
    try:
        return read_tables(file, options)
    except NoHeaderError as error:
        if not mixed:
            raise
        try:
            return read_tables(file, options.without_columns())
        except NoHeaderError:
            raise error from None
