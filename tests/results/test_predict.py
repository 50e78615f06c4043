import json
import os

import numpy as np
import pytest

from mmreswvl import PhasePredictor
from mmreswvl.video.discovery import search_recordings
from tests.results.folders import (
    as_released,
    contents,
    durations,
    edit,
    listing,
    run,
    video,
    write_case,
)

OVERVIEW = ["durations.csv", "index.html"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "deep" / "out"


@pytest.mark.parametrize("name", ["segments.csv", "seconds.csv", "phases.vtt", "durations.csv"])
@pytest.mark.parametrize("has_record", [True, False])
def test_a_changed_file_keeps_its_case(tmp_path, out, name, has_record):
    file = video(tmp_path / "a.mp4")
    folder = write_case(out, file, (1, 2, 1))
    if not has_record:
        as_released(folder)
    (folder / name).write_bytes((folder / name).read_bytes().replace(b"Work", b"Access", 2))
    before = contents(folder)
    assert write_case(out, file, (2, 1, 1)) == folder
    assert contents(folder) == before


def test_a_second_call_replaces_only_what_nobody_changed(tmp_path, out, capsys):
    files = [video(tmp_path / f"{name}.mp4", first_number=ord(name)) for name in "abc"]
    assert run("predict", *files, "--out", out) == 0
    edit(out / "a", "Preparation,0,3", "ClippingCutting,3,4")
    as_released(out / "c")
    edited, released = contents(out / "a"), (out / "c" / "seconds.csv").read_bytes()
    (out / "b" / "notes.txt").write_text("mine")
    assert run("predict", *files, "--out", out, "--offline") == 0
    assert "segments.csv was changed" in capsys.readouterr().out
    assert contents(out / "a") == edited and (out / "b" / "notes.txt").read_text() == "mine"
    assert [file.read_bytes() for file in out.glob("c/earlier*/seconds.csv")] == [released]
    rows = durations(out)
    assert [row["mode"] for row in rows.values()] == ["online", "offline", "offline"]
    assert (rows["a"]["Preparation"], rows["a"]["edited"]) == ("3", "yes")


def test_a_file_saved_while_the_model_is_busy_stays(tmp_path, out, monkeypatch):
    file = video(tmp_path / "a.mp4")
    folder, predict = write_case(out, file, (1, 2, 1)), PhasePredictor.predict_each

    def slowly(*arguments):
        edit(folder, "Work,0,4")
        return predict(*arguments)

    monkeypatch.setattr(PhasePredictor, "predict_each", slowly)
    assert run("predict", file, "--out", out) == 0
    assert durations(out)["a"]["Work"] == "4"


@pytest.mark.parametrize("has_record", [True, False])
def test_another_recording_of_the_same_name_gets_its_own_folder(tmp_path, out, has_record):
    first = write_case(out, video(tmp_path / "p1/VID001.mp4"), (1, 2, 1))
    before = contents(first if has_record else as_released(first))
    other = video(tmp_path / "p2/VID001.mp4", first_number=50)
    assert [write_case(out, other, (2, 1, 1)).name for _ in range(2)] == ["p2_VID001"] * 2
    video(other, first_number=100)  # The next patient's card, at the same place.
    assert write_case(out, other, (2, 1, 1)).name.startswith("VID001_")
    assert contents(first) == before and len(listing(out)) == 3


@pytest.mark.parametrize("command", ["predict", "features"])
def test_no_name_or_fault_stops_another_case_or_leaves_out(tmp_path, out, command, capsys):
    videos = tmp_path / "videos"
    odd = [
        "...mp4",
        "....mp4",
        "index.html.mp4",
        "durations.csv.mp4",
        "a\nb.mp4",
        "L" * 250 + ".mp4",
    ]
    odd.append(os.fsdecode(b"caf\xe9.mp4"))
    plain = ["p1/x.mp4", "p1/y.mp4", "p2/x.mp4", "p2/z.mp4", "gap_part1.mp4", "gap_part3.mp4"]
    for number, name in enumerate(odd + plain):
        (videos / name).parent.mkdir(parents=True, exist_ok=True)
        video(tmp_path / "new.mp4", 1, number).rename(videos / name)
    (videos / "bad.mp4").write_text("no video")
    (tmp_path / "empty").mkdir()
    before = contents(tmp_path)
    given = [videos, videos / odd[0], videos / odd[1], tmp_path / "empty", tmp_path / "gone.mp4"]
    assert run(command, *given, "--out", out) == 1

    error = capsys.readouterr().err
    assert "4 problems" in error
    assert all(cause in error for cause in ("bad.mp4", "lacks 2", "holds no video", "gone.mp4"))
    assert {f: data for f, data in contents(tmp_path).items() if out not in f.parents} == before
    if command == "predict":
        names = set(durations(out))
        assert listing(out) == sorted([*names, *OVERVIEW])
    else:
        names = {file.stem for file in out.glob("*.npy")}
    assert len(names) == 11 and {"p1_x", "p2_x", "y", "z", "a b", "caf_"} <= names


def test_a_link_in_out_is_not_followed(tmp_path, out):
    file = video(tmp_path / "a.mp4")
    elsewhere = write_case(tmp_path / "other", file, (1, 2, 1))
    before = contents(elsewhere)
    out.mkdir(parents=True)
    (out / "a").symlink_to(elsewhere)
    assert write_case(out, file, (2, 1, 1)).name != "a" and contents(elsewhere) == before


def test_features_replace_only_their_own(tmp_path, out, capsys):
    first, second = (video(tmp_path / f"p{n}/x.mp4", first_number=50 * n) for n in (1, 2))
    assert [run("features", file, "--out", out) for file in (first, second, first)] == [0] * 3
    assert listing(out) == ["features.json", "p2_x.npy", "x.npy"]
    assert not np.array_equal(np.load(out / "x.npy"), np.load(out / "p2_x.npy"))
    np.save(out / "x.npy", [1])
    assert run("features", first, "--out", out) == 1
    assert "was changed" in capsys.readouterr().err and np.load(out / "x.npy") == [1]
    (tmp_path / "features.json").write_text("mine")
    assert run("features", first, "--out", tmp_path) == 1
    assert (tmp_path / "features.json").read_text() == "mine"


def test_parts_get_a_hint_and_one_flag_joins_them(tmp_path, out, capsys):
    for number, name in enumerate(["a_1", "a_2", "op7/VID001", "op7/VID002"]):
        video(tmp_path / f"videos/{name}.mp4", 2, 10 * number)
    assert run("predict", tmp_path / "videos", "--out", out) == 0
    hints = capsys.readouterr().err
    assert "a_1.mp4 to a_2.mp4 look like 2 parts" in hints and "--join" in hints
    assert run("predict", tmp_path / "videos", "--out", out, "--join") == 0
    assert "hint" not in capsys.readouterr().err
    rows = durations(out)
    assert rows["a"]["length_s"] == rows["op7"]["length_s"] == "4"
    assert "its video is also in op7" in rows["VID002"]["unusual"]
    record = json.loads((out / "op7/mmreswvl.json").read_text())
    assert record["parts"] == [f"../../../videos/op7/VID00{number}.mp4" for number in (1, 2)]


@pytest.mark.parametrize(
    ("files", "cases"),
    [
        (["x (1)", "x (2)", "y-001", "y-002", "z"], ["x", "y", "z"]),
        (["a/VIDEO/MVI_0041", "a/VIDEO/MVI_0042", "b/00000", "b/00001"], ["a", "b"]),
        (["p1/x_1", "p1/x_2", "p2/x_1", "p2/x_2"], ["p1", "p2"]),
        (["x_1", "x_3", "y"], ["y"]),
        (["video01", "video02", "case_1", "case_2", "chole1", "chole2"], None),
        (["2024-03-01", "2024-03-02", "LC_2041", "LC_2042", "1041", "1042"], None),
    ],
)
def test_what_looks_like_parts(tmp_path, files, cases):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.mp4").touch()
    joined = search_recordings([tmp_path], join=True)
    assert {recording.name for recording in joined.recordings} == set(cases or files)
    assert bool(joined.problems) == ("x_3" in files)
    assert bool(search_recordings([tmp_path]).unjoined) == bool(cases)
