"""Anvil: XML with tracks of elements, whose attributes hold the labels."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.marks import (
    UNKNOWN_TIME,
    Labelling,
    Mark,
    media_name,
    names_of,
    number,
    text,
)
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tracks import Source

TITLE = "an Anvil file"
_Times = tuple[float, float | None]
_UNKNOWN = (UNKNOWN_TIME, UNKNOWN_TIME)


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    return (
        file.xml is not None and file.has_root("annotation") and file.xml.find("body") is not None
    )


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    root = file.xml
    assert root is not None
    times: dict[str, dict[str | None, _Times]] = {}
    marks = []
    row = 0
    tracks = root.findall("body/track")
    for track in sorted(tracks, key=lambda track: "ref" in track.attrib):
        name = track.attrib["name"]
        times[name] = {}
        elements = track.findall("el") + track.findall("el-group/el")
        keys = sorted(
            {value.attrib["name"] for el in elements for value in el.findall("attribute")}
        )
        for element in elements:
            row += 1
            start, end = _times(element, track, times.get(track.get("ref", ""), {}))
            times[name][element.get("index")] = start, end
            values = {value.attrib["name"]: value.text for value in element.findall("attribute")}
            marks += [
                Mark(text(f"{name}/{key}"), start, end, text(values.get(key)), row)
                for key in values or keys[:20]
            ]
    videos = root.findall("head/video[@master='true']") or root.findall("head/video")
    names = names_of(media_name(videos[0].get("src")) if videos else "", *file.names)
    rater = text(root.findtext("head/info[@key='coder']")) or file.path.stem
    yield Labelling(TITLE, Source(file.path, item="element"), names, marks, rater=rater)


def _times(element: Element, track: Element, referred: dict[str | None, _Times]) -> _Times:
    """On a secondary track, `start`, `end` and `ref` are indices into the track it refers to."""
    kind = track.get("type", "primary")
    if kind == "primarypoint":
        return number(element.attrib["time"]), None
    if kind == "singleton":
        return referred.get(element.get("ref"), _UNKNOWN)
    if kind == "span":
        first, last = (referred.get(element.get(key), _UNKNOWN) for key in ("start", "end"))
        return first[0], last[1]
    if kind == "primary":
        return number(element.attrib["start"]), number(element.attrib["end"])
    return _UNKNOWN
