"""Starting in the middle of a file, on the time axis that reading all of it gives."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import av

from mmreswvl.video.keyframes import starts_clean
from mmreswvl.video.packets import PacketReader, Piece
from mmreswvl.video.probe import CAPTURE_FORMATS, Span
from mmreswvl.video.reader import VideoFault, VideoReader
from mmreswvl.video.timing import TimeAxis

RUN_UP_S = 10  # read but not decoded, so that the axis knows the frame rate and can tell a hole
REFRESH_PERIODS = 3  # an intra refresh needs over one whole period to build a picture


def pieces_from(reader: VideoReader, axis: TimeAxis, span: Span, tick: int) -> Iterator[Piece]:
    """The stamped pieces from the last keyframe that is shown by `tick`."""
    packets = PacketReader(reader, cut_off=span.reach < span.end)
    if tick <= span.first:
        return axis.stamp(packets)
    pieces: Iterable[Piece] = packets
    if span.entries and reader.format not in ("mov", "matroska"):
        pieces = _enter_by_position(reader, packets, span, tick)
    else:
        _seek_by_time(reader, span, tick)
    return _from_last_keyframe(reader, axis.stamp(pieces), tick + reader.lag)


def _seek_by_time(reader: VideoReader, span: Span, tick: int) -> None:
    run_up = reader.ticks(RUN_UP_S)
    if tick - run_up <= span.first:
        return
    reader.container.seek(min(tick, span.reach - 1), stream=reader.stream)
    keyframe = next(PacketReader(reader).unchecked(), None)
    earlier = min(tick, keyframe.pts if keyframe else span.first) - run_up
    reader.container.seek(max(earlier, span.first), stream=reader.stream)


def _enter_by_position(
    reader: VideoReader, packets: PacketReader, span: Span, tick: int
) -> Iterator[Piece]:
    """This file's clock may restart anywhere, so a keyframe whose time is known sets it."""

    def entry_by(time: int) -> int:
        return max(0, bisect_right(span.entries, time, key=lambda entry: entry[0]) - 1)

    index = entry_by(span.entries[entry_by(tick)][0] - reader.ticks(RUN_UP_S))
    if index < 2:
        yield from packets
        return
    pts, position = span.entries[index]
    # A demuxer needs some packets to find its feet.
    earlier_pts, earlier_position = span.entries[index - 1]
    if reader.format in CAPTURE_FORMATS:
        reader.container.seek(earlier_position, unsupported_byte_offset=True)
    else:
        with suppress(av.FFmpegError):  # without an index, it reads on from the start
            reader.container.seek(earlier_pts, stream=reader.stream)
    pieces = iter(packets)
    for entry in pieces:
        if entry.packet.pos == position and entry.packet.is_keyframe:
            break
    else:
        raise VideoFault(f"cannot be entered at {reader.seconds(tick - span.start):.0f} s")
    shift = pts - entry.pts
    for piece in chain([entry], pieces):
        yield replace(piece, pts=piece.pts + shift, dts=piece.dts + shift)


def _from_last_keyframe(reader: VideoReader, pieces: Iterator[Piece], tick: int) -> Iterator[Piece]:
    groups: deque[list[Piece]] = deque([[]], REFRESH_PERIODS)
    for piece in pieces:
        if piece.is_entry and piece.pts <= tick:
            if starts_clean(reader, piece.packet):
                groups.clear()
            groups.append([])
        groups[-1].append(piece)
        if piece.dts > tick:
            break
    yield from chain(*groups, pieces)
