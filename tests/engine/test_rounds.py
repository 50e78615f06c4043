"""Approved labels, from their tables to the next model."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmreswvl.annotations.approved import (
    HEADER,
    OUT_OF_BODY,
    Approval,
    read_approvals,
    withdraw_approval,
    write_approval,
)
from mmreswvl.cli import main
from mmreswvl.onboarding.study import Study

FOLDER = Path("study/approved")
HALVES = [("open", 0, 4), ("close", 4, 9)]


def approve(case, segments, began_as="nothing"):
    write_approval(FOLDER, Approval(case, segments, "=A; B", "2027-01-02T10:00:00+01:00", began_as))


@pytest.fixture
def train(project):
    Path("videos").mkdir()
    for number in range(1, 6):
        shutil.copy(project.data_root / "videos" / f"video0{number}.mp4", f"videos/c{number}.mp4")
    quick = [option for option in project.options() if option.startswith(("model", "stage1"))]
    quick += ["train_cfg.max_epochs=1", "stage1.train_cfg.max_epochs=1"]
    return lambda *options: main(["train", "study/config.py", "--cfg-options", *quick, *options])


def test_the_next_train_takes_approved_cases_and_keeps_the_test_and_the_model(
    project, train, capsys
):
    rows = [f"c{n},{p},{a},{b},{'abcc'[n - 1]}" for n in (1, 2, 3, 4) for p, a, b in HALVES]
    table = "\n".join(["video,phase,start_s,end_s,patient", *rows, "c1,camera outside,1,2,a"])
    Path("table.csv").write_text(table)
    flags = ["--recipe", "reswvl_o", "--train", "1", "--val", "2", "--test", "3"]
    assert main(["init", "videos", "table.csv", "--out", "study", *flags]) == 0
    assert train() == 0
    study = Study(Path("study"))
    assert study.scan().segments("c1") == [
        ("open", 0, 1),
        (OUT_OF_BODY, 1, 2),
        ("open", 2, 4),
        ("close", 4, 9),
    ]

    approve("c1", [("open", 0, 6), (OUT_OF_BODY, 6, 7), ("close", 7, 10)], "labels")
    approve("c3", [("open", 0, 2), ("close", 2, 7)], "prediction")
    approve("c4", HALVES)  # Of the test's patient.
    approve("c5", [("close", 0, 5)], "prediction")
    assert train("train_dataloader.batch_size=2", "stage1.train_dataloader.batch_size=2") == 1
    assert train() == 0
    assert "Not trained on, as their patient is held out: c4" in capsys.readouterr().out

    scores = json.loads(Path("study/run/scores.json").read_text())
    assert (scores["videos"], scores["began_as_predictions"]) == (["c3"], ["c3"])
    assert np.sum(scores["confusion_matrix"], 1).tolist() == [2, 5]
    first, second = study.rounds()
    assert (first["cases"], second["cases"]) == (1, 2)
    assert [round["held_out"]["began_as_predictions"] for round in (first, second)] == [0, 1]
    assert Path("table.csv").read_text() == table
    # The table's exclusion and the approval's both hold, in the one entry that c1 now has.
    entries = [sorted(entry.glob("*.jpg")) for entry in Path("study/cache/frames").iterdir()]
    black = [[k for k, p in enumerate(e) if not np.any(Image.open(p))] for e in entries]
    assert list(filter(None, black)) == [[1, 2, 6, 7]]

    assert "Epoch(train)" in project.logged()
    assert train() == 0
    assert "Epoch(train)" not in project.logged() and len(study.rounds()) == 2


def test_a_study_starts_without_labels(train, capsys):
    flags = ["--phases", "open", "close", "--recipe", "clip_frozen"]
    assert main(["init", "videos", "--out", "study", *flags]) == 0
    assert train("stage1=None") == 1
    assert "approve some" in capsys.readouterr().err
    for case in ("c1", "c2", "c3"):
        approve(case, HALVES)
    withdraw_approval(FOLDER, "c2")
    assert train("stage1=None") == 0
    assert json.loads(Path("study/run/scores.json").read_text())["folds"] == [["c1"], ["c3"]]
    approve("c2", HALVES)
    assert train("stage1=None") == 0
    assert [round["cases"] for round in Study(Path("study")).rounds()] == [2, 3]


def test_corrected_results_train_and_unchecked_ones_do_not(trained, train, capsys):
    assert main(["predict", str(trained.model), "videos", "--out", "results"]) == 0
    for case in ("c1", "c2"):
        rows = [f"{case},{phase},{start},{end}" for phase, start, end in HALVES]
        Path(f"results/{case}/segments.csv").write_text("\n".join([",".join(HEADER[:4]), *rows]))
    assert main(["init", "videos", "results", "--out", "study", "--recipe", "clip_frozen"]) == 0
    assert train("stage1=None") == 0
    scores = json.loads(Path("study/run/scores.json").read_text())
    assert scores["videos"] == scores["began_as_predictions"] == ["c1", "c2"]
    assert np.sum(scores["confusion_matrix"], 1).tolist() == [8, 10]

    shutil.copy("videos/c3.mp4", "videos/c1.mp4")  # Another patient's, under the same name.
    assert train("stage1=None", "overwrite=True") == 1
    assert "predicted from another video" in capsys.readouterr().err


@pytest.mark.parametrize("case", ["c1", "..", "=1+1", "a  b", "Mu\u0308ller.mp4"])
def test_an_approval_reads_back_and_no_earlier_one_is_lost(tmp_path, monkeypatch, case):
    monkeypatch.chdir(tmp_path)
    approve(case, HALVES)
    segments = [("-x", 0.2, 9), (OUT_OF_BODY, 10, 19), ("close", 20, 29)]
    approve(case, segments, "prediction")
    expected = {case: Approval(case, segments, "=A; B", "2027-01-02T10:00:00+01:00", "prediction")}
    assert read_approvals(FOLDER) == expected
    (path,), (earlier,) = FOLDER.glob("*.csv"), FOLDER.glob("earlier/*.csv")
    assert "open,0,4" in earlier.read_text("utf-8")

    rows = list(csv.reader(path.read_text("utf-8").splitlines()))
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [c.replace("0.2", "0,2") for c in r] for r in rows
        )
    assert read_approvals(FOLDER) == expected
