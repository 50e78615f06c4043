"""Cataract-101: annotations.csv has the starts, phases.csv the names, videos.csv the rates."""

from collections import defaultdict
from collections.abc import Iterator

from mmreswvl.annotations.files import AnnotationFile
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
    return is_meant and _find_header(file, _ANNOTATIONS) is not None


def is_companion(file: AnnotationFile) -> bool:
    """Whether the file is read along with annotations.csv, and not by itself."""
    titles = _COMPANIONS.get(file.path.name)
    return titles is not None and _find_header(file, titles) is not None


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    names = {label_key(key): name for _, (key, name) in _companion(file, "phases.csv", options)}
    videos = {
        label_key(cells[0]): cells[1:] for _, cells in _companion(file, "videos.csv", options)
    }
    source = Source(file.path)
    starts = defaultdict(list)
    for row, (video, frame, phase) in _rows(file, _ANNOTATIONS):
        if not frame.isdecimal():
            raise InputError(f"{source.place(row)}: {frame!r} is not a frame's number")
        if label_key(phase) not in names:
            raise InputError(f"{source.place(row)}: phases.csv has no phase {phase!r}")
        if label_key(video) not in videos:
            raise InputError(f"{source.place(row)}: videos.csv has no video {video!r}")
        first_frame = max(int(frame) - (options.first_frame or 0), 0)
        starts[label_key(video)].append((first_frame, names[label_key(phase)], row))

    for video, rows in starts.items():
        end, fps = map(number, videos[video])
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


def _companion(
    file: AnnotationFile, name: str, options: TableOptions
) -> Iterator[tuple[int, list[str]]]:
    path = file.path.with_name(name)
    if not path.is_file():
        raise InputError(f"{file.path}: Cataract-101's {name} must lie beside it")
    return _rows(AnnotationFile(path, options.encoding), _COMPANIONS[name])


def _find_header(file: AnnotationFile, titles: tuple[str, ...]) -> tuple[str, list[str]] | None:
    for head, rows in file.heads.items():
        for row in rows:
            if len(row) >= len(titles) and set(titles) <= set(keys := list(map(label_key, row))):
                return head, keys
    return None


def _rows(file: AnnotationFile, titles: tuple[str, ...]) -> Iterator[tuple[int, list[str]]]:
    """The cells under these titles, with their rows' numbers."""
    found = _find_header(file, titles)
    if found is None:
        raise InputError(f"{file.path}: lacks the columns {', '.join(titles)}")
    head, keys = found
    below_header = False
    for row, cells in file.rows(head).items():
        by_title = dict(zip(keys, map(tidy, cells), strict=False))
        wanted = [by_title.get(title, "") for title in titles]
        if tuple(map(label_key, wanted)) == titles:
            below_header = True
        elif below_header and any(wanted):
            yield row, wanted
