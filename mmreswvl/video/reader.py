"""Opening a video's main stream, with FFmpeg's errors turned into ours."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from mmreswvl.errors import InputError
from mmreswvl.video.addresses import refuse_address_as_file

# These formats store the order of decoding, but not the times at which frames are shown.
UNTIMED_FORMATS = {"avi", "h264", "hevc"}
# These state their length, and their clock never restarts.
INDEXED_FORMATS = {"mov", "matroska", "avi"}
MAX_ERRORS_IN_A_ROW = 100
_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails


def as_fraction(ratio: Any) -> Fraction:
    """PyAV's ratios are Fractions in some releases, and of its own class in others."""
    return Fraction(ratio.numerator, ratio.denominator)


class VideoFault(Exception):
    """What is wrong with a video. `open_video` adds the name of the file."""


class VideoReader:
    """The main video stream of an open container. Times are in ticks of `tick_s` seconds."""

    def __init__(self, container: av.container.InputContainer) -> None:
        videos = [stream for stream in container.streams.video if not stream.disposition & _STILLS]
        if not videos:
            raise VideoFault("holds no video stream")
        self.container = container
        self.format = container.format.name.split(",")[0]
        self.stream = max(videos, key=_prominence)
        self.codec = self.stream.codec_context
        if self.codec is None or self.stream.time_base is None:
            raise VideoFault("its video codec is not supported")
        # Frame threads can hang beside torch, and would apply `skip_frame` to the wrong packets.
        self.codec.thread_count = 1
        # The H.264 decoder flags what it conceals, and would explode on harmless faults too.
        if self.codec.name != "h264":
            self.codec.options = {"err_detect": "crccheck+explode"}
        self.file: Path | None = None  # where its bytes can be read again
        self.tick_s = as_fraction(self.stream.time_base)
        self.usual_ticks = max(1, round(1 / (self.stream.guessed_rate or 25) / self.tick_s))
        self.untimed = self.format in UNTIMED_FORMATS
        # There, a frame is shown when the decoder lets it out, a fixed number of packets late.
        self.lag = self.codec.reorder_depth * self.usual_ticks if self.untimed else 0

    def seconds(self, ticks: int) -> float:
        return float(ticks * self.tick_s)

    def ticks(self, seconds: float | Fraction) -> int:
        return round(seconds / self.tick_s)

    def demux(self) -> Iterator[av.Packet | None]:
        """Yield the packets of all streams, and None wherever the container is malformed."""
        errors = 0
        while errors < MAX_ERRORS_IN_A_ROW:
            try:
                for packet in self.container.demux():
                    if packet.size:
                        errors = 0
                        yield packet
                return
            except (av.InvalidDataError, av.error.PatchWelcomeError, av.error.BlockingIOError):
                errors += 1
                yield None

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """Decode one packet, or drain the decoder."""
        return self.codec.decode(packet)


def _prominence(stream: av.VideoStream) -> tuple[bool, int, bool]:
    """A film beats a still, the larger a preview, and the default its equals."""
    codec = stream.codec_context
    area = codec.width * codec.height if codec else 0
    return stream.frames != 1, area, bool(stream.disposition & Disposition.default)


# Before PyAV 19, a tag that is not UTF-8 fails the whole file unless this option is given.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
# A file's format is not known until it is open, so every demuxer is offered every option.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


@contextmanager
def open_video(source: str, name: object, **options: Any) -> Iterator[VideoReader]:
    """Open what FFmpeg knows as `source`. Any fault in the block is an InputError about `name`."""
    # This keeps a transport stream's video one stream when the recorder gives it another id.
    settings = {"merge_pmt_versions": "1", **options.pop("container_options", {})}
    try:
        with av.open(source, "r", container_options=settings, **_ANY_TAGS, **options) as container:
            yield VideoReader(container)
    except VideoFault as fault:
        raise InputError(f"{name}: {fault}") from fault
    except av.FFmpegError as error:
        if isinstance(error, av.ExitError) and "timeout" in options:
            raise InputError(f"{name}: sent nothing for {options['timeout']} s") from error
        problem = f"{name}: cannot be read ({error.strerror})"
        if isinstance(error, ValueError | EOFError):
            problem += "; it is cut off, damaged or no video"
            if source.lower().endswith((".mp4", ".mov", ".m4v")):
                problem += (
                    ". If the recorder lost power, the file lacks its index, which a tool such as "
                    "untrunc rebuilds from a whole file of the same recorder"
                )
        raise InputError(problem) from error


@contextmanager
def open_file(path: Path) -> Iterator[VideoReader]:
    """Open a video file, whose name is never taken for a URL."""
    refuse_address_as_file(path)
    if not path.is_file():
        raise InputError(f"{path}: {'is not a video file' if path.exists() else 'no such file'}")
    with open_video(f"file:{path}", path) as reader:
        reader.file = path.absolute()
        yield reader
