"""Odd files as recorders leave them. Each was generated: 8 s at 25 fps, numbered in bars."""

import av
import numpy as np
import pytest

from mmreswvl.errors import InputError
from mmreswvl.video import Recording, sample_frames
from tests.video.clips import CASES, bars_in

WHOLE = list(range(0, 200, 25))


def shown(*names):
    recording = Recording("case", tuple(CASES / name for name in names))
    return [None if step is None else bars_in(step) for step in recording.steps()]


def write_colour(path, height, matrix, **tags):
    """One frame of (200, 60, 50)."""
    frame = av.VideoFrame.from_ndarray(np.full((height, 64, 3), (200, 60, 50), np.uint8))
    planes = frame.to_ndarray(format="yuv420p", dst_colorspace=matrix, dst_color_range="MPEG")
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", 25, width=64, height=height)
        for tag, value in tags.items():
            setattr(stream.codec_context, tag, value)
        video.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        video.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    "name", ["two_streams.mp4", "starts_at_600.mp4", "stream_id_changes.ts", "joined_by_cat.ts"]
)
def test_the_whole_main_picture_is_read(name, caplog):
    overlap = 1 if name == "stream_id_changes.ts" else 0  # its halves' timestamps overlap
    assert shown(name) == pytest.approx(WHOLE, abs=overlap)
    assert next(sample_frames(CASES / name)).shape == (96, 160, 3)
    assert not caplog.text


def test_time_starts_with_the_sound_as_in_a_player(caplog):
    assert shown("sound_starts_first.mp4") == [None, None, None, *WHOLE[3:]]
    assert "00:00:00 to 00:00:03 (not recorded)" in caplog.text


def test_sample_frames_counts_from_the_first_frame():
    assert list(map(bars_in, sample_frames(CASES / "sound_starts_first.mp4"))) == WHOLE[3:]


def test_a_jump_of_the_clock_is_a_reported_hole(caplog):
    assert shown("clock_jumps.ts") == [*WHOLE[:4], *[None] * 600, *WHOLE[4:]]
    assert "600 s are missing: 00:00:04 to 00:10:04 (not recorded)" in caplog.text
    with pytest.raises(InputError, match="has a hole at 00:00:04"):
        list(sample_frames(CASES / "clock_jumps.ts"))


@pytest.mark.parametrize("name", ["cut_in_half.flv", "cut_in_half.wmv"])
def test_a_cut_file_gives_what_is_left_and_says_so(name, caplog):
    assert shown(name)[:4] == WHOLE[:4]
    assert Recording("case", (CASES / name,)).duration_s() == pytest.approx(4, abs=0.5)
    assert "is cut off after 4 s of its stated 8 s" in caplog.text


def test_a_cut_part_does_not_pull_the_next_forward():
    assert shown("cut_in_half.flv", "two_streams.mp4") == [*WHOLE[:4], *[None] * 4, *WHOLE]


def test_untagged_hd_is_bt709():
    colour = next(sample_frames(CASES / "hd_untagged.mp4"))[9, 9]
    assert colour.tolist() == pytest.approx([200, 60, 50], abs=3)


@pytest.mark.parametrize(
    ("height", "matrix", "tags", "in_chromium"),
    [
        (576, "ITU601", {}, [200, 60, 50]),
        (720, "ITU601", {"colorspace": 6}, [200, 60, 50]),
        (64, 9, {"colorspace": 9, "color_primaries": 9, "color_trc": 14}, [247, 0, 44]),
    ],
)
def test_colours_are_a_players(tmp_path, height, matrix, tags, in_chromium):
    colour = next(sample_frames(write_colour(tmp_path / "a.mp4", height, matrix, **tags)))[9, 9]
    assert colour.tolist() == pytest.approx(in_chromium, abs=8)


@pytest.mark.parametrize(("transfer", "name"), [(16, "PQ"), (18, "HLG")])
def test_hdr_is_refused_by_name(tmp_path, transfer, name):
    path = write_colour(tmp_path / "a.mp4", 64, "ITU709", color_trc=transfer)
    with pytest.raises(InputError, match=f"is HDR video .{name}.*ffmpeg"):
        Recording("a", (path,)).duration_s()
