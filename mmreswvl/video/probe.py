"""Where a video file starts and ends, found without decoding more than its first frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from pathlib import Path

import av

from mmreswvl.errors import InputError
from mmreswvl.video.containers import avi_chunks_are_whole, has_whole_avi_index, length_of_cut_asf_s
from mmreswvl.video.decoding import Decoder, Gap
from mmreswvl.video.packets import PacketReader
from mmreswvl.video.pixels import refuse_hdr
from mmreswvl.video.reader import INDEXED_FORMATS, VideoFault, VideoReader, open_file
from mmreswvl.video.timing import JUMPS_BACK, MAX_HOLE_S, TimeAxis

MAX_DURATION_S = 24 * 3600
CAPTURE_FORMATS = {"mpegts", "mpeg", "h264", "hevc"}  # these may start anywhere in a GOP
MAX_LEADING_PACKETS = 3000
TAIL_S = 3
MAX_SHORTFALL_S = 1
MIN_LEAD_S = 0.25  # in most files the sound starts a few frames before the picture
MAX_UNUSED_SHARE, MAX_UNUSED_BYTES = 0.05, 4096


@dataclass(frozen=True)
class Span:
    """A video's times, in ticks."""

    start: int  # where a player's time is 0
    first: int  # where the picture starts
    reach: int  # where the frames that the file holds end
    end: int
    stated_end: int  # later than `end` if the file is cut off and ends with what is left
    tick_s: Fraction
    interlaced: bool
    remark: str | None  # why the file has less picture than it seems to have
    # The time and the byte position of a keyframe a second at most, if the file was read through.
    entries: Sequence[Sequence[int]] = ()

    @property
    def duration_s(self) -> Fraction:
        return (self.end - self.start) * self.tick_s


def refuse_absurd_length(name: object, duration_s: float | Fraction) -> None:
    if duration_s > MAX_DURATION_S:
        raise InputError(
            f"{name}: lasts {float(duration_s) / 3600:.1f} h by its timestamps; "
            f"the limit is {MAX_DURATION_S // 3600} h"
        )


