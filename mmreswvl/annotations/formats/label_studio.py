"""Label Studio's exports as JSON, JSON-MIN or CSV.

Timeline labels are ranges of frames, from 1 and with the end included. Labels on a video's sound
track are seconds.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.headers import find_header, rows_under
from mmreswvl.annotations.formats.marks import (
    Frames,
    Labelling,
    Mark,
    media_name,
    names_of,
    number,
    passed_over,
    text,
)
from mmreswvl.annotations.names import video_name
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tracks import Source

TITLE = "a Label Studio export"
_FRAMES = Frames(advice="the frameRate of the project's Video tag, 24 unless it was set")
_CSV_KEYS = ("annotationid", "annotator", "leadtime")
_Results = list[tuple[str, dict[str, Any]]]


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    if file.json is None:
        return file.mentions("annotator") and find_header(file, _CSV_KEYS) is not None
    tasks = file.json if isinstance(file.json, list) else [file.json]
    keys = tasks[0].keys() if tasks and isinstance(tasks[0], dict) else set()
    return "annotation_id" in keys or (
        "data" in keys and bool(keys & {"annotations", "completions"})
    )


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    tasks: Any = _csv_tasks(file) if file.json is None else file.json
    first = 1 if options.first_frame is None else options.first_frame
    for position, task in enumerate(tasks if isinstance(tasks, list) else [tasks], start=1):
        source = Source(file.path, f"task {text(task.get('id', position))}", "result")
        names, assumption = _names(task.get("data") or task, options)
        for rater, results in list(_annotations(task)) or [("", [])]:
            in_frames, in_seconds = [], []
            unread = 0
            for row, (track, value) in enumerate(results, start=1):
                labels = list(map(text, value.get("timelinelabels") or value.get("labels") or [""]))
                if value.get("ranges"):
                    in_frames += [
                        Mark(
                            track,
                            number(r["start"]) - first,
                            number(r["end"]) + 1 - first,
                            label,
                            row,
                        )
                        for r in value["ranges"]
                        for label in labels[:20]
                    ]
                elif {"start", "end", "labels"} <= value.keys() and "text" not in value:
                    start, end = number(value["start"]), number(value["end"])
                    in_seconds += [Mark(track, start, end, label, row) for label in labels]
                else:
                    unread += 1
            passed_over(source, unread, "results without a stretch of time")
            yield Labelling(TITLE, source, names, in_frames, _FRAMES, rater, assumption)
            if in_seconds:
                yield Labelling(TITLE, source, names, in_seconds, None, rater, assumption)


def _csv_tasks(file: AnnotationFile) -> list[dict[str, Any]]:
    """The same as JSON-MIN, with the results as JSON in cells."""
    return [
        {key: json.loads(cell) if cell.startswith("[{") else cell for key, cell in row.items()}
        for _, row in rows_under(file, _CSV_KEYS)
    ]


def _annotations(task: dict[str, Any]) -> Iterator[tuple[str, _Results]]:
    """Each rater's results, with the name of the tag that they were made with."""
    if "data" not in task:
        lists = {key: values for key, values in task.items() if isinstance(values, list)}
        results = [(text(key), v) for key in lists for v in lists[key] if isinstance(v, dict)]
        yield _rater(task.get("annotator")), results
        return
    for annotation in task.get("annotations") or task.get("completions") or []:
        if not annotation.get("was_cancelled"):
            results = [(text(r.get("from_name")), r.get("value", {})) for r in annotation["result"]]
            yield _rater(annotation.get("completed_by") or annotation.get("id")), results


def _rater(user: Any) -> str:
    return text(user.get("email") or user.get("id") if isinstance(user, dict) else user)


def _names(data: dict[str, Any], options: TableOptions) -> tuple[tuple[str, ...], str]:
    """The video's names, and what was assumed about them."""
    addresses = [value for value in data.values() if isinstance(value, str)]
    videos = [value for value in addresses if video_name(value) != value]
    address = data.get("video") or data.get("video_url") or next(iter(videos), "")
    name = media_name(address)
    if not name:
        raise ValueError("a task names no video")
    bare = re.sub(r"^[0-9a-f]{8}-(?=.)", "", name)
    if bare == name or "upload/" not in address or options.keep_upload_prefix:
        return (name,), ""
    return names_of(
        bare, name
    ), "uploads were given a prefix of 8 characters (--keep-upload-prefix)"
