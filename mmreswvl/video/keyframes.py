"""What a keyframe's own bytes say about starting to decode there."""

import re
from collections.abc import Iterator

import av

from mmreswvl.video.reader import VideoReader

_START_CODE = re.compile(rb"\x00\x00\x01")
_H264_IDR, _H264_SEI, _H264_SPS = 5, 6, 7
_HEVC_RANDOM_ACCESS, _HEVC_SPS = range(16, 22), 33
# An SEI that starts with a recovery point, which promises exact pictures from this very frame on.
_EXACT_RECOVERY = re.compile(rb"\x06.[\xc0-\xff]", re.DOTALL)
_INTRA_ONLY = {"mjpeg", "prores"}
_SYNC_CODES = {"vp8": (3, b"\x9d\x01\x2a"), "vp9": (1, b"\x49\x83\x42")}
_MPEG2_PICTURE, _MPEG2_SEQUENCE = 0x00, 0xB3
_MPEG4_PICTURE, _MPEG4_LAYERS = 0xB6, range(0x20, 0x30)


def starts_clean(reader: VideoReader, keyframe: av.Packet) -> bool:
    """H.264 also flags recovery points as keyframes, where no clean picture may start."""
    if reader.codec.name != "h264":
        return True
    return any(unit[0] & 31 == _H264_IDR for unit in _units(reader, keyframe))


def stands_alone(reader: VideoReader, keyframe: av.Packet) -> bool:
    """Whether the frames shown from here on need no earlier one. A container's flag can lie."""
    codec = reader.codec.name
    units = _units(reader, keyframe)
    if codec == "h264":
        return starts_clean(reader, keyframe) or any(
            unit[0] & 31 == _H264_SEI and _EXACT_RECOVERY.match(unit, 1) for unit in units
        )
    if codec == "hevc":
        return any(unit[0] >> 1 in _HEVC_RANDOM_ACCESS for unit in units)
    if codec == "mpeg2video":
        return any(unit[0] == _MPEG2_PICTURE and unit[2] >> 3 & 7 == 1 for unit in units)
    if codec == "mpeg4":
        return any(unit[0] == _MPEG4_PICTURE and unit[1] >> 6 == 0 for unit in units)
    if codec in _SYNC_CODES:
        place, code = _SYNC_CODES[codec]
        return memoryview(keyframe)[place : place + len(code)] == code
    return codec in _INTRA_ONLY


def has_settings(reader: VideoReader, keyframe: av.Packet) -> bool:
    """Whether it brings settings for the decoder, which then hold for later keyframes too."""
    if keyframe.has_sidedata("new_extradata"):
        return True
    codec = reader.codec.name
    kinds = (unit[0] for unit in _units(reader, keyframe))
    if codec == "h264":
        return any(kind & 31 == _H264_SPS for kind in kinds)
    if codec == "hevc":
        return any(kind >> 1 == _HEVC_SPS for kind in kinds)
    if codec == "mpeg2video":
        return _MPEG2_SEQUENCE in kinds
    return codec == "mpeg4" and any(kind in _MPEG4_LAYERS for kind in kinds)


def _units(reader: VideoReader, packet: av.Packet) -> Iterator[memoryview]:
    """The packet from the start of each of its units, with at least three bytes."""
    data = memoryview(packet)
    for start in _unit_starts(data, _length_bytes(reader)):
        if start + 3 <= len(data):
            yield data[start:]


def _unit_starts(data: memoryview, length_bytes: int) -> Iterator[int]:
    if not length_bytes:
        yield from (code.end() for code in _START_CODE.finditer(data))
        return
    position = 0
    while (start := position + length_bytes) < len(data):
        yield start
        position = start + int.from_bytes(data[position:start], "big")


def _length_bytes(reader: VideoReader) -> int:
    """The size of the length before each unit, or 0 where start codes part them."""
    place = {"h264": 4, "hevc": 21}.get(reader.codec.name)
    header = reader.codec.extradata
    if not place or not header or len(header) <= place or header[0] != 1:
        return 0
    return (header[place] & 3) + 1
