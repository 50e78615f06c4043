"""Where one frame shows the edges of the endoscope's picture.

The frame is scanned from the middle of its lit area outwards until the border begins, so text and
logos beyond a gap are never reached. The four edges are handled together, as margins: pixels from
the left, top, right and bottom.
"""

from mmreswvl.video.arrays import Array, cast, library_of, sort, take_along_last, whole

VIEW_SIZE = 512

# Lengths, in pixels of the shrunk frame.
LINE_SPACING = 8
TOLERANCE = 3
SMALLEST_PICTURE = VIEW_SIZE // 4
JUST_INSIDE, WELL_INSIDE = 5, 20

# Levels, from 0 to 510: a scan line is the sum of two neighbours, against noise.
BRIGHTEST_BORDER = 128
NOISIEST_BORDER = 24
EQUALLY_NOISY = 4
FAINTEST_LIGHT = 12
FAINTEST_SHARP_EDGE = 32


def extent(margins: Array) -> Array:
    return VIEW_SIZE - margins[:2] - margins[2:]


def large_enough(margins: Array) -> Array:
    return library_of(margins).amin(extent(margins), 0) >= SMALLEST_PICTURE


def area(margins: Array) -> Array:
    sides = extent(margins)
    return sides[0] * sides[1]


def between(places: Array, margins: Array) -> Array:
    """Which places lie within the margins, across and down."""
    return (places >= margins[:2, None]) & (places < VIEW_SIZE - margins[2:, None])


def scan_lines(frame: Array) -> Array:
    """Some rows and columns as (axis, colour, line, pixel)."""
    middle = LINE_SPACING // 2
    rows = whole(frame[middle - 1 :: LINE_SPACING]) + frame[middle::LINE_SPACING]
    pairs = frame.reshape(VIEW_SIZE, -1, LINE_SPACING, 3)[:, :, middle - 1 : middle + 1]
    columns = whole(pairs.swapaxes(0, 3))
    lines = [whole(rows.swapaxes(0, 2).swapaxes(1, 2)), columns[:, :, 0] + columns[:, :, 1]]
    return library_of(frame).stack(lines)


def measure(frame: Array, visible: Array) -> tuple[Array, Array, Array]:
    """One frame's margins, which of its edges are sharp, and whether it shows a picture at all.

    `visible` says which pixels of the scan lines are not blanked.
    """
    xp = library_of(frame)
    lines = scan_lines(frame)
    level, noise = _border(lines)
    brightest = xp.amax(lines, 1)
    # How far a pixel is from both black and the border's grey.
    light = xp.minimum(brightest, xp.maximum(brightest - level, level - xp.amin(lines, 1)))
    lit = light > FAINTEST_LIGHT + noise

    core = _core(lit, visible)
    places = whole(xp.arange(VIEW_SIZE))
    line_places = places[LINE_SPACING // 2 :: LINE_SPACING]
    in_core = xp.flip(between(line_places, core), (0,))
    ends = _line_ends(lit, visible, core)
    ends = xp.where(xp.concatenate([in_core, in_core]), ends, VIEW_SIZE)
    # Four neighbouring lines must get there, which a letter that touches the picture does not do.
    neighbours = xp.stack([ends[:, :-3], ends[:, 1:-2], ends[:, 2:-1], ends[:, 3:]])
    seen = xp.amin(xp.amax(neighbours, 0), 1)

    inside = xp.stack([ends + JUST_INSIDE, ends + WELL_INSIDE], 2).clip(max=VIEW_SIZE - 1)
    levels = take_along_last(light, xp.concatenate([inside[:2], VIEW_SIZE - 1 - inside[2:]], 2))
    levels = xp.concatenate([levels[..., :2], levels[..., 2:]])
    near, far = levels[..., 0], levels[..., 1]
    steps = (near >= FAINTEST_SHARP_EDGE) & (2 * near >= far)
    sharp = (steps & (abs(ends - seen[:, None]) <= TOLERANCE)).sum(1) >= 3

    # A round picture fills 79 % of its box; scattered text and logos fill much less.
    seen = cast(seen, "float32")
    in_box = between(line_places, seen)[1, :, None] & between(places, seen)[0]
    filled = 2 * LINE_SPACING * _count(lit[0] & in_box, 1).sum() >= area(seen)
    return seen, sharp, filled & large_enough(seen)


def _count(flags: Array, axis: int) -> Array:
    numbers = whole(flags)
    return numbers.sum(axis, dtype=numbers.dtype)


def _border(lines: Array) -> tuple[Array, Array]:
    """The border's grey level and noise, from the frame's plainest side; zeros if none is plain."""
    xp = library_of(lines)
    sides = xp.concatenate([lines[..., 1], lines[..., -2]])
    count = sides.shape[2]
    level = sort(sides[:, 1])[:, count // 2]
    noise = sort(xp.amax(abs(sides - level[:, None, None]), 1))[:, count * 3 // 4]
    plain = (level <= BRIGHTEST_BORDER) & (noise <= NOISIEST_BORDER)
    # Black counts as border anyway, so a grey side wins over a black one.
    least_noise = xp.amin(xp.where(plain, noise, NOISIEST_BORDER), 0)
    plainest = plain & (noise <= least_noise + EQUALLY_NOISY)
    return xp.amax(level * plainest, 0), xp.amax(noise * plainest, 0)


def _core(lit: Array, visible: Array) -> Array:
    """Margins that surely lie in the picture: the middle half of the main lit stretch."""
    solid = _count(lit[:, :-2] & lit[:, 1:-1] & lit[:, 2:], 1)
    # Empty rows and columns part the picture from a panel or an inset, and so number the stretches.
    stretches = whole(solid + _count(~visible, 1) < 3).cumsum(1)
    running = solid.cumsum(1)
    middle = (2 * running < running[:, -1:]).sum(1)[:, None]
    running = (solid * (stretches == take_along_last(stretches, middle))).cumsum(1)
    total = running[:, -1:]
    return _count(library_of(lit).concatenate([4 * running < total, 4 * running > 3 * total]), 1)


def _line_ends(lit: Array, visible: Array, core: Array) -> Array:
    """The margin that each line leaves, as (edge, line).

    A line runs from the core to the first gap, across blanked areas, and ends where it was lit.
    """
    xp = library_of(lit)
    places = whole(xp.arange(VIEW_SIZE))
    # Pixels are counted from either side of the frame, as (side, axis, line, pixel).
    depths = xp.stack([places, VIEW_SIZE - 1 - places]).reshape(2, 1, 1, VIEW_SIZE)
    outside_core = (depths + 1) * (depths <= core.reshape(2, 2, 1, 1))
    stops = xp.amax(whole(visible & ~lit) * outside_core, 3)
    reached = whole(lit & (depths >= stops[..., None]))
    return VIEW_SIZE - xp.amax(reached * (VIEW_SIZE - depths), 3).reshape(4, -1)
