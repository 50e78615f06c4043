"""Stretches of a recording as one mp4, frame by frame on the recording's own time axis."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, chain, islice
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from mmreswvl.errors import InputError
from mmreswvl.steps import ROUNDING_S
from mmreswvl.video import Recording
from mmreswvl.video.clock import Blank, Clock, Screen
from mmreswvl.video.decoding import Decoder
from mmreswvl.video.packets import PacketReader
from mmreswvl.video.pixels import read_image
from mmreswvl.video.probe import Span
from mmreswvl.video.reader import open_file
from mmreswvl.video.sampling import probe_parts
from mmreswvl.video.skipping import can_skip, needed_pieces
from mmreswvl.video.timing import TimeAxis

MAX_FPS, USUAL_FPS = 120, 30  # A file of variable rate may state its clock's rate.
BLANK_MARGIN = 0.01  # of the frame; no less than what is hidden from the model
_BT709 = 1  # in ITU-T H.273


class _ClipClock(Clock):
    """Counts only the instants in some ranges, so that nothing else is decoded or shown."""

    def __init__(self, ranges: Sequence[range], fps: Fraction, span: Span, offset_s: Fraction):
        super().__init__(fps, span.tick_s, span.start, offset_s)
        self._ranges = ranges
        self._starts = [instants.start for instants in ranges]
        self._earlier = [0, *accumulate(map(len, ranges))]

    def instants_before(self, pts: int) -> int:
        instant = super().instants_before(pts)
        index = max(bisect_right(self._starts, instant) - 1, 0)
        within = min(max(instant - self._starts[index], 0), len(self._ranges[index]))
        return self._earlier[index] + within


def cut(
    recording: Recording,
    stretches_s: Sequence[tuple[float, float]],
    blank: Sequence[Sequence[float]],
    path: Path,
) -> float:
    """Write the stretches, which are in order, one after the other. Returns the clip's seconds."""
    fps, aspect = Fraction(1), None
    if not recording.is_frame_folder:
        with open_file(recording.parts[0]) as reader:
            fps = Fraction(reader.stream.guessed_rate or USUAL_FPS)
            aspect = reader.stream.sample_aspect_ratio
        if fps > MAX_FPS:
            fps = Fraction(USUAL_FPS)
    length_s = recording.duration_s()
    ranges = [
        range(*(math.ceil((min(time_s, length_s) - ROUNDING_S) * fps) for time_s in stretch))
        for stretch in stretches_s
    ]
    count = sum(map(len, ranges))
    if recording.is_frame_folder:
        images = recording.files()
        pictures: Iterable[np.ndarray | Blank] = (
            read_image(images[second]) for seconds in ranges for second in seconds
        )
    else:
        pictures = islice(_pictures(recording.parts, ranges, fps), count)
    try:
        _encode(_frames(pictures, blank, recording), fps, aspect, path)
    except av.FFmpegError as error:
        raise InputError(f"{recording.parts[0]}: its clip cannot be written ({error})") from error
    return float(count / fps)


def _pictures(
    parts: Sequence[Path], ranges: Sequence[range], fps: Fraction
) -> Iterator[np.ndarray | Blank]:
    screen, spans = Screen(), probe_parts(parts)
    offsets_s = accumulate((span.duration_s for span in spans), initial=Fraction(0))
    for path, span, offset_s in zip(parts, spans, offsets_s, strict=False):
        clock = _ClipClock(ranges, fps, span, offset_s)
        screen.limit = clock.instants_before(span.end)
        if screen.limit == clock.instants_before(span.start):
            continue
        yield from screen.blank(clock.instants_before(span.start), Blank.NOT_RECORDED)
        with open_file(path) as reader:
            axis, skipping = TimeAxis(reader), can_skip(reader, span)
            pieces = axis.stamp(PacketReader(reader, cut_off=span.reach < span.end))
            needed = needed_pieces(reader, pieces, axis, clock, span) if skipping else pieces
            yield from screen.play(Decoder(reader, skipping).frames(needed), clock, axis)
        yield from screen.blank(clock.instants_before(axis.end), Blank.DAMAGED)
        yield from screen.hold(screen.limit)


def _frames(
    pictures: Iterable[np.ndarray | Blank], blank: Sequence[Sequence[float]], recording: Recording
) -> Iterator[np.ndarray]:
    """The pictures with their blanked areas black, and all black where there is none."""
    black, owed = None, 0
    for picture in pictures:
        if isinstance(picture, Blank):
            owed += 1
        elif black is None:
            black = np.zeros_like(picture)
        if black is not None:
            yield from [black] * owed
            owed = 0
        if not isinstance(picture, Blank):
            yield _blanked(picture, blank)
    if black is None:
        raise InputError(f"{recording.parts[0]}: has no picture in that phase")


def _blanked(picture: np.ndarray, blank: Sequence[Sequence[float]]) -> np.ndarray:
    height, width = picture.shape[:2]
    for left, top, right, bottom in blank:
        picture[_with_margin(top, bottom, height), _with_margin(left, right, width)] = 0
    return picture


def _with_margin(low: float, high: float, pixels: int) -> slice:
    start = max(math.floor((low - BLANK_MARGIN) * pixels), 0)
    return slice(start, math.ceil((high + BLANK_MARGIN) * pixels))


def _encode(
    frames: Iterator[np.ndarray], fps: Fraction, aspect: Fraction | None, path: Path
) -> None:
    """H.264 that any player shows, at the size of the first frame, with no sound and no tags."""
    first = next(frames)
    height, width = (side + side % 2 for side in first.shape[:2])
    with av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "faststart"}) as file:
        stream = file.add_stream("h264", fps, options={"crf": "18", "preset": "veryfast"})
        stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = ColorRange.MPEG
        if aspect:
            codec.sample_aspect_ratio = aspect
        reformatter = VideoReformatter()
        for number, pixels in enumerate(chain([first], frames)):
            frame = reformatter.reformat(
                av.VideoFrame.from_ndarray(pixels, format="rgb24"),
                width,
                height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            frame.pts = number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
