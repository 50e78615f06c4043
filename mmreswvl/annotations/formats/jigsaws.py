"""JIGSAWS's transcriptions: a first frame, a last frame and a gesture on each line."""

import re
from collections.abc import Iterator
from itertools import pairwise

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.marks import Frames, Labelling, Mark, text
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tracks import Source
from mmreswvl.errors import InputError

TITLE = "a JIGSAWS transcription"
_FPS = 30
_LINE = re.compile(r"\s*(\d{1,9})\s+(\d{1,9})\s+(\S.*)")


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    lines = [_LINE.fullmatch(line) for line in file.first_lines]
    rows = [(int(line[1]), int(line[2]), line[3]) for line in lines if line]
    if options.format == "jigsaws":
        return bool(rows)
    if 2 * len(rows) <= len(lines) or not lines[0] or options.start_column:
        return False
    if options.time_unit not in (None, "frames"):
        return False
    # Neither rows of a frame and two phases, nor intervals whose ends are not included.
    touch = any(before[1] == after[0] for before, after in pairwise(rows))
    return not touch and all(
        end >= start and not label[0].isdecimal() for start, end, label in rows
    )


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    source = Source(file.path)
    first = 1 if options.first_frame is None else options.first_frame
    beyond = 0 if options.ends == "exclusive" else 1
    marks = []
    for row, line in enumerate(file.text.split("\n"), start=1):
        if cells := _LINE.fullmatch(line):
            start, end = max(int(cells[1]) - first, 0), int(cells[2]) + beyond - first
            marks.append(Mark("", start, end, text(cells[3]), row))
        elif line.strip():
            raise InputError(f"{source.place(row)}: is not a first frame, a last frame and a label")
    is_original = options.format == "jigsaws" or all(re.fullmatch(r"G\d+", m.label) for m in marks)
    yield Labelling(
        TITLE,
        source,
        (*file.names, f"{file.names[0]}_capture1"),  # The left camera.
        marks,
        Frames(usual_fps=_FPS if is_original else None, advice=f"{_FPS} in JIGSAWS"),
        assumption=f"frames count from {first} (--first-frame)",
    )
