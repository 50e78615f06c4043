"""CVAT's XML: tracks that are in view for a phase, or tags on frames."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from xml.etree.ElementTree import Element

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.marks import (
    Frames,
    Labelling,
    Mark,
    media_name,
    names_of,
    number,
    passed_over,
    runs,
    text,
)
from mmreswvl.annotations.names import label_key
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tracks import Source

TITLE = "a CVAT export"
_FRAME_NAME = re.compile(r"frame_(\d+)(\.\w+)?$")


@dataclass
class _Task:
    names: tuple[str, ...]
    offset: float
    """The number that the export gives to the video's first frame."""
    step: float
    end: float | None
    marks: list[Mark] = field(default_factory=list)
    tags: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    root = file.xml
    return root is not None and file.has_root("annotations") and root.find("meta") is not None


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    root = file.xml
    assert root is not None
    tasks = _tasks(root, file, options.first_frame or 0)

    def task_of(element: Element) -> _Task:
        return tasks[element.attrib["task_id"] if len(tasks) > 1 else next(iter(tasks))]

    for track in root.findall("track"):
        task_of(track).marks += _in_view(track, task_of(track), options.phase_column)
    shapes, label_text = 0, cache(text)
    for image in root.findall("image"):
        task, tags = task_of(image), image.findall("tag")
        shapes += len(image) - len(tags)
        for tag in tags:
            label = _label(tag, label_text(tag.attrib["label"]), options.phase_column)
            task.tags[label].append(_frame_of(image) - (options.first_frame or 0))
    source = Source(file.path, item="frame")
    passed_over(source, shapes, "shapes on single frames")
    assumption = f"frames count from {options.first_frame or 0} (--first-frame)"
    for task in tasks.values():
        marks = task.marks + _tagged(task)
        yield Labelling(TITLE, source, task.names, marks, Frames(), assumption=assumption)


def _tasks(root: Element, file: AnnotationFile, first_frame: int) -> dict[str, _Task]:
    """In a project's export, frames are counted on through the tasks of a subset."""
    found = root.findall("meta/project/tasks/task") or root.findall("meta/task")
    found = found or root.findall("meta/job") or [Element("task")]
    fallback = file.names if len(found) == 1 else ()
    tasks = {}
    offset, subset = 0.0, None
    for task in found:
        if task.findtext("subset") != subset:
            offset, subset = 0, task.findtext("subset")
        stated_step = re.search(r"step\s*=\s*([1-9]\d*)", task.findtext("frame_filter") or "")
        step = int(stated_step[1]) if stated_step else 1
        video = media_name(task.findtext("source") or root.findtext("meta/source"))
        names = names_of(video, media_name(task.findtext("name")), *fallback)
        if not names:
            raise ValueError("a task names no video")
        stop = task.findtext("stop_frame")
        end = number(stop) + 1 if stop else None
        tasks[task.findtext("id") or ""] = _Task(names, offset + first_frame, step, end)
        if len(found) > 1:
            offset += number(task.findtext("start_frame")) + step * number(task.findtext("size"))
    return tasks


def _in_view(track: Element, task: _Task, attribute: str | None) -> Iterator[Mark]:
    """A track is in view from a shape up to the next one that is outside."""
    shapes = {number(shape.attrib["frame"]) - task.offset: shape for shape in track}
    name = text(track.attrib["label"])
    start, current = 0.0, None
    for frame in sorted(shapes):
        shape = shapes[frame]
        label = None if shape.get("outside") == "1" else _label(shape, name, attribute)
        if label != current:
            if current is not None:
                yield Mark("tracks", start, frame, current, int(start))
            start, current = frame, label
    if current is not None:
        end = frame + task.step
        if task.end is not None and shape.get("keyframe") != "0":
            end = max(end, task.end)
        yield Mark("tracks", start, end, current, int(start))


def _label(shape: Element, label: str, attribute: str | None) -> str:
    """The value of the attribute that --phase-column names, or else the label."""
    for found in shape.findall("attribute") if attribute else []:
        if label_key(found.get("name")) == label_key(attribute):
            return text(found.text)
    return label


def _frame_of(image: Element) -> int:
    named = _FRAME_NAME.search(image.attrib["name"])
    if not named:
        raise ValueError(f"{image.attrib['name']!r} is a picture, not a frame of a video")
    return int(named[1])


def _tagged(task: _Task) -> list[Mark]:
    """Tags on frames that follow each other are intervals. If none do, they mark starts."""
    marks = [
        mark
        for label, frames in task.tags.items()
        for mark in runs("tags", ((frame, label) for frame in sorted(set(frames))), task.step)
    ]
    if all(mark.end == mark.start + task.step for mark in marks):
        return [mark._replace(end=None) for mark in marks]
    return marks
