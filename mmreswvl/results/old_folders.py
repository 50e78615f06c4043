"""Case folders of release 0.1, which have no record of their recording or of their files."""

import csv
import math
import os
from pathlib import Path
from urllib.parse import quote

import numpy as np

from mmreswvl.annotations.names import tidy
from mmreswvl.annotations.prediction_record import (
    DURATIONS,
    PAGE,
    SECONDS,
    SEGMENTS,
    SUBTITLES,
    mode_of,
)
from mmreswvl.inference.timeline import Timeline
from mmreswvl.reports import write_timeline
from mmreswvl.video import Recording


def links_to(folder: Path, recording: Recording) -> bool:
    """Whether the results are as long as a recording, and their page plays its files."""
    if not all((folder / name).is_file() for name in (PAGE, SECONDS)):
        return False
    rows = len((folder / SECONDS).read_bytes().splitlines()) - 1
    if rows != math.ceil(recording.duration_s()):
        return False
    page = (folder / PAGE).read_text(encoding="utf-8", errors="replace")
    if recording.is_frame_folder:
        return "<video" not in page
    videos = [part.parent.resolve() / part.name for part in recording.parts]
    return all(any(f'"{link}"' in page for link in _links(video, folder)) for video in videos)


def _links(video: Path, folder: Path) -> list[str]:
    links = [video.as_uri()]
    if video.drive == folder.resolve().drive:
        links.append(quote(os.fsencode(Path(os.path.relpath(video, folder.resolve())).as_posix())))
    return links


def changed_tables(folder: Path, scratch: Path) -> list[str]:
    """The files that differ from what the probabilities in seconds.csv would give again."""
    try:
        with (folder / SECONDS).open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        probabilities = np.array([row[2:] for row in rows], float)
        timeline = Timeline(probabilities, list(map(tidy, header[2:])))
    except (ValueError, csv.Error):
        return [SECONDS]
    write_timeline(scratch, Recording(folder.name, (scratch,)), timeline, mode_of(folder))
    return [
        name
        for name in (SECONDS, SEGMENTS, DURATIONS, SUBTITLES)
        if (folder / name).is_file()
        and (folder / name).read_bytes() != (scratch / name).read_bytes()
    ]
