"""BORIS's project files: JSON with an ethogram, and observations that list events."""

from collections.abc import Iterator

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats.boris_events import Event, observation, pair_events, track_name
from mmreswvl.annotations.formats.marks import Labelling, number, text
from mmreswvl.annotations.names import label_key
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tracks import Source
from mmreswvl.errors import InputError

TITLE = "a BORIS project"


def recognises(file: AnnotationFile, options: TableOptions) -> bool:
    return file.has_keys("observations", "behaviors_conf")


def read(file: AnnotationFile, options: TableOptions) -> Iterator[Labelling]:
    ethogram = {text(entry["code"]): entry for entry in file.json["behaviors_conf"].values()}
    by_modifier = label_key(options.phase_column).startswith("modifier")
    problems = Problems()
    for identifier, content in file.json["observations"].items():
        source = Source(file.path, f"observation {identifier!r}", "event")
        with problems.collect():
            if content.get("type") == "IMAGES":
                raise InputError(f"{source.place()}: is of pictures, not of a video")
            events = []
            for row, (time_s, *cells) in enumerate(content["events"], start=1):
                subject, code, modifier = map(text, cells[:3])
                if code not in ethogram:
                    raise InputError(f"{source.place(row)}: {code!r} is not in the ethogram")
                status = "POINT" if "point" in ethogram[code]["type"].lower() else "STATE"
                track = track_name(text(ethogram[code].get("category")), subject)
                label = modifier if by_modifier and modifier else code
                events.append(Event(number(time_s), track, label, modifier, status, row))
            files = (content.get("file") or {}).get("1", [])
            offset_s = number(content.get("time offset") or 0)
            marks = pair_events(events, source)
            name = text(identifier) or file.names[0]
            yield observation(TITLE, source, name, files, offset_s, marks, options)
    problems.raise_if_any()
