"""Cataract-101: annotations.csv has the starts, phases.csv the names, videos.csv the rates."""

from collections import defaultdict
from collections.abc import Iterator

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.headers import find_header, rows_under
from mmreswvl.annotations.formats.marks import Frames, Labelling, Mark, number
from mmreswvl.annotations.names import label_key, tidy
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tracks import Source
from mmreswvl.errors import InputError

TITLE = "Cataract-101's annotations"
_ANNOTATIONS = ("videoid", "frameno", "phase")
_COMPANIONS = {"phases.csv": ("phase", "meaning"), "videos.csv": ("videoid", "frames", "fps")}


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    is_meant = options.format == "cataract101" or file.path.with_name("videos.csv").exists()
    return is_meant and find_header(file, _ANNOTATIONS) is not None


def is_companion(file: AnnotationFile) -> bool:
    """Whether the file is read along with annotations.csv, and not by itself."""
    titles = _COMPANIONS.get(file.path.name)
    return titles is not None and find_header(file, titles) is not None


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    phases = _companion(file, "phases.csv", options)
    names = {label_key(cells["phase"]): tidy(cells["meaning"]) for cells in phases}
    videos = {
        label_key(cells["videoid"]): cells for cells in _companion(file, "videos.csv", options)
    }
    source = Source(file.path)
    starts = defaultdict(list)
    for row, cells in rows_under(file, _ANNOTATIONS):
        video, frame, phase = (label_key(cells[key]) for key in _ANNOTATIONS)
        if not frame.isdecimal():
            raise InputError(f"{source.place(row)}: {frame!r} is not a frame's number")
        if phase not in names:
            raise InputError(f"{source.place(row)}: phases.csv has no phase {phase!r}")
        if video not in videos:
            raise InputError(f"{source.place(row)}: videos.csv has no video {video!r}")
        starts[video].append((max(int(frame) - (options.first_frame or 0), 0), names[phase], row))

    for video, rows in starts.items():
        end, fps = number(videos[video]["frames"]), number(videos[video]["fps"])
        if fps <= 0:
            raise ValueError(f"the rate of video {video} is {fps:g}")
        rows = sorted({row[:2]: row for row in rows}.values())
        if len(rows) > 1 and rows[-1][1] == rows[-2][1]:  # It marks the phase's last frame.
            end = rows.pop()[0] + 1
        ends = [*(row[0] for row in rows[1:]), end]
        marks = [
            Mark("", start, until, label, row)
            for (start, label, row), until in zip(rows, ends, strict=True)
        ]
        assumption = "a last row that repeats its phase marks the last frame"
        yield Labelling(TITLE, source, (f"case_{video}",), marks, Frames(fps), "", assumption)


def _companion(file: AnnotationFile, name: str, options: TableOptions) -> list[dict[str, str]]:
    path = file.path.with_name(name)
    if not path.is_file():
        raise InputError(f"{file.path}: Cataract-101's {name} must lie beside it")
    companion = AnnotationFile(path, options.encoding)
    return [cells for _, cells in rows_under(companion, _COMPANIONS[name])]
