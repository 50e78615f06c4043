"""Where a video file starts and ends, from its first and last packets."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import dropwhile, islice
from pathlib import Path

from mmreswvl.errors import InputError
from mmreswvl.video.reader import VideoFault, VideoReader, open_file

MAX_DURATION_S = 24 * 3600
CAPTURE_FORMATS = {"mpegts", "mpeg", "h264", "hevc"}
MAX_LEADING_PACKETS = 3000
TAIL_S = 3
MAX_SHORTFALL_S = 1
JUMPS_BACK = "is damaged, or several recordings in one file: its timestamps jump back"


@dataclass(frozen=True)
class Span:
    """The timestamps of a video's first and last frames and of its end, in ticks."""

    first: int
    last: int
    end: int
    tick_s: Fraction
    interlaced: bool

    @property
    def duration_s(self) -> Fraction:
        return (self.end - self.first) * self.tick_s


def refuse_absurd_length(name: object, duration_s: float | Fraction) -> None:
    if duration_s > MAX_DURATION_S:
        raise InputError(
            f"{name}: lasts {float(duration_s) / 3600:.1f} h by its timestamps; "
            f"the limit is {MAX_DURATION_S // 3600} h"
        )


def probe(path: Path) -> Span:
    """Measure a video file, and refuse one that is unreadable, cut off or absurdly long."""
    with open_file(path) as reader:
        # A capture may start anywhere. In other files, passing over damage would shift the time.
        strict = reader.format not in CAPTURE_FORMATS
        packets = islice(reader.packets(strict), MAX_LEADING_PACKETS)
        frame = next(reader.frames(dropwhile(lambda p: not p.is_keyframe, packets), strict), None)
        if frame is None or frame.pts is None:
            raise VideoFault("is cut off or damaged: no frame at its start can be decoded")
        first = frame.pts
    with open_file(path) as reader:
        promised_s = _promised_end_s(reader)
        first_s = reader.seconds(first)
        refuse_absurd_length(path, promised_s - first_s)
        expected_s = promised_s or first_s + reader.seconds(reader.stream.duration or 0)
        if expected_s - TAIL_S > first_s and (promised_s or reader.format == "mpegts"):
            reader.seek(int((expected_s - TAIL_S) / reader.tick_s))
        for _ in reader.packets(strict=False):
            pass
        end_s = max(reader.seconds(reader.end), reader.others_end_s * (reader.format == "matroska"))
        if reader.last_pts is None or end_s < promised_s - MAX_SHORTFALL_S:
            raise VideoFault(f"is cut off: it ends before its stated {expected_s - first_s:.0f} s")
        if reader.last_pts < first:
            raise VideoFault(JUMPS_BACK)
        span = Span(first, reader.last_pts, reader.end, reader.tick_s, bool(frame.interlaced_frame))
    refuse_absurd_length(path, span.duration_s)
    return span


def _promised_end_s(reader: VideoReader) -> float:
    """The end that the header states, or 0 where FFmpeg would only estimate one."""
    stream = reader.stream
    if reader.format == "mov":
        return reader.seconds((stream.start_time or 0) + (stream.duration or 0))
    if reader.format == "avi":
        return reader.seconds(stream.frames)
    if reader.format == "matroska" and stream.duration is None:
        return (reader.container.duration or 0) / 1e6
    return 0
