"""Reading a case's folder from `predict`: a person's corrections, or else the model's answer."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmreswvl.annotations.contents import read_file
from mmreswvl.annotations.files import (
    OTHER_SPREADSHEETS,
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    AnnotationFile,
)
from mmreswvl.annotations.frame_rates import stated_rate
from mmreswvl.annotations.names import VideoNames, label_key, some, tidy
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.prediction_record import (
    OFFLINE,
    SECONDS,
    SEGMENTS,
    fingerprints,
    is_case_folder,
    mode_of,
    read_record,
)
from mmreswvl.annotations.spans import Spans
from mmreswvl.annotations.tables.layouts import Table
from mmreswvl.annotations.tables.rows import read_tracks
from mmreswvl.annotations.tables.time_columns import read_times
from mmreswvl.annotations.tracks import SAMPLES, Track
from mmreswvl.errors import InputError
from mmreswvl.log import logger
from mmreswvl.video import Recording

# A spreadsheet saves a time as it shows it, which may be to two decimals.
_SAME_TIME_S = 0.0051
HOW_TO_ACCEPT = (
    f"Correct a case's {SEGMENTS}, or take it as it is with --accept-predictions CASE (in a "
    "config's annotations: accept_predictions=['CASE']); no name, or True, takes all"
)


class Seconds(NamedTuple):
    """What a seconds.csv holds. Its probabilities show what the model said, whatever was edited."""

    phases: list[str]
    as_written: Track
    as_predicted: Track


def is_prediction(path: Path) -> bool:
    """Whether this is a case's folder, or one of the tables of phases in it."""
    if path.is_dir():
        return is_case_folder(path)
    return (path.name == SECONDS or _is_segments(path)) and is_case_folder(path.parent)


def segment_tables(folder: Path) -> list[Path]:
    """segments.csv, and what a spreadsheet has saved it as."""
    return sorted(filter(_is_segments, folder.iterdir()))


def _is_segments(file: Path) -> bool:
    suffixes = TEXT_SUFFIXES + WORKBOOK_SUFFIXES + OTHER_SPREADSHEETS
    return file.name.lower().startswith("segments") and file.suffix.lower() in suffixes


def read_prediction(path: Path, options: TableOptions) -> Track:
    """Read a path that `is_prediction`. The folder names the case."""
    folder = path if path.is_dir() else path.parent
    # The layout is ours, so flags about columns and units are meant for other files.
    options = TableOptions(encoding=options.encoding, decimal=options.decimal, ends="exclusive")
    files = [*segment_tables(folder), folder / SECONDS] if path.is_dir() else [path]
    track, is_edited = _latest(folder, [file for file in files if file.is_file()], options)
    return replace(
        track,
        names=tuple(dict.fromkeys([tidy(folder.resolve().name), *track.names])),
        began_as_prediction=True,
        is_machine_output=not is_edited,
        saw_future=mode_of(folder) == OFFLINE,
    )


def _latest(folder: Path, files: Sequence[Path], options: TableOptions) -> tuple[Track, bool]:
    """The one table that says something else than the model did, or else what the model said."""
    record = read_record(folder)
    touched = [file for file in files if not (record and record.vouches_for(file))]
    if record and not touched and record.vouches_for(folder / SEGMENTS):
        track = _read_segments(folder / SEGMENTS, options)  # It is far shorter than seconds.csv.
        return replace(track, kind=SAMPLES, duration_s=record.duration_s), False

    seconds = read_seconds(folder, options) if (folder / SECONDS).is_file() else None
    edits: list[Track] = []
    for file in touched:
        is_seconds = file.name == SECONDS
        track = seconds.as_written if seconds and is_seconds else _read_segments(file, options)
        known = [seconds.as_predicted, *edits] if seconds else edits
        if not any(_agree(track, other) for other in known):
            edits.append(track)
    if len(edits) > 1:
        names = " and ".join(track.source.path.name for track in edits)
        raise InputError(f"{folder}: {names} were edited, and differ; keep one")
    if edits:
        return edits[0], True
    if not seconds:
        raise InputError(f"{folder}: holds neither {SEGMENTS} nor {SECONDS}")
    return seconds.as_predicted, False


def _agree(first: Track, second: Track) -> bool:
    return len(first.intervals) == len(second.intervals) and all(
        label_key(a.label).lstrip("0") == label_key(b.label).lstrip("0")
        and max(abs(a.start_s - b.start_s), abs(a.end_s - b.end_s)) < _SAME_TIME_S
        for a, b in zip(first.intervals, second.intervals, strict=True)
    )


