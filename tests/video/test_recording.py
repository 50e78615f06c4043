from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from mmreswvl.errors import InputError
from mmreswvl.video import Recording, find_recordings
from tests.video.clips import draw, numbers_in, on_screen, write_clip


def write_frames(folder, numbers, pattern="{}.png"):
    folder.mkdir(parents=True)
    for number in numbers:
        Image.fromarray(draw(number)).save(folder / pattern.format(number))
    return Recording(folder.name, (folder,))


def find(root, files, names=()):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()
    return [
        (recording.name, [str(part.relative_to(root)) for part in recording.parts])
        for recording in find_recordings([root], names)
    ]


@pytest.mark.parametrize("rate", [25, Fraction(30000, 1001)], ids=str)
def test_parts_share_one_time_axis(tmp_path, rate):
    lengths = [37, 3, 60, 41, 9, 50]
    parts = [
        write_clip(tmp_path / f"{index}.mp4", length, rate, first_number=sum(lengths[:index]))
        for index, length in enumerate(lengths)
    ]
    recording = Recording("case", tuple(parts))
    frames = list(recording.frames())
    assert numbers_in(frames) == on_screen(200, rate)
    assert {frame.shape for frame in frames} == {(256, 256, 3)}
    assert recording.duration_s() == pytest.approx(200 / rate)


def test_parts_may_differ_in_rate_and_format(tmp_path):
    first = write_clip(tmp_path / "a.ts", 35, 25, "mpeg2")
    second = write_clip(tmp_path / "b.mkv", 100, 50, first_number=1000)
    assert numbers_in(Recording("case", (first, second)).frames()) == [0, 25, 1030, 1080]


def test_all_bad_parts_are_named(tmp_path):
    (tmp_path / "b.mp4").touch()
    with pytest.raises(InputError, match=r"(?s)a\.mp4: no such file.*b\.mp4: cannot be read"):
        Recording("case", (tmp_path / "a.mp4", tmp_path / "b.mp4")).duration_s()


@pytest.mark.parametrize(
    ("numbers", "pattern"),
    [(range(1, 13), "video01_{:06d}.png"), (range(12), "{}.JPG"), (range(0, 300, 25), "{}.png")],
)
def test_a_folder_of_frames(tmp_path, numbers, pattern):
    folder = tmp_path / "frames" / "video01"
    write_frames(folder, numbers, pattern)
    (folder / f"._{pattern.format(1)}").touch()
    (folder / "Thumbs.db").touch()
    [recording] = find_recordings([tmp_path])
    assert (recording.name, recording.duration_s()) == ("video01", 12)
    assert numbers_in(recording.frames()) == list(numbers)


@pytest.mark.parametrize(
    ("numbers", "cause"),
    [
        ([1, 2, 4, 5, 9], "lacks 3, 6 to 8$"),
        ([5, 6], "lacks 1 to 4$"),
        ([0, 25, 75, 100], "lacks 50$"),
        ([], "no numbered images"),
    ],
)
def test_holes_among_frames_are_named(tmp_path, numbers, cause):
    with pytest.raises(InputError, match=cause):
        write_frames(tmp_path / "case", numbers).duration_s()


@pytest.mark.parametrize(
    ("extra", "cause"),
    [("2.jpg", "2 is there twice"), ("mask_3.png", "several series"), ("3.png", r"3\.png: cannot")],
)
def test_stray_files_among_frames_are_named(tmp_path, extra, cause):
    recording = write_frames(tmp_path / "case", [1, 2])
    (tmp_path / "case" / extra).touch()
    with pytest.raises(InputError, match=cause):
        list(recording.frames())


