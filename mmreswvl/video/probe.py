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
        leading = dropwhile(lambda packet: not packet.is_keyframe, reader.packets(strict))
        frame = next(reader.frames(islice(leading, MAX_LEADING_PACKETS), strict), None)
        if frame is None or frame.pts is None:
            raise VideoFault("is cut off or damaged: no frame at its start can be decoded")
        last = _read_tail(reader, reader.seconds(frame.pts))
        if last < frame.pts:
            raise VideoFault(JUMPS_BACK)
        if _index_lists_more(reader, frame.pts, last):
            raise VideoFault("is damaged or cut off: it has fewer frames than its index lists")
        span = Span(frame.pts, last, reader.end, reader.tick_s, bool(frame.interlaced_frame))
    refuse_absurd_length(path, span.duration_s)
    return span


def _read_tail(reader: VideoReader, first_s: float) -> int:
    """Read the last packets without decoding them, and return the last frame's timestamp."""
    promised_s = _promised_end_s(reader)
    expected_s = promised_s or first_s + reader.seconds(reader.stream.duration or 0)
    if promised_s or (reader.format == "mpegts" and expected_s - TAIL_S > first_s):
        reader.seek(round(max(first_s, expected_s - TAIL_S) / reader.tick_s))
    for _ in reader.packets(strict=False):
        pass
    end_s = reader.seconds(reader.end)
    if reader.format == "matroska":  # it states the length of its longest stream
        end_s = max(end_s, reader.others_end_s)
    if reader.last_pts is None or end_s < promised_s - MAX_SHORTFALL_S:
        raise VideoFault(f"is cut off: it ends before its stated {expected_s - first_s:.0f} s")
    return reader.last_pts


def _index_lists_more(reader: VideoReader, first: int, last: int) -> bool:
    """Frames lost from the start of a Matroska file or the end of an AVI leave no other trace."""
    index = reader.stream.index_entries
    if not len(index):
        return False
    if reader.format == "matroska":
        return index[0].timestamp < first
    return reader.format == "avi" and index[-1].timestamp > last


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
