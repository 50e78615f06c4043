"""The tracks in a file or a folder of annotations."""

from collections.abc import Iterable
from pathlib import Path

from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tables import (
    OTHER_SPREADSHEETS,
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    NoHeaderError,
    Table,
    read_tables,
)
from mmreswvl.annotations.tracks import FrameRate, Track, read_tracks
from mmreswvl.errors import InputError


def find_tables(path: Path) -> list[Path]:
    """The file itself, the tables in a folder, or what `test` or `predict` wrote there."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    # A user's labels may have predictions below them, and must not be mistaken for those.
    is_run = (path / "scores.json").exists()
    own_outputs = ("predictions/*.csv", "*/seconds.csv", "*/segments.csv")
    for pattern in ("seconds.csv", *(own_outputs if is_run else ()), "*", *own_outputs):
        if files := sorted(filter(_is_table, path.glob(pattern))):
            return files
    raise InputError(f"{path}: holds no CSV, TSV, txt or xlsx file")


def read_all_tracks(
    files: Iterable[Path], options: TableOptions, frame_rate: FrameRate, mixed: bool = False
) -> list[Track]:
    """One track a video. If `mixed`, the column options may be meant for other files."""
    problems = Problems()
    tracks: dict[str, Track] = {}
    for file in files:
        with problems.collect():
            tables = [table for table in _tables(file, options, mixed) if len(table.cells)]
            if not tables:
                raise InputError(f"{file}: is empty below its header")
            for table in tables:
                for track in read_tracks(table, options, frame_rate):
                    first = tracks.setdefault(track.video.casefold(), track)
                    if first is not track:
                        problems.add(
                            f"{track.video} is in both {first.table.place()} and {table.place()}; "
                            f"keep one{'' if table.sheet is None else ', or choose with --sheet'}"
                        )
    problems.raise_if_any()
    return list(tracks.values())


def _tables(file: Path, options: TableOptions, mixed: bool) -> list[Table]:
    try:
        return read_tables(file, options)
    except NoHeaderError as error:
        if not mixed:
            raise
        try:
            return read_tables(file, options.without_columns())
        except NoHeaderError:
            raise error from None


def _is_table(file: Path) -> bool:
    name = file.name.lower()
    is_aside = name.startswith((".", "~$", "readme", "license")) or file.stem.endswith("timestamp")
    return name.endswith(TEXT_SUFFIXES + WORKBOOK_SUFFIXES + OTHER_SPREADSHEETS) and not is_aside
