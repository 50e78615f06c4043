"""What AVI, ASF and MPEG-TS files tell about their own damage, and FFmpeg does not pass on."""

import io
import re
import struct
import uuid
from pathlib import Path

from mmreswvl.video.reader import VideoReader

_CHUNK_HEADER = struct.Struct("<4sI")
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
# From its GUID on: the file's size, playing time in 100 ns, preroll in ms, flags and packet size.
_ASF_FIELDS = struct.Struct("<40xQ16xQ8xQII")
_ASF_BROADCAST = 1
_ASF_HEADER_BYTES = 1 << 16
_TS_SYNC = 0x47
_TS_LAYOUTS = ((188, 0), (192, 4), (204, 0))  # a packet's size, and where its header is
_TS_UNIT_START = 0x4000
_MAX_CHECKED_BYTES = 1 << 22


def has_whole_avi_index(reader: VideoReader) -> bool:
    index = reader.stream.index_entries
    if not reader.file or not len(index) or index[-1].timestamp + 1 != reader.stream.frames:
        return False
    # FFmpeg aligns the index with the first frame that it finds, which may not be the first.
    with reader.file.open("rb") as file:
        for entry in (index[-1], index[len(index) // 2]):
            file.seek(entry.pos + 4)
            if int.from_bytes(file.read(4), "little") == entry.size:
                return True
    return False


def avi_frame_numbers(reader: VideoReader) -> dict[int, int]:
    """Each frame's number by its place. FFmpeg only counts, so frames after a loss move up."""
    if reader.format != "avi" or not has_whole_avi_index(reader):
        return {}
    index = reader.stream.index_entries
    return {entry.pos + _CHUNK_HEADER.size: entry.timestamp for entry in index}


def avi_chunks_are_whole(path: Path, until: int) -> bool:
    """Whether each chunk leads to the next, so that counting them gives the right times."""
    with path.open("rb") as file:
        while file.tell() + _CHUNK_HEADER.size <= until:
            name, size = _CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size))
            if not _CHUNK_NAME.fullmatch(name):
                return False
            file.seek(4 if name in (b"RIFF", b"LIST") else size + size % 2, io.SEEK_CUR)
    return True


def _asf_properties(path: Path) -> tuple[int, ...] | None:
    with path.open("rb") as file:
        header = file.read(_ASF_HEADER_BYTES)
    start = header.find(_ASF_FILE_PROPERTIES)
    if not 0 <= start <= len(header) - _ASF_FIELDS.size:
        return None
    return _ASF_FIELDS.unpack_from(header, start)


def length_of_cut_asf_s(path: Path) -> float:
    """The length that an ASF file states, if it is smaller than it says; else 0."""
    if not (properties := _asf_properties(path)):
        return 0
    size, playing, preroll, flags, _ = properties
    if flags & _ASF_BROADCAST or size <= path.stat().st_size:
        return 0
    return playing / 1e7 - preroll / 1e3


def frame_is_lost(reader: VideoReader, start: int | None, end: int | None) -> bool:
    """Whether the bytes from one frame to the next show that a pause between them is damage."""
    if reader.format not in ("mpegts", "asf") or not reader.file or not start or not end:
        return False
    if not 0 < end - start <= _MAX_CHECKED_BYTES:
        return False
    with reader.file.open("rb") as file:
        file.seek(start)
        data = file.read(end - start)
    if reader.format == "mpegts":
        return _ts_hides_a_frame(data, reader.stream.id)
    properties = _asf_properties(reader.file)
    size = properties[-1] if properties else 0
    if not size:
        return False
    if len(data) % size:  # the demuxer had to search for the next packet
        return True
    return not all(_asf_packet_is_whole(data[at : at + size]) for at in range(0, len(data), size))


def _ts_hides_a_frame(data: bytes, stream_id: int) -> bool:
    """FFmpeg notices a loss by a counter that repeats after 16, and misses a spoilt header."""
    for size, offset in _TS_LAYOUTS:
        if len(data) % size == 0 and set(data[offset::size]) == {_TS_SYNC}:
            headers = zip(data[offset + 1 :: size], data[offset + 2 :: size], strict=True)
            ids = [(high << 8 | low) & 0x5FFF for high, low in headers]
            return _TS_UNIT_START | stream_id in ids[1:]
    return True


def _asf_packet_is_whole(packet: bytes) -> bool:
    """Whether each payload of a data packet has its header. FFmpeg drops the rest in silence."""
    data = io.BytesIO(packet)

    def read(length_type: int = 1) -> int:
        return int.from_bytes(data.read((0, 1, 2, 4)[length_type & 3]), "little")

    flags = read()
    if flags & 0x80:  # error correction data
        data.seek(flags & 0x0F, io.SEEK_CUR)
        flags = read()
    layout = read()
    for shift in (5, 1, 3):  # the packet's length, its number and its padding
        read(flags >> shift)
    data.seek(6, io.SEEK_CUR)  # its time and duration
    payloads = read() if flags & 1 else 1
    for _ in range(payloads & 0x3F):
        if not read() & 0x7F:
            return False
        read(layout >> 4)  # the frame's number
        read(layout >> 2)  # the offset in it
        data.seek(read(layout), io.SEEK_CUR)
        length = read(payloads >> 6)
        if flags & 1 and not length:
            return False
        data.seek(length, io.SEEK_CUR)
    return payloads > 0
