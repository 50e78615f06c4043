"""The VGG Image Annotator 3: temporal segments in seconds, in a project or a CSV export."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.marks import (
    Labelling,
    Mark,
    media_name,
    number,
    passed_over,
    text,
)
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tracks import Source

TITLE = "a VIA file"
_CSV_HEADER = "# CSV_HEADER = metadata_id,"
_TEXT_INPUT = 1


class _Entry(NamedTuple):
    video: str
    times: list[Any]
    values: dict[str, Any]
    row: int


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    is_project = file.has_keys("attribute", "file", "metadata")
    return is_project or any(line.startswith(_CSV_HEADER) for line in file.first_lines)


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    if file.json is None:
        stated = re.search(r"(?m)^# ATTRIBUTES? = (\{.*\})", file.text)
        attributes, entries = json.loads(stated[1]) if stated else {}, _exported(file.text)
    else:
        attributes, entries = file.json["attribute"], _stored(file.json)
    source = Source(file.path, item="line" if file.json is None else "entry")
    videos: dict[str, list[Mark]] = defaultdict(list)
    unread = 0
    for video, times, values, row in entries:
        if len(times) != 2 or not values:
            unread += 1
            continue
        start, end = map(number, times)
        for key, value in values.items():
            track, label = _named(attributes.get(key, key), text(value))
            videos[media_name(video) or file.names[0]].append(Mark(track, start, end, label, row))
    passed_over(source, unread, "entries that are no labelled segments")
    for video, marks in videos.items():
        yield Labelling(TITLE, source, (video,), marks)


def _named(attribute: Any, value: str) -> tuple[str, str]:
    """An attribute's name, and the label that a value stands for among its options."""
    if isinstance(attribute, str):
        return text(attribute), value
    choices = {} if int(attribute["type"]) == _TEXT_INPUT else attribute.get("options") or {}
    return text(attribute["aname"]), text(choices.get(value, value))


def _stored(project: dict[str, Any]) -> Iterator[_Entry]:
    for row, entry in enumerate(project["metadata"].values(), start=1):
        view = str(entry["vid"])
        file_id = project["view"][view]["fid_list"][0] if "view" in project else view
        yield _Entry(project["file"][str(file_id)]["fname"], entry["z"], entry["av"], row)


def _exported(content: str) -> Iterator[_Entry]:
    titles: list[str] = []
    for row, line in enumerate(content.split("\n"), start=1):
        if line.startswith(_CSV_HEADER):
            titles = [title.strip() for title in line.partition("=")[2].split(",")]
        elif line.strip(", ") and not line.lstrip('"').startswith("#"):
            cells = dict(zip(titles, next(csv.reader([line])), strict=False))
            if "temporal_coordinates" in cells:
                times = json.loads(cells["temporal_coordinates"])
            else:
                times = [cells["temporal_segment_start"], cells["temporal_segment_end"]]
            yield _Entry(
                json.loads(cells["file_list"])[0], times, json.loads(cells["metadata"]), row
            )
