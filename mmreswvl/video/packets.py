"""A video's packets, each with its times and with any sign that data was lost."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import av
import numpy as np

from mmreswvl.video.containers import avi_frame_numbers, frame_is_lost
from mmreswvl.video.reader import VideoReader

MAX_REORDERED = 16  # frames
# These demuxers step over damage in silence, and put few bytes of their own between packets.
_RESYNCING_FORMATS = {"matroska", "flv"}
MAX_BYTES_BETWEEN_PACKETS = 64
# In these codecs, so many zeros in a row can only be padding, before a start code or at the end.
_ZEROS = {
    **dict.fromkeys(("h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"), re.compile(rb"\0{16,}")),
    **dict.fromkeys(("vp8", "vp9", "wmv1", "wmv2", "msmpeg4"), re.compile(rb"\0{128,}")),
    "mjpeg": re.compile(rb"^\0{16,}"),  # further on, they can be a black area
}


@dataclass(slots=True)
class Piece:
    """A video packet, shown at `pts` for `duration`. No later one is shown before `dts`."""

    packet: av.Packet
    pts: int
    dts: int
    duration: int
    broken: bool = False  # its own data is damaged
    after_loss: bool = False  # packets before it are gone
    earliest: int = 0  # no frame before this time depends on it, or was lost just before it
    wanted: bool = True
    fresh_start: bool = False

    @property
    def damaged(self) -> bool:
        return self.broken or self.after_loss

    @property
    def is_entry(self) -> bool:
        """Whether decoding can start here."""
        return self.packet.is_keyframe and not self.broken


class PacketReader:
    """Reads a container's packets in order, and notes how far they reach."""

    def __init__(self, reader: VideoReader, cut_off: bool = False) -> None:
        self._reader = reader
        self._cut_off = cut_off
        self.position = 0  # of the latest video packet, in bytes
        self.read_to = 0  # the end of the furthest packet of any stream
        self.others_end_s = 0.0  # where sound and subtitles end

    def __iter__(self) -> Iterator[Piece]:
        return _mark_wiped(self.unchecked(), self._reader.codec.name)

    def unchecked(self) -> Iterator[Piece]:
        """The pieces, without a look at their data."""
        reader = self._reader
        index, usual = reader.stream.index, reader.usual_ticks
        resyncs = reader.format in _RESYNCING_FORMATS
        is_ts = reader.format == "mpegts"
        lag = reader.codec.reorder_depth * usual
        numbers = avi_frame_numbers(reader)
        recent: deque[int] = deque(maxlen=MAX_REORDERED)
        previous: Piece | None = None
        unread = uncounted = 0
        lost = False
        for packet in reader.demux():
            if packet is None:
                lost = True
                continue
            start = max(self.read_to, packet.pos or 0)
            unread = max(unread, start - self.read_to)
            self.read_to = start + packet.size
            if packet.stream_index != index:
                if packet.pts is not None:
                    end_s = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    self.others_end_s = max(self.others_end_s, end_s)
                continue
            self.position = packet.pos or self.position
            pts, dts = packet.pts, packet.dts
            following = previous.dts + previous.duration if previous else 0
            if reader.untimed:
                dts = following if dts is None else dts + uncounted
                if skipped := numbers.get(self.position, dts) - dts:
                    uncounted, dts, lost = uncounted + skipped, dts + skipped, True
                pts = dts
            elif pts is None:
                pts = following + lag if dts is None else dts + lag
            if dts is None:
                dts = following if previous else pts - lag
            dts = min(dts, pts)
            piece = Piece(packet, pts, dts, packet.duration or usual, packet.is_corrupt, lost)
            if previous:
                # A transport stream's parser runs a packet behind, so a loss is flagged too early.
                piece.broken |= is_ts and previous.packet.is_corrupt
                if dts - previous.dts > 1.5 * usual:
                    piece.after_loss |= frame_is_lost(reader, previous.packet.pos, packet.pos)
            if resyncs:
                recent.append(pts)
                if previous and unread > MAX_BYTES_BETWEEN_PACKETS:
                    piece.after_loss |= _lacks_frames(recent, usual, previous.packet)
            previous, unread, lost = piece, 0, False
            yield piece
        if previous and self._cut_off:
            yield replace(previous, broken=True)  # it stands for the packets that are gone


def _lacks_frames(times: Iterable[int], usual: int, previous: av.Packet) -> bool:
    """Whether bytes that the demuxer passed over can have held frames."""
    if previous.has_sidedata("matroska_block_additional"):  # such as an alpha channel
        return False
    return any(b - a > 1.5 * usual for a, b in pairwise(sorted(times)))


def _mark_wiped(pieces: Iterable[Piece], codec: str) -> Iterator[Piece]:
    """Find the zeros that a bad sector or a failed copy leaves, which may well decode."""
    zeros = _ZEROS.get(codec)
    padded = None  # the zeros at its end are damage only if they run on into what follows
    for piece in pieces:
        data = memoryview(piece.packet)
        words = len(data) // 8
        # This quick test passes nearly every packet.
        if zeros and np.count_nonzero(np.frombuffer(data, np.uint64, words)) < words:
            for run in zeros.finditer(data):
                if run.start() == 0 or data[run.end() : run.end() + 1] not in (b"", b"\1"):
                    piece.broken = True
        if padded:
            padded.broken |= piece.damaged
            yield padded
        padded = piece if data[-1] == 0 else None
        if not padded:
            yield piece
    if padded:
        yield padded
