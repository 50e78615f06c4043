"""What the readers of all formats yield, and the helpers that they share."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

from mmreswvl.annotations.names import tidy, video_name
from mmreswvl.annotations.tracks import Source
from mmreswvl.log import logger

UNKNOWN_TIME = math.nan


class Mark(NamedTuple):
    """A label from `start` up to, but not including, `end`. A point in time has no end."""

    track: str
    start: float
    end: float | None
    label: str
    row: int


class Frames(NamedTuple):
    """What a file that counts frames, from 0, tells about their rate."""

    fps: float | None = None
    usual_fps: float | None = None
    advice: str = "the video's rate"
    labels_each: bool = False
    """Whether the file has a label for every frame of the video."""


@dataclass
class Labelling:
    """One rater's marks on one video, in seconds unless `frames` is given."""

    title: str
    source: Source
    names: tuple[str, ...]
    marks: list[Mark]
    frames: Frames | None = None
    rater: str = ""
    assumption: str = ""
    parts: tuple[str, ...] = ()
    facts: Mapping[str, str] = field(default_factory=dict)


def number(value: Any) -> float:
    """A time or a frame, which JSON and XML may hold as a number or as text."""
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        result = math.nan
    if isinstance(value, bool) or not math.isfinite(result):
        raise ValueError(f"{value!r} is not a number")
    return result


def text(value: Any) -> str:
    """A label or a name, which may be missing."""
    if isinstance(value, list | dict):
        raise ValueError(f"{value!r} is not a name")
    return "" if value is None else tidy(value).encode(errors="replace").decode()


def media_name(address: Any) -> str:
    """`op 1` for `D:\\videos\\op 1.mp4`, `file:///videos/op%201.mp4` and `/files/?d=op%201.mp4`."""
    path = text(address)
    if re.match(r"\w{2,}:/|/data/", path):
        path = unquote(re.sub(r"\?.*", "", re.sub(r"^.*[?&]d=([^&]*).*", r"\1", path)))
    return video_name(tidy(re.split(r"[/\\]", path)[-1]))


def names_of(*names: str) -> tuple[str, ...]:
    """Those that are given, each once."""
    return tuple(dict.fromkeys(filter(None, names)))


def runs(track: str, frames: Iterable[tuple[float, str]], step: float = 1) -> Iterator[Mark]:
    """Join frames, in order, that follow each other and have one label."""
    start, end, current = 0.0, 0.0, None
    for frame, label in frames:
        if label != current or frame != end:
            if current is not None:
                yield Mark(track, start, end, current, int(start))
            start, current = frame, label
        end = frame + step
    if current is not None:
        yield Mark(track, start, end, current, int(start))


def passed_over(source: Source, count: int, what: str) -> None:
    if count:
        logger.warning("%s: not read as phases: %d %s", source.place(), count, what)