def probe(path: Path) -> Span:
    """Measure a video file, and refuse one that is unreadable or absurdly long."""
    stat = path.stat() if path.is_file() else None
    span = _measure(path, stat and (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    refuse_absurd_length(path, span.duration_s)
    return span


def probe_start(path: Path) -> Span:
    """Where a file starts, which is quick in every format. It is taken to run on for ever."""
    with open_file(path) as reader:
        first, interlaced = _read_head(reader)
        start, end = _player_start(reader, first), first + reader.ticks(MAX_DURATION_S)
        return Span(start, first, end, end, end, reader.tick_s, interlaced, None)


@lru_cache(maxsize=1024)
def _measure(path: Path, _version: object) -> Span:
    with open_file(path) as reader:
        first, interlaced = _read_head(reader)
        stated_s = _stated_end_s(reader, path)
        axis, packets, entries = _read_tail(reader, path, stated_s)
        if axis.last is None or axis.last < first:
            raise VideoFault(JUMPS_BACK)
        if reader.format == "avi" and not _can_time_avi(reader, path, packets.position):
            raise VideoFault(
                "is damaged and has no whole index, so the times after the damage are unknown. "
                "To keep what is left, with the lost time left out: ffmpeg -i FILE mended.mp4"
            )
        # Frames lost from the start of a Matroska file leave no other trace.
        if reader.format == "matroska" and len(index := reader.stream.index_entries):
            first = min(first, max(0, index[0].timestamp))

        start = _player_start(reader, first)
        end = stated_end = axis.end
        remark = None
        left_s = reader.seconds(end - start)
        reached_s = reader.seconds(end)
        if reader.format not in ("mov", "avi"):  # the others state their longest stream's length
            reached_s = max(reached_s, packets.others_end_s)
        size = path.stat().st_size
        unused = size - packets.read_to
        if reached_s < stated_s - MAX_SHORTFALL_S:
            stated_end = reader.ticks(stated_s)
            promised_s = reader.seconds(stated_end - start)
            remark = f"is cut off after {left_s:.0f} s of its stated {promised_s:.0f} s"
            if reader.format in INDEXED_FORMATS:
                end = stated_end
        elif _states_no_length(reader) and unused > max(MAX_UNUSED_BYTES, MAX_UNUSED_SHARE * size):
            remark = f"has no picture after {left_s:.0f} s, though the file goes on"
        times = (start, first, axis.end, end, stated_end)
        return Span(*times, reader.tick_s, interlaced, remark, entries)


def first_frame(reader: VideoReader) -> tuple[av.VideoFrame, bool]:
    """The first frame that decodes, and whether anything before it does not."""
    pieces = TimeAxis(reader).stamp(islice(PacketReader(reader), MAX_LEADING_PACKETS))
    gaps = False
    for frame in Decoder(reader).frames(pieces):
        if not isinstance(frame, Gap):
            return frame, gaps
        gaps = True
    raise VideoFault("is cut off or damaged: no frame at its start can be decoded")


def _read_head(reader: VideoReader) -> tuple[int, bool]:
    """Where the picture starts, and whether it is interlaced."""
    frame, gaps = first_frame(reader)
    refuse_hdr(frame)
    assert frame.pts is not None
    first = frame.pts
    # Passing over damage at the start would shift the time.
    if gaps and reader.format not in CAPTURE_FORMATS:
        first = min(first, reader.stream.start_time or 0)
    return first, bool(frame.interlaced_frame)


def _player_start(reader: VideoReader, first: int) -> int:
    """Players count from the start of the earliest stream, which may be the sound."""
    if reader.container.start_time is None:
        return first
    start = reader.ticks(Fraction(reader.container.start_time, 1_000_000))
    return start if MIN_LEAD_S <= reader.seconds(first - start) <= MAX_HOLE_S else first


def _read_tail(
    reader: VideoReader, path: Path, stated_s: float
) -> tuple[TimeAxis, PacketReader, list[tuple[int, int]]]:
    """Read the last packets, or all of them if the file is cut off or its clock may restart."""
    if stated_s and reader.format in INDEXED_FORMATS and _can_seek(reader):
        tail = max(reader.stream.start_time or 0, reader.ticks(stated_s - TAIL_S))
        reader.container.seek(tail, stream=reader.stream)
        axis, packets, _ = _read_on(reader)
        if axis.last is not None:
            return axis, packets, []
    with open_file(path) as from_start:
        return _read_on(from_start)


def _read_on(reader: VideoReader) -> tuple[TimeAxis, PacketReader, list[tuple[int, int]]]:
    axis, packets = TimeAxis(reader), PacketReader(reader)
    entries: list[tuple[int, int]] = []
    spacing, position = reader.ticks(1), None
    for piece in axis.stamp(packets.unchecked()):
        # Small frames can share a position, which then stands for the first keyframe among them.
        if not piece.packet.is_keyframe or piece.packet.pos in (None, position):
            continue
        position = piece.packet.pos
        if position and (not entries or piece.pts >= entries[-1][0] + spacing):
            entries.append((piece.pts, position))
    return axis, packets, entries


def _states_no_length(reader: VideoReader) -> bool:
    fragmented = reader.format == "mov" and reader.stream.frames < len(reader.stream.index_entries)
    return fragmented or reader.format in ("mpegts", "mpeg")


def _can_seek(reader: VideoReader) -> bool:
    return reader.format != "avi" or has_whole_avi_index(reader)


def _can_time_avi(reader: VideoReader, path: Path, last_position: int) -> bool:
    return has_whole_avi_index(reader) or avi_chunks_are_whole(path, last_position)


def _stated_end_s(reader: VideoReader, path: Path) -> float:
    """The end that the header states, or 0 where FFmpeg would only estimate one."""
    stream = reader.stream
    if reader.format == "mov":
        return reader.seconds((stream.start_time or 0) + (stream.duration or 0))
    if reader.format == "avi":
        return reader.seconds(stream.frames)
    if reader.format in ("matroska", "flv") and stream.duration is None:
        return (reader.container.duration or 0) / 1e6
    return length_of_cut_asf_s(path) if reader.format == "asf" else 0
