"""Finding the recordings in a user's files and folders."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from mmreswvl.errors import InputError
from mmreswvl.video.addresses import refuse_address_as_file
from mmreswvl.video.recording import NUMBERED_IMAGE, Recording, numbering_problem

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mxf"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_EXPLICIT_PART = re.compile(r"(.+?)[ ._-]+part[ ._-]?(\d+)", re.IGNORECASE)
_NUMBERED_PART = re.compile(r"(.+?)[ ._-]+\(?(\d+)\)?")
_ENDS_IN_NUMBER = re.compile(r"(.*?)(\d+)\)?")


def find_recordings(paths: Iterable[Path], names: Collection[str] = ()) -> list[Recording]:
    """List the recordings in files and folders, in natural order of their names.

    `x_part1.mp4` and `x_part2.mp4` are the parts of `x`. So are `x_1.mp4` and `x_2.mp4`, or the
    numbered files of a folder `x`, but only if `x` is among `names` and the files themselves are
    not. Nothing is opened: a missing or damaged file fails once its recording is read.
    """
    known = {name.casefold() for name in names}
    problems = []
    sources: dict[Path, Path] = {}
    for path in map(Path, paths):
        refuse_address_as_file(path)
        found = list(_walk(path, set())) if path.is_dir() else [path]
        if not found:
            problems.append(f"{path}: holds no video and no folder of numbered images")
        for source in found:
            sources.setdefault(_absolute(source), source)

    recordings = []
    series: dict[tuple[Path, str, str], list[tuple[int, Path]]] = defaultdict(list)
    for absolute, source in sources.items():
        if source.is_dir():
            recordings.append(Recording(absolute.name, (source,)))
        elif part := _as_part(absolute, known):
            name, prefix, number = part
            series[absolute.parent, name, prefix.casefold()].append((number, source))
        else:
            recordings.append(Recording(source.stem, (source,)))
    for (folder, name, _), parts in series.items():
        numbers, files = zip(*sorted(parts), strict=True)
        if len(files) == 1 and name.casefold() not in known:
            recordings.append(Recording(files[0].stem, files))
        elif problem := numbering_problem(numbers):
            problems.append(f"{folder}: among the parts of {name!r}, {problem}")
        else:
            recordings.append(Recording(name, files))

    recordings.sort(key=lambda recording: _natural_key(recording.name))
    problems += _name_clashes(recordings)
    if problems:
        raise InputError(*problems)
    return recordings


def _absolute(path: Path) -> Path:
    """Unlike `resolve`, this keeps the name of a link, which is the name of the case."""
    return Path(os.path.normpath(path.absolute()))


def _walk(folder: Path, ancestors: set[Path]) -> Iterator[Path]:
    """Yield the videos under a folder, and the folders of frames that have nothing else below."""
    if (real := folder.resolve()) in ancestors:
        return
    with os.scandir(folder) as listing:
        entries = [e for e in listing if e.name[0] != "." and e.name not in _SYSTEM_FOLDERS]
    found: list[Path] = []
    for entry in entries:
        if entry.is_dir():
            found += _walk(folder / entry.name, ancestors | {real})
        elif entry.name[entry.name.rfind(".") :].lower() in VIDEO_SUFFIXES:
            found.append(folder / entry.name)
    if not found and any(NUMBERED_IMAGE.fullmatch(entry.name) for entry in entries):
        found.append(folder)
    yield from sorted(found)


def _as_part(file: Path, known: set[str]) -> tuple[str, str, int] | None:
    """The case that a file is a part of, the series of files that it is in, and its number."""
    if file.stem.casefold() in known:
        return None
    explicit = _EXPLICIT_PART.fullmatch(file.stem)
    for match in (explicit, _NUMBERED_PART.fullmatch(file.stem)):
        if match and match[1].casefold() in known:
            return match[1], match[1], int(match[2])
    if file.parent.name.casefold() in known and (match := _ENDS_IN_NUMBER.fullmatch(file.stem)):
        return file.parent.name, match[1], int(match[2])
    return (explicit[1], explicit[1], int(explicit[2])) if explicit else None


def _natural_key(name: str) -> list[str | int]:
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _name_clashes(recordings: Iterable[Recording]) -> list[str]:
    by_name = defaultdict(list)
    for recording in recordings:
        by_name[recording.name.casefold()].append(recording)
    return [
        f"{len(same)} recordings are named {same[0].name!r}: "
        + ", ".join(str(recording.parts[0]) for recording in same)
        for same in by_name.values()
        if len(same) > 1
    ]
