"""A user's recordings with their tables."""

import math
import random
from fractions import Fraction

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
    options = {
        "exclude": "out" if ",out" in text else None,
        "ignore": "end" if ",end," in text else None,
    }
    assert load(tmp_path, text, ["case01"], **options) == [labels]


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
        ({"exlude": ["out"]}, "no option 'exlude'; did you mean exclude?"),
        ({"exclude": ["Aa"]}, "has no label 'Aa'; did you mean 'A'?"),
        ({"ignore": "bleeding"}, "has no label 'bleeding'"),
        ({"rename": {"Aa": "B"}}, "has no label 'Aa'"),
        ({"exclude": {"A": 1}}, "annotations.exclude is {'A': 1}, but must be a list"),
        ({"exclude": True}, "must be a list"),
        ({"ignore": [["A"]]}, "must be a list"),
        ({"rename": ["A", "B"]}, "must be a mapping"),
        ({"sheet": ["one"]}, "must be one name"),
        ({"encoding": "utf9"}, "annotations.encoding is 'utf9'"),
        ({"fps": "25"}, "must be a number"),
        ({"path": 3}, "needs a path"),
        ({"overlap": "first"}, "must be one of"),
        ({"end_column": "Ende"}, "along with 'Ende'"),
    ],
)
def test_a_mistake_in_the_config_is_not_passed_over(tmp_path, options, cause):
    write_frames(tmp_path / "videos" / "v", 3)
    assert cause in refusal(load, tmp_path, HEADER + "v,A,0,3", ["v"], **options)


def own_data(folder, rows, names, seconds=3, header=HEADER, **options):
    for name in names:
        write_frames(folder / "videos" / name, seconds)
    path = write(folder / "t.csv", header + "\n".join(rows))
    return OwnData(folder / "videos", PHASES, {"path": path, **options})


def test_splits_take_ranges_unless_a_case_is_named_so(tmp_path):
    names = ["case1", "case2", "case3", "case5", "2-3"]
    data = own_data(tmp_path, [f"{name},A,0,3" for name in names], names)

    def train(split):
        loaded = load_splits(data, {"train": split, "test": ""}, ["train", "test"])
        assert loaded["test"] == []
        return [case.name for case in loaded["train"]]

    assert train("1-3") == names[:3]
    assert train(["1-2", 5]) == ["case1", "case2", "case5"]
    assert train("2-3") == ["2-3"]
    assert "4 is not the name of a case" in refusal(train, "1-5")
    assert "runs backwards" in refusal(train, "3-1")
    assert "beyond the limit" in refusal(train, "1-99999999999999")
    assert "splits.train is empty" in refusal(train, "")


@pytest.mark.parametrize("rate", [0.1, 0.3, 1, 2.5, 5, 30000 / 1001, 30])
def test_each_step_has_the_label_at_its_time(tmp_path, rate):
    rng, exact = random.Random(rate), Fraction(rate).limit_denominator(1000)
    change, out = rng.randrange(1, 600), rng.randrange(1, 500)
    rows = [f"v,A,0,{change}", f"v,B,{change},630", f"v,out,{out},{out + 40}"]
    header = "video,phase,start_frame,end_frame\n"
    case = own_data(tmp_path, rows, "v", 21, header, exclude="out", fps=30).load("v", rate)
    assert case.excluded_s == set(range(out // 30, math.ceil((out + 40) / 30) + 1))
    times = [step / exact for step in range(math.ceil(21 * exact))]
    assert spelled(case.labels) == "".join(
        "x" if int(time) in case.excluded_s else "AB"[30 * time >= change] for time in times
    )


def test_exclusions_need_neither_a_sound_video_nor_sound_labels(tmp_path):
    write(tmp_path / "videos" / "broken.mp4", "not a video")
    rows = ["broken,typo,0", "broken,away,1.5", "broken,A,3", "clean,A,0", "late,out,2", "x,out,0"]
    options = {"exclude": "out", "rename": {"away": "out"}}
    data = own_data(tmp_path, rows, ["clean", "late"], 4, "video,phase,start_s\n", **options)
    found = {recording.name: set().union(*seconds) for recording, seconds in data.exclusions()}
    assert found == {"broken": {1, 2, 3}, "late": set(range(2, 24 * 3600))}
    assert data.load("late", 5).excluded_s == {2, 3}


def test_cases_that_must_stay_together(tmp_path):
    rows = ["a,A,0,3,p", "b,A,0,3,P", "c_part1,A,0,3,", "c_part2,A,0,3,", "p,A,0,3,"]
    names = [row.split(",")[0] for row in rows]
    data = own_data(tmp_path, rows, names, header="video,phase,start_s,end_s,patient\n")
    groups = list(map(data.patient_of, names))
    assert list(map(groups.index, groups)) == [0, 0, 2, 2, 4]


@pytest.mark.parametrize(
    ("labelled", "videos", "found"),
    [
        ("269", ["case_269", "case_26"], "case_269"),
        ("1", ["video_01", "video_10"], "video_01"),
        ("video-41", ["video41", "video4-1"], "video41"),
        ("case_7", ["7", "70"], "7"),
        ("M\u00fcller-1", ["Mu\u0308ller_01"], "Mu\u0308ller_01"),
        ("1", ["left1", "right1"], None),
        ("case1", ["video1"], None),
        ("1", ["case1_2"], None),
    ],
)
def test_a_name_is_matched_only_where_one_video_fits(tmp_path, labelled, videos, found):
    data = own_data(tmp_path, [f"{labelled},A,0,3"], videos)
    assert list(data.tracks) == [found or labelled]


def test_labels_can_be_had_without_any_video(tmp_path):
    data = OwnData(None, PHASES, {"path": write(tmp_path / "t.csv", HEADER + "case1,B,1,2")})
    assert spelled(data.labels_of(data.name_of(1), 2).labels) == "..BB"
