"""The VGG Image Annotator 3: temporal segments in seconds, in a project or a CSV export."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.headers import find_header, rows_under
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
from mmreswvl.errors import InputError

TITLE = "a VIA file"
_CSV_KEYS = ("filelist", "metadata")
_TEXT_INPUT = 1


class _Entry(NamedTuple):
    video: str
    times: list[Any]
    values: dict[str, Any]
    row: int


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    if file.json is not None:
        return file.has_keys("attribute", "file", "metadata")
    return file.mentions("metadata") and find_header(file, _CSV_KEYS) is not None


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    if file.json is None:
        stated = re.search(r"(?m)^# ATTRIBUTES? = (\{.*\})", file.text)
        if not stated and file.mentions("temporal_coordinates"):
            raise ValueError("the line that names its attributes is missing or changed")
        attributes, entries = json.loads(stated[1]) if stated else {}, _exported(file)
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


def _exported(file: AnnotationFile) -> Iterator[_Entry]:
    for row, cells in rows_under(file, _CSV_KEYS):
        try:
            if "temporalcoordinates" in cells:
                times = json.loads(cells["temporalcoordinates"])
            else:
                times = [cells["temporalsegmentstart"], cells["temporalsegmentend"]]
            video, values = json.loads(cells["filelist"])[0], json.loads(cells["metadata"])
        except ValueError as error:
            raise InputError(f"{file.path}, line {row}: is not a row as VIA writes it") from error
        yield _Entry(video, times, values, row)
