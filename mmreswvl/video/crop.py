"""Finds the endoscope's picture in a recorder's frame, from past frames only, and crops to it.

An edge of the crop moves only when the frames disagree with it for a while. The same code runs on
NumPy arrays and, for the export, on tensors; `arrays` says how.
"""

import math
from collections.abc import Sequence

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.video.arrays import Array, cast, library_of, take_columns, take_rows, whole
from mmreswvl.video.edges import (
    TOLERANCE,
    VIEW_SIZE,
    area,
    between,
    extent,
    large_enough,
    measure,
    scan_lines,
)

PICTURE_SIZE = VIEW_SIZE // 2
STATE_SIZE = 17

# Lengths, in pixels of the shrunk frame.
BLANK_MARGIN = 4
GLOW_WIDTH = 16

# Seconds for which the scans must disagree with an edge before it moves.
WIDEN_AFTER = 3
NARROW_AFTER = 30
NARROW_IN_DOUBT_AFTER = 120
# Seconds of agreement after which an edge is fully trusted.
SETTLED_AFTER = 60


class Cropper:
    """Turns whole frames, uint8 (512, 512, 3), into the endoscope's picture, uint8 (256, 256, 3).

    `blank` lists areas to make black, each (left, top, right, bottom) as shares of the frame.
    `sample_rate` is in frames a second. A recording's state starts as `STATE_SIZE` zeros.
    """

    def __init__(
        self, crop: bool = True, blank: Sequence[Sequence[float]] = (), sample_rate: float = 1
    ) -> None:
        if not 0 < sample_rate < math.inf:
            raise InputError(f"the sample rate must be a number above 0, not {sample_rate!r}")
        self.crop = crop
        self.blank = _checked_areas(blank)
        self.sample_rate = sample_rate
        self.keep = _mask(self.blank)
        self.visible = scan_lines(self.keep)[:, 0] == 2

    def follow(self) -> "Follower":
        """Start on a new recording."""
        return Follower(self)

    def step(self, frame: Array, state: Array, keep: Array, visible: Array) -> tuple[Array, Array]:
        """The picture and the next state. `keep` and `visible` are ours, in the frame's library."""
        if self.blank:
            frame = frame * keep
        if self.crop:
            state = self._update(state, *measure(frame, visible))
        else:
            state = library_of(state).zeros_like(state)  # An ONNX output cannot be the input.
        return _resample(frame, state[:4]), state

    def _frames(self, seconds: float) -> int:
        return math.ceil(seconds * self.sample_rate)

    def _update(self, state: Array, seen: Array, sharp: Array, found: Array) -> Array:
        """Move the edges that have been contradicted for long enough.

        Each edge has its margin, the frames that agreed with it, a rival margin, and the frames
        that spoke for the rival. The last number says whether a picture was ever found.
        """
        xp = library_of(state)
        margins, agreed, rival, votes = state[:4], state[4:8], state[8:12], state[12:16]
        first = state[16:] == 0
        agrees = abs(seen - margins) <= TOLERANCE
        # Only a sharp edge can be the picture's own: shadows and the glow around it are soft.
        wider = (seen < margins) & ~agrees & (sharp | (seen < margins - GLOW_WIDTH))
        narrower = (seen > margins) & ~agrees & sharp

        same_rival = (wider & (rival < margins)) | (abs(seen - rival) <= TOLERANCE)
        votes = xp.where(wider | narrower, xp.where(same_rival, votes, 0) + 1, votes)
        light_beyond_rival = (seen < rival - TOLERANCE) & ~wider & ~narrower
        votes = xp.where(agrees | light_beyond_rival, 0, votes)
        rival = xp.where(wider | (narrower & (votes == 1)), seen, rival)

        widen = wider & (votes > self._frames(WIDEN_AFTER))
        narrow = narrower & (votes > self._patience(margins, seen, agreed, agrees))
        # A new edge may have been found in poor light, so it gives way to any wider one.
        refine = (seen < margins) & (agreed < self._frames(WIDEN_AFTER))
        moves = first | widen | narrow | refine

        agreed = xp.where(agrees, agreed + 1, xp.where(moves, 0, agreed))
        agreed = agreed.clip(max=self._frames(SETTLED_AFTER))
        margins = xp.where(moves, seen, margins)
        votes = xp.where(moves, 0, votes)
        updated = xp.concatenate([margins, agreed, rival, votes, xp.ones_like(state[16:])])
        usable = found & large_enough(margins) & ~_is_aside(seen, state[:4])
        return cast(xp.where(usable, updated, state), "float32")

    def _patience(self, margins: Array, seen: Array, agreed: Array, agrees: Array) -> Array:
        """For how many frames each edge holds against a narrower one."""
        xp = library_of(margins)
        # A zoom leaves more than a trocar's opening does, and moves the opposite edge too.
        small = 3 * area(seen) < area(margins)
        settled = agrees & (agreed >= self._frames(SETTLED_AFTER))
        in_doubt = small | xp.concatenate([settled[2:], settled[:2]])
        limit = xp.where(
            in_doubt, float(self._frames(NARROW_IN_DOUBT_AFTER)), float(self._frames(NARROW_AFTER))
        )
        # What was there only briefly, such as a menu, is soon given up.
        return xp.minimum(4 * agreed + self._frames(WIDEN_AFTER), limit)


