"""From annotation files of any format to one track a video."""

from collections.abc import Iterable
from pathlib import Path

from mmreswvl.annotations.contents import UnknownFormatError, read_file
from mmreswvl.annotations.events import set_events_aside
from mmreswvl.annotations.folders import find_files
from mmreswvl.annotations.formats import tiered_table
from mmreswvl.annotations.formats.choice import choose_tracks
from mmreswvl.annotations.formats.marks import Labelling
from mmreswvl.annotations.names import some
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.predicted import is_prediction, only_labels, read_prediction
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tables.rows import read_tracks
from mmreswvl.annotations.tracks import FrameRate, Track
from mmreswvl.errors import InputError
from mmreswvl.log import logger


def read_all_tracks(
    path: Path,
    options: TableOptions,
    frame_rate: FrameRate,
    mixed: bool = False,
    keep_machine_output: bool = False,
) -> list[Track]:
    """Read a file or a folder. If `mixed`, the format and columns may be meant for other files.

    Results of `predict` that nobody has edited or accepted are no labels, and are left out.
    """
    problems = Problems()
    tracks: list[Track] = []
    labellings: list[Labelling] = []
    unknown: dict[str, UnknownFormatError] = {}
    for file in find_files(path, options.encoding):
        with problems.collect():
            if is_prediction(file.path):
                tracks.append(read_prediction(file.path, options))
                continue
            try:
                tables, found = read_file(file, options, mixed)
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
    if not keep_machine_output:
        tracks = only_labels(path, tracks, options)
    return set_events_aside(tracks, options) if options.ignore else tracks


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
