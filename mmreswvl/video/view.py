"""What a model is shown of a recording: one definition for training, files, feeds and export."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mmreswvl.steps import exact_rate
from mmreswvl.video.crop import Cropper
from mmreswvl.video.pixels import FRAME_SIZE
from mmreswvl.video.recording import Recording

if TYPE_CHECKING:
    from mmreswvl.video.field_of_view import FieldOfView

BLACK = np.zeros((FRAME_SIZE, FRAME_SIZE, 3), np.uint8)


class Picture(NamedTuple):
    """One step's RGB uint8 pixels (256, 256, 3). A missing step repeats the last picture."""

    pixels: np.ndarray
    missing: bool


@dataclass(frozen=True)
class View:
    """How often a recording is sampled, and what is cut from each frame.

    `blank` lists areas to black out, each (left, top, right, bottom) in shares of the frame.
    """

    sample_rate: float = 1
    crop: bool = False
    blank: Sequence[Sequence[float]] = ()

    @property
    def source_size(self) -> int:
        """The side to which frames are shrunk first. A crop needs pixels to spare."""
        return 2 * FRAME_SIZE if self.crop or self.blank else FRAME_SIZE

    def count_steps(self, recording: Recording) -> int:
        return math.ceil(recording.duration_s() * exact_rate(self.sample_rate))

    def field_of_view(self) -> "FieldOfView | None":
        if not (self.crop or self.blank):
            return None
        from mmreswvl.video.field_of_view import FieldOfView  # Sampling needs no torch.

        return FieldOfView(self.crop, self.blank, self.sample_rate)

    def follow(self) -> Callable[[np.ndarray | None], Picture]:
        """Start on one recording. The function takes each step's shrunk frame, or None."""
        cut = None
        if self.crop or self.blank:
            cut = Cropper(self.crop, self.blank, self.sample_rate).follow()
        last = BLACK

        def show(frame: np.ndarray | None) -> Picture:
            nonlocal last
            if frame is not None:
                last = cut(frame) if cut else frame
            return Picture(last, frame is None)

        return show

    def pictures(self, recording: Recording, excluded_s: Collection[int] = ()) -> Iterator[Picture]:
        """Yield every step's picture, in black where it comes from an excluded second."""
        frames = recording.steps(self.sample_rate, self.source_size)
        rate, hidden = exact_rate(self.sample_rate), False
        for step, picture in enumerate(map(self.follow(), frames)):
            hidden = step // rate in excluded_s or (hidden and picture.missing)
            yield Picture(BLACK, picture.missing) if hidden else picture
