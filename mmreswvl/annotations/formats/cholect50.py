"""CholecT50's labels: for each frame, vectors whose last number is the phase."""

from collections.abc import Iterator

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.marks import Frames, Labelling, number, passed_over, runs, text
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tracks import Source
from mmreswvl.errors import InputError

TITLE = "a CholecT50 file"


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    return file.has_keys("annotations", "categories") and isinstance(file.json["annotations"], dict)


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    source = Source(file.path, item="frame")
    names = {number(key): text(name) for key, name in file.json["categories"]["phase"].items()}
    fps = number(file.json["fps"])
    if fps <= 0:
        raise ValueError(f"fps is {fps:g}")
    frames = []
    for key, vectors in file.json["annotations"].items():
        phases = {number(vector[-1]) for vector in vectors} - {-1}
        if len(phases) > 1:
            raise InputError(f"{source.place(key)}: has {len(phases)} phases")
        if phases:
            frames.append((number(key) - (options.first_frame or 0), names[phases.pop()]))
    passed_over(source, len(file.json["annotations"]) - len(frames), "frames without one")
    yield Labelling(TITLE, source, file.names, list(runs("", sorted(frames))), Frames(fps))
