"""MS-TCN's files, with a label for each frame: a line each, or all on one line under `###`."""

import re
from collections.abc import Iterator

import numpy as np

from mmreswvl.annotations.files import MAX_ROWS, AnnotationFile
from mmreswvl.annotations.formats.marks import Frames, Labelling, Mark, text
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.spans import MAX_INTERVALS
from mmreswvl.annotations.tracks import Source
from mmreswvl.errors import InputError

TITLE = "an MS-TCN file"
_FRAMES = Frames(advice="how many labels make a second", labels_each=True)
_SEVERAL_CELLS = re.compile(r"[\t;,|]|^[\d:.]+ ")
_HEADER = re.compile(r"phases?|labels?|pred(ictions?)?", re.IGNORECASE)


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    lines = file.first_lines
    if _is_result(file):
        return True
    if not lines or any(map(_SEVERAL_CELLS.search, lines)):
        return False
    return options.format == "mstcn" or 2 * len(set(lines)) <= len(lines)


def _is_result(file: AnnotationFile) -> bool:
    return file.text[:100].lstrip().lower().startswith("### frame level")


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    if _is_result(file):
        source, first_row = Source(file.path, item="label"), 1
        labels = file.text.lstrip().partition("\n")[2].split(maxsplit=MAX_ROWS)
        if len(labels) > MAX_ROWS:
            raise InputError(f"{file.path}: has more than the limit of {MAX_ROWS:,} labels")
    else:
        source, first_row, labels = Source(file.path), 1, file.text.split("\n")
        if _HEADER.fullmatch(labels[0].strip()) and labels[0] not in labels[1:]:
            first_row, labels = 2, labels[1:]
    frames = np.array([None, *labels], dtype=object)
    starts = np.flatnonzero(frames[1:] != frames[:-1]).tolist()
    if len(starts) > MAX_INTERVALS:
        raise InputError(f"{file.path}: is beyond the limit of {MAX_INTERVALS:,} intervals a case")
    marks = [
        Mark("", start, end, text(labels[start]), start + first_row)
        for start, end in zip(starts, [*starts[1:], len(labels)], strict=False)
    ]
    for mark in marks:
        if not mark.label:
            raise InputError(f"{source.place(mark.row)}: is empty, but each line must be a frame")
    yield Labelling(TITLE, source, file.names, marks, _FRAMES)
