"""Following a pipe, a capture device or a stream URL as it happens."""

import re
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
from mmreswvl.video.clock import Clock, Screen
from mmreswvl.video.pixels import shrink
from mmreswvl.video.reader import VideoFault, VideoReader, open_video

MAX_WAITING = 600  # seconds, which take 118 MB
MAX_HOLE_S = 3600
NETWORK_TIMEOUT_S = 30
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)


@dataclass(frozen=True)
class LiveFrame:
    """The RGB uint8 frame (256, 256, 3) on screen `second` seconds after the feed's first."""

    second: int
    frame: np.ndarray


class LiveFeed(Iterator[LiveFrame]):
    """One frame a second, read on a thread so that a slow consumer does not hold the source up.

    No second is dropped: once `MAX_WAITING` of them wait, reading pauses.
    """

    def __init__(self, frames: Iterable[np.ndarray]) -> None:
        self._waiting: deque[LiveFrame] = deque()
        self._changed = threading.Condition()
        self._ended = False
        self._error: Exception | None = None
        threading.Thread(target=self._read, args=(frames,), daemon=True).start()

    @property
    def behind_s(self) -> int:
        """How many seconds have arrived and not been taken."""
        return len(self._waiting)

    def take(self, limit: int = MAX_WAITING) -> list[LiveFrame]:
        """Wait for a second, then take all that wait, up to `limit`. Empty once the feed ends."""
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

    def _read(self, frames: Iterable[np.ndarray]) -> None:
        try:
            for second, frame in enumerate(frames):
                with self._changed:
                    self._changed.wait_for(lambda: self.behind_s < MAX_WAITING or self._ended)
                    if self._ended:
                        return
                    self._waiting.append(LiveFrame(second, frame))
                    self._changed.notify_all()
        except Exception as error:  # raised to the consumer, after the seconds before it
            self._error = error
        finally:
            self.close()


def follow(source: str | PathLike[str]) -> LiveFeed:
    """Follow standard input (`-`), a FIFO, a capture device such as /dev/video0, or a URL."""
    return LiveFeed(map(shrink, _sample_live(fspath(source))))


def _sample_live(source: str) -> Iterator[np.ndarray]:
    # By default FFmpeg studies several seconds of a stream before it hands out the first packet.
    options: dict[str, Any] = {
        "container_options": {"analyzeduration": "100000", "fpsprobesize": "0"}
    }
    if source == "-":
        address, name = "pipe:0", "standard input"
    elif _URL.match(source):
        address, name = source, re.sub(r"(?<=://)[^/]*@|\?.*", "", source)  # without passwords
        options["timeout"] = NETWORK_TIMEOUT_S
    elif Path(source).is_char_device():
        address = name = source
        if not any("v4l2" in names for names in av.formats_available):
            raise InputError(f"{source}: this PyAV reads no capture device; pipe it in from ffmpeg")
        options["format"] = "v4l2"
    else:
        address, name = f"file:{source}", source
    with open_video(address, name, **options) as reader:
        screen, clock = Screen(), Clock(Fraction(1), reader.tick_s, 0)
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
