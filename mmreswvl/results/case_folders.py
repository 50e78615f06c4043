"""Where each recording's results go, and whether what lies there may be replaced."""

import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from mmreswvl.annotations.predicted import segment_tables
from mmreswvl.annotations.prediction_record import (
    DURATIONS,
    FLAGS,
    PAGE,
    RECORD,
    SECONDS,
    SEGMENTS,
    SUBTITLES,
    Record,
    file_digest,
    fingerprints,
    is_case_folder,
    read_record,
)
from mmreswvl.inference.timeline import Timeline
from mmreswvl.reports import write_timeline
from mmreswvl.results.names import Names
from mmreswvl.results.old_folders import changed_tables, links_to
from mmreswvl.results.output_folder import OutputFolder
from mmreswvl.results.overview import INDEX
from mmreswvl.video import Recording
from mmreswvl.video.discovery import name_key

CASE_FILES = (RECORD, SECONDS, SEGMENTS, DURATIONS, FLAGS, SUBTITLES, PAGE)


class Place(NamedTuple):
    folder: Path
    changed: list[str]
    """The files there that a person has changed. If there are any, nothing is written."""


class CaseFolders:
    """The folders under `--out`, for the recordings of one call."""

    def __init__(self, out: Path, recordings: Iterable[Recording]) -> None:
        self._out, self._names = OutputFolder(out), Names(recordings)

    def place_of(self, recording: Recording) -> Place:
        out, prints = self._out.path, fingerprints(recording)
        entries = {name_key(entry.name): entry for entry in out.iterdir()}

        def holds_it(name: str) -> bool:
            folder = out / name
            if folder.is_symlink() or not is_case_folder(folder):
                return False
            record = read_record(folder)
            return record.fingerprints == prints if record else links_to(folder, recording)

        def is_free(name: str) -> bool:
            key = name_key(name)
            if key in (INDEX, DURATIONS):
                return False
            return key not in entries or (entries[key].name == name and _is_vacant(out / name))

        folder = out / self._names.choose(recording, holds_it, is_free)
        return Place(folder, self._changed(folder) if is_case_folder(folder) else [])

    def _changed(self, folder: Path) -> list[str]:
        if record := read_record(folder):
            written = [folder / name for name in record.digests if os.path.lexists(folder / name)]
            changed = [file.name for file in written if not record.vouches_for(file)]
        else:
            with self._scratch() as scratch:
                changed = changed_tables(folder, scratch)
        return changed + [file.name for file in segment_tables(folder) if file.name != SEGMENTS]

    def write(
        self, recording: Recording, timeline: Timeline, mode: str, blank: Sequence[Sequence[float]]
    ) -> Place:
        """Look at the place again, as a person may have saved a file while the model was busy."""
        with self._out.lock:
            place = self.place_of(recording)
            if place.changed:
                return place
            folder = place.folder
            with self._scratch() as fresh:
                write_timeline(fresh, replace(recording, name=folder.name), timeline, mode)
                record = Record(
                    mode,
                    list(timeline.phases),
                    timeline.seconds(len(timeline.labels)),
                    [(left, top, right, bottom) for left, top, right, bottom in blank],
                    [_relative(part, fresh) for part in recording.parts],
                    fingerprints(recording),
                    {file.name: file_digest(file) for file in sorted(fresh.iterdir())},
                )
                (fresh / RECORD).write_text(json.dumps(asdict(record), indent=2) + "\n")
                _move_in(fresh, folder)
        return place

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """A hidden folder as deep as a case's, so that relative links hold when its files move."""
        folder = self._out.path / f".{os.getpid()}.partial"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _is_vacant(folder: Path) -> bool:
    """Whether this is a folder that has none of our names in it, such as the recording's own."""
    if folder.is_symlink() or not folder.is_dir():
        return False
    taken = any(os.path.lexists(folder / name) for name in CASE_FILES)
    return not taken and not segment_tables(folder)


def _move_in(fresh: Path, folder: Path) -> None:
    if not folder.exists():
        fresh.rename(folder)
        return
    names = sorted(file.name for file in fresh.iterdir())
    record = read_record(folder)
    known = [RECORD, *record.digests] if record else []
    # With no record of a file, nothing proves that it is unchanged and from this very recording.
    if unproven := [name for name in names if name not in known and os.path.lexists(folder / name)]:
        places = (folder / f"earlier_{number}" for number in itertools.count(1))
        earlier = next(place for place in places if not os.path.lexists(place))
        earlier.mkdir()
        for name in unproven:
            (folder / name).rename(earlier / name)
    # Whenever this stops, no table is left that the record or seconds.csv would call edited.
    for name in (SEGMENTS, *names):
        if name != RECORD:
            (folder / name).unlink(missing_ok=True)
    for name in (RECORD, SECONDS, *names):
        if (fresh / name).exists():
            (fresh / name).replace(folder / name)


def _relative(part: Path, folder: Path) -> str:
    part, folder = part.parent.resolve() / part.name, folder.resolve()
    if part.drive != folder.drive:
        return part.name
    return Path(os.path.relpath(part, folder)).as_posix()
