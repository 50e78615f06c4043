"""MultiBypass140's labels: lists of phases and of steps, in milliseconds."""

from collections.abc import Iterator

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.marks import Labelling, Mark, number, text
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tables.times import SECONDS_IN
from mmreswvl.annotations.tracks import Source

TITLE = "a MultiBypass140 file"


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    return (file.has_keys("phases") or file.has_keys("steps")) and '"label_name"' in file.text


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    unit = options.time_unit if options.time_unit in SECONDS_IN else "ms"
    marks: list[Mark] = []
    for level in ("phases", "steps"):
        for row, entry in enumerate(file.json.get(level, []), start=1):
            start, end = (number(entry[key]) * SECONDS_IN[unit] for key in ("start", "end"))
            marks.append(Mark(level, start, end, text(entry["label_name"]), row))
    source = Source(file.path, item="interval")
    yield Labelling(TITLE, source, file.names, marks, assumption=f"times are {unit} (--time-unit)")
