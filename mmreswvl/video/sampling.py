"""Sampling video files by timestamp."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import dropwhile
from os import PathLike
from pathlib import Path

import av
import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.video.clock import Clock, Screen
from mmreswvl.video.probe import JUMPS_BACK, Span, probe, refuse_absurd_length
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
            if reader.format == "avi":
                _check_whole(path, span)
            packets = _checked_packets(reader, span)
            if can_skip(reader, span):
                frames = needed_frames(reader, packets, clock, span)
            else:
                frames = reader.frames(packets)
            yield from screen.play(frames, clock)
        yield from screen.hold(clock.instants_before(span.end))
        offset_s += span.duration_s


def _check_whole(path: Path, span: Span) -> None:
    """An AVI counts its frames, so those after a loss move up, which shows only at its end."""
    with open_file(path) as reader:
        for _ in _checked_packets(reader, span):
            pass


def _checked_packets(reader: VideoReader, span: Span) -> Iterator[av.Packet]:
    """Yield the packets from the first keyframe on, provided that they fit the span."""
    slack = math.ceil(1 / span.tick_s)
    packets = dropwhile(lambda packet: not packet.is_keyframe, reader.packets())
    latest_dts = -math.inf
    for packet in packets:
        assert packet.pts is not None
        dts = latest_dts if packet.dts is None else packet.dts
        if dts < latest_dts - slack or (packet.pts > span.end + slack and not packet.is_discard):
            raise VideoFault(JUMPS_BACK)
        latest_dts = max(latest_dts, dts)
        yield packet
    if reader.last_pts is None or reader.last_pts < span.last:
        missing_s = reader.seconds(span.end - reader.end)
        raise VideoFault(f"is damaged: {missing_s:.1f} s of it cannot be read")
