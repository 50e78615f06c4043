"""What `predict` notes beside a case's results, and how its folders are recognised."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mmreswvl.errors import InputError
from mmreswvl.files import digest
from mmreswvl.video import Recording

RECORD, SECONDS, SEGMENTS = "mmreswvl.json", "seconds.csv", "segments.csv"
DURATIONS, SUBTITLES, FLAGS, PAGE = "durations.csv", "phases.vtt", "flags.csv", "report.html"
MODES = ONLINE, WITH_PRIOR, OFFLINE = "online", "online with workflow prior", "offline"
SAMPLES, SAMPLE_BYTES = 16, 2**16


@dataclass(frozen=True)
class Record:
    """Folders of release 0.1 have none."""

    mode: str
    phases: list[str]
    duration_s: float
    blank: list[tuple[float, float, float, float]]
    parts: list[str]
    """The recording's files, relative to the case's folder."""
    fingerprints: list[str]
    """One for each of `parts`."""
    digests: dict[str, str]
    """Of each file as it was written."""

    def vouches_for(self, file: Path) -> bool:
        return file.is_file() and self.digests.get(file.name) == file_digest(file)


def read_record(folder: Path) -> Record | None:
    file = folder / RECORD
    if not file.is_file():
        return None
    try:
        values = json.loads(file.read_bytes())
        return Record(
            str(values["mode"]),
            list(map(str, values["phases"])),
            float(values["duration_s"]),
            [(float(a), float(b), float(c), float(d)) for a, b, c, d in values["blank"]],
            list(map(str, values["parts"])),
            list(map(str, values["fingerprints"])),
            dict(values["digests"]),
        )
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file}: is not as `predict` wrote it ({error!r})") from error


def file_digest(file: Path) -> str:
    content = hashlib.sha256()
    with file.open("rb") as stream:
        for block in iter(partial(stream.read, 2**20), b""):
            content.update(block)
    return content.hexdigest()


def fingerprint(part: Path) -> str:
    """Tells a video, or a folder of frames, from others wherever it lies. It reads about 1 MB."""
    if part.is_dir():
        images = Recording(part.name, (part,)).files()
        picked = [images[index] for index in (0, len(images) // 2, -1)]
        return digest([len(images), *map(fingerprint, picked)])
    size = part.stat().st_size
    content = hashlib.sha256()
    with part.open("rb") as file:
        for sample in range(SAMPLES):
            file.seek(max(size - SAMPLE_BYTES, 0) * sample // (SAMPLES - 1))
            content.update(file.read(SAMPLE_BYTES))
    return digest([size, content.hexdigest()])


def fingerprints(recording: Recording) -> list[str]:
    return list(map(fingerprint, recording.parts))


def is_case_folder(folder: Path) -> bool:
    """Whether `predict` wrote one case's results here. An unreadable folder holds none."""
    names = (RECORD, SECONDS, SEGMENTS, SUBTITLES)
    there = {name for name in names if os.path.isfile(folder / name)}  # noqa: PTH113
    return RECORD in there or (SECONDS in there and len(there) > 1)


def case_folders(results: Path) -> list[Path]:
    with os.scandir(results) as entries:
        folders = [results / e.name for e in entries if e.name[0] != "." and e.is_dir()]
    return sorted(filter(is_case_folder, folders))


def mode_of(folder: Path) -> str:
    """How a case was predicted. Without a record, two of its files end a line with that."""
    if record := read_record(folder):
        return record.mode
    files = [folder / name for name in (SUBTITLES, DURATIONS) if (folder / name).is_file()]
    lines = [line.rstrip(b'"') for file in files for line in file.read_bytes().splitlines()[1:3]]
    stated = (mode for mode in MODES for line in lines if line.endswith(mode.encode()))
    return next(stated, ONLINE)