def _table(file: Path, options: TableOptions) -> Table:
    tables, _ = read_file(AnnotationFile(file, options.encoding), options, mixed=False)
    if len(tables) != 1:
        raise InputError(f"{file}: must hold one table of phases, as `predict` wrote it")
    return tables[0]


def _read_segments(file: Path, options: TableOptions) -> Track:
    """The video column is only another name, as a spreadsheet makes 7 of 007 and dates of more."""
    table = _table(file, options)
    names = tuple(filter(None, table.texts("video")[1])) if "video" in table.columns else ()
    if len({name.casefold().lstrip("0") for name in names}) > 1:
        raise InputError(f"{file}: is the table of one case, but names {some(names)}")
    columns = {role: column for role, column in table.columns.items() if role != "video"}
    table = replace(table, names=names, columns=columns)
    return read_tracks(table, options, lambda frames: stated_rate(frames, None))[0]


def read_seconds(folder: Path, options: TableOptions) -> Seconds:
    table = _table(folder / SECONDS, options)
    times_s, _, _ = read_times(table, options)
    order = np.argsort(times_s, kind="stable")
    phases = [tidy(cell) for cell in table.above[-1][2:]] if table.has_header else []

    def track_of(codes: np.ndarray, labels: list[str]) -> Track:
        rows = table.cells.index.to_numpy()
        spans = Spans(times_s[order], codes[order], labels, rows[order], table.source)
        spans.join_samples(in_frames=False, from_one=False)
        return Track((), table.source, SAMPLES, *spans.in_seconds(1), None, table.layout)

    codes, labels = table.texts("phase")
    as_written = track_of(codes, labels)
    if not phases:
        return Seconds(list(filter(None, labels)), as_written, as_written)
    # A last column stands for the steps that had no picture, and for labels that are no phase.
    scores = np.column_stack(
        [*(_numbers(table.cells[2 + index]) for index in range(len(phases))), np.zeros(len(codes))]
    )
    numbers = {label_key(phase): number for number, phase in enumerate(phases)}
    written = np.array([numbers.get(label_key(label), len(phases)) for label in labels])[codes]
    fits = scores[np.arange(len(codes)), written] == scores.max(axis=1)  # Rounding makes ties.
    if fits.all():
        return Seconds(phases, as_written, as_written)
    predicted = np.where(fits, written, scores.argmax(axis=1))
    return Seconds(phases, as_written, track_of(predicted, [*phases, ""]))


def _numbers(column: pd.Series) -> np.ndarray:
    codes, texts = pd.factorize(column)
    plain = pd.Series(texts, dtype=str).str.replace(",", ".")
    return pd.to_numeric(plain, errors="coerce").fillna(0).to_numpy(float)[codes]


def refuse_other_recording(track: Track, recording: Recording) -> None:
    """Names and lengths repeat from patient to patient, where a recorder chooses them."""
    record = read_record(track.source.path.parent) if track.began_as_prediction else None
    if record and record.fingerprints != fingerprints(recording):
        raise InputError(
            f"{track.source.path}: was predicted from another video than {recording.parts[0]}. "
            "If that is a converted copy of it, copy the table out of its folder and give that"
        )


def unaccepted(tracks: Sequence[Track], options: TableOptions) -> list[str]:
    """The cases that are machine output which nobody has edited or accepted."""
    accepted = options.accept_predictions or ()
    if accepted is True:
        return []
    cases = VideoNames(track.video for track in tracks)
    found = {name: cases.find(name) for name in accepted}
    if unknown := [name for name, case in found.items() if case is None]:
        raise InputError(f"accept_predictions: no case is named {some(unknown)}")
    return [t.video for t in tracks if t.is_machine_output and t.video not in found.values()]


def only_labels(path: Path, tracks: Sequence[Track], options: TableOptions) -> list[Track]:
    """Leave out what a model would learn from, or be tested on, with no person having seen it."""
    left_out = unaccepted(tracks, options)
    kept = [track for track in tracks if track.video not in left_out]
    if left_out:
        message = (
            f"{path}: left out, as predictions that nobody has edited: {', '.join(left_out)}. "
            f"{HOW_TO_ACCEPT}"
        )
        if not kept:
            raise InputError(message)
        logger.warning("%s", message)
    if taken := [track.video for track in kept if track.is_machine_output]:
        logger.warning("%s: unedited predictions are taken as labels: %s", path, some(taken))
    return kept
