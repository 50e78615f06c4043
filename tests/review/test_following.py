"""The app keeps what it has read of a study, but only while that stays as it is."""

import random
import time

import pytest

from mmreswvl.annotations.approved import Approval, write_approval
from mmreswvl.onboarding.study import Study
from mmreswvl.review.desk import Desk
from mmreswvl.review.predicting import ModelOptions
from tests.annotations.fixtures import write, write_frames
from tests.review.conftest import init

HEADER = "phase,start_s,end_s\n"


@pytest.fixture
def desk(tmp_path):
    for name in "ab":
        write_frames(tmp_path / "videos" / name, 60)
        write(tmp_path / "labels" / name / "labels.csv", HEADER + "A,0,10\nB,10,50\noob,50,55")
    return Desk(Study(init(tmp_path, str(tmp_path / "labels"), "--no-crop")), ModelOptions())


def reopened(desk, name):
    desk.watcher.scan()
    return desk.open(desk.watcher.cases.recordings[name])


def test_a_table_and_an_approval_that_change_are_read_again(desk, tmp_path):
    assert reopened(desk, "a")["segments"][0] == ("A", 0, 10)
    as_read = desk.watcher.cases.data.as_read
    assert reopened(desk, "b") and desk.watcher.cases.data.as_read[0] is as_read[0]
    write(tmp_path / "labels" / "a" / "labels.csv", HEADER + "A,0,20\nB,20,50\noob,50,55")
    assert reopened(desk, "a")["segments"][0] == ("A", 0, 20)
    for phase in "AB":
        write_approval(desk.study.approved, Approval("a", [(phase, 0, 9)], "x", "now", "labels"))
        assert reopened(desk, "a")["segments"] == [(phase, 0, 9)]


def test_the_excluded_stretches_are_those_of_training(desk, tmp_path):
    rng = random.Random(0)
    for _ in range(10):
        starts = rng.sample(range(45), 5)
        rows = "".join(f"oob,{start},{start + rng.uniform(0.1, 12):.1f}\n" for start in starts)
        time.sleep(0.01)  # A file's time of change is that coarse.
        write(tmp_path / "labels" / "a" / "labels.csv", f"{HEADER}{rows}A,0,60")
        stretches = reopened(desk, "a")["excluded"]
        excluded_s = desk.watcher.cases.data.load("a").excluded_s
        assert [second for pair in stretches for second in range(*pair)] == sorted(excluded_s)
        assert not {start for start, _ in stretches} & {end for _, end in stretches}
