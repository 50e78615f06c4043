"""Decoding only what the wanted frames need.

Two kinds of packet are left out: frames that no other frame refers to, and everything between a
GOP's last wanted frame and the next keyframe from which the decoder can start afresh.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from mmreswvl.video.clock import Clock
from mmreswvl.video.keyframes import starts_clean
from mmreswvl.video.packets import Piece
from mmreswvl.video.probe import Span
from mmreswvl.video.reader import VideoReader
from mmreswvl.video.timing import TimeAxis

LOOKAHEAD = 40  # packets; codecs reorder frames by 16 at most
MAX_HELD = 300  # packets that wait for a keyframe to make them needless
_TIMED_FORMATS = {"mov", "matroska", "mpegts"}
_CODECS = {"h264", "hevc", "mpeg2video", "mjpeg", "prores"}


def can_skip(reader: VideoReader, span: Span) -> bool:
    """Whether each packet is known to be one frame, stamped with the time at which it is shown."""
    timed = reader.format in _TIMED_FORMATS or (
        reader.format == "avi" and not reader.codec.has_b_frames
    )
    return timed and reader.codec.name in _CODECS and not span.interlaced


def needed_pieces(
    reader: VideoReader, pieces: Iterable[Piece], axis: TimeAxis, clock: Clock, span: Span
) -> Iterator[Piece]:
    """Yield the pieces that the frames on screen at the clock's instants need, and all damage."""
    planned = _plan(reader, pieces, axis, clock, span)
    held: list[Piece] = []  # until a wanted frame needs them or a fresh start makes them needless
    start = None
    for piece in planned:
        if piece.damaged:
            held.clear()
            start = None
        elif piece.fresh_start:
            held.clear()
            start = piece.pts
        elif start is not None and piece.pts < start and reader.codec.name != "h264":
            continue  # it refers to the GOP before, and only in H.264 can a later frame need it
        held.append(piece)
        if piece.wanted or piece.damaged or len(held) > MAX_HELD:
            yield from held
            held.clear()


def _plan(
    reader: VideoReader, pieces: Iterable[Piece], axis: TimeAxis, clock: Clock, span: Span
) -> Iterator[Piece]:
    """Mark each piece as wanted or not, and as a place to start afresh or not."""
    window: deque[Piece] = deque()

    def is_wanted(piece: Piece) -> bool:
        if piece.pts < span.first or piece.packet.is_discard:
            return False
        until = axis.after(piece.pts)
        instants = clock.instants_before(span.end if until is None else until)
        # The frame after a pause tells a still screen from a hole.
        return instants > clock.instants_before(piece.pts) or axis.ends_a_pause(piece.pts)

    def settle() -> Piece:
        piece = window.popleft()
        piece.wanted = is_wanted(piece)
        # In an open GOP, frames that follow the keyframe but are shown before it need the last GOP.
        piece.fresh_start = (
            piece.packet.is_keyframe
            and not any(later.pts < piece.pts and is_wanted(later) for later in window)
            and starts_clean(reader, piece.packet)
        )
        return piece

    for piece in pieces:
        window.append(piece)
        if len(window) > LOOKAHEAD:
            yield settle()
    while window:
        yield settle()
