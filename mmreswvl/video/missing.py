"""Telling users which stretches of a recording have no picture."""

import logging
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.steps import clock
from mmreswvl.video.clock import Blank

MAX_LOST_SHARE = 0.5
ALWAYS_TOLERATED_S = 60  # in a short clip, one glitch can spoil most of the frames
MAX_LISTED = 20

logger = logging.getLogger("mmreswvl")


def report_missing(
    steps: Iterable[np.ndarray | Blank], rate: Fraction, name: str
) -> Iterator[np.ndarray | None]:
    """Turn blanks into None and log their times. At the end, refuse if most was lost to damage."""
    stretches: list[tuple[int, int, Blank]] = []
    pictures = lost = 0
    for step, picture in enumerate(steps):
        if not isinstance(picture, Blank):
            pictures += 1
            yield picture
            continue
        lost += picture is Blank.DAMAGED
        start = step
        if stretches and stretches[-1][1:] == (step, picture):
            start = stretches.pop()[0]
        stretches.append((start, step + 1, picture))
        yield None
    if not stretches:
        return
    listed = ", ".join(
        f"{clock(start / rate)} to {clock(end / rate)} ({cause.value})"
        for start, end, cause in stretches[:MAX_LISTED]
    )
    if len(stretches) > MAX_LISTED:
        listed += f" and {len(stretches) - MAX_LISTED} more stretches"
    share = lost / max(1, lost + pictures)
    if share > MAX_LOST_SHARE and lost / rate > ALWAYS_TOLERATED_S:
        raise InputError(
            f"{name}: is too damaged to use: {100 * share:.0f} % of it is lost, at {listed}. "
            "Copy it again from the recorder, or keep what a player shows of it with "
            "ffmpeg -i FILE -fps_mode cfr mended.mp4, and check that the labels still fit"
        )
    missing_s = float(sum(end - start for start, end, _ in stretches) / rate)
    logger.warning("%s: %g s are missing: %s", name, missing_s, listed)


def refuse_missing(
    steps: Iterable[np.ndarray | Blank], rate: Fraction, name: str
) -> Iterator[np.ndarray]:
    for step, picture in enumerate(steps):
        if isinstance(picture, Blank):
            fault = "is damaged" if picture is Blank.DAMAGED else "has a hole"
            raise InputError(
                f"{name}: {fault} at {clock(step / rate)}; "
                "Recording.steps reads on, and gives None where there is no picture"
            )
        yield picture
