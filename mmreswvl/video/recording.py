"""One case's pictures on one time axis, from video files or from a folder of frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.steps import exact_rate
from mmreswvl.video.clock import Blank
from mmreswvl.video.frame_folders import images_by_second
from mmreswvl.video.missing import logger, report_missing
from mmreswvl.video.pixels import FRAME_SIZE, check_size, read_image, shrink
from mmreswvl.video.sampling import probe_parts, sample_pictures, sample_steps


@dataclass(frozen=True)
class Recording:
    """Video files in order on one time axis, or one folder of frames extracted at 1 fps."""

    name: str
    parts: tuple[Path, ...]

    @property
    def is_frame_folder(self) -> bool:
        return len(self.parts) == 1 and self.parts[0].is_dir()

    def files(self) -> Sequence[Path]:
        """The video files or the image of each second, in order."""
        return images_by_second(self.parts[0]) if self.is_frame_folder else self.parts

    def duration_s(self) -> float:
        """The length, missing stretches included. Only the first frame is decoded for it."""
        if self.is_frame_folder:
            return float(len(self.files()))
        return float(sum(span.duration_s for span in probe_parts(self.parts)))

    def steps(self, sample_rate: float = 1, size: int = FRAME_SIZE) -> Iterator[np.ndarray | None]:
        """Yield the RGB uint8 frame (size, size, 3) on screen at each k / sample_rate seconds.

        A step that has no picture to judge is None. There are ceil(duration * sample_rate) steps.
        """
        rate = exact_rate(sample_rate)
        check_size(size)
        if not self.is_frame_folder:
            return sample_steps(self.parts, rate, size)
        return (None if frame is None else shrink(frame, size) for frame in self._images(rate))

    def frames(self) -> Iterator[np.ndarray]:
        """Yield one RGB uint8 frame (256, 256, 3) a second, from the first frame on.

        Raises InputError at the first second that has no picture; `steps` reads on.
        """
        if self.is_frame_folder:
            return map(shrink, map(read_image, self.files()))
        return sample_pictures(self.parts, Fraction(1), FRAME_SIZE)

    def _images(self, rate: Fraction) -> Iterator[np.ndarray | None]:
        if rate > 1:
            raise InputError(
                f"{self.parts[0]}: a folder of frames holds one a second, too few for a "
                f"sample rate of {float(rate):g}; give the video itself"
            )
        files = self.files()
        wanted = (files[step // rate] for step in range(math.ceil(len(files) * rate)))
        return report_missing(map(_image_or_blank, wanted), rate, str(self.parts[0]))


def _image_or_blank(path: Path) -> np.ndarray | Blank:
    try:
        return read_image(path)
    except InputError as error:
        logger.warning("%s", error)
        return Blank.DAMAGED
