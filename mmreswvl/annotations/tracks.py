"""What every reader gives: each video's labelled intervals in seconds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

INTERVALS, STARTS, SAMPLES = "intervals", "starts only", "one row a frame or second"


@dataclass(frozen=True)
class Source:
    """A file, or a part of one, for messages."""

    path: Path
    part: str | None = None
    """Such as `sheet 'B'`."""
    item: str = "line"
    """What the numbers of its rows count."""

    def place(self, *rows: int) -> str:
        """Where a message's subject is: `a.csv, line 3` or `a.xlsx, sheet 'B', rows 3 and 4`."""
        where = str(self.path) if self.part is None else f"{self.path}, {self.part}"
        word = f"{self.item}s" if len(rows) > 1 else self.item
        return f"{where}, {word} {' and '.join(map(str, rows))}" if rows else where


class Interval(NamedTuple):
    start_s: float
    end_s: float
    label: str
    row: int


@dataclass(frozen=True)
class Track:
    """What one file says about one video."""

    names: tuple[str, ...]
    """The video's name, then others that it may go by."""
    source: Source
    kind: str
    intervals: list[Interval]
    duration_s: float
    fps: float | None
    """The rate at which frame numbers were read, if the file has any."""
    layout: str
    """The columns or the format that were read."""
    assumption: str = ""
    """What the reading rests on that the file does not say, and the flag that changes it."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """The video's `patient` and `split`, where a table has those columns."""
    aside: Sequence[Interval] = ()
    """Events, and intervals of other tiers or raters. They label nothing, but may exclude."""
    parts: tuple[str, ...] = ()
    """The videos that the times run on across, if there are several."""
    has_header: bool = False
    first_phase: int | None = None
    """Where its phase numbers start, if a benchmark vouches for that."""
    began_as_prediction: bool = False
    """Whether it is from a folder that `predict` wrote, edited since or not."""
    is_machine_output: bool = False
    """Whether it is such a prediction, and nobody has edited it."""
    saw_future: bool = False
    """Whether that prediction was made from the whole recording."""

    @property
    def video(self) -> str:
        return self.names[0]


class FrameColumn(NamedTuple):
    """What a frame rate can be told from."""

    source: Source
    names: tuple[str, ...]
    step: float | None
    """Frames from one row to the next, where the rows are evenly spaced."""
    length: float
    names_phases: bool = False
    """Whether it has a header and the phases' names, as the benchmarks' own files do."""
    usual_fps: float | None = None
    advice: str = "--fps 1 if the rows count seconds"


FrameRate = Callable[[FrameColumn], float]
