"""ELAN's own files: tiers of annotations that refer to time slots, or to other annotations."""

from collections import Counter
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

TITLE = "an ELAN file"
_PER_SECOND = {"milliseconds": 1000, "PAL-frames": 25, "NTSC-frames": 30000 / 1001}
_MAX_DEPTH = 20


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    return file.has_root("ANNOTATION_DOCUMENT")


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    root = file.xml
    assert root is not None
    header = root.find("HEADER")
    unit = "milliseconds" if header is None else header.get("TIME_UNITS", "milliseconds")
    if unit not in _PER_SECOND:
        raise ValueError(f"{unit!r} is no unit of time")
    media = [descriptor.attrib for descriptor in root.findall("HEADER/MEDIA_DESCRIPTOR")]
    video = min(media, key=lambda m: m.get("MIME_TYPE", "").startswith("audio"), default={})
    origin_s = 0 if options.ignore_offset else number(video.get("TIME_ORIGIN", 0)) / 1000
    slots = {
        slot.attrib["TIME_SLOT_ID"]: origin_s + number(slot.get("TIME_VALUE")) / _PER_SECOND[unit]
        for slot in root.findall("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
    }
    by_id = {found.attrib["ANNOTATION_ID"]: found for found in root.findall("TIER/ANNOTATION/*")}

    marks: list[Mark] = []
    for tier in root.findall("TIER"):
        name, annotations = text(tier.attrib["TIER_ID"]), tier.findall("ANNOTATION/*")
        sharing = Counter(annotation.get("ANNOTATION_REF") for annotation in annotations)
        for annotation in annotations:
            parent = annotation.get("ANNOTATION_REF")
            # Annotations that divide their parent do not say where.
            timed = {} if parent and sharing[parent] > 1 else _ancestor(annotation, by_id).attrib
            start, end = (slots.get(timed.get(f"TIME_SLOT_REF{n}", ""), UNKNOWN_TIME) for n in "12")
            label = text(annotation.findtext("ANNOTATION_VALUE"))
            marks.append(Mark(name, start, end, label, len(marks) + 1))
    yield Labelling(
        TITLE,
        Source(file.path, item="annotation"),
        names_of(
            media_name(video.get("MEDIA_URL") or video.get("RELATIVE_MEDIA_URL")), *file.names
        ),
        marks,
        assumption="the video's TIME_ORIGIN is added to times (--ignore-offset)"
        if origin_s
        else "",
    )


def _ancestor(annotation: Element, by_id: dict[str, Element]) -> Element:
    """The annotation that has the times."""
    for _ in range(_MAX_DEPTH):
        if "ANNOTATION_REF" in annotation.attrib:
            annotation = by_id[annotation.attrib["ANNOTATION_REF"]]
    return annotation
