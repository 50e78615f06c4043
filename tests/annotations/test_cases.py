"""The small files in cases/, each with a habit that is easy to misread."""

import csv
import json
from pathlib import Path

import pytest

from mmreswvl.annotations import OwnData
from mmreswvl.annotations.workbooks import read_sheets
from mmreswvl.cli import main
from tests.annotations.fixtures import read, refusal, write, write_frames, write_workbook

CASES = Path(__file__).parent / "cases"
TABLES = CASES / "tables"
OPTIONS = {
    "anvil": {},
    "boris_offset": {},
    "boris_project": {},
    "boris_tabular": {},
    "cataract101": {},
    "cholect50": {},
    "cvat": {"fps": 25},
    "elan_eaf": {},
    "elan_tab": {},
    "inclusive_ends": {"fps": 10},
    "jigsaws": {"fps": 30},
    "label_studio": {"fps": 25},
    "mstcn_groundtruth": {"fps": 15},
    "mstcn_results": {"fps": 15},
    "multibypass": {"track": "phases"},
    "one_ms_gap": {},
    "spaced_starts": {"time_unit": "mm:ss"},
    "via_json": {},
}


def expected_rows(name):
    with (CASES / "annotations" / f"{name}.expected.csv").open() as file:
        return [(v, phase, float(a), float(b)) for v, phase, a, b in list(csv.reader(file))[1:]]


@pytest.mark.parametrize("name", OPTIONS)
def test_each_format_gives_the_expected_intervals(tmp_path, name):
    rows = expected_rows(name)
    video, seconds = rows[0][0], 6 if name.startswith("mstcn") else 60
    write_frames(tmp_path / video, seconds)
    data = OwnData(tmp_path, None, {"path": CASES / "annotations" / name, **OPTIONS[name]})
    assert [data.phases[n] if n >= 0 else None for n in data.load(video, 25).labels] == [
        next((phase for _, phase, start, end in rows if start <= step / 25 < end), None)
        for step in range(25 * seconds)
    ]


@pytest.mark.parametrize(
    ("name", "sides", "flags"),
    [
        ("five_fps", ("labels", "predictions"), ["--fps", "5"]),
        ("surgformer", ("phase_annotations", "prediction"), []),
    ],
)
def test_others_predictions_are_scored_at_the_right_rate(tmp_path, monkeypatch, name, sides, flags):
    monkeypatch.setattr("mmreswvl.reports.write_report", lambda *_: None)
    folders = [str(CASES / "annotations" / name / side) for side in sides]
    assert not main(["evaluate", *folders, "--dataset=cholec80", f"--out={tmp_path}", *flags])
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert (scores["videos"], scores["accuracy"]["mean"]) == (["video41"], 100)
    seconds = [row[at] for at, row in enumerate(scores["confusion_matrix"][:3])]
    assert seconds == [end - start for _, _, start, end in expected_rows(name)]


def test_valid_utf8_is_always_utf8():
    assert read(TABLES / "utf8.csv", ["Prep", "準備", "Close"])["case1"] == "A" * 20 + "B" * 30


def test_ends_do_not_vanish_for_one_bad_cell(tmp_path):
    assert "line 8: finish '?' is not a time" in refusal(read, TABLES / "finish.csv")
    content = (TABLES / "finish.csv").read_text().replace("finish", "bis")
    for start in ("start", "time"):
        path = write(tmp_path / "t.csv", content.replace("start", start))
        assert "give --end-column 4" in refusal(read, path)


def test_an_ignored_event_leaves_its_phase_whole(tmp_path):
    assert read(TABLES / "starts_event.csv", ignore="bleeding")["case01"] == "A" * 20 + "B" * 25
    rows = "phase,start_s\nA,0\nblood,0\npause,2\nout,3\nblood,4\nB,7\ndone,9\n"
    options = {"ignore": ["blood", "pause", "done"], "exclude": "out"}
    assert read(write(tmp_path / "v.csv", rows), **options) == {"v": "AA.xxxxxB"}


def test_no_sheet_is_passed_over_in_silence(tmp_path, caplog):
    assert "sheet 'more': holds times" in refusal(read, TABLES / "second_sheet.xlsx")
    table = [["phase", "start_s", "end_s"], ["A", 0, 1]]
    assert read(write_workbook(tmp_path / "v.xlsx", Times=table, Notes=[["Ask"]])) == {"v": "A"}
    assert "sheet 'Notes': holds no table" in caplog.text


def test_minutes_and_seconds_that_a_spreadsheet_took_for_hours():
    labels = read(TABLES / "typed_mmss.xlsx", time_unit="mm:ss")["c1"]
    assert (labels.index("B"), labels.index("C")) == (750, 1510)


def test_a_stray_cell_is_not_held_with_all_the_cells_before_it():
    [sheet] = read_sheets(TABLES / "stray_IV.xlsx").values()
    assert sum(map(len, sheet.values())) == 84
    assert sheet[2] == ["case01", "Access", "0:00:00", "0:00:20"]


@pytest.mark.parametrize("flags", [{}, {"start_column": 3, "end_column": 4, "phase_column": 5}])
def test_elans_label_is_the_last_column_of_one_tier(flags):
    phases, labels = ["Prep", "Dissect", "Close"], "A" * 20 + "B" * 30 + "C" * 20
    assert read(TABLES / "elan_one_format", phases, **flags)["case1"] == labels
    assert "'phase', 'tool'" in refusal(read, TABLES / "elan_tiers", phases, **flags)
    assert read(TABLES / "elan_tiers", phases, track="phase", **flags)["case1"] == labels


@pytest.mark.parametrize(
    ("text", "options", "labels"),
    [
        ("phase,start,end\nA,0:00:00,0:00:01\nB,0:00:02,0:00:03", {}, "AABB"),
        ("phase,start_s,end_s\nA,0,1\nB,2,3", {"ends": "exclusive"}, "A.B"),
        ("phase,start_s,end_s\nA,0,1", {"ends": "inclusive"}, "AA"),
        ("phase,start_s,end_s\nA,0,1\nB,1,2\nC,3,4", {}, "AB.C"),
        ("phase,start_frame,end_frame\nA,0,1\nB,2,3", {"fps": 1}, "AABB"),
        ("phase,start_s,end_s\nA,0,4\nB,0.5,1\nC,1.04,3", {}, "ABCA"),
        ("0:00:00 - 0:00:02 A\n0:00:02 - 0:00:03 B", {}, "AAB"),
        ("0:00:00 - A\n0:00:02 - B\n0:00:04 - C", {}, "AABB"),
    ],
)
def test_no_time_is_lost_to_a_convention(tmp_path, text, options, labels):
    assert read(write(tmp_path / "v.txt", text), **options) == {"v": labels}


@pytest.mark.parametrize("text", ["0,A,first\n25,B\n50,B", "A,0,2\nphase,start_s,end_s\nB,2,4"])
def test_a_row_above_the_table_is_not_dropped(tmp_path, text):
    assert "line 1: looks like a row of data" in refusal(read, write(tmp_path / "v.csv", text))
