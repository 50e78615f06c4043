"""Tables as people save them give the labels of the clean file, or a message with the cause."""

import datetime
import unicodedata

import openpyxl
import pytest

from mmreswvl.annotations import files
from tests.annotations.fixtures import read, refusal, write, write_workbook

NAMES = ("Préparation", "Calot triangle", "Closure")
HEADER = "video,phase,start_s,end_s\n"
ROWS = [
    "case1,Préparation,0,2.5\n",
    "case1,Calot triangle,2.5,6\n",
    "case1,Closure,8,10\n",
    "case2,Closure,1,4\n",
]
CLEAN = HEADER + "".join(ROWS)
LABELS = {"case1": "AAABBB..CC", "case2": ".CCC"}

VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr and a title": ("Title\n\n" + CLEAN).replace("\n", "\r"),
    "a quoted title of two lines": '"Phases,\nstart, end",,,\n,,,\n' + CLEAN,
    "excel's separator line": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("Calot t", "Calot \xa0t"),
    "trailing delimiters": HEADER + "".join(ROWS).replace("\n", ",,\n"),
    "all quoted": "".join('"' + '","'.join(row.split(",")) + '"\n' for row in CLEAN.splitlines()),
    "letter case": HEADER.upper() + "".join(ROWS).replace("case1,Closure", "CASE1,closure"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "out of order": HEADER + "".join(reversed(ROWS)),
    "a repeated row": CLEAN + ROWS[0],
    "joined files": HEADER + HEADER.join(ROWS),
    "file names": CLEAN.replace("case1", "case1.mp4").replace("case2", r"D:\OR 2\case2.MOV"),
    "headers in words": CLEAN.replace("start_s,end_s", "Start time (seconds),End time [s]"),
    "more columns": "".join(f"{n},{row},a note\n" for n, row in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_like_the_clean_file(tmp_path, variant):
    assert read(write(tmp_path / "t.csv", VARIANTS[variant]), NAMES) == LABELS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert read(write(tmp_path / "t.csv", CLEAN, encoding), NAMES) == LABELS


def test_a_named_code_page(tmp_path):
    path = write(tmp_path / "t.csv", HEADER + "v,Шов,0,2\n", "cp1251")
    assert read(path, ["Шов"], encoding="cp1251") == {"v": "AA"}


@pytest.mark.parametrize(
    ("header", "start", "end", "options", "seconds"),
    [
        ("start_ms;end_ms", "1500", "4000", {}, (2, 4)),
        ("StartMs;End", "1500", "4000", {}, (2, 4)),
        ("Start;End", "0:00:01,5", "01:00:04", {}, (2, 3604)),
        ("Start;End", "59:58", "1:00:04", {}, (3598, 3604)),
        ("Start;End", "00:01.5", "01:04", {}, (2, 64)),
        ("Start (mm:ss);End (mm:ss)", "0:02", "75:00", {}, (2, 4500)),
        ("Start;End", "0:02", "1:04", {"time_unit": "hh:mm"}, (120, 3840)),
        ("Start;End", "1,5", "2", {"time_unit": "min"}, (90, 120)),
        ("Start;End", "1500 ms", "4 s", {}, (2, 4)),
        ("start_frame;end_frame", "30", "2997", {"fps": 29.97}, (2, 100)),
        ("start_frame;end_frame", "50", "1.000", {"fps": 25}, (2, 40)),
        ("start_s;duration_s", "2", "3", {}, (2, 5)),
        ("start_s;end_s", "1,500", "4,250", {}, (2, 5)),
        ("start_s;end_s", "1.500", "1.600,5", {}, (1500, 1601)),
        ("start_s;end_s", "900", "1.080", {"decimal": ","}, (900, 1080)),
        ("start_ms;end_ms", "13.301", "1.371.912", {}, (14, 1372)),
        ("start_s;end_s", "900", "1\xa0080", {}, (900, 1080)),
    ],
)
def test_times(tmp_path, header, start, end, options, seconds):
    path = write(tmp_path / "v.csv", f"phase;{header}\nA;{start};{end}\n")
    assert read(path, **options) == {"v": ("." * seconds[0]).ljust(seconds[1], "A")}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("phase;Start;End\nA;0;90", "line 2: End '90' has no unit"),
        ("phase;Start;End\nA;0:00;12:30", "--time-unit mm:ss or --time-unit hh:mm"),
        ("phase;Start;End\nA;0:05:30;0:12", "line 2: End '0:12' could be minutes and seconds"),
        ("phase;start_s;end_s\nA;900;1.080", "line 2: end_s '1.080' could have three decimals"),
        ("phase;start_frame;end_frame\nA;0;90", "give --fps"),
        ("phase;start_s;Ende\nA;0;90", "give --end-column 3"),
        ("phase;label;start_s\nA;B;0", "choose with --phase-column"),
        ("time_s;phase;Status\n0;A;START\n9;A;STOP", "separate START and STOP rows"),
        ("Title\n\nphase;start_s;end_s\n\nA;9;3", "line 5: the end lies before the start"),
        ("phase;start_s;end_s\nA;-1;3", "line 2: start_s '-1' is negative"),
        ("phase;start_s;end_s\nA;0;", "line 2: end_s is empty"),
        ("phase;start_s;end_s\nA;0;inf", "line 2: end_s 'inf' is not a time"),
        ("phase;start_s;end_s\n;0;3", "line 2: the phase is empty"),
        ("frame;phase\n0;\n25;", "line 2: the phase is empty"),
        ("phase;start_s;end_s\nD;0;3", "line 2: unknown phase 'D'"),
        ("phase,start_s,end_s\nA,0,3\nB,3,5,7,5", "line 3: has more than the table's 3 cells"),
        ('phase,start_s,end_s\n"A,0,3\nB,3,5', "a quotation mark is never closed"),
        (HEADER + "v,A,0,3\n,B,3,5", "line 3: the video is empty"),
        ("phase;start_s\nA;0\nB;0", "lines 2 and 3: 'A' and 'B' start at the same time"),
        ("phase;start_s;end_s\nA;0;1371912", "line 2: 1,371,912 s is beyond the limit of 24 h"),
        ("Fall;Schritt;von\nv;A;0", "the nearest is ['Fall', 'Schritt', 'von']"),
        (HEADER + "v,A\0,0,3", "line 2: holds a NUL byte"),
        ("phase;start_s;end_s\nA;0;3\nB;3;5\nTotal;3;8", "line 4: is a row of totals"),
        ("start_s;end_s\n0;3\n3;5", "no row names a phase column"),
        (HEADER, "is empty below its header"),
        ("", "is empty"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, text, cause):
    path = write(tmp_path / "v.csv", text)
    message = refusal(read, path)
    assert cause in message
    assert str(path) in message


def test_bad_rows_are_listed_together(tmp_path):
    message = refusal(read, write(tmp_path / "t.csv", HEADER + "v,A,?,3\nv,B,3,5\nw,A,0,soon\n"))
    assert "line 2: start_s '?'" in message
    assert "line 4: end_s 'soon'" in message


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_ROWS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 3)
    assert "the limit of" in refusal(read, write(tmp_path / "t.csv", CLEAN), NAMES)


def test_a_boris_export(tmp_path):
    text = (
        "Observation id\tMedia file\tFPS\tBehavior\tStart (s)\tStop (s)\tDuration (s)\n"
        "first look\tC:/op/v.mp4\t25.0\tA\t0.000\t1.520\t1.520\n"
        "first look\tC:/op/v.mp4\t25.0\tB\t1.520\t4.000\t2.480\n"
    )
    path = write(tmp_path / "t.tsv", text)
    assert read(path, video_column="media file", phase_column="Behavior") == {"v": "AABB"}


def test_elan_exports(tmp_path):
    rows = "phases\t\t00:00:01.520\t1.52\t1520\t00:00:04.000\t4.0\t4000\tB\n"
    forms = ["hh:mm:ss.ms", "ss.msec", "msec"]
    times = [f"{end} Time - {form}" for end in ("Begin", "End") for form in forms]
    named = write(tmp_path / "v.txt", "\t".join(["Tier", "Participant", *times, "Step\n"]) + rows)
    assert read(named, phase_column="Step") == {"v": "..BB"}
    bare = write(tmp_path / "v.txt", rows)
    assert read(bare, start_column="3", end_column="6", phase_column="9") == {"v": "..BB"}


@pytest.mark.parametrize("header", ["video,start_s,end_s,duration_s,phase", "Fall,von,bis,s,Teil"])
def test_a_table_in_elans_order_under_another_header_is_a_plain_one(tmp_path, header):
    path = write(tmp_path / "t.csv", f"{header}\nv,0,1,1,A\nv,1,3,2,B\nv,3,4,1,C\n")
    video, start, end, _, phase = header.split(",")
    columns = {"video_column": video, "start_column": start, "end_column": end}
    assert read(path, phase_column=phase, time_unit="s", **columns) == {"v": "ABBC"}


def test_a_workbook_with_time_cells_beside_its_notes(tmp_path):
    rows = [
        ["Phases"],
        [],
        [None, "Case", "Phase", "Start", "End"],
        [None, 7, "A", datetime.time(0, 0, 0), datetime.timedelta(seconds=1.5)],
        [],
        [None, 7.0, "B ", "0:00:03", datetime.time(0, 0, 5)],
    ]
    path = write_workbook(tmp_path / "t.xlsx", Notes=[["Ask about case 7"]], Times=rows)
    assert read(path) == {"7": "AA.BB"}


def test_a_point_is_decimal_in_a_number_cell_and_between_commas(tmp_path):
    assert read(write(tmp_path / "v.csv", "phase,start_s,end_s\nA,1,2.125")) == {"v": ".AA"}
    rows = [["phase", "start_s", "end_s"], ["A", 1, 2.125]]
    assert read(write_workbook(tmp_path / "v.xlsx", Sheet=rows)) == {"v": ".AA"}


def test_a_time_cell_that_shows_no_seconds_is_not_taken_for_hours(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["phase", "start", "end"])
    book.active.append(["A", 0, datetime.time(0, 4)])
    book.active["C2"].number_format = "h:mm"
    book.save(tmp_path / "v.xlsx")
    assert "row 2: end '0:04' could be" in refusal(read, tmp_path / "v.xlsx")
    assert read(tmp_path / "v.xlsx", time_unit="mm:ss") == {"v": "AAAA"}


def test_sheets_are_videos_unless_they_name_them(tmp_path):
    header = ["phase", "start_s", "end_s"]
    path = write_workbook(tmp_path / "t.xlsx", v=[header, ["A", 0, 1]], w=[header, ["B", 0, 2]])
    assert read(path) == {"v": "A", "w": "BB"}
    raters = {name: [["video", *header], ["v", name, 0, 1]] for name in "AB"}
    write_workbook(path, **raters)
    assert "choose with --sheet" in refusal(read, path)
    assert read(path, sheet="B") == {"v": "B"}


@pytest.mark.parametrize(("name", "cause"), [("t.xlsx", "not a zip"), ("t.xls", "save it as xlsx")])
def test_spreadsheets_that_cannot_be_read(tmp_path, name, cause):
    assert cause in refusal(read, write(tmp_path / name, CLEAN))
