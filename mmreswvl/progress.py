"""Showing how far long work has come. Nothing shows outside `shown`, which commands enter.

    with progress.task("Extracting frames", total, "frames") as advance:
        advance(1)  # from any thread

A terminal gets one display, above which messages scroll. A file or pipe gets a few plain lines.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from mmreswvl.progress_bars import Bars

REDRAW_S = 0.2
LONG_S = 10  # A step that took longer leaves a line when it ends.
# In plain lines, the least time before a new detail is told, and before the same one is again.
NEW_DETAIL_S, SAME_DETAIL_S = 30, 600
SETTLED_S = 2  # An earlier estimate would be noise.


@dataclass(eq=False)
class Task:
    """Work of a known size. Calling it counts so many units as done."""

    title: str
    total: int
    done: float = 0
    detail: str = ""
    # The pace counts from the first unit, which may have had to wait for something to load.
    _first: tuple[float, float] | None = field(default=None, repr=False)

    def __call__(self, units: float = 1) -> None:
        with _lock:
            self.done += units
            self._first = self._first or (monotonic(), self.done)
            _display.update(self, SAME_DETAIL_S)

    def describe(self, detail: str) -> None:
        """Say where in the task we are, such as in which epoch."""
        with _lock:
            self.detail = _printable(detail)
            _display.update(self, NEW_DETAIL_S)

    @property
    def label(self) -> str:
        return _joined(self.title, self.detail)

    @property
    def share(self) -> float:
        return min(self.done / max(self.total, 1), 1)

    @property
    def time_left(self) -> str:
        since, done_then = self._first or (monotonic(), self.done)
        elapsed_s, units = monotonic() - since, self.done - done_then
        if elapsed_s < SETTLED_S or not units:
            return ""
        return f"{duration(max(self.total - self.done, 0) * elapsed_s / units)} left"


@dataclass(eq=False)
class _Heading:
    title: str
    seconds_left: Callable[[], float | None]
    begun: list[str] = field(default_factory=list)


class _Display:
    def __init__(self) -> None:
        self.is_shown = self.has_bars = False
        self.headings: list[_Heading] = []
        self.tasks: list[Task] = []
        self._bars: Bars | None = None
        self._updated_at = 0.0

    def update(self, task: Task, plain_pause_s: float) -> None:
        pause_s = REDRAW_S if self.has_bars else plain_pause_s
        if not self.is_shown or monotonic() - self._updated_at < pause_s:
            return
        if self.has_bars:
            self.draw()
        else:
            parts = (f"{int(100 * task.share)} %", task.time_left, self._left_in_all())
            self.tell(task.label, ", ".join(filter(None, parts)))

    def tell(self, title: str, news: str) -> None:
        self._updated_at = monotonic()
        if self.is_shown and is_first_rank():
            place = _joined(*(heading.title for heading in self.headings), title)
            print(f"{place}: {news}", file=sys.stderr, flush=True)

    def draw(self) -> None:
        if not (self.has_bars and (self.headings or self.tasks) and is_first_rank()):
            if self._bars:
                self._bars.close()
                self._bars = None
            return
        if self._bars is None:
            from mmreswvl.progress_bars import Bars

            self._bars = Bars(sys.stderr)
        self._updated_at = monotonic()
        heading = _joined(*(heading.title for heading in self.headings), self._left_in_all())
        self._bars.draw(heading, [(t.label, t.share, t.time_left) for t in self.tasks])

    def _left_in_all(self) -> str:
        estimates = (heading.seconds_left() for heading in self.headings)
        seconds = next(filter(None, estimates), None)
        return f"about {duration(seconds)} left in all" if seconds else ""


_lock = threading.RLock()
_display = _Display()


@contextmanager
def shown(bars: bool = True) -> Iterator[None]:
    """Show progress on stderr; without `bars`, in plain lines even on a terminal.

    Where it is shown already, that stays as it is.
    """
    if _display.is_shown:
        yield
        return
    _display.is_shown, _display.has_bars = True, bars and can_redraw(sys.stderr)
    try:
        yield
    finally:
        with _lock:
            _display.is_shown = _display.has_bars = False
            _display.draw()


@contextmanager
def task(title: str, total: int, unit: str, done: int = 0) -> Iterator[Task]:
    """One step of the work, of `total` units, such as "frames", of which some may be `done`."""
    current, started_at = Task(_printable(title), total, done), monotonic()
    with _lock:
        _display.tasks.append(current)
        if not done and _display.headings:
            _display.headings[-1].begun.append(current.title)
        _display.draw()
        if not _display.has_bars:
            _display.tell(
                current.title, f"{total - done} {unit if total - done != 1 else unit[:-1]}"
            )
    try:
        yield current
    finally:
        with _lock:
            _display.tasks.remove(current)
            _display.draw()
    if (took_s := monotonic() - started_at) >= LONG_S:
        with _lock:
            _display.tell(current.title, f"done in {duration(took_s)}")


@contextmanager
def heading(
    title: str, seconds_left: Callable[[], float | None] = lambda: None
) -> Iterator[list[str]]:
    """Say where in the whole run the tasks inside are, and how long that will still take.

    The list that it yields gains the title of each task that begins from nothing.
    """
    current = _Heading(_printable(title), seconds_left)
    with _lock:
        _display.headings.append(current)
        _display.draw()
    try:
        yield current.begun
    finally:
        with _lock:
            _display.headings.remove(current)
            _display.draw()


def duration(seconds: float) -> str:
    """Such as "40 s", "12 min" or "2 h 05 min"."""
    if seconds < 99.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02d} min" if hours else f"{minutes} min"


def can_redraw(stream: TextIO) -> bool:
    """Whether a person watches this stream, on a terminal that can move its cursor."""
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def is_first_rank() -> bool:
    distributed = sys.modules.get("torch.distributed")  # Without it there is one process.
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank() == 0
    return True


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def _printable(text: str) -> str:
    """A title may be a file's name, which must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "_" for letter in text)
