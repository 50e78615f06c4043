"""Folders of numbered images, and which of their images stands for each second."""

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.video.pixels import read_image, shrink
from mmreswvl.video.probe import refuse_absurd_length

NUMBERED_IMAGE = re.compile(r"(?!\.)(.*?)(\d+)\.(?:png|jpe?g|bmp|webp)", re.IGNORECASE)
# Frames taken once a second are numbered by the second, or by their index in the video.
FRAME_NUMBER_STEPS = (1, 24, 25, 30, 50, 60)
RATE_FILE = "fps.txt"
MAX_FPS = 240

# In surgical video, neighbouring frames differ by about 1 of 255, an eighth as much as frames 25
# apart. Frames a second apart differ by 4 or more, and a fifth as much or more.
MAX_DUMP_DIFFERENCE = 2.5
MAX_DUMP_RATIO = 0.25
FAR_APART = 25
MIN_JUDGED_IMAGES = 100
JUDGED_PLACES = 7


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
    more = " and more" if len(holes) > 5 else ""
    return f"the numbering lacks {', '.join(named)}{more}"


def images_by_second(folder: Path) -> list[Path]:
    """The image of each second, in order."""
    images, step = _numbered_images(folder)
    fps = _stated_rate(folder)
    if fps is None and step == 1 and _change_like_neighbours(folder, images):
        raise InputError(
            f"{folder}: its images change so little that they seem to be every frame of a video, "
            f"not one a second. Write how many there are a second, such as 25 or 1, into "
            f"{folder / RATE_FILE}"
        )
    fps = fps or Fraction(1)
    seconds = math.ceil(len(images) / fps)
    refuse_absurd_length(folder, seconds)
    return [folder / images[math.floor(second * fps)] for second in range(seconds)]


def _numbered_images(folder: Path) -> tuple[list[str], int]:
    """The images in order, and the step of their numbers."""
    with os.scandir(folder) as entries:
        found = [match for entry in entries if (match := NUMBERED_IMAGE.fullmatch(entry.name))]
    if not found:
        raise InputError(f"{folder}: holds no numbered images, such as 000001.png")
    series = {unicodedata.normalize("NFC", match[1]): match[0] for match in found}
    if len(series) > 1:
        examples = " and ".join(sorted(series.values())[:2])
        raise InputError(f"{folder}: holds several series of images, such as {examples}")
    found.sort(key=lambda match: int(match[2]))
    numbers = [int(match[2]) for match in found]
    steps = Counter(b - a for a, b in pairwise(numbers))
    step = max(FRAME_NUMBER_STEPS, key=lambda step: steps[step])
    if problem := numbering_problem(numbers, step):
        raise InputError(f"{folder}: there must be one frame a second, but {problem}")
    return [match[0] for match in found], step


def _stated_rate(folder: Path) -> Fraction | None:
    path = folder / RATE_FILE
    if not path.is_file():
        return None
    try:
        fps = float(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        fps = math.nan
    if not 1 <= fps <= MAX_FPS:
        raise InputError(f"{path}: must hold one number from 1 to {MAX_FPS}, the images a second")
    return Fraction(fps).limit_denominator(1001)


def _change_like_neighbours(folder: Path, images: Sequence[str]) -> bool:
    if len(images) < MIN_JUDGED_IMAGES:
        return False
    places = np.linspace(0, len(images) - 1 - FAR_APART, JUDGED_PLACES + 2, dtype=int)[1:-1]

    def thumbnails(distance: int) -> np.ndarray:
        pictures = (read_image(folder / images[place + distance]) for place in places)
        return np.array([shrink(picture, 32) for picture in pictures], float)

    def difference(distance: int) -> float:
        return float(np.median(np.abs(thumbnails(distance) - here).mean(axis=(1, 2, 3))))

    try:
        here = thumbnails(0)
        near = difference(1)
        return near < MAX_DUMP_DIFFERENCE and near < MAX_DUMP_RATIO * difference(FAR_APART)
    except InputError:  # a damaged image is reported when its second is read
        return False
