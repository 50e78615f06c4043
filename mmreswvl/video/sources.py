"""Reading a pipe, a capture device or a stream URL, and connecting again when a stream breaks."""

import errno
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from os import fstat
from pathlib import Path
from typing import Any

import av
import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.video.addresses import check_url, is_url, public_name, refuse_address_as_file
from mmreswvl.video.arrivals import Arrivals
from mmreswvl.video.clock import Blank, Clock, Screen
from mmreswvl.video.decoding import Decoder, Gap
from mmreswvl.video.missing import logger
from mmreswvl.video.packets import PacketReader, Piece
from mmreswvl.video.reader import VideoFault, VideoReader, open_video
from mmreswvl.video.timing import TimeAxis

NETWORK_TIMEOUT_S = 10
RETRY_S = 1
MAX_OUTAGE_S = 600
AT_ONCE_S = 0.002
MAX_FRAMES_IN_OPENING = 5
# By default FFmpeg studies several seconds of a stream before it hands out the first packet.
_QUICK_START = {"analyzeduration": "100000", "fpsprobesize": "0"}


class LiveSource:
    """Something to follow, and the name by which it may be called in messages."""

    def __init__(self, source: str) -> None:
        self._source = source
        self.name = source
        if source == "-":
            self.name = "standard input"
        elif is_url(source):
            self.name = public_name(source)

    def steps(
        self, rate: Fraction, arrivals: Arrivals, closed: threading.Event
    ) -> Iterator[np.ndarray | None]:
        """Yield the picture at each step, or None, until the source ends or `closed` is set."""
        last_step_at: float | None = None
        while True:
            reported = True
            # FFmpeg's log and its errors quote the whole address, so neither leaves this function.
            with av.logging.Capture() as log:
                try:
                    for picture in self._read(rate, arrivals, log):
                        yield None if isinstance(picture, Blank) else picture
                        last_step_at, reported = time.monotonic(), False
                    return
                except InputError as error:
                    problem = str(error)
            if last_step_at is None or not is_url(self._source):
                raise InputError(problem)  # out here, it has no __context__
            if time.monotonic() - last_step_at > MAX_OUTAGE_S:
                raise InputError(f"{problem}; gave up after {MAX_OUTAGE_S:g} s without a picture")
            if not reported:
                logger.warning("%s; reconnecting", problem)
            if closed.wait(RETRY_S):
                return

    def _read(
        self, rate: Fraction, arrivals: Arrivals, log: list[Any]
    ) -> Iterator[np.ndarray | Blank]:
        address, options = self._address()
        with open_video(address, self.name, container_options=_QUICK_START, **options) as reader:
            pieces: Iterable[Piece] = self._pieces(reader)
            if _has_no_times(reader) and not self._is_file():
                reader.tick_s, reader.usual_ticks = Fraction(1, 1000), 1
                pieces = _timed_by_arrival(reader, pieces)
            axis = TimeAxis(reader, live=True)
            first = None

            def heard(pieces: Iterable[Piece]) -> Iterator[Piece]:
                for piece in pieces:
                    log.clear()
                    if first is not None:  # until then, time passes as in a stall
                        arrivals.heard(reader.seconds(max(piece.duration, axis.stride)))
                    yield piece

            frames = Decoder(reader).frames(axis.stamp(heard(pieces)))
            first = next((frame for frame in frames if not isinstance(frame, Gap)), None)
            if first is None or first.pts is None:
                raise VideoFault("ended before its first frame")
            arrivals.reconnected()
            screen, clock = Screen(), Clock(rate, reader.tick_s, first.pts)
            yield from screen.play(chain([first], frames), clock, axis)
            yield from screen.hold(clock.instants_before(axis.end))
            if reader.format == "rtsp" and reader.container.duration is None:
                raise VideoFault("the camera closed the connection")

    def _pieces(self, reader: VideoReader) -> Iterator[Piece]:
        try:
            yield from PacketReader(reader)
        except av.FFmpegError as error:
            # An HTTP response of no stated length ends by closing, which FFmpeg calls an error.
            open_ended = (
                self._source.lower().startswith("http") and (reader.container.size or 0) <= 0
            )
            if error.errno != errno.EIO or not open_ended:
                raise

    def _address(self) -> tuple[str, dict[str, Any]]:
        """What FFmpeg knows the source as, and the options to open it with."""
        source = self._source
        if source == "-":
            return "pipe:0", {}
        if is_url(source):
            check_url(source)
            return source, {"timeout": NETWORK_TIMEOUT_S}
        refuse_address_as_file(source)
        if not Path(source).is_char_device():
            return f"file:{source}", {}
        if not any("v4l2" in names for names in av.formats_available):
            raise InputError(f"{source}: this PyAV reads no capture device; pipe it in from ffmpeg")
        return source, {"format": "v4l2"}

    def _is_file(self) -> bool:
        if self._source == "-":
            return stat.S_ISREG(fstat(0).st_mode)
        return not is_url(self._source) and Path(self._source).is_file()


def _has_no_times(reader: VideoReader) -> bool:
    """Whether FFmpeg only assumes 25 frames a second."""
    if reader.format in ("h264", "hevc"):
        return not reader.codec.framerate
    return reader.format in ("mpjpeg", "mjpeg") or reader.format.endswith("_pipe")


def _timed_by_arrival(reader: VideoReader, pieces: Iterable[Piece]) -> Iterator[Piece]:
    start = asked = time.monotonic()
    previous = -1
    starting = True
    for count, piece in enumerate(pieces):
        now = time.monotonic()
        if starting and now - asked > AT_ONCE_S:
            # The frames so far came while FFmpeg was opening the feed, at about this one's pace.
            start -= min(max(0, count - 1), MAX_FRAMES_IN_OPENING) * min(now - start, 1)
            starting = False
        piece.pts = piece.dts = max(previous + 1, reader.ticks(now - start)) if count else 0
        piece.duration, previous = 1, piece.pts
        yield piece
        asked = time.monotonic()
