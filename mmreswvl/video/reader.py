"""Packets and frames of a video, with timestamps to rely on and damage turned into errors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av

from mmreswvl.errors import InputError
from mmreswvl.video.addresses import refuse_address_as_file

# These formats store the order of decoding, but not the times at which frames are shown.
UNTIMED_FORMATS = {"avi", "h264", "hevc"}
# Matroska puts a few dozen bytes of its own between packets.
MAX_BYTES_BETWEEN_PACKETS = 512
# A failed copy leaves zeros, with which no H.264 or HEVC packet starts.
WIPED = bytes(16)


class VideoFault(Exception):
    """What is wrong with a video. `open_video` adds the name of the file."""


class VideoReader:
    """The main video stream of an open container. Times are in ticks of `tick_s` seconds."""

    def __init__(self, container: av.container.InputContainer) -> None:
        videos = [
            stream
            for stream in container.streams.video
            if not stream.disposition & av.stream.Disposition.attached_pic
        ]
        if not videos:
            raise VideoFault("holds no video stream")
        self.container = container
        self.format = container.format.name.split(",")[0]
        self.stream = videos[0]
        self.codec = self.stream.codec_context
        if self.codec is None or self.stream.time_base is None:
            raise VideoFault("its video codec is not supported")
        # Frame threads can hang beside torch, and would apply `skip_frame` to the wrong packets.
        self.codec.thread_count = 1
        self.tick_s = Fraction(self.stream.time_base)
        self.usual_ticks = max(1, round(1 / (self.stream.guessed_rate or 25) / self.tick_s))
        self.last_pts: int | None = None  # the latest of the video packets read so far
        self.end = 0  # when that frame leaves the screen
        self.others_end_s = 0.0  # the same for sound and subtitles

    def seconds(self, ticks: int) -> float:
        return float(ticks * self.tick_s)

    def seek(self, ticks: int) -> None:
        self.container.seek(ticks, stream=self.stream)
        self.last_pts = None

    def packets(self, strict: bool = True) -> Iterator[av.Packet]:
        """Yield the video packets, each with a `pts`. `strict` refuses those that show damage."""
        position = unread = 0
        can_tell_wiped = self.codec.name in ("h264", "hevc")
        for packet in self.container.demux():
            if not packet.size:
                continue
            if self.format == "matroska":
                start = max(position, packet.pos or 0)
                unread = max(unread, start - position) if position else 0
                position = start + packet.size
            if packet.stream_index != self.stream.index:
                if packet.pts is not None:
                    end_s = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    self.others_end_s = max(self.others_end_s, end_s)
                continue
            if self.format in UNTIMED_FORMATS:
                packet.pts = packet.dts = self.end if packet.dts is None else packet.dts
            packet.pts = pts = self.end if packet.pts is None else packet.pts
            # The Matroska demuxer steps over damage in silence, which would pass for a pause.
            stepped_over = unread > MAX_BYTES_BETWEEN_PACKETS and pts > self.end + self.usual_ticks
            unread = 0
            wiped = can_tell_wiped and memoryview(packet)[: len(WIPED)] == WIPED
            if strict and (packet.is_corrupt or stepped_over or wiped):
                raise VideoFault(f"is damaged or cut off near {self._elapsed_s():.0f} s")
            if not packet.is_discard and (self.last_pts is None or pts > self.last_pts):
                self.last_pts = pts
                self.end = pts + (packet.duration or self.usual_ticks)
            yield packet

    def _elapsed_s(self) -> float:
        return max(0.0, self.seconds(self.end - (self.stream.start_time or 0)))

    def decode(self, packet: av.Packet | None, strict: bool = True) -> list[av.VideoFrame]:
        """Decode one packet, or drain the decoder. Unless `strict`, damage is passed over."""
        try:
            frames = self.codec.decode(packet)
        except av.FFmpegError as error:
            if not strict:
                return []
            raise VideoFault(
                f"is damaged before {self._elapsed_s():.0f} s ({error.strerror})"
            ) from error
        if strict and any(frame.is_corrupt for frame in frames):
            raise VideoFault(f"is damaged before {self._elapsed_s():.0f} s (a corrupt frame)")
        return frames

    def frames(self, packets: Iterable[av.Packet], strict: bool = True) -> Iterator[av.VideoFrame]:
        """Decode every packet, and yield the frames in the order shown, each with a `pts`."""
        lag = self.codec.reorder_depth * self.usual_ticks
        following = 0
        for packet in chain(packets, [None]):
            for frame in self.decode(packet, strict):
                pts = frame.pts
                if self.format in UNTIMED_FORMATS:
                    # A frame is shown when the decoder lets it out, a fixed number of packets late.
                    pts = None if frame.dts is None else frame.dts - lag
                frame.pts = pts = following if pts is None else pts
                following = pts + self.usual_ticks
                yield frame


# Before PyAV 19, a tag that is not UTF-8 fails the whole file unless this option is given.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)


@contextmanager
def open_video(source: str, name: object, **options: Any) -> Iterator[VideoReader]:
    """Open what FFmpeg knows as `source`. Any fault in the block is an InputError about `name`."""
    try:
        with av.open(source, "r", **_ANY_TAGS, **options) as container:
            yield VideoReader(container)
    except VideoFault as fault:
        raise InputError(f"{name}: {fault}") from fault
    except av.FFmpegError as error:
        if isinstance(error, av.ExitError) and "timeout" in options:
            raise InputError(f"{name}: sent nothing for {options['timeout']} s") from error
        hint = "; it is cut off, damaged or no video" * isinstance(error, ValueError | EOFError)
        raise InputError(f"{name}: cannot be read ({error.strerror}){hint}") from error


@contextmanager
def open_file(path: Path) -> Iterator[VideoReader]:
    """Open a video file, whose name is never taken for a URL."""
    refuse_address_as_file(path)
    if not path.is_file():
        raise InputError(f"{path}: {'is not a video file' if path.exists() else 'no such file'}")
    with open_video(f"file:{path}", path) as reader:
        # The H.264 decoder flags what it conceals, and would explode on harmless faults too.
        if reader.codec.name != "h264":
            reader.codec.options = {"err_detect": "crccheck+explode"}
        yield reader
