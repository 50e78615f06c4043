"""A jump gives the very pixels that reading from the start gives."""

import random
from fractions import Fraction

import numpy as np
import pytest

from mmreswvl.video import Recording, shrink
from mmreswvl.video.player import Player, first_picture
from mmreswvl.video.sampling import probe_parts
from tests.video.clips import CASES, number_in, positions, write_clip


def assert_jumps_equal_steps(*parts, rate=1):
    recording = Recording("case", parts)
    expected = list(recording.steps(rate, 64))
    player = Player(recording, probe_parts(parts))
    order = random.Random(0).sample(range(len(expected)), min(len(expected), 40))
    found = [(step, player.picture(step, Fraction(rate))) for step in order]
    for step, picture in [(0, first_picture(recording)), *found]:
        assert (picture is None) == (expected[step] is None), step
        assert picture is None or np.array_equal(shrink(picture, 64), expected[step]), step
    assert player.picture(len(expected), Fraction(rate)) is None
    return expected


@pytest.mark.parametrize(
    "name",
    [
        *("h264.mp4", "h264.mkv", "h264.ts", "h264.avi", "h264.flv", "h264-open.mp4"),
        *("h264-refresh.ts", "h264-interlaced.ts", "hevc-open.mp4", "hevc-open.ts"),
        *("mpeg2.mpg", "mpeg2.ts", "mpeg4.avi", "mpeg4.wmv"),
    ],
)
def test_every_format(tmp_path, name):
    codec = name.split(".")[0]
    rate = 25 if name.endswith("mpg") else 5
    clip = write_clip(tmp_path / name, 30 * rate, rate, codec)
    assert number_in(assert_jumps_equal_steps(clip)[27]) == 27 * rate


@pytest.mark.parametrize("path", sorted(CASES.iterdir()), ids=lambda path: path.name)
def test_odd_files(path):
    assert_jumps_equal_steps(path, rate=2)


def test_a_clock_that_restarts_and_parts(tmp_path):
    pieces = [write_clip(tmp_path / f"{n}.ts", 131, 5, "h264-no-b", 131 * n) for n in range(2)]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(map(type(joined).read_bytes, pieces)))
    last = write_clip(tmp_path / "last.mp4", 70, 5, first_number=262)
    steps = assert_jumps_equal_steps(joined, last)
    assert [number_in(steps[second]) for second in (25, 40, 60)] == [125, 200, 300]


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_holes_and_damage_have_no_picture(tmp_path, suffix):
    clip = write_clip(tmp_path / f"a.{suffix}", [*range(122), *range(200, 300)], 5, "h264-no-b")
    data, at = bytearray(clip.read_bytes()), positions(clip)[170]
    data[at : at + 400] = bytes(400)
    clip.write_bytes(data)
    steps = assert_jumps_equal_steps(clip)
    assert steps[35] is None and steps[50] is None and steps[45] is not None
