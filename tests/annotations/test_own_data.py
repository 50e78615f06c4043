"""A user's recordings with their tables."""

import pytest

from mmreswvl.annotations import OwnData, load_splits
from tests.annotations.fixtures import PHASES, refusal, spelled, write, write_frames
from tests.video.clips import write_clip

HEADER = "video,phase,start_s,end_s\n"


def load(folder, text, train, **options):
    path = str(write(folder / "t.csv", text))
    data = OwnData(folder / "videos", PHASES, {"path": path, **options})
    return [spelled(c.labels) for c in load_splits(data, {"train": train}, ["train"])["train"]]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (HEADER + "case01,A,1,3", ".AA....."),
        (HEADER + "CASE1.mp4,A,0,9.5", "AAAAAAAA"),
        (HEADER + "case01,A,0,3\ncase01,out,3,4", "AAAxx..."),
        ("video,phase,start_s\ncase01,B,4\ncase01,A,1", ".AAABBBB"),
        ("video,phase,time_s\ncase01,A,0\ncase01,B,2\ncase01,end,6", "AABBBB.."),
        ("video,phase,start_s\ncase01,A,0\ncase01,out,3", "AAAxxxxx"),
        ("video,time_s,phase\n" + "\n".join(f"case01,{t},A" for t in range(7)), "AAAAAAA."),
        ("video,time_s,phase\n" + "\n".join(f"case01,{t},out" for t in range(6)), "xxxxxxxx"),
    ],
)
def test_labels_get_the_recordings_length(tmp_path, text, labels):
    write_frames(tmp_path / "videos" / "case01", 8)
    assert load(tmp_path, text, ["case01"], exclude=["out"], ignore=["end"]) == [labels]


def test_numbered_files_share_one_time_axis(tmp_path):
    for part in (1, 2):
        write_clip(tmp_path / "videos" / f"case_{part}.mp4", 15, rate=5)
    assert load(tmp_path, HEADER + "case,A,0,4\ncase,B,4,6", "case") == ["AAAABB"]
    assert load(tmp_path, HEADER + "case_1,A,0,3\ncase_2,B,0,3", [2, 1]) == ["BBB", "AAA"]


def test_problems_of_all_cases_are_listed_together(tmp_path):
    for name in ("long", "typo", "bare"):
        write_frames(tmp_path / "videos" / name, 3)
    text = HEADER + "long,A,0,6\ntypo,D,0,3\nlost,A,0,3"
    message = refusal(load, tmp_path, text, ["long", "typo", "bare", "lost", "other"])
    causes = [
        "the labels of long last 6.00 s",
        "line 3: unknown phase 'D'",
        "has no labels for",
        "holds no video named 'lost'",
        "'other' is not the name of a case",
    ]
    assert [cause for cause in causes if cause not in message] == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exlude": ["out"]}, "no option 'exlude'"),
        ({"overlap": "first"}, "must be one of"),
        ({"end_column": "Ende"}, "along with 'Ende'"),
    ],
)
def test_a_mistake_in_the_config_is_not_passed_over(tmp_path, options, cause):
    write_frames(tmp_path / "videos" / "v", 3)
    assert cause in refusal(load, tmp_path, HEADER + "v,A,0,3", ["v"], **options)
