"""Finds the endoscope's picture in a recorder's frame, from past frames only, and crops to it.

Each frame is scanned from the middle of its lit area outwards until the border begins, so text
and logos beyond a gap are never reached. An edge of the crop moves only when the scans disagree
with it for a while.

The four edges are handled together, as margins: pixels from the left, top, right and bottom.
Every number is a float32 that is exact, so that ONNX Runtime computes the same bits.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mmreswvl.errors import InputError

VIEW_SIZE = 512
PICTURE_SIZE = VIEW_SIZE // 2

# Lengths, in pixels of the shrunk frame.
BLANK_MARGIN = 4
LINE_SPACING = 8
TOLERANCE = 3
GLOW_WIDTH = 16
SMALLEST_PICTURE = VIEW_SIZE // 4
JUST_INSIDE, WELL_INSIDE = 5, 20

# Levels, from 0 to 255.
BRIGHTEST_BORDER = 64
NOISIEST_BORDER = 12
FAINTEST_LIGHT = 6
FAINTEST_SHARP_EDGE = 16

# Seconds for which the scans must disagree with an edge before it moves.
WIDEN_AFTER = 3
NARROW_AFTER = 30
NARROW_IN_DOUBT_AFTER = 120
# Seconds of agreement after which an edge is fully trusted.
SETTLED_AFTER = 60


class FieldOfView(nn.Module):
    """Turns whole frames, uint8 (512, 512, 3), into the endoscope's picture, uint8 (256, 256, 3).

    `blank` lists areas to make black, each (left, top, right, bottom) as shares of the frame.
    `sample_rate` is in frames a second. A recording's state starts as `state_size` zeros.
    """

    keep: Tensor | None
    visible: Tensor

    def __init__(
        self, crop: bool = True, blank: Sequence[Sequence[float]] = (), sample_rate: float = 1
    ) -> None:
        super().__init__()
        if not 0 < sample_rate < math.inf:
            raise InputError(f"the sample rate must be a number above 0, not {sample_rate!r}")
        self.crop = crop
        self.blank = _checked_areas(blank)
        self.sample_rate = sample_rate
        self.state_size = 17
        keep = _mask(self.blank)
        self.register_buffer("keep", keep if self.blank else None, persistent=False)
        self.register_buffer("visible", _scan_lines(keep)[:, 0].floor(), persistent=False)

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        if self.keep is not None:
            frame = frame * self.keep
        if self.crop:
            state = self._update(state, *_measure(frame, self.visible))
        else:
            state = torch.zeros_like(state)  # An ONNX output cannot be the input itself.
        return _resample(frame, state[:4]), state

    def follow(self) -> "Follower":
        """Start on a new recording."""
        return Follower(self)

    def _frames(self, seconds: float) -> int:
        return math.ceil(seconds * self.sample_rate)

    def _update(self, state: Tensor, seen: Tensor, sharp: Tensor, found: Tensor) -> Tensor:
        """Move the edges that have been contradicted for long enough.

        Each edge has its margin, the frames that agreed with it, a rival margin, and the frames
        that spoke for the rival. The last number says whether a picture was ever found.
        """
        margins, agreed, rival, votes = state[:16].reshape(4, 4).unbind()
        first = state[16:] == 0
        agrees = (seen - margins).abs() <= TOLERANCE
        # Only a sharp edge can be the picture's own: shadows and the glow around it are soft.
        wider = (seen < margins) & ~agrees & (sharp | (seen < margins - GLOW_WIDTH))
        narrower = (seen > margins) & ~agrees & sharp

        same_rival = (wider & (rival < margins)) | ((seen - rival).abs() <= TOLERANCE)
        votes = torch.where(wider | narrower, votes.masked_fill(~same_rival, 0) + 1, votes)
        light_beyond_rival = (seen < rival - TOLERANCE) & ~wider & ~narrower
        votes = votes.masked_fill(agrees | light_beyond_rival, 0)
        rival = torch.where(wider | (narrower & (votes == 1)), seen, rival)

        widen = wider & (votes > self._frames(WIDEN_AFTER))
        narrow = narrower & (votes > self._patience(margins, seen, agreed, agrees))
        # A new edge may have been found in poor light, so it gives way to any wider one.
        refine = (seen < margins) & (agreed < self._frames(WIDEN_AFTER))
        moves = first | widen | narrow | refine

        agreed = torch.where(agrees, agreed + 1, agreed.masked_fill(moves, 0))
        agreed = agreed.clamp(max=self._frames(SETTLED_AFTER))
        margins = torch.where(moves, seen, margins)
        votes = votes.masked_fill(moves, 0)
        updated = torch.cat([margins, agreed, rival, votes, state.new_ones(1)])
        usable = found & _large_enough(margins) & ~_is_aside(seen, state[:4])
        return torch.where(usable, updated, state)

    def _patience(self, margins: Tensor, seen: Tensor, agreed: Tensor, agrees: Tensor) -> Tensor:
        """For how many frames each edge holds against a narrower one."""
        # A zoom leaves more than a trocar's opening does, and moves the opposite edge too.
        small = 3 * _area(seen) < _area(margins)
        settled = agrees & (agreed >= self._frames(SETTLED_AFTER))
        in_doubt = small | torch.cat([settled[2:], settled[:2]])
        limit = torch.where(
            in_doubt, float(self._frames(NARROW_IN_DOUBT_AFTER)), float(self._frames(NARROW_AFTER))
        )
        # What was there only briefly, such as a menu, is soon given up.
        return torch.minimum(4 * agreed + self._frames(WIDEN_AFTER), limit)


class Follower:
    """Crops the frames of one recording, given in order."""

    def __init__(self, view: FieldOfView) -> None:
        self._view = view
        self._state = torch.zeros(view.state_size)

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        if frame.dtype != np.uint8 or frame.shape != (VIEW_SIZE, VIEW_SIZE, 3):
            raise InputError(
                f"a frame must be RGB uint8 ({VIEW_SIZE}, {VIEW_SIZE}, 3),"
                f" not {frame.dtype} {frame.shape}"
            )
        with torch.inference_mode():
            picture, self._state = self._view(torch.from_numpy(frame.copy()), self._state)
        return picture.numpy()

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
    return [[float(share) for share in area] for area in blank]


def _mask(areas: list[list[float]]) -> Tensor:
    keep = torch.ones(VIEW_SIZE, VIEW_SIZE, 3, dtype=torch.uint8)
    for area in areas:
        left, top = (max(math.floor(share * VIEW_SIZE) - BLANK_MARGIN, 0) for share in area[:2])
        right, bottom = (math.ceil(share * VIEW_SIZE) + BLANK_MARGIN for share in area[2:])
        keep[top:bottom, left:right] = 0
    return keep


def _extent(margins: Tensor) -> Tensor:
    return VIEW_SIZE - margins[:2] - margins[2:]


def _large_enough(margins: Tensor) -> Tensor:
    return _extent(margins).amin(0) >= SMALLEST_PICTURE


def _area(margins: Tensor) -> Tensor:
    width, height = _extent(margins).unbind()
    return width * height


def _is_aside(seen: Tensor, margins: Tensor) -> Tensor:
    """Whether this is a smaller thing outside the crop, like a logo while the picture is black."""
    centre = seen[:2] + _extent(seen) / 2
    across, down = _between(centre[:, None], margins)[:, 0].unbind()
    return ~(across & down) & (3 * _area(seen) < 2 * _area(margins))


def _scan_lines(frame: Tensor) -> Tensor:
    """Some rows and columns as (axis, colour, line, pixel), each the mean of two against noise."""
    middle = LINE_SPACING // 2
    rows = frame[middle - 1 :: LINE_SPACING].float() + frame[middle::LINE_SPACING].float()
    left, right = (
        _pick_columns(frame, torch.arange(start, VIEW_SIZE, LINE_SPACING))
        for start in (middle - 1, middle)
    )
    columns = (left.float() + right.float()).reshape(VIEW_SIZE, -1, 3)
    return torch.stack([rows.permute(2, 0, 1), columns.permute(2, 1, 0)]) / 2


def _pick_columns(image: Tensor, columns: Tensor) -> Tensor:
    """The columns as flat rows of R, G, B, R...; several times faster than indexing triples."""
    values = (3 * columns[:, None] + torch.arange(3)).flatten()
    return image.flatten(1).gather(1, values.expand(image.shape[0], -1))


def _border(lines: Tensor) -> tuple[Tensor, Tensor]:
    """The border's grey level and noise, from the frame's plainest side; zeros if none is plain."""
    sides = torch.cat([lines[..., 1], lines[..., -2]])
    count = sides.shape[2]
    level = sides[:, 1].sort().values[:, count // 2]
    noise = (sides - level[:, None, None]).abs().amax(1).sort().values[:, count * 3 // 4]
    plain = (level <= BRIGHTEST_BORDER) & (noise <= NOISIEST_BORDER)
    # Black counts as border anyway, so a grey side wins over a black one.
    plainest = plain & (noise <= noise.masked_fill(~plain, 255).amin(0) + 2)
    return (level * plainest).amax(0), (noise * plainest).amax(0)


def _core(lit: Tensor, visible: Tensor) -> Tensor:
    """Margins that surely lie in the picture: the middle half of the main lit stretch."""
    solid = (lit[:, :-2] * lit[:, 1:-1] * lit[:, 2:]).sum(1)
    # Empty rows and columns part the picture from a panel or an inset, and so number the stretches.
    stretches = (solid + (1 - visible).sum(1) < 3).float().cumsum(1)
    running = solid.cumsum(1)
    middle = (2 * running < running[:, -1:]).sum(1, keepdim=True)
    running = (solid * (stretches == stretches.gather(1, middle))).cumsum(1)
    total = running[:, -1:]
    return torch.cat([4 * running < total, 4 * running > 3 * total]).float().sum(1)


def _measure(frame: Tensor, visible: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """One frame's margins, which of its edges are sharp, and whether it shows a picture at all."""
    lines = _scan_lines(frame)
    level, noise = _border(lines)
    brightest = lines.amax(1)
    # How far a pixel is from both black and the border's grey.
    light = torch.minimum(brightest, torch.maximum(brightest - level, level - lines.amin(1)))
    # 1 or 0, as floats, which are faster here than booleans.
    lit = (light - FAINTEST_LIGHT - noise).sign().relu()

    core = _core(lit, visible)
    places = torch.arange(VIEW_SIZE, dtype=torch.float32)
    line_places = places[LINE_SPACING // 2 :: LINE_SPACING]
    in_core = _between(line_places, core).flip(0)

    # From here on there is a row for each edge, with pixels counted from that side of the frame.
    # A line runs from the core to the first gap, across blanked areas, and ends where it was lit.
    gaps = visible * (1 - lit)
    gaps, lit_inwards = torch.cat([gaps, gaps.flip(2)]), torch.cat([lit, lit.flip(2)])
    stops = (gaps * ((places + 1) * (places <= core[:, None]))[:, None]).amax(2, keepdim=True)
    reached = lit_inwards * (places + 1 - stops).clamp(0, 1)
    ends = VIEW_SIZE - (reached * (VIEW_SIZE - places)).amax(2)
    ends = torch.where(torch.cat([in_core, in_core]), ends, VIEW_SIZE)
    # Four neighbouring lines must get there, which a letter that touches the picture does not do.
    seen = torch.stack([ends[:, :-3], ends[:, 1:-2], ends[:, 2:-1], ends[:, 3:]]).amax(0).amin(1)

    inside = torch.stack([ends + JUST_INSIDE, ends + WELL_INSIDE], 2).clamp(max=VIEW_SIZE - 1)
    near, far = torch.cat([light, light.flip(2)]).gather(2, inside.long()).unbind(2)
    steps = (near >= FAINTEST_SHARP_EDGE) & (2 * near >= far)
    sharp = (steps & ((ends - seen[:, None]).abs() <= TOLERANCE)).float().sum(1) >= 3

    # A round picture fills 79 % of its box; scattered text and logos fill much less.
    in_box = _between(line_places, seen)[1, :, None] & _between(places, seen)[0]
    filled = 2 * LINE_SPACING * (lit[0] * in_box).sum() >= _area(seen)
    return seen, sharp, filled & _large_enough(seen)


def _between(places: Tensor, margins: Tensor) -> Tensor:
    """Which places lie within the margins, across and down."""
    return (places >= margins[:2, None]) & (places < VIEW_SIZE - margins[2:, None])


def _resample(frame: Tensor, margins: Tensor) -> Tensor:
    """Resize the box bilinearly. Weights are 256ths, so the sums fit float32's 24 bits."""
    start, extent = margins[:2, None], _extent(margins)[:, None]
    centres = (torch.arange(PICTURE_SIZE, dtype=torch.float32) + 0.5) / PICTURE_SIZE
    places = start + torch.minimum((centres * extent - 0.5).relu(), extent - 1)
    before, after = places.floor().long(), places.ceil().long()
    weights = ((places - places.floor()) * 256).floor() / 256

    upper, lower = (frame.index_select(0, rows[1]).float() for rows in (before, after))
    strip = upper.lerp(lower, weights[1, :, None, None])
    left, right = (_pick_columns(strip, columns[0]) for columns in (before, after))
    picture = left.lerp(right, weights[0, :, None].expand(-1, 3).flatten())
    # Going through int16 is three times as fast as the direct cast.
    return (picture + 0.5).short().byte().reshape(PICTURE_SIZE, PICTURE_SIZE, 3)