def test_videos_come_in_natural_order_without_hidden_files(tmp_path):
    files = ["c10.MP4", "c2.mkv", "more/C3.avi", "._c2.mkv", ".trash/c4.mp4", "a.txt", "c2_1.jpg"]
    assert find(tmp_path, files) == [
        ("c2", ["c2.mkv"]),
        ("C3", ["more/C3.avi"]),
        ("c10", ["c10.MP4"]),
    ]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ([f"x_part{number}.mp4" for number in range(1, 12)], ()),
        (["x - Part 1.mp4", "x - Part 2.mp4"], ()),
        (["x_1.mp4", "x_2.mp4"], ["x"]),
        (["x-000.mp4", "x-001.mp4"], ["X"]),
        (["x (1).mp4", "x (2).mp4"], ["x"]),
        (["x/VID001.mp4", "x/VID002.mp4"], ["x"]),
        (["x/1.mp4"], ["x"]),
        (["x/video.vob"], ["x"]),
        (["x/MVI_0041.m2t", "x/MVI_0042.m2t"], ["x"]),
        (["x/VIDEO/ch1_001.asf", "x/VIDEO/ch1_002.asf"], ["x"]),
    ],
)
def test_parts_are_joined(tmp_path, files, names):
    assert find(tmp_path, files, names) == [("x", files)]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["x_1.mp4", "x_2.mp4"], ()),
        (["x_1.mp4", "x_2.mp4"], ["x", "x_1", "x_2"]),
        (["x1.mp4", "x2.mp4"], ["x"]),
        (["x/1.mp4", "x/2.mp4"], ()),
        (["x_part1.mp4", "x_part2.mp4"], ["x_part1", "x_part2"]),
        (["x_part2.mp4"], ()),
    ],
)
def test_nothing_is_joined_on_a_guess(tmp_path, files, names):
    assert [parts for _, parts in find(tmp_path, files, names)] == [[file] for file in files]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["x_1.mp4", "x_3.mp4"], "parts of 'x', the numbering lacks 2"),
        (["x_2.mp4"], "lacks 1"),
        (["x_1.mp4", "x_1.avi"], "1 is there twice"),
        (["x.mp4", "x_1.mp4"], "2 recordings are named 'x'"),
        (["a/x.mp4", "b/X.avi"], "2 recordings are named 'x'"),
        (["y.mp4", "Y.avi"], "2 recordings are named 'Y'"),
        (["x/VID002.mp4"], "lacks 1"),
        (["x/VID041.mp4", "x/VID043.mp4"], "parts of 'x'"),
        (["x/left1.mp4", "x/right2.mp4"], "parts of 'x'"),
        (["notes.txt"], "holds no video"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        find(tmp_path, files, ["x"])


def test_a_file_counts_once_and_a_missing_one_fails_alone(tmp_path):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    found = find_recordings([tmp_path, tmp_path / "a.mp4", tmp_path / "gone.mp4"])
    assert [recording.name for recording in found] == ["a", "gone"]


@pytest.mark.parametrize("rate", ["1/10", "1/3", "1", "5/2", "30"])
def test_steps_follow_the_rate_and_size(tmp_path, rate):
    recording = Recording("a", (write_clip(tmp_path / "a.mp4", 101, 10),))
    steps = list(recording.steps(float(Fraction(rate)), size=96))
    assert numbers_in(steps) == on_screen(101, 10, Fraction(rate))
    assert {step.shape for step in steps} == {(96, 96, 3)}


def test_a_folder_of_frames_serves_rates_up_to_one(tmp_path):
    recording = write_frames(tmp_path / "case", range(8))
    assert numbers_in(recording.steps(0.4)) == [0, 2, 5, 7]
    with pytest.raises(InputError, match="too few for a sample rate of 2"):
        recording.steps(2)


@pytest.mark.parametrize("options", [(0.09,), (31,), (float("nan"),), (1, 0), (1, 22.5)])
def test_a_senseless_rate_or_size_is_refused(tmp_path, options):
    with pytest.raises(InputError, match="must be"):
        Recording("a", (tmp_path / "a.mp4",)).steps(*options)


@pytest.mark.parametrize("names", [(), ("c1", "c2")])
@pytest.mark.parametrize("video", ["video.mp4", "VIDEO/movie.mp4", "VID001.mp4"])
@pytest.mark.parametrize("snapshot", ["IMG_1.jpg", "IMAGES/1.jpg", "snapshots 2/1.jpg"])
def test_a_folder_for_each_case_with_snapshots(tmp_path, video, snapshot, names):
    files = [f"{case}/{file}" for case in ("c1", "c2") for file in (video, snapshot)]
    assert find(tmp_path, files, names) == [("c1", [f"c1/{video}"]), ("c2", [f"c2/{video}"])]


def test_frames_beside_videos_are_a_case_only_under_a_name_of_their_own(tmp_path):
    files = ["c1.mp4", "c1/1.jpg", "c1_images/1.jpg", "c10/1.jpg", "liver/1.jpg"]
    assert find(tmp_path, files, ["liver"]) == [
        ("c1", ["c1.mp4"]),
        ("c10", ["c10"]),
        ("liver", ["liver"]),
    ]


@pytest.mark.parametrize("known", ["M\u00fcller", "Mu\u0308ller"])
@pytest.mark.parametrize("pattern", ["{}_{}.mp4", "{} part {}.mp4"])
def test_decomposed_names_join_and_match(tmp_path, known, pattern):
    files = [pattern.format("Mu\u0308ller", 1), pattern.format("M\u00fcller", 2)]
    assert find(tmp_path, files, [known]) == [("M\u00fcller", files)]


def test_a_dump_of_every_frame_must_state_its_rate(tmp_path):
    for number in range(110):
        wave = 128 + 100 * np.sin(np.arange(32) / 5 + number / 40)
        Image.fromarray(np.tile(wave, (32, 1)).astype(np.uint8)).save(tmp_path / f"{number}.png")
    recording = Recording("case", (tmp_path,))
    with pytest.raises(InputError, match=r"every frame of a video.*fps\.txt"):
        recording.duration_s()
    (tmp_path / "fps.txt").write_text("25\n")
    assert [file.stem for file in recording.files()] == ["0", "25", "50", "75", "100"]
    (tmp_path / "fps.txt").write_text("fast")
    with pytest.raises(InputError, match="one number"):
        recording.duration_s()


def test_real_frames_are_told_from_a_real_dump(tmp_path, real_data):
    video = real_data / "suturing" / "videos" / "Suturing_C001.mp4"
    for folder, fps in [(tmp_path / "seconds", 1), (tmp_path / "dump", 10)]:
        folder.mkdir()
        for number, frame in enumerate(Recording("a", (video,)).steps(fps, size=64)):
            Image.fromarray(frame).save(folder / f"{number}.bmp")
    assert Recording("a", (tmp_path / "seconds",)).duration_s() == 107
    with pytest.raises(InputError, match="every frame"):
        Recording("a", (tmp_path / "dump",)).duration_s()


def test_an_unreadable_image_is_a_missing_step(tmp_path, caplog):
    recording = write_frames(tmp_path / "case", range(3))
    (tmp_path / "case" / "1.png").write_bytes(b"")
    assert [step is None for step in recording.steps()] == [False, True, False]
    assert "1.png: cannot be read" in caplog.text and "00:00:01 to 00:00:02" in caplog.text
