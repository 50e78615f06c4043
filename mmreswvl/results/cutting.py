"""Stretches of a recording as one mp4, frame by frame on the recording's own time axis."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from mmreswvl.errors import InputError
from mmreswvl.steps import ROUNDING_S
from mmreswvl.video import Recording
from mmreswvl.video.player import Player
from mmreswvl.video.reader import as_fraction, open_file
from mmreswvl.video.sampling import probe_parts

MAX_FPS, USUAL_FPS = 120, 30  # A file of variable rate may state its clock's rate.
BLANK_MARGIN = 0.01  # of the frame; no less than what is hidden from the model
_BT709 = 1  # in ITU-T H.273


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
            fps = as_fraction(reader.stream.guessed_rate or USUAL_FPS)
            if stated := reader.stream.sample_aspect_ratio:
                aspect = as_fraction(stated)
        if fps > MAX_FPS:
            fps = Fraction(USUAL_FPS)
    length_s = recording.duration_s()
    ranges = [
        range(*(math.ceil((min(time_s, length_s) - ROUNDING_S) * fps) for time_s in stretch))
        for stretch in stretches_s
    ]
    spans = [] if recording.is_frame_folder else probe_parts(recording.parts)
    try:
        with closing(Player(recording, spans)) as player:
            pictures = (player.picture(instant, fps) for instant in chain(*ranges))
            _encode(_frames(pictures, blank, recording), fps, aspect, path)
    except av.FFmpegError as error:
        raise InputError(f"{recording.parts[0]}: its clip cannot be written ({error})") from error
    return float(sum(map(len, ranges)) / fps)


def _frames(
    pictures: Iterable[np.ndarray | None], blank: Sequence[Sequence[float]], recording: Recording
) -> Iterator[np.ndarray]:
    """The pictures with their blanked areas black, and all black where there is none."""
    black, owed = None, 0
    for picture in pictures:
        if picture is None:
            owed += 1
        elif black is None:
            black = np.zeros_like(picture)
        if black is not None:
            yield from [black] * owed
            owed = 0
        if picture is not None:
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
        codec.thread_type = "FRAME"  # so that x264 works while the next frames are decoded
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
