"""Finding the recordings in a user's files and folders."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mmreswvl.errors import InputError
from mmreswvl.video.addresses import refuse_address_as_file
from mmreswvl.video.frame_folders import NUMBERED_IMAGE, numbering_problem
from mmreswvl.video.missing import logger
from mmreswvl.video.recording import Recording

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mxf", ".asf"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".m2t", ".vob"),
}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_SNAPSHOTS = re.compile(r"snap|still|photo|foto|screenshot|thumb|picture", re.IGNORECASE)
MAX_CASE_DEPTH = 2  # as in case/VIDEO/file.mp4
MAX_FIRST_PART = 9  # a folder's files that start higher bear the recorder's running count
_EXPLICIT_PART = re.compile(r"(.+?)[ ._-]+part[ ._-]?(\d+)", re.IGNORECASE)
_NUMBERED_PART = re.compile(r"(.+?)[ ._-]+\(?(\d+)\)?")
_ENDS_IN_NUMBER = re.compile(r"(.*?)(\d+)\)?")
# What stands before the number: a recorder's own word, or one that counts cases or days.
_RECORDERS = re.compile(r"|vid|mvi|mov|img|dscf?|gopr|rec|clip|file|part|m2u|c", re.IGNORECASE)
_COUNTS_CASES = re.compile(
    r"(.*[ ._-])?(case|video|patient|pat|op|operation|surgery|subject|trial)|.*\d{4}[._-]\d\d",
    re.IGNORECASE,
)

_Part = tuple[str, str, int]
"""The case that a file is a part of, the series of files that it is in, and its number."""


class Search(NamedTuple):
    recordings: list[Recording]
    """Several may have one name."""
    problems: list[str]
    unjoined: list[Recording]
    """The cases that some of the recordings look like the parts of."""
    sources: list[Path]
    """Every video file and folder of frames, also those of the cases that have a problem."""


def find_recordings(paths: Iterable[Path], names: Collection[str] = ()) -> list[Recording]:
    """List the recordings in files and folders, in natural order of their names.

    `x_part1.mp4` and `x_part2.mp4` are the parts of `x`. So are `x_1.mp4` and `x_2.mp4`, or the
    numbered files of a folder `x`, but only if `x` is among `names` and the files themselves are
    not. A folder that holds one recording gives it its name if that is among `names`, or if the
    file's own name is not unique. Nothing is opened: a bad file fails once its recording is read.
    """
    found = search_recordings(paths, names)
    if problems := found.problems + _name_clashes(found.recordings):
        raise InputError(*problems)
    return found.recordings


def search_recordings(
    paths: Iterable[Path], names: Collection[str] = (), join: bool = False
) -> Search:
    """As `find_recordings`, but a problem costs only the case that has it.

    With `join`, all files that look like the parts of one case are taken as such.
    """
    known = {name_key(name) for name in names}
    problems: list[str] = []
    sources: dict[Path, Path] = {}
    for path in map(Path, paths):
        try:
            refuse_address_as_file(path)
        except InputError as error:
            problems += error.problems
            continue
        found = list(_walk(path, set(), known, problems)) if path.is_dir() else [path]
        if not found:
            problems.append(f"{path}: holds no video and no folder of numbered images")
        for source in found:
            sources.setdefault(_absolute(source), source)
    likely = _likely_parts([file for file in sources if not file.is_dir()], known)
    joined = {file: part for parts in likely if join for file, part in parts.items()}

    recordings = []
    series: dict[tuple[Path, str, str], list[tuple[int, Path]]] = defaultdict(list)
    for absolute, source in sources.items():
        if source.is_dir():
            recordings.append(Recording(absolute.name, (source,)))
        elif part := _as_part(absolute, known) or joined.get(absolute):
            name, prefix, number = part
            series[absolute.parent, name, name_key(prefix)].append((number, source))
        else:
            recordings.append(Recording(source.stem, (source,)))
    for (folder, name, _), parts in series.items():
        numbers, files = zip(*sorted(parts), strict=True)
        if name in (_composed(folder.name), _composed(folder.parent.name)):
            numbers = _from_running_count(numbers)
        if len(files) == 1 and name_key(name) not in known:
            recordings.append(Recording(files[0].stem, files))
        elif problem := numbering_problem(numbers):
            problems.append(f"{folder}: among the parts of {name!r}, {problem}")
        else:
            recordings.append(Recording(name, files))

    recordings = _named_by_folders(recordings, known)
    recordings.sort(key=lambda recording: natural_key(recording.name))
    unjoined = [
        Recording(next(iter(parts.values()))[0], tuple(parts)) for parts in likely if not join
    ]
    return Search(recordings, problems, unjoined, list(sources.values()))


def _absolute(path: Path) -> Path:
    """Unlike `resolve`, this keeps the name of a link, which is the name of the case."""
    return Path(os.path.normpath(path.absolute()))


def _composed(name: str) -> str:
    """macOS stores an accent apart from its letter, and tables do not."""
    return unicodedata.normalize("NFC", name)


def name_key(name: str) -> str:
    return _composed(name.casefold())


def _walk(
    folder: Path, ancestors: set[Path], known: set[str], problems: list[str]
) -> Iterator[Path]:
    """Yield the videos under a folder, and the folders of frames that have nothing else below."""
    if (real := folder.resolve()) in ancestors:
        return
    try:
        with os.scandir(folder) as listing:
            entries = [e for e in listing if e.name[0] != "." and e.name not in _SYSTEM_FOLDERS]
    except OSError as error:
        problems.append(f"{folder}: cannot be read ({error.strerror})")
        return
    found: list[Path] = []
    for entry in entries:
        if entry.is_dir():
            found += _walk(folder / entry.name, ancestors | {real}, known, problems)
        elif entry.name[entry.name.rfind(".") :].lower() in VIDEO_SUFFIXES:
            found.append(folder / entry.name)
    if not found and any(NUMBERED_IMAGE.fullmatch(entry.name) for entry in entries):
        found.append(folder)
    videos = [source for source in found if not source.is_dir()]
    for source in sorted(found):
        if source.parent == folder and source.is_dir() and _holds_snapshots(source, videos, known):
            logger.info("%s: taken for snapshots beside a video, and left out", source)
        else:
            yield source


def _holds_snapshots(images: Path, videos: Collection[Path], known: set[str]) -> bool:
    """Whether a folder of images only goes with the videos beside it."""
    name = name_key(images.name)
    beside = {name_key(video.stem) for video in videos if video.parent == images.parent}
    if name in beside:
        return True
    if name in known or not videos:
        return False
    if _SNAPSHOTS.search(name) or name_key(_absolute(images).parent.name) in known:
        return True
    if any(re.match(rf"{re.escape(stem)}[ ._-]", name) for stem in beside):
        return True
    return not re.search(r"\d", name)  # as in IMAGES; the name of a case has a number


def _as_part(file: Path, known: set[str]) -> _Part | None:
    stem = _composed(file.stem)
    if name_key(stem) in known:
        return None
    explicit = _EXPLICIT_PART.fullmatch(stem)
    for match in (explicit, _NUMBERED_PART.fullmatch(stem)):
        if match and name_key(match[1]) in known:
            return match[1], match[1], int(match[2])
    if match := _ENDS_IN_NUMBER.fullmatch(stem):
        for folder in list(file.parents)[:MAX_CASE_DEPTH]:
            if name_key(folder.name) in known:
                return _composed(folder.name), match[1], int(match[2])
    return (explicit[1], explicit[1], int(explicit[2])) if explicit else None


def _likely_parts(files: Iterable[Path], known: set[str]) -> list[dict[Path, _Part]]:
    """Each series of files that looks like one case, though nobody has said so."""
    series: dict[tuple[Path, str], dict[Path, _Part]] = defaultdict(dict)
    for file in files:
        stem = _composed(file.stem)
        match = _ENDS_IN_NUMBER.fullmatch(stem)
        if not match or name_key(stem) in known or _as_part(file, known):
            continue
        prefix, number = match[1].rstrip(" ._-("), int(match[2])
        if _RECORDERS.fullmatch(prefix):
            folder = file.parents[1] if file.parent.name == "VIDEO" else file.parent
            series[file.parent, name_key(prefix)][file] = _composed(folder.name), prefix, number
        elif _NUMBERED_PART.fullmatch(stem) and not _COUNTS_CASES.fullmatch(prefix):
            series[file.parent, name_key(prefix)][file] = prefix, prefix, number
    likely = []
    for (_, prefix), parts in series.items():
        in_order = dict(sorted(parts.items(), key=lambda item: item[1][2]))
        first = min(number for _, _, number in parts.values())
        has_running_count = prefix and _RECORDERS.fullmatch(prefix)
        if len(parts) > 1 and (first <= MAX_FIRST_PART or has_running_count):
            likely.append(in_order)
    return likely


def _from_running_count(numbers: tuple[int, ...]) -> tuple[int, ...]:
    in_a_row = numbers == tuple(range(numbers[0], numbers[0] + len(numbers)))
    return tuple(range(len(numbers))) if in_a_row and numbers[0] > MAX_FIRST_PART else numbers


def _named_by_folders(recordings: list[Recording], known: set[str]) -> list[Recording]:
    """Name a recording for the folder that it has to itself, as in case1/video.mp4."""
    above = [list(_absolute(recording.parts[0]).parents) for recording in recordings]
    occupants = Counter(folder for folders in above for folder in folders)
    namesakes = Counter(name_key(recording.name) for recording in recordings)
    named = []
    for recording, folders in zip(recordings, above, strict=True):
        name = recording.name
        if name_key(name) not in known:
            candidates = [f.name for f in folders[:MAX_CASE_DEPTH] if occupants[f] == 1]
            if cases := [candidate for candidate in candidates if name_key(candidate) in known]:
                name = cases[0]
            elif candidates and namesakes[name_key(name)] > 1:
                numbered = [candidate for candidate in candidates if re.search(r"\d", candidate)]
                name = numbered[0] if numbered else candidates[-1]
        named.append(Recording(name, recording.parts))
    return named


def natural_key(name: str) -> list[str | int]:
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _name_clashes(recordings: Iterable[Recording]) -> list[str]:
    by_name = defaultdict(list)
    for recording in recordings:
        by_name[name_key(recording.name)].append(recording)
    return [
        f"{len(same)} recordings are named {same[0].name!r}: "
        + ", ".join(str(recording.parts[0]) for recording in same)
        for same in by_name.values()
        if len(same) > 1
    ]
