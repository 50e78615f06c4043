"""One case's pictures on one time axis, from video files or from a folder of frames."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.video.pixels import FRAME_SIZE, check_size, read_image, shrink
from mmreswvl.video.probe import refuse_absurd_length
from mmreswvl.video.rates import exact_rate
from mmreswvl.video.sampling import probe_parts, sample_parts

NUMBERED_IMAGE = re.compile(r"(?!\.)(.*?)(\d+)\.(?:png|jpe?g|bmp|webp)", re.IGNORECASE)
# Frames taken once a second are numbered by the second, or by their index in the video.
FRAME_NUMBER_STEPS = (1, 24, 25, 30, 50, 60)


@dataclass(frozen=True)
class Recording:
    """Video files in order on one time axis, or one folder of frames extracted at 1 fps."""

    name: str
    parts: tuple[Path, ...]

    @property
    def is_frame_folder(self) -> bool:
        return len(self.parts) == 1 and self.parts[0].is_dir()

    def files(self) -> Sequence[Path]:
        """The video files or the images, in order."""
        return _frame_files(self.parts[0]) if self.is_frame_folder else self.parts

    def duration_s(self) -> float:
        """The length, from the two ends of each file. `frames` yields this many, rounded up."""
        if self.is_frame_folder:
            return float(len(self.files()))
        return float(sum(span.duration_s for span in probe_parts(self.parts)))

    def steps(self, sample_rate: float = 1, size: int = FRAME_SIZE) -> Iterator[np.ndarray | None]:
        """Yield the RGB uint8 frame (size, size, 3) on screen at each k / sample_rate seconds.

        A step that has no picture to judge is None. There are ceil(duration * sample_rate) steps.
        """
        rate = exact_rate(sample_rate)
        check_size(size)
        frames = self._images(rate) if self.is_frame_folder else sample_parts(self.parts, rate)
        return (None if frame is None else shrink(frame, size) for frame in frames)

    def frames(self) -> Iterator[np.ndarray]:
        """Yield one RGB uint8 frame (256, 256, 3) a second."""
        frames = map(read_image, self.files()) if self.is_frame_folder else sample_parts(self.parts)
        for frame in frames:
            yield shrink(frame)

    def _images(self, rate: Fraction) -> Iterator[np.ndarray | None]:
        if rate > 1:
            raise InputError(
                f"{self.parts[0]}: a folder of frames holds one a second, too few for a "
                f"sample rate of {float(rate):g}; give the video itself"
            )
        files = self.files()
        return (read_image(files[step // rate]) for step in range(math.ceil(len(files) * rate)))


def numbering_problem(numbers: Sequence[int], step: int = 1) -> str | None:
    """Say what keeps sorted numbers from counting up without a hole from 0 or 1."""
    if repeated := [a for a, b in pairwise(numbers) if a == b]:
        return f"number {repeated[0]} is there twice"
    holes = [(a + step, b - step) for a, b in pairwise(numbers) if b - a != step]
    if numbers[0] > 1:
        holes.insert(0, (min(1, numbers[0] % step) if step > 1 else 1, numbers[0] - step))
    if not holes:
        return None
    named = [str(low) if low >= high else f"{low} to {high}" for low, high in holes[:5]]
    return f"the numbering lacks {', '.join(named)}{' and more' * (len(holes) > 5)}"


def _frame_files(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        matches = [match for entry in entries if (match := NUMBERED_IMAGE.fullmatch(entry.name))]
    if not matches:
        raise InputError(f"{folder}: holds no numbered images, such as 000001.png")
    refuse_absurd_length(folder, len(matches))
    if len(series := {match[1]: match[0] for match in matches}) > 1:
        examples = " and ".join(sorted(series.values())[:2])
        raise InputError(f"{folder}: holds several series of images, such as {examples}")
    matches.sort(key=lambda match: int(match[2]))
    numbers = [int(match[2]) for match in matches]
    steps = Counter(b - a for a, b in pairwise(numbers))
    step = max(FRAME_NUMBER_STEPS, key=lambda step: steps[step])
    if problem := numbering_problem(numbers, step):
        raise InputError(f"{folder}: there must be one frame a second, but {problem}")
    return [folder / match[0] for match in matches]
