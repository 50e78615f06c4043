"""Tiny videos with each frame's number drawn in its pixels."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

CASES = Path(__file__).with_name("cases")
BITS = 12
HEIGHT, WIDTH = 64, 96
_TEXTURE = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8).repeat(8, 0).repeat(8, 1)

ENCODERS = {
    "h264": ("libx264", {"x264-params": "keyint=40:bframes=3:b-adapt=0:scenecut=0"}),
    "h264-no-b": ("libx264", {"x264-params": "keyint=12:bframes=0"}),
    "h264-open": ("libx264", {"x264-params": "keyint=13:bframes=3:b-adapt=0:open-gop=1"}),
    "h264-refresh": ("libx264", {"x264-params": "keyint=10:bframes=0:intra-refresh=1"}),
    "h264-interlaced": ("libx264", {"x264-params": "keyint=12:interlaced=1"}),
    "hevc": ("libx265", {"x265-params": "keyint=12:open-gop=0:log-level=none:pools=none"}),
    "hevc-open": ("libx265", {"x265-params": "keyint=13:b-adapt=0:log-level=none:pools=none"}),
    "hevc-layers": (
        "libx265",
        {"x265-params": "keyint=33:temporal-layers=3:log-level=none:pools=none"},
    ),
    "mpeg2": ("mpeg2video", {"g": "13", "bf": "2", "sc_threshold": "1000000000"}),
    "mpeg4": ("mpeg4", {"g": "12", "bf": "2"}),
}


def draw(number):
    """A moving texture, so that frames depend on one another, under the number's bits."""
    picture = np.roll(_TEXTURE, number, axis=1)
    picture[:16] = np.repeat([255 * (number >> bit & 1) for bit in range(BITS)], 8)[:, None]
    return picture


def number_in(frame):
    height, width = frame.shape[:2]
    centres = ((np.arange(BITS) + 0.5) * width / BITS).astype(int)
    return sum(1 << bit for bit, x in enumerate(centres) if frame[height // 8, x, 1] > 127)


def bars_in(frame):
    """The number that a frame of the files in `CASES` shows as ten bars."""
    height, width = frame.shape[:2]
    return sum(
        1 << bit for bit in range(10) if frame[height // 8, int((bit + 0.5) * width / 10), 1] > 127
    )


def positions(path):
    """Where each packet starts in a file."""
    with av.open(str(path)) as video:
        return [packet.pos for packet in video.demux() if packet.pos]


def numbers_in(frames):
    return [number_in(frame) for frame in frames]


def write_clip(path, ticks, rate=25, codec="h264", first_number=0, rotation=None, **container):
    """Write a frame at each of `ticks` (or that many frames), counted at `rate` a second."""
    ticks = range(ticks) if isinstance(ticks, int) else ticks
    encoder, options = ENCODERS[codec]
    if encoder.startswith("libx"):
        options = {"preset": "superfast", **options}
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", container_options=container) as video:
        stream = video.add_stream(encoder, Fraction(rate), options=options)
        stream.height, stream.width = HEIGHT, WIDTH
        stream.codec_context.thread_count = 1
        if rotation:
            stream.set_display_rotation(*rotation)
        for number, tick in enumerate(ticks, first_number):
            frame = av.VideoFrame.from_ndarray(draw(number)).reformat(format="yuv420p", threads=1)
            frame.pts = tick
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def on_screen(ticks, rate, fps=1):
    """The number of the frame on screen at each instant, worked out from the frames' times."""
    ticks = range(ticks) if isinstance(ticks, int) else ticks
    times = [(tick - ticks[0]) / Fraction(rate) for tick in ticks]
    numbers = []
    while (instant := len(numbers) / Fraction(fps)) < times[-1] + 1 / Fraction(rate):
        numbers.append(sum(time <= instant for time in times) - 1)
    return numbers


def decode_all(path):
    with av.open(str(path)) as video:
        video.streams.video[0].thread_count = 1
        return [frame.to_ndarray(format="rgb24", threads=1) for frame in video.decode(video=0)]
