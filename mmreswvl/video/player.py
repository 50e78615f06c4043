"""Any one picture of a recording, at full size: the one that `Recording.steps` gives there."""

import math
from collections.abc import Generator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.video.clock import Blank
from mmreswvl.video.pixels import read_image
from mmreswvl.video.probe import Span, probe_start
from mmreswvl.video.recording import Recording
from mmreswvl.video.sampling import sample_spans

READ_ON_S = 3  # up to here, reading on is quicker than seeking
SECOND_TRY_S = 10


def first_picture(recording: Recording) -> np.ndarray | None:
    """Step 0, with no need to measure the recording."""
    spans = [] if recording.is_frame_folder else [probe_start(recording.parts[0])]
    player = Player(Recording(recording.name, recording.parts[:1]), spans)
    try:
        return player.picture(0, Fraction(1))
    finally:
        player.close()


class Player:
    """Keeps its place, so that steps asked for in order are decoded once. For one thread.

    `spans` is what `probe_parts` says of the recording's files; a folder of frames has none.
    """

    def __init__(self, recording: Recording, spans: Sequence[Span]) -> None:
        self._recording, self._spans = recording, spans
        self._steps: Generator[np.ndarray | Blank, None, None] | None = None
        self._rate, self._coming = Fraction(1), 0

    def picture(self, step: int, rate: Fraction) -> np.ndarray | None:
        """The RGB uint8 frame (H, W, 3) on screen at step / rate seconds, or None."""
        if self._recording.is_frame_folder:
            return self._image(step // rate)
        ahead = step - self._coming
        if self._steps and rate == self._rate and 0 <= ahead <= READ_ON_S * rate:
            return self._read_to(step)
        self._start_at(step, rate)
        picture = self._read_to(step)
        if picture is None and step:
            # Some keyframes only begin to build a picture.
            self._start_at(max(0, step - math.ceil(SECOND_TRY_S * rate)), rate)
            picture = self._read_to(step)
        return picture

    def close(self) -> None:
        """Let go of the file. The next picture opens it again."""
        if self._steps:
            self._steps.close()
        self._steps = None

    def _start_at(self, step: int, rate: Fraction) -> None:
        self.close()
        self._steps = sample_spans(self._recording.parts, self._spans, rate, step, work_ahead=False)
        self._rate, self._coming = rate, step

    def _read_to(self, step: int) -> np.ndarray | None:
        steps, self._steps = self._steps, None  # after an error, it cannot read on
        assert steps is not None
        picture = next(islice(steps, step - self._coming, None), None)
        self._steps, self._coming = steps, step + 1
        return None if isinstance(picture, Blank) else picture

    @cached_property
    def _images(self) -> Sequence[Path]:
        return self._recording.files()

    def _image(self, second: int) -> np.ndarray | None:
        if second >= len(self._images):
            return None
        try:
            return read_image(self._images[second])
        except InputError:
            return None
