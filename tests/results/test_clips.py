import shutil
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from mmreswvl.cli import main
from tests.results.folders import as_released, edit, listing, video, write_case
from tests.video.clips import decode_all, draw, numbers_in, write_clip


@pytest.fixture
def clips(tmp_path):
    def run(*flags, phase="work"):
        arguments = [tmp_path / "results", "--phase", phase, "--out", tmp_path / "clips", *flags]
        return main(["clips", *map(str, arguments)])

    return run


def shown(tmp_path, case="a"):
    return numbers_in(decode_all(tmp_path / f"clips/{case}_Work.mp4"))


@pytest.mark.parametrize(
    ("suffix", "codec", "rate", "late"),
    [
        ("mp4", "h264", 25, 0),
        ("mp4", "h264-open", Fraction(30000, 1001), 0),
        ("mkv", "hevc", 30, 0),
        ("ts", "h264", 25, 15000),
        ("mpg", "mpeg2", 25, 0),
        ("avi", "mpeg4", 25, 0),
    ],
)
def test_a_clip_holds_the_phases_frames_across_joins(tmp_path, clips, suffix, codec, rate, late):
    parts = [
        write_clip(tmp_path / f"a_{n}.{suffix}", range(late, late + 70), rate, codec, 70 * n)
        for n in range(4)
    ]
    folder = write_case(tmp_path / "results", parts, (4, 4, 4), name="a")
    times = sorted(np.random.default_rng(0).choice(range(160, 240), 3, replace=False) / 100)
    stretches = [(times[0], times[1]), (times[2], 3.2), (8.6, 12)]
    edit(folder, "Access,0,12", *(f"Work,{start},{end}" for start, end in stretches))
    assert clips() == 0
    exact = [[Fraction(str(time)) for time in stretch] for stretch in stretches]
    expected = [n for n in range(280) if any(a <= n / Fraction(rate) < b for a, b in exact)]
    assert shown(tmp_path) == expected
    with av.open(str(tmp_path / "clips/a_Work.mp4")) as clip:
        assert clip.duration / 1e6 == pytest.approx(len(expected) / rate, abs=0.01)


def test_frames_in_a_folder_of_odd_size(tmp_path, clips):
    (tmp_path / "a").mkdir()
    for second in range(5):
        Image.fromarray(draw(second)[:63]).save(tmp_path / f"a/{second}.png")
    write_case(tmp_path / "results", tmp_path / "a", (1, 3, 1))
    assert clips() == 0 and shown(tmp_path) == [1, 2, 3]


def test_blanked_areas_are_black_and_colours_stay(tmp_path, clips, capsys):
    file = video(tmp_path / "a.mp4")
    folder = write_case(tmp_path / "results", file, (1, 2, 1), blank=[(0.5, 0.5, 1, 1)])
    assert clips() == 0
    frames = np.array(decode_all(tmp_path / "clips/a_Work.mp4"), int)
    assert frames[:, 32:, 48:].mean() < 2
    assert np.abs(frames - decode_all(file)[5:15])[:, :, :40].mean() < 6
    (folder / "mmreswvl.json").unlink()
    assert clips("--videos", file) == 1 and "blacked out" in capsys.readouterr().err


def test_moved_videos_are_found_by_content_and_a_strangers_is_refused(tmp_path, clips, capsys):
    for number, name in enumerate("abc"):
        write_case(
            tmp_path / "results", video(tmp_path / f"v/{name}.mp4", 4, 20 * number), (1, 2, 1)
        )
    as_released(tmp_path / "results/c")
    shutil.copytree(tmp_path / "v", tmp_path / "moved")
    (tmp_path / "moved/a.mp4").rename(tmp_path / "moved/renamed.mp4")
    video(tmp_path / "v/a.mp4", first_number=100)
    assert clips() == 1
    error = capsys.readouterr().err
    assert "is another recording now" in error and error.count("--videos") == 2
    assert listing(tmp_path / "clips") == ["b_Work.mp4"]
    assert clips("--videos", tmp_path / "moved") == 0
    assert [shown(tmp_path, name)[0] for name in "abc"] == [5, 25, 45]


def test_only_its_own_unchanged_clip_is_replaced(tmp_path, clips, capsys):
    folder = write_case(tmp_path / "results", video(tmp_path / "a.mp4"), (1, 2, 1))
    assert clips() == 0
    edit(folder, "Work,3,4")
    assert clips() == 0 and shown(tmp_path) == [15, 16, 17, 18, 19]
    assert clips(phase="Access") == 0 and "a: has no Access" in capsys.readouterr().out
    assert clips(phase="Wrok") == 1 and "did you mean 'Work'" in capsys.readouterr().err

    shutil.rmtree(folder)
    write_case(tmp_path / "results", video(tmp_path / "a.mp4", first_number=100), (1, 2, 1))
    assert clips() == 1 and shown(tmp_path)[0] == 15
    (tmp_path / "clips/a_Closure.mp4").write_text("mine")
    assert clips(phase="Closure") == 1
    assert (tmp_path / "clips/a_Closure.mp4").read_text() == "mine"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mmreswvl", "clips", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--videos" in done.stdout and not imported & {"av", "numpy", "pandas", "torch"}
