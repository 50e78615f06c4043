"""The annotation files in a folder."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mmreswvl.annotations import files
from mmreswvl.annotations.files import AnnotationFile, is_nameless
from mmreswvl.annotations.names import some, tidy, video_name, video_of_file
from mmreswvl.annotations.prediction_record import case_folders, is_case_folder
from mmreswvl.errors import InputError
from mmreswvl.log import logger

_SUFFIXES = (
    *files.TEXT_SUFFIXES,
    *files.WORKBOOK_SUFFIXES,
    *files.OTHER_SPREADSHEETS,
    *files.JSON_SUFFIXES,
    *files.XML_SUFFIXES,
)
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
_OWN_OUTPUTS = ("predictions/*.csv", "*/seconds.csv", "*/segments.csv")
_OVERVIEW = re.compile(r"durations.*|index(\.\d+)?\.html")
_MAX_DEPTH = 3


def find_files(path: Path, encoding: str | None) -> Iterator[AnnotationFile]:
    """The file itself, what `test` or `predict` wrote in a folder, or the annotations there.

    The folder that `predict` wrote for a case stands for one file.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir() or is_case_folder(path):
        return iter([AnnotationFile(path, encoding)])
    found, others = _listing(path)
    if not found and (cases := case_folders(path)):
        holders = {path / file.relative_to(path).parts[0] for file in _below(path, _MAX_DEPTH)[0]}
        if unread := sorted(folder.name for folder in holders.difference(cases)):
            logger.warning("%s: not read: %s", path, some(unread))
        return (AnnotationFile(folder, encoding) for folder in cases)
    if outputs := _own_outputs(path, found):
        return (AnnotationFile(file, encoding) for file in outputs)

    below, others_below = _below(path, _MAX_DEPTH)
    if found:  # A user's labels may have predictions or old versions below them.
        others += dict.fromkeys(file if file.is_dir() else file.parent for file in below)
        names = {}
    else:
        found, others, names = below, others + others_below, _names_by_folder(below)
    passed_over = some([str(file.relative_to(path)) for file in others])
    if not found:
        only = f", only {passed_over}" if others else ""
        raise InputError(f"{path}: holds no annotation file of a kind that is read{only}")
    if others:
        logger.warning("%s: not read: %s", path, passed_over)
    return (AnnotationFile(file, encoding, names.get(file, ())) for file in found)


def paths_in_reach(path: Path) -> list[Path]:
    """All that `find_files` may come to."""
    patterns = ["/".join("*" * depth) for depth in range(1, _MAX_DEPTH + 2)]
    return [path, *sorted(file for pattern in patterns for file in path.glob(pattern))]


def _own_outputs(folder: Path, found: Sequence[Path]) -> list[Path]:
    patterns = ["seconds.csv"]
    if (folder / "scores.json").exists() or all(file.name == "durations.csv" for file in found):
        patterns += _OWN_OUTPUTS
    for pattern in patterns:
        if outputs := sorted(file for file in folder.glob(pattern) if not _is_aside(file)):
            return outputs
    return []


def _listing(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's annotation files, and the other files that a user might take for some."""
    found, others = [], []
    holds_cases = bool(case_folders(folder))
    for file in sorted(folder.iterdir()):
        is_media = file.suffix.lower() in _PICTURES or video_name(file.name) != file.name
        is_overview = holds_cases and _OVERVIEW.fullmatch(file.name)
        if is_media or is_overview or _is_aside(file) or file.is_dir():
            continue
        if file.suffix.lower() in _SUFFIXES or _is_mstcn_result(file):
            found.append(file)
        else:
            others.append(file)
    return found, others


def _below(folder: Path, depth: int) -> tuple[list[Path], list[Path]]:
    """The same for the folders in a folder, and for theirs where they hold no annotations."""
    found, others = [], []
    for child in sorted(folder.glob("*/")):
        if _is_aside(child):
            continue
        if is_case_folder(child):
            found.append(child)
        elif child.is_dir():
            inside, rest = _listing(child)
            if not inside and depth > 1:
                inside, deeper = _below(child, depth - 1)
                rest += deeper
            found += inside
            others += rest
    return found, others


def _names_by_folder(found: Sequence[Path]) -> dict[Path, tuple[str, ...]]:
    """With a folder for each case, the folder names the video if the file's name cannot."""
    stems = Counter(file.stem.casefold() for file in found)
    neighbours = Counter(file.parent for file in found)
    names: dict[Path, tuple[str, ...]] = {}
    for file in found:
        stem, folder = video_of_file(file.stem), tidy(file.parent.name)
        if is_nameless(file):
            names[file] = (folder,)
        elif neighbours[file.parent] == 1:
            names[file] = (folder, stem) if stems[file.stem.casefold()] > 1 else (stem, folder)
    return names


def _is_aside(file: Path) -> bool:
    name = file.name.lower()
    is_litter = name in ("thumbs.db", "desktop.ini", "__macosx") or name.startswith((".", "~$"))
    return is_litter or name.startswith(("readme", "license")) or file.stem.endswith("timestamp")


def _is_mstcn_result(file: Path) -> bool:
    """Those have no suffix."""
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return b"### Frame level" in content.read(32)
