"""Sampling video files by timestamp."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from os import PathLike
from pathlib import Path

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.video.clock import Blank, Clock, Screen
from mmreswvl.video.missing import logger, refuse_missing, report_missing
from mmreswvl.video.playback import Playback
from mmreswvl.video.probe import Span, probe, refuse_absurd_length
from mmreswvl.video.reader import open_file
from mmreswvl.video.seeking import pieces_from
from mmreswvl.video.timing import TimeAxis

MAX_FPS = 1000


def sample_frames(source: str | PathLike[str], fps: float = 1) -> Iterator[np.ndarray]:
    """Yield RGB uint8 frames (H, W, 3); the k-th is on screen k / fps seconds after the first.

    Raises InputError for a file that cannot be read or is longer than 24 hours, and at the first
    instant that has no picture. `Recording.steps` reads on.
    """
    if not 1 / MAX_FPS <= fps <= MAX_FPS:
        raise InputError(f"fps must be between {1 / MAX_FPS} and {MAX_FPS}, not {fps}")
    return sample_pictures([Path(source)], Fraction(fps).limit_denominator(100_000))


def sample_pictures(
    paths: Sequence[Path], fps: Fraction, size: int | None = None
) -> Iterator[np.ndarray]:
    """Sample files as one video, each from its first frame, and refuse a missing picture."""
    spans = [replace(span, start=span.first) for span in probe_parts(paths)]
    for path, span in zip(paths, spans, strict=True):
        if span.reach < span.end:
            raise InputError(f"{path}: {span.remark}; Recording.steps reads what is left")
        if span.remark:
            logger.warning("%s: %s", path, span.remark)
    # An error keeps its frames alive, and must not keep the threads running.
    with closing(sample_spans(paths, spans, fps, size=size)) as steps:
        yield from refuse_missing(steps, fps, _name(paths))


def sample_steps(
    paths: Sequence[Path], fps: Fraction, size: int | None = None
) -> Iterator[np.ndarray | None]:
    """Sample files as one video on a player's time, with None where there is no picture."""
    spans = probe_parts(paths)
    for path, span in zip(paths, spans, strict=True):
        if span.remark:
            logger.warning("%s: %s", path, span.remark)
    with closing(sample_spans(paths, spans, fps, size=size)) as steps:
        yield from report_missing(steps, fps, _name(paths))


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
    # A part that is cut off must not pull the later ones forward.
    spans[:-1] = [replace(span, end=span.stated_end) for span in spans[:-1]]
    refuse_absurd_length(_name(paths), sum(span.duration_s for span in spans))
    return spans


def _name(paths: Sequence[Path]) -> str:
    return str(paths[0]) if len(paths) == 1 else f"{paths[0]} with its other parts"


def sample_spans(
    paths: Sequence[Path],
    spans: Sequence[Span],
    fps: Fraction,
    first_step: int = 0,
    size: int | None = None,
    work_ahead: bool = True,
) -> Generator[np.ndarray | Blank, None, None]:
    """The steps from `first_step` on. Each file starts at the very end of the one before."""
    screen = Screen(first_step, size)
    offset_s = Fraction(0)
    for number, (path, span) in enumerate(zip(paths, spans, strict=True), 1):
        clock = Clock(fps, span.tick_s, span.start, offset_s)
        first_tick = span.start + math.floor((first_step / fps - offset_s) / span.tick_s)
        offset_s += span.duration_s
        screen.limit = clock.instants_before(span.end)
        if screen.limit < first_step and number < len(paths):
            continue
        if span.start < span.first:
            yield from screen.blank(clock.instants_before(span.start), Blank.NOT_RECORDED)
        yield from screen.blank(clock.instants_before(span.first), Blank.DAMAGED)
        with open_file(path) as reader:
            axis = TimeAxis(reader)
            pieces = pieces_from(reader, axis, span, first_tick)
            playback = Playback(reader, span, clock, screen)
            play = playback.in_stretches if work_ahead else playback.in_one_pass
            yield from play(pieces, axis)
        if axis.end < span.end:
            yield from screen.blank(clock.instants_before(axis.end), Blank.DAMAGED)
        yield from screen.hold(screen.limit)
    # Half a tick of rounding can leave the count one short of what the duration says.
    screen.limit = math.ceil(offset_s * fps)
    yield from screen.hold(screen.limit)
