"""Following a pipe, a capture device or a stream URL as it happens."""

import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import av
import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.video.addresses import check_url, is_url, public_name, refuse_address_as_file
from mmreswvl.video.clock import Clock, Screen
from mmreswvl.video.pixels import FRAME_SIZE, check_size, shrink
from mmreswvl.video.rates import exact_rate, seconds_of
from mmreswvl.video.reader import VideoFault, VideoReader, open_video

MAX_WAITING_BYTES = 600 * 256 * 256 * 3  # ten minutes at the default rate and size
MAX_HOLE_S = 3600
NETWORK_TIMEOUT_S = 30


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

    No step is dropped: once `capacity` of them wait, reading pauses.
    """

    def __init__(self, frames: Iterable[np.ndarray | None], rate: Fraction, capacity: int) -> None:
        self._rate = rate
        self._capacity = capacity
        self._waiting: deque[LiveFrame] = deque()
        self._changed = threading.Condition()
        self._ended = False
        self._error: Exception | None = None
        threading.Thread(target=self._read, args=(frames,), daemon=True).start()

    @property
    def behind_s(self) -> float:
        """How many seconds have arrived and not been taken."""
        return seconds_of(len(self._waiting), self._rate)

    def take(self, limit: int = sys.maxsize) -> list[LiveFrame]:
        """Wait for a step, then take all that wait, up to `limit`. Empty once the feed ends."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended)
            if not self._waiting and self._error:
                raise self._error
            batch = [self._waiting.popleft() for _ in range(min(limit, len(self._waiting)))]
            self._changed.notify_all()
            return batch

    def close(self) -> None:
        """End the feed. The source is let go when it delivers its next second or ends."""
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def __next__(self) -> LiveFrame:
        if batch := self.take(1):
            return batch[0]
        raise StopIteration

    def __enter__(self) -> "LiveFeed":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, frames: Iterable[np.ndarray | None]) -> None:
        try:
            for step, frame in enumerate(frames):
                with self._changed:
                    self._changed.wait_for(
                        lambda: len(self._waiting) < self._capacity or self._ended
                    )
                    if self._ended:
                        return
                    self._waiting.append(LiveFrame(seconds_of(step, self._rate), frame, step))
                    self._changed.notify_all()
        except Exception as error:  # raised to the consumer, after the seconds before it
            self._error = error
        finally:
            self.close()


def follow(source: str | PathLike[str], sample_rate: float = 1, size: int = FRAME_SIZE) -> LiveFeed:
    """Follow standard input (`-`), a FIFO, a capture device such as /dev/video0, or a URL."""
    rate = exact_rate(sample_rate)
    check_size(size)
    frames = (shrink(frame, size) for frame in _sample_discreetly(fspath(source), rate))
    return LiveFeed(frames, rate, capacity=max(1, MAX_WAITING_BYTES // (3 * size * size)))


def _sample_discreetly(source: str, rate: Fraction) -> Iterator[np.ndarray]:
    """FFmpeg's log and its errors quote the whole address, so neither leaves this function."""
    with av.logging.Capture() as log:
        try:
            for frame in _sample_live(source, rate):
                log.clear()
                yield frame
            return
        except InputError as error:
            problems = error.problems
    raise InputError(*problems)  # out here, it has no __context__


def _sample_live(source: str, rate: Fraction) -> Iterator[np.ndarray]:
    # By default FFmpeg studies several seconds of a stream before it hands out the first packet.
    options: dict[str, Any] = {
        "container_options": {"analyzeduration": "100000", "fpsprobesize": "0"}
    }
    if source == "-":
        address, name = "pipe:0", "standard input"
    elif is_url(source):
        check_url(source)
        address, name = source, public_name(source)
        options["timeout"] = NETWORK_TIMEOUT_S
    elif Path(source).is_char_device():
        address = name = source
        if not any("v4l2" in names for names in av.formats_available):
            raise InputError(f"{source}: this PyAV reads no capture device; pipe it in from ffmpeg")
        options["format"] = "v4l2"
    else:
        refuse_address_as_file(source)
        address, name = f"file:{source}", source
    with open_video(address, name, **options) as reader:
        screen, clock = Screen(), Clock(rate, reader.tick_s, 0)
        frames = reader.frames(reader.packets(strict=False), strict=False)
        yield from screen.play(_steady(reader, frames), clock)
        if screen.pts is None:
            raise VideoFault("ended before its first frame")
        yield from screen.hold(clock.instants_before(screen.pts + reader.usual_ticks))


def _steady(reader: VideoReader, frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Count time from the first frame, and carry on where the sender's clock is reset."""
    longest_hole = MAX_HOLE_S / reader.tick_s
    previous = None
    elapsed = 0
    for frame in frames:
        assert frame.pts is not None
        if previous is not None:
            step = frame.pts - previous
            elapsed += step if 0 <= step <= longest_hole else reader.usual_ticks
        previous, frame.pts = frame.pts, elapsed
        yield frame
