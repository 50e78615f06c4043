"""The three layouts, and what is checked before the first epoch."""

import logging

import numpy as np
import pytest

from mmreswvl.annotations import BENCHMARKS, load_splits
from tests.annotations.fixtures import refusal, spelled, write, write_frames, write_rows
from tests.video.clips import write_clip

CHOLEC80 = BENCHMARKS["cholec80"]
# The phase changes at frames 25 and 51, so a reading that is off by one frame shows.
FRAMES = np.repeat([0, 1, 2], [25, 26, 49])
LABELS = "ABBC"


def write_cholec80(root, number, frames=FRAMES, seconds=4):
    write_frames(root / "frames" / f"video{number:02d}", seconds)
    path = root / "phase_annotations" / f"video{number:02d}-phase.txt"
    return write_rows(path, np.array(CHOLEC80.phases)[frames])


def load(root, dataset="cholec80", **splits):
    loaded = load_splits(BENCHMARKS[dataset].at(root), splits, splits)
    return {case.name: spelled(case.labels) for cases in loaded.values() for case in cases}


def test_cholec80_prefers_the_video_to_extracted_frames(tmp_path):
    write_cholec80(tmp_path, 1)
    assert load(tmp_path, train=[1]) == {"video01": LABELS}
    video = write_clip(tmp_path / "videos" / "video01.mp4", 100)
    case = CHOLEC80.at(tmp_path).load("video01")
    assert (case.recording.parts, spelled(case.labels)) == ((video,), LABELS)


def test_autolaparo_counts_seconds_and_phases_from_1(tmp_path):
    write_clip(tmp_path / "videos" / "03.mp4", 100)
    write_rows(tmp_path / "labels" / "label_03.txt", [2, 2, 3, 7], range(1, 5))
    assert load(tmp_path, "autolaparo", train=[3]) == {"03": "BBCG"}
    write_rows(tmp_path / "labels" / "label_03.txt", [2, 0, 3, 4], range(1, 5))
    assert "line 3: phase 0 is out of range" in refusal(load, tmp_path, "autolaparo", train=[3])


def test_m2cai16_keeps_its_two_first_videos_apart(tmp_path):
    benchmark = BENCHMARKS["m2cai16"]
    stems = ["train_dataset/workflow_video_01", "test_dataset/test_workflow_video_01"]
    for shift, stem in enumerate(stems):
        write_clip(tmp_path / f"{stem}.mp4", 100)
        write_rows(tmp_path / f"{stem}.txt", np.array(benchmark.phases)[FRAMES + shift])
    found = load(tmp_path, "m2cai16", train=[1], test=benchmark.splits["test"][:1])
    assert found == {"workflow_video_01": LABELS, "test_workflow_video_01": "BCCD"}


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("cholec80", [32, 8, 40]), ("autolaparo", [10, 4, 7]), ("m2cai16", [20, 7, 14])],
)
def test_the_papers_splits_are_disjoint(name, sizes):
    benchmark = BENCHMARKS[name]
    splits = [set(map(benchmark.name_of, videos)) for videos in benchmark.splits.values()]
    assert list(map(len, splits)) == sizes
    assert len(set().union(*splits)) == sum(sizes)


@pytest.mark.parametrize("split", [4, "4", "video04", ["Video04.mp4"], (4,), range(4, 5), "4-4"])
def test_a_split_as_a_command_line_gives_it(tmp_path, split):
    write_cholec80(tmp_path, 4)
    assert load(tmp_path, val=split) == {"video04": LABELS}


@pytest.mark.parametrize(("seconds", "labels"), [(2, "AB"), (6, "ABBC..")])
def test_a_small_difference_in_length_is_accepted_and_logged(tmp_path, caplog, seconds, labels):
    write_cholec80(tmp_path, 1, seconds=seconds)
    with caplog.at_level(logging.INFO, "mmreswvl"):
        assert load(tmp_path, train=[1]) == {"video01": labels}
    assert f"lasts {seconds}.00 s; accepted" in caplog.text


def test_a_missing_folder_shows_the_layout_once(tmp_path):
    message = refusal(load, tmp_path / "absent", **CHOLEC80.splits)
    assert message.count("no such folder") == 1
    assert "phase_annotations/video01-phase.txt" in message


def test_all_problems_are_listed_together(tmp_path):
    files = {number: write_cholec80(tmp_path, number) for number in range(1, 6)}
    write(files[2], files[2].read_text().replace("\n30\tCalot", "\n30\tCarrot"))
    write(tmp_path / "videos" / "video03.mp4", "not a video")
    files[4].unlink()
    write(files[5], "Frame\tPhase\n0\tPreparation\n900\tClippingCutting\n")
    write_cholec80(tmp_path, 6, seconds=7)
    write_rows(files[1].with_name("video07-phase.txt"), ["Preparation"] * 50)
    message = refusal(load, tmp_path, train=[1, 2, 3, 4, 5, 6, 7, 7, "x"], val=[], test=["video01"])
    causes = [
        "video02-phase.txt, line 32: unknown phase 'CarrotTriangleDissection'",
        "video03.mp4: ",
        "video04-phase.txt: the label file is missing",
        "video05-phase.txt: is not one video's labels",
        "the labels of video06 last 4.00 s",
        "video07.mp4: the video is missing",
        "video07 is in splits.train 2 times",
        "'x' is not a video of cholec80",
        "video01 is in both splits.train and splits.test",
        "splits.val is empty",
    ]
    assert [cause for cause in causes if cause not in message] == []
    assert message.startswith(f"{len(causes)} problems")


def test_a_split_that_is_not_wanted_is_not_read_but_may_not_leak(tmp_path):
    write_cholec80(tmp_path, 1)
    source = CHOLEC80.at(tmp_path)
    assert list(load_splits(source, {"train": [2], "val": [], "test": [1]}, ["test"])) == ["test"]
    assert "in both" in refusal(load_splits, source, {"train": [1], "test": [1]}, ["test"])


def test_a_higher_rate_reads_the_frames_between_the_seconds(tmp_path):
    write_cholec80(tmp_path, 1)
    for rate in (5, 25):
        [case] = load_splits(CHOLEC80.at(tmp_path), {"train": 1}, ["train"], rate)["train"]
        assert case.labels.tolist() == FRAMES[:: 25 // rate].tolist()
    assert "from 0.1 to 30" in refusal(load_splits, CHOLEC80.at(tmp_path), {}, [], 0)
