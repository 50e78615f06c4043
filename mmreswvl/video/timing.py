"""One time axis for a video's packets, whatever its clock did, and the holes in it."""

from bisect import bisect_right, insort
from collections import deque
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import islice, pairwise
from statistics import median

from mmreswvl.video.packets import MAX_REORDERED, Piece
from mmreswvl.video.reader import INDEXED_FORMATS, VideoFault, VideoReader

JUMP_S = 1
MIN_HOLE_S = 3
MAX_HOLE_S = 3600  # a longer jump is a clock that was set
MIN_RATE_WINDOW, RATE_WINDOW = 10, 250  # the frames that tell whether a rate is steady
REMEMBERED = 4000  # frames; decoding never lags so far behind reading
STEADY_SHARE = 0.9
JUMPS_BACK = (
    "its timestamps jump back, so its times cannot be trusted. To number its frames anew: "
    "ffmpeg -i FILE -vf setpts=N/FRAME_RATE/TB mended.mp4"
)


class TimeAxis:
    """Restamps packets so that time runs on where the clock restarts."""

    def __init__(self, reader: VideoReader, live: bool = False) -> None:
        self._reader = reader
        self._may_restart = live or reader.format not in INDEXED_FORMATS
        self._jump = reader.ticks(JUMP_S)
        self._times: list[int] = []  # of the latest frames, sorted
        self.min_hole = reader.ticks(MIN_HOLE_S)
        self.stride = 0  # the time between the latest two packets
        self.last: int | None = None  # the latest frame so far
        self.end = 0  # when it leaves the screen

    def stamp(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        longest_hole = self._reader.ticks(MAX_HOLE_S)
        times = self._times
        previous = None
        offset = 0
        for piece in self._without_strays(iter(pieces)):
            if previous and self._may_restart:
                step = piece.dts + offset - previous.dts
                # Only a transport stream stores its dts, so that a small step back means something.
                overlaps = step <= 0 and self._reader.format == "mpegts" and piece.is_entry
                if overlaps or not -self._jump <= step <= longest_hole:
                    offset = self.end - piece.pts
                    piece.after_loss |= not piece.packet.is_keyframe
            elif len(times) > MAX_REORDERED and piece.pts < times[-MAX_REORDERED - 1] - self._jump:
                raise VideoFault(JUMPS_BACK)
            if offset:  # a copy, since the reader still compares the next packet with this one
                piece = replace(piece, pts=piece.pts + offset, dts=piece.dts + offset)
            piece.packet.pts, piece.packet.dts = piece.pts, piece.dts
            piece.earliest = piece.dts
            if previous:
                piece.earliest = min(piece.dts, previous.dts + self._reader.usual_ticks)
            if not piece.packet.is_discard:
                insort(times, piece.pts - self._reader.lag)
                if len(times) > 2 * REMEMBERED:
                    del times[:REMEMBERED]
                if self.last is None or piece.pts > self.last:
                    self.last, self.end = piece.pts, piece.pts + piece.duration
            previous = piece
            yield piece
        if previous and (cut := self._start_of_loose_end(previous)) is not None:
            self.end = min(self.end, cut)
            yield replace(previous, broken=True, earliest=cut)

    def _start_of_loose_end(self, final: Piece) -> int | None:
        """A cut can part the last frames from the B-frames that are shown before them."""
        usual = self.steady_interval(final.dts)
        if usual is None:
            return None
        times = self._times[max(0, bisect_right(self._times, final.dts) - 1) :]
        for a, b in pairwise(times):
            if 1.5 * usual < b - a <= MAX_REORDERED * usual:
                return a + usual
        return None

    def _without_strays(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Take a single packet whose time fits neither neighbour for a damaged one."""
        ahead: deque[Piece] = deque()

        def coming() -> Iterator[Piece]:
            yield from list(ahead)
            for piece in pieces:
                ahead.append(piece)
                yield piece

        pts = dts = None
        while piece := ahead.popleft() if ahead else next(pieces, None):
            if pts is not None and dts is not None:
                stray = False
                if piece.dts < dts - self._jump:
                    stray = any(0 < other.dts - dts < self._jump for other in islice(coming(), 1))
                elif piece.pts > pts + max(self._jump, 3 * self.stride):
                    stray = _none_follows(piece, coming(), self._jump, pts)
                if stray:
                    piece.pts, piece.dts, piece.broken = pts, dts, True
                self.stride = max(0, piece.dts - dts)
            pts, dts = piece.pts, piece.dts
            yield piece

    def snapshot(self) -> "TimeAxis":
        """The times read so far, for another thread to look up while this axis reads on."""
        axis = copy(self)
        axis._times = self._times.copy()
        return axis

    def after(self, pts: int) -> int | None:
        """The time of the next frame, among those read so far."""
        index = bisect_right(self._times, pts)
        return self._times[index] if index < len(self._times) else None

    def ends_a_pause(self, pts: int) -> bool:
        index = bisect_right(self._times, pts - 1)
        return index > 0 and pts - self._times[index - 1] > self.min_hole

    def steady_interval(self, pts: int) -> int | None:
        """The time between the frames up to `pts`, or None if their rate varies."""
        end = bisect_right(self._times, pts)
        intervals = [b - a for a, b in pairwise(self._times[max(0, end - RATE_WINDOW) : end])]
        if len(intervals) < MIN_RATE_WINDOW:
            return None
        usual = round(median(intervals))
        regular = sum(abs(interval - usual) < usual / 2 for interval in intervals)
        return usual if regular >= STEADY_SHARE * len(intervals) else None


def _none_follows(piece: Piece, coming: Iterable[Piece], jump: int, before: int) -> bool:
    """Whether the frames after a leap carry on from `before` it. Only B-frames may, for a while."""
    count = 0
    for other in islice(coming, MAX_REORDERED + 1):
        if other.pts > piece.pts - jump or other.pts < before - jump:
            return False
        count += 1
    return count > MAX_REORDERED