class Follower:
    """Crops the frames of one recording, given in order."""

    def __init__(self, cropper: Cropper) -> None:
        self._cropper = cropper
        self._state = np.zeros(STATE_SIZE, np.float32)

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        if frame.dtype != np.uint8 or frame.shape != (VIEW_SIZE, VIEW_SIZE, 3):
            raise InputError(
                f"a frame must be RGB uint8 ({VIEW_SIZE}, {VIEW_SIZE}, 3),"
                f" not {frame.dtype} {frame.shape}"
            )
        cropper = self._cropper
        picture, self._state = cropper.step(frame, self._state, cropper.keep, cropper.visible)
        return picture

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The latest crop: left, top, right and bottom, as shares of the frame."""
        left, top, right, bottom = (self._state[:4] / VIEW_SIZE).tolist()
        return left, top, 1 - right, 1 - bottom


def _checked_areas(blank: Sequence[Sequence[float]]) -> list[list[float]]:
    problem = InputError(
        "blank must be a list of areas, each (left, top, right, bottom) as shares of the frame from"
        f" 0 to 1 with left < right and top < bottom, such as [(0, 0, 0.3, 0.1)], not {blank!r}"
    )
    try:
        valid = all(
            0 <= left < right <= 1 and 0 <= top < bottom <= 1 for left, top, right, bottom in blank
        )
    except (TypeError, ValueError):
        raise problem from None
    if not valid:
        raise problem
    return [[float(share) for share in box] for box in blank]


def _mask(areas: list[list[float]]) -> np.ndarray:
    keep = np.ones((VIEW_SIZE, VIEW_SIZE, 3), np.uint8)
    for box in areas:
        left, top = (max(math.floor(share * VIEW_SIZE) - BLANK_MARGIN, 0) for share in box[:2])
        right, bottom = (math.ceil(share * VIEW_SIZE) + BLANK_MARGIN for share in box[2:])
        keep[top:bottom, left:right] = 0
    return keep


def _is_aside(seen: Array, margins: Array) -> Array:
    """Whether this is a smaller thing outside the crop, like a logo while the picture is black."""
    centre = seen[:2] + extent(seen) / 2
    inside = between(centre[:, None], margins)[:, 0]
    return ~(inside[0] & inside[1]) & (3 * area(seen) < 2 * area(margins))


def _resample(frame: Array, margins: Array) -> Array:
    """Resize the box bilinearly. Weights are 256ths, so the sums fit float32's 24 bits."""
    xp = library_of(frame)
    start, length = margins[:2, None], extent(margins)[:, None]
    centres = (cast(xp.arange(PICTURE_SIZE), "float32") + 0.5) / PICTURE_SIZE
    places = start + xp.minimum((centres * length - 0.5).clip(min=0), length - 1)
    before, after = xp.floor(places), xp.ceil(places)
    weights = xp.floor((places - before) * 256)

    # Flat rows of R, G, B, R... are several times quicker than triples.
    rows = frame.reshape(VIEW_SIZE, -1)
    upper, lower = take_rows(rows, before[1]), take_rows(rows, after[1])
    strip = _blend(upper, lower, weights[1, :, None], "uint16")
    left, right = (
        take_columns(strip, (3 * columns[0, :, None] + xp.arange(3)).reshape(-1))
        for columns in (before, after)
    )
    picture = _blend(left, right, xp.stack([weights[0]] * 3, 1).reshape(-1), "float32")
    picture *= 2**-16
    picture += 0.5
    return cast(picture, "uint8").reshape(PICTURE_SIZE, PICTURE_SIZE, 3)


def _blend(first: Array, second: Array, weights: Array, dtype: str) -> Array:
    """256 times the weighted mean. It may overwrite `first` and `second`."""
    first, second, weights = whole(first, dtype), whole(second, dtype), whole(weights, dtype)
    first *= 256 - weights
    second *= weights
    first += second
    return first
