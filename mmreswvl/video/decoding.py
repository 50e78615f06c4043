"""From packets to the frames that can be trusted, with gaps where they cannot."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import av
from av.video.frame import PictureType

from mmreswvl.video.packets import MAX_REORDERED, Piece
from mmreswvl.video.reader import VideoReader


@dataclass(frozen=True)
class Gap:
    """There is no picture from `pts` until the next frame."""

    pts: int


class Decoder:
    """Gives the wanted frames in the order shown. Damage spoils all up to the next keyframe.

    If `skipping`, each packet must be one frame, stamped with the time at which it is shown.
    """

    def __init__(self, reader: VideoReader, skipping: bool = False) -> None:
        self._reader = reader
        self._skipping = skipping
        self._lag = reader.lag
        # H.264 tells of damage only as the frame comes out, after the B-frames that refer to it.
        self._tells_late = reader.codec.name == "h264"
        self._unproven: list[av.VideoFrame] = []
        self._awaited: set[int] = set()
        self._start: int | None = None  # the keyframe from which the decoder runs, if it does
        self._warm = False  # whether a frame has come out since
        self._spoiled_from: int | None = None
        self._keyframes: list[int] = []  # those after `_start`, while recovering
        self._recovering = False  # from damage, with no whole picture yet
        self._sent = self._following = 0

    def frames(self, pieces: Iterable[Piece]) -> Iterator[av.VideoFrame | Gap]:
        for piece in pieces:
            if piece.damaged:
                self._spoil(piece.earliest - self._lag)
            if self._spoiled_from is not None or piece.fresh_start:
                yield from self._stop()
            if self._start is None:
                if not piece.is_entry:
                    yield Gap(piece.dts - self._lag)
                    continue
                self._start = piece.pts - self._lag
            elif piece.packet.is_keyframe and self._recovering:
                self._keyframes.append(piece.pts - self._lag)
            self._sent = piece.dts
            if self._skipping:
                self._reader.codec.skip_frame = "DEFAULT" if piece.wanted else "NONREF"
                if piece.wanted and piece.pts >= self._start:
                    self._awaited.add(piece.pts)
            try:
                yield from self._sift(self._reader.decode(piece.packet))
            except av.FFmpegError:
                # Frames that lead a first keyframe refer to what the decoder has not seen.
                if piece.pts >= self._start:
                    self._spoil(piece.earliest - self._lag)
        yield from self._stop()

    def _spoil(self, pts: int) -> None:
        self._spoiled_from = pts if self._spoiled_from is None else min(pts, self._spoiled_from)

    def _stop(self) -> Iterator[av.VideoFrame | Gap]:
        """Let out what the decoder holds, and leave it ready for a keyframe."""
        if self._start is not None:
            if self._reader.untimed:
                self._following = self._sent + self._reader.usual_ticks - self._lag
            try:
                yield from self._sift(self._reader.decode(None))
            except av.FFmpegError:
                self._spoil(self._following)
            self._reader.codec.flush_buffers()
        if self._awaited:
            self._spoil(min(self._awaited))
        yield from self._release()
        if self._spoiled_from is not None:
            self._recovering = True
            yield Gap(self._spoiled_from)
        self._awaited.clear()
        self._keyframes.clear()
        self._start = self._spoiled_from = None
        self._warm = False

    def _sift(self, frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame | Gap]:
        assert self._start is not None
        for frame in frames:
            pts = frame.pts
            if self._reader.untimed:
                pts = None if frame.dts is None else frame.dts - self._lag
            frame.pts = pts = max(self._following, self._start) if pts is None else pts
            self._following = pts + self._reader.usual_ticks
            if pts < self._start:
                continue
            if frame.is_corrupt:
                self._spoil(min([pts, *(_time(held) for held in self._unproven)]))
            if overdue := [time for time in self._awaited if time < pts]:
                self._awaited.difference_update(overdue)
                if self._warm:
                    self._spoil(min(overdue))
                else:  # an intra refresh takes some frames to build a picture
                    yield Gap(min(overdue))
            self._warm = True
            if self._recovering and not self._is_whole(frame):
                self._awaited.discard(pts)
                yield Gap(pts)
                continue
            self._recovering = False
            if pts in self._awaited or not self._skipping:
                self._awaited.discard(pts)
                self._unproven.append(frame)
            proven = not self._tells_late or frame.pict_type != PictureType.B
            if proven or len(self._unproven) > MAX_REORDERED:
                yield from self._release()

    def _is_whole(self, frame: av.VideoFrame) -> bool:
        """An intra refresh has no whole frame, and needs over one period to build a picture."""
        refreshed = len(self._keyframes) > 1 and _time(frame) >= self._keyframes[1]
        return refreshed or frame.pict_type == PictureType.I

    def _release(self) -> Iterator[av.VideoFrame]:
        frames, self._unproven = self._unproven, []
        for frame in frames:
            if self._spoiled_from is None or _time(frame) < self._spoiled_from:
                yield frame


def _time(frame: av.VideoFrame) -> int:
    assert frame.pts is not None
    return frame.pts
