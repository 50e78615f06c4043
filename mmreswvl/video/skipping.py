"""Decoding only what the wanted frames need.

Two kinds of packet are left out: frames that no other frame refers to, and everything between a
GOP's last wanted frame and the next keyframe from which the decoder can start afresh.
"""

import re
from bisect import bisect_right, insort
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import av

from mmreswvl.video.clock import Clock
from mmreswvl.video.probe import Span
from mmreswvl.video.reader import VideoFault, VideoReader

LOOKAHEAD = 40  # packets; codecs reorder frames by 16 at most
MAX_HELD = 300  # packets that wait for a keyframe to make them needless
_TIMED_FORMATS = {"mov", "matroska", "mpegts"}
_CODECS = {"h264", "hevc", "mpeg2video", "mjpeg", "prores"}
_IDR_AFTER_START_CODE = re.compile(rb"\x00\x00\x01[\x25\x45\x65]")


@dataclass(slots=True)
class _Step:
    packet: av.Packet
    pts: int
    wanted: bool = False
    fresh_start: bool = False


def can_skip(reader: VideoReader, span: Span) -> bool:
    """Whether each packet is known to be one frame, stamped with the time at which it is shown."""
    timed = reader.format in _TIMED_FORMATS or (
        reader.format == "avi" and not reader.codec.has_b_frames
    )
    return timed and reader.codec.name in _CODECS and not span.interlaced


def needed_frames(
    reader: VideoReader, packets: Iterable[av.Packet], clock: Clock, span: Span
) -> Iterator[av.VideoFrame]:
    """Yield, in the order shown, the frames that are on screen at an instant of the clock."""
    awaited: set[int] = set()

    def decode(packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        for frame in reader.decode(packet):
            if frame.pts in awaited:
                if frame.pts != min(awaited):
                    raise lost()
                awaited.remove(frame.pts)
                yield frame

    def lost() -> VideoFault:
        second = reader.seconds(min(awaited) - span.first)
        return VideoFault(f"is damaged: the frame at {second:.0f} s cannot be decoded")

    for step in _needed_steps(_plan(reader, packets, clock, span), reader.codec.name):
        if step.fresh_start:
            yield from decode(None)
            reader.codec.flush_buffers()
        if step.wanted:
            awaited.add(step.pts)
        reader.codec.skip_frame = "DEFAULT" if step.wanted else "NONREF"
        yield from decode(step.packet)
    yield from decode(None)
    if awaited:
        raise lost()


def _plan(
    reader: VideoReader, packets: Iterable[av.Packet], clock: Clock, span: Span
) -> Iterator[_Step]:
    """Mark each packet as wanted or not, and as a place to start afresh or not."""
    window: deque[_Step] = deque()
    times: list[int] = []  # of the packets in and just before the window, sorted

    def is_wanted(step: _Step) -> bool:
        if step.pts < span.first or step.packet.is_discard:
            return False
        index = bisect_right(times, step.pts)
        until = times[index] if index < len(times) else span.end
        return clock.instants_before(until) > clock.instants_before(step.pts)

    def settle() -> _Step:
        step = window.popleft()
        step.wanted = is_wanted(step)
        # In an open GOP, frames that follow the keyframe but are shown before it need the last GOP.
        step.fresh_start = (
            step.packet.is_keyframe
            and not any(later.pts < step.pts and is_wanted(later) for later in window)
            and (reader.codec.name != "h264" or _is_idr(step.packet, reader.codec.extradata))
        )
        return step

    for packet in packets:
        assert packet.pts is not None
        window.append(_Step(packet, packet.pts))
        if not packet.is_discard:
            insort(times, packet.pts)
        del times[: -2 * LOOKAHEAD]
        if len(window) > LOOKAHEAD:
            yield settle()
    while window:
        yield settle()


def _needed_steps(steps: Iterable[_Step], codec: str) -> Iterator[_Step]:
    """Hold packets back until a wanted frame needs them or a fresh start makes them needless."""
    held: list[_Step] = []
    start = None
    for step in steps:
        if step.fresh_start:
            held.clear()
            start = step.pts
        elif start is not None and step.pts < start and codec != "h264":
            continue  # it refers to the GOP before, and only in H.264 can a later frame need it
        held.append(step)
        if step.wanted or len(held) > MAX_HELD:
            yield from held
            held.clear()


def _is_idr(packet: av.Packet, extradata: bytes | None) -> bool:
    """H.264 also flags recovery points as keyframes, where no clean picture may start."""
    data = memoryview(packet)
    if not extradata or len(extradata) < 5 or extradata[0] != 1:
        return _IDR_AFTER_START_CODE.search(data) is not None
    prefix = (extradata[4] & 3) + 1
    position = 0
    while position + prefix < len(data):
        if data[position + prefix] & 31 == 5:
            return True
        position += prefix + int.from_bytes(data[position : position + prefix], "big")
    return False
