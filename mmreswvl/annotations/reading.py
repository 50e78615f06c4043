"""From annotation files of any format to one track a video."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mmreswvl.annotations.events import set_events_aside
from mmreswvl.annotations.files import (
    JSON_SUFFIXES,
    OTHER_SPREADSHEETS,
    TEXT_SUFFIXES,
    XML_SUFFIXES,
    AnnotationFile,
    NotTextError,
)
from mmreswvl.annotations.folders import find_files
from mmreswvl.annotations.formats import cataract101, read_format, tiered_table
from mmreswvl.annotations.formats.choice import choose_tracks
from mmreswvl.annotations.formats.marks import Labelling
from mmreswvl.annotations.names import some
from mmreswvl.annotations.options import FORMATS, TableOptions
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tables.layouts import NoHeaderError, Table, read_tables
from mmreswvl.annotations.tables.rows import read_tracks
from mmreswvl.annotations.tracks import FrameRate, Track
from mmreswvl.errors import InputError
from mmreswvl.log import logger


class UnknownFormatError(InputError):
    """The file is neither a table nor in one of the formats."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path}: is not a kind of file that is read. Those are tables (CSV, TSV, xlsx) "
            f"and the formats {', '.join(FORMATS)}"
        )


def read_all_tracks(
    path: Path, options: TableOptions, frame_rate: FrameRate, mixed: bool = False
) -> list[Track]:
    """Read a file or a folder. If `mixed`, the format and columns may be meant for other files."""
    problems = Problems()
    tracks: list[Track] = []
    labellings: list[Labelling] = []
    unknown: dict[str, UnknownFormatError] = {}
    for file in find_files(path, options.encoding):
        with problems.collect():
            try:
                tables, found = _read_file(file, options, mixed)
            except UnknownFormatError as error:
                unknown[file.path.name] = error
                continue
            labellings += found
            for table in tables:
                if "tier" in table.columns:
                    labellings += tiered_table.read(table, options)
                else:
                    tracks += read_tracks(table, options, frame_rate)
    if unknown and (tracks or labellings):
        logger.warning("%s: in no format that is read: %s", path, some(list(unknown)))
    else:
        problems.add(*map(str, unknown.values()))
    with problems.collect():
        tracks += choose_tracks(labellings, options, frame_rate)
    problems.add(*_repeated_videos(tracks))
    problems.raise_if_any()
    if not tracks:
        raise InputError(f"{path}: holds no labelled interval")
    return set_events_aside(tracks, options) if options.ignore else tracks


def _read_file(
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


def _repeated_videos(tracks: Iterable[Track]) -> list[str]:
    first_tracks: dict[str, Track] = {}
    problems = []
    for track in tracks:
        first = first_tracks.setdefault(track.video.casefold(), track)
        if first is not track:
            on_sheet = (track.source.part or "").startswith("sheet")
            problems.append(
                f"{track.video} is in both {first.source.place()} and {track.source.place()}; "
                f"keep one{', or choose with --sheet' if on_sheet else ''}"
            )
    return problems
