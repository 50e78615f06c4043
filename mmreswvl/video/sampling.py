"""Sampling video files by timestamp."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from os import PathLike
from pathlib import Path

import av
import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.video.clock import Clock, Screen
from mmreswvl.video.probe import Span, probe, refuse_absurd_length
from mmreswvl.video.reader import VideoFault, VideoReader, open_file
from mmreswvl.video.skipping import can_skip, needed_frames

MAX_FPS = 1000


def sample_frames(source: str | PathLike[str], fps: float = 1) -> Iterator[np.ndarray]:
    """Yield RGB uint8 frames (H, W, 3); the k-th is on screen k / fps seconds after the first.

    Raises InputError for a file that is missing, damaged, cut off or longer than 24 hours.
    """
    if not 1 / MAX_FPS <= fps <= MAX_FPS:
        raise InputError(f"fps must be between {1 / MAX_FPS} and {MAX_FPS}, not {fps}")
    return sample_parts([Path(source)], Fraction(fps).limit_denominator(100_000))


def probe_parts(paths: Sequence[Path]) -> list[Span]:
    """Measure the files of one recording, and report the problems of all of them together."""
    spans: list[Span] = []
    problems: list[str] = []
    for path in paths:
        try:
            spans.append(probe(path))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    refuse_absurd_length(f"{paths[0]} with its other parts", sum(s.duration_s for s in spans))
    return spans


def sample_parts(paths: Sequence[Path], fps: Fraction = Fraction(1)) -> Iterator[np.ndarray]:
    """Sample files as one video, in which each starts at the very end of the one before."""
    screen = Screen()
    offset_s = Fraction(0)
    for path, span in zip(paths, probe_parts(paths), strict=True):
        clock = Clock(fps, span.tick_s, span.first, offset_s)
        with open_file(path) as reader:
            packets = _checked_packets(reader, span)
            if can_skip(reader, span):
                frames = needed_frames(reader, packets, clock, span)
            else:
                frames = reader.frames(packets)
            yield from screen.play(frames, clock)
        yield from screen.hold(clock.instants_before(span.end))
        offset_s += span.duration_s


def _checked_packets(reader: VideoReader, span: Span) -> Iterator[av.Packet]:
    """Yield the packets from the first keyframe on, provided that they fit the span."""
    slack = math.ceil(1 / span.tick_s)
    previous = None
    for packet in reader.packets():
        assert packet.pts is not None
        if previous is None and not packet.is_keyframe and packet.pts < span.first:
            continue
        # Without decoding times, a frame can come before its neighbours by the reordering alone.
        dts = packet.dts
        jumps_back = previous is not None and dts is not None and dts < previous - slack
        if jumps_back or (packet.pts > span.end + slack and not packet.is_discard):
            raise VideoFault(
                "its timestamps jump back; it is damaged, or several recordings in one file"
            )
        previous = dts if dts is not None else previous or min(0, packet.pts)
        yield packet
    if reader.last_pts is None or reader.last_pts < span.last:
        missing_s = reader.seconds(span.end - reader.end)
        raise VideoFault(f"is damaged: {missing_s:.1f} s of it cannot be read")
