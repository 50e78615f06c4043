"""Following a pipe, a capture device or a stream URL as it happens."""

import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike, fspath

import numpy as np

from mmreswvl.steps import exact_rate, seconds_of
from mmreswvl.video.arrivals import Arrivals
from mmreswvl.video.pixels import FRAME_SIZE, check_size, shrink
from mmreswvl.video.sources import LiveSource

MAX_WAITING_BYTES = 600 * 256 * 256 * 3  # ten minutes at the default rate and size
WATCH_S = 0.02


@dataclass(frozen=True)
class LiveFrame:
    """The RGB uint8 frame (size, size, 3) on screen `second` seconds after the feed's first.

    Where the step is `missing`, there was no picture, and `frame` is None.
    """

    second: float
    frame: np.ndarray | None
    step: int

    @property
    def missing(self) -> bool:
        return self.frame is None


class LiveFeed(Iterator[LiveFrame]):
    """A source's steps, read on a thread so that a slow consumer does not hold the source up.

    No step is dropped: once `MAX_WAITING_BYTES` of them wait, reading pauses.
    """

    def __init__(self, source: LiveSource, rate: Fraction, size: int) -> None:
        self._rate = rate
        self._capacity = max(1, MAX_WAITING_BYTES // (3 * size * size))
        self._arrivals = Arrivals(source.name, rate)
        self._waiting: deque[LiveFrame] = deque()
        self._steps = 0
        self._changed = threading.Condition()
        self._ended = threading.Event()
        self._paused = False
        self._error: Exception | None = None
        threading.Thread(target=self._read, args=(source, size), daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def behind_s(self) -> float:
        """How many seconds have arrived and not been taken."""
        return seconds_of(len(self._waiting), self._rate)

    def take(self, limit: int = sys.maxsize) -> list[LiveFrame]:
        """Wait for a step, then take all that wait, up to `limit`. Empty once the feed ends."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended.is_set())
            if not self._waiting and self._error:
                raise self._error
            batch = [self._waiting.popleft() for _ in range(min(limit, len(self._waiting)))]
            self._changed.notify_all()
            return batch

    def close(self) -> None:
        """End the feed. The source is let go when it delivers its next step or ends."""
        with self._changed:
            self._ended.set()
            self._changed.notify_all()

    def __next__(self) -> LiveFrame:
        if batch := self.take(1):
            return batch[0]
        raise StopIteration

    def __enter__(self) -> "LiveFeed":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, source: LiveSource, size: int) -> None:
        try:
            for picture in source.steps(self._rate, self._arrivals, self._ended):
                frame = None if picture is None else shrink(picture, size)
                with self._changed:
                    self._paused = True
                    self._changed.wait_for(lambda: self._has_room() or self._ended.is_set())
                    self._paused = False
                    if self._ended.is_set():
                        return
                    self._add(self._arrivals.arrived(frame))
        except Exception as error:  # raised to the consumer, after the steps before it
            self._error = error
        finally:
            with self._changed:
                self._add(self._arrivals.rest())
                self.close()

    def _watch(self) -> None:
        """Keep the steps coming while the reading thread waits for a silent source."""
        while not self._ended.wait(WATCH_S):
            with self._changed:
                if self._has_room() and not self._paused and not self._ended.is_set():
                    self._add(self._arrivals.overdue())

    def _has_room(self) -> bool:
        return len(self._waiting) < self._capacity

    def _add(self, frames: Iterable[np.ndarray | None]) -> None:
        for frame in frames:
            self._waiting.append(LiveFrame(seconds_of(self._steps, self._rate), frame, self._steps))
            self._steps += 1
            self._changed.notify_all()


def follow(source: str | PathLike[str], sample_rate: float = 1, size: int = FRAME_SIZE) -> LiveFeed:
    """Follow standard input (`-`), a FIFO, a capture device such as /dev/video0, or a URL."""
    check_size(size)
    return LiveFeed(LiveSource(fspath(source)), exact_rate(sample_rate), size)
