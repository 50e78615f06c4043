"""Cutting a file's packets into stretches that decode on their own.

One reader still passes over every packet in order, so times, holes and losses are those of a
single pass, in any container.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import av

from mmreswvl.video.keyframes import has_settings, stands_alone, starts_clean
from mmreswvl.video.packets import MAX_REORDERED, Piece
from mmreswvl.video.probe import Span
from mmreswvl.video.reader import VideoFault, VideoReader
from mmreswvl.video.skipping import LOOKAHEAD
from mmreswvl.video.timing import REMEMBERED, TimeAxis

# A stretch ends at the first fit keyframe after either of these.
MIN_PACKETS, MIN_BYTES = 100, 8 << 20
# With none by either of these, the rest of the file is one stretch.
MAX_PACKETS, MAX_BYTES = REMEMBERED * 3 // 4, 128 << 20


@dataclass(frozen=True)
class Stretch:
    """The pieces for the frames up to the time `until`, which is None for the file's last."""

    pieces: Iterable[Piece]
    axis: TimeAxis
    until: int | None = None
    reads_on: bool = False  # whether `pieces` still reads from the file


def split(
    reader: VideoReader, pieces: Iterator[Piece], axis: TimeAxis, span: Span
) -> Generator[Stretch, None, None]:
    taken: list[Piece] = []
    coming: deque[Piece] = deque()
    size = 0
    seen_keyframe = settings_changed = False
    try:
        for newest in pieces:
            coming.append(newest)
            if len(coming) <= LOOKAHEAD:
                continue
            piece = coming[0]
            if piece.packet.is_keyframe:
                # Each decoder is shown the start of the file, and knows no later settings.
                brings_settings = seen_keyframe and has_settings(reader, piece.packet)
                if (
                    (len(taken) >= MIN_PACKETS or size >= MIN_BYTES)
                    and (brings_settings or not settings_changed)
                    and _can_cut(reader, axis, span, taken[-LOOKAHEAD:], list(coming))
                ):
                    yield Stretch(taken + _overlap(coming), axis.snapshot(), piece.pts)
                    taken, size = [], 0
                seen_keyframe = True
                settings_changed |= brings_settings
            taken.append(coming.popleft())
            size += piece.packet.size
            if len(taken) > MAX_PACKETS or size > MAX_BYTES:
                yield Stretch(_drain(deque([*taken, *coming]), pieces), axis, reads_on=True)
                return
    except (VideoFault, av.FFmpegError) as fault:
        # The frames before a fault come first.
        yield Stretch(chain(taken, coming, _raise(fault)), axis)
    else:
        yield Stretch([*taken, *coming], axis)


def _can_cut(
    reader: VideoReader,
    axis: TimeAxis,
    span: Span,
    before: Sequence[Piece],
    after: Sequence[Piece],
) -> bool:
    """Whether a decoder that starts with `after` shows what one that has read on would."""
    keyframe, around = after[0], [*before, *after]
    if keyframe.pts <= max(span.first, *(piece.pts for piece in before)):
        return False
    if any(piece.damaged or piece.packet.is_discard for piece in around):
        return False
    # It takes the frames on both sides of a pause to tell whether it is a hole.
    if axis.ends_a_pause(keyframe.pts - reader.lag):
        return False
    if not stands_alone(reader, keyframe.packet):
        return False
    if reader.lag:
        # Without timestamps, only an IDR frame is sure to be shown before all that follow it.
        steady = all(b.dts - a.dts == reader.usual_ticks for a, b in pairwise(around))
        return steady and reader.codec.name == "h264" and starts_clean(reader, keyframe.packet)
    # A decoder that meets more reordering than it expects drops a frame, and each would do so.
    packets_a_frame = 2 if span.interlaced else 1
    return _reordering(after) <= packets_a_frame * reader.codec.reorder_depth


def _reordering(pieces: Sequence[Piece]) -> int:
    """The most frames that are decoded before one, and shown after it."""
    times = [piece.pts for piece in pieces]
    return max(
        sum(earlier > time for earlier in times[max(0, index - MAX_REORDERED) : index])
        for index, time in enumerate(times)
    )


def _overlap(coming: Iterable[Piece]) -> list[Piece]:
    """In an open GOP, the frames shown just before a keyframe need both it and the GOP before."""
    pieces = list(coming)
    keyframe = pieces[0]
    while pieces and pieces[-1].pts >= keyframe.pts:
        pieces.pop()
    return [replace(piece) for piece in pieces]


def _drain(held: deque[Piece], rest: Iterator[Piece]) -> Iterator[Piece]:
    while held:
        yield held.popleft()
    yield from rest


def _raise(fault: Exception) -> Iterator[Piece]:
    yield from ()
    raise fault
