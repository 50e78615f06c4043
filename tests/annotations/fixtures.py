"""Small tables and recordings, and labels written as text."""

import io
import itertools
from functools import cache

import openpyxl
import pytest
from PIL import Image

from mmreswvl.annotations import EXCLUDED, UNLABELLED, TableOptions, read_label_set
from mmreswvl.errors import InputError

PHASES = ("A", "B", "C")


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write_rows(path, phases, frames=None, header="Frame\tPhase\n"):
    """A per-video label file."""
    rows = zip(frames or itertools.count(), phases, strict=False)
    return write(path, header + "".join(f"{frame}\t{phase}\n" for frame, phase in rows))


@cache
def _picture():
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "png")
    return file.getvalue()


def write_frames(folder, seconds):
    """A recording that needs no encoding: a folder of frames at 1 fps."""
    folder.mkdir(parents=True)
    for second in range(1, seconds + 1):
        (folder / f"{folder.name}_{second:06d}.png").write_bytes(_picture())


def spelled(labels):
    """One letter a second: `.` is unlabelled and `x` excluded."""
    return "".join({UNLABELLED: ".", EXCLUDED: "x"}.get(n) or chr(ord("A") + n) for n in labels)


def read(path, phases=PHASES, **options):
    videos = read_label_set(path, phases, None, TableOptions(**options))
    return {name: spelled(video.labels) for name, video in videos.items()}


def refusal(function, *args, **kwargs):
    with pytest.raises(InputError) as caught:
        function(*args, **kwargs)
    return str(caught.value)
