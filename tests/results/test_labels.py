import json

import numpy as np
import openpyxl
import pytest

from mmreswvl.annotations import OwnData
from mmreswvl.annotations.predicted import refuse_other_recording
from mmreswvl.cli import main
from mmreswvl.errors import InputError
from mmreswvl.video import Recording
from tests.results.folders import PHASES, as_released, edit, video, write_case

CORRECTED = ["Access,0,1", "Work,1,5", "Closure,5,6"]


@pytest.fixture(params=["with a record", "as released"])
def results(tmp_path, request):
    """Three cases whose phases last 2 s each."""
    for number, name in enumerate(["007", "b", "c"]):
        file = video(tmp_path / f"videos/{name}.mp4", 6, 40 * number)
        folder = write_case(
            tmp_path / "results", file, (2, 2, 2), "offline" if number else "online"
        )
        if request.param == "as released":
            as_released(folder)
    (tmp_path / "results/durations.csv").write_text("video,Access\n")
    return tmp_path / "results"


def labels_in(path, **options):
    data = OwnData(None, PHASES, {"path": path, **options})
    assert all(track.began_as_prediction for track in data.tracks.values())
    return {name: "".join(map(str, data.labels_of(name).labels)) for name in data.tracks}


def test_only_edited_or_accepted_cases_are_labels(results, caplog):
    for path in (results, results / "b", results / "b/segments.csv", results / "b/seconds.csv"):
        with pytest.raises(InputError, match=r"nobody has edited.*--accept-predictions"):
            labels_in(path)
    edit(results / "b", *CORRECTED)
    for path in (results / "b", results / "b/segments.csv", results, results.parent):
        assert labels_in(path, time_unit="ms") == {"b": "011112"}
    assert "nobody has edited: 007, c" in caplog.text
    assert labels_in(results, accept_predictions=[7]) == {"007": "001122", "b": "011112"}
    assert list(labels_in(results, accept_predictions=True)) == ["007", "b", "c"]
    with pytest.raises(InputError, match="no case is named d"):
        labels_in(results, accept_predictions="d")


@pytest.mark.parametrize("is_edited", [True, False])
@pytest.mark.parametrize("form", ["semicolons", "utf-16", "xlsx"])
def test_a_spreadsheet_saves_it_again(results, form, is_edited):
    change = 0.5 if is_edited else 2
    rows = [[7, "Work", change, 4], ["", "Closure", 4, 6], [7, "Access", 0, change]]
    rows.insert(0, ["video", "phase", "start_s", "end_s"])
    text = "".join(";".join(map(str, row)).replace(".", ",") + "\r\n" for row in rows)
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(results / "007/segments.xlsx")
    else:
        encoding = "utf-16" if form == "utf-16" else "utf-8-sig"
        (results / "007/segments.csv").write_bytes(text.encode(encoding))
    expected = {"007": "011122"} if is_edited else {}
    assert labels_in(results, accept_predictions="c") == expected | {"c": "001122"}


def test_an_edited_seconds_csv_counts_unless_another_edit_differs(results):
    file = results / "b/seconds.csv"
    file.write_text(file.read_text().replace("1,Access", "1,Work"))
    assert labels_in(results) == {"b": "011122"}
    edit(results / "b", *CORRECTED)
    with pytest.raises(InputError, match=r"segments\.csv and seconds\.csv were edited"):
        labels_in(results)


@pytest.mark.parametrize("rate", [0.1, 1, 3, 30])
def test_saving_again_is_no_edit_at_any_rate(tmp_path, rate):
    random = np.random.default_rng(0)
    file = video(tmp_path / "a.mp4")
    for _ in range(3):
        lengths = random.integers(1, 9, 3)
        missing = random.random(lengths.sum()) < 0.2
        out = tmp_path / str(lengths)
        folder = write_case(out, file, lengths, rate=rate, missing=missing)
        (folder / "segments.csv").write_text((folder / "segments.csv").read_text())
        with pytest.raises(InputError, match="nobody has edited"):
            labels_in(out)


def test_a_users_table_beside_results_is_still_what_is_read(results):
    (results / "mine.csv").write_text("video,phase,start_s,end_s\nb,Work,0,6\n")
    [track] = OwnData(None, PHASES, {"path": results}).tracks.values()
    assert track.source.path.name == "mine.csv" and not track.began_as_prediction


def test_corrections_do_not_fit_another_patients_video(tmp_path):
    own, other = (video(tmp_path / f"p{n}/x.mp4", 6, 50 * n) for n in (1, 2))
    edit(write_case(tmp_path / "results", own, (2, 2, 2)), *CORRECTED)
    track = OwnData(None, PHASES, {"path": tmp_path / "results"}).tracks["x"]
    refuse_other_recording(track, Recording("x", (own,)))
    with pytest.raises(InputError, match="another video"):
        refuse_other_recording(track, Recording("x", (other,)))


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    for drawing in ("draw_ribbons", "draw_confusions"):
        monkeypatch.setattr(f"mmreswvl.reports.report.{drawing}", lambda *_: None)

    def run(*arguments):
        assert main(["evaluate", *map(str, arguments), "--out", str(tmp_path / "report")]) == 0
        return json.loads((tmp_path / "report/scores.json").read_text())

    return run


def test_evaluate_says_what_saw_the_future_or_was_edited(results, tmp_path, evaluate, capsys):
    rows = [f"{name},{row}" for name in ("007", "b", "c") for row in CORRECTED]
    labels = tmp_path / "labels.csv"
    labels.write_text("\n".join(["video,phase,start_s,end_s", *rows]))
    online = evaluate(labels, results / "007/segments.csv", "--videos", "007")
    assert "agreement" not in online and "future" not in capsys.readouterr().out

    edit(results / "b", *CORRECTED)
    scores = evaluate(labels, results)
    accuracies = [row["accuracy"] for row in scores["per_video"].values()]
    assert accuracies == pytest.approx([400 / 6, 100, 400 / 6])
    assert (scores["offline_videos"], scores["edited_videos"]) == (["b", "c"], ["b"])
    shown = ["summary.csv", "summary.md", "summary.tex", "differences.csv", "report.html"]
    texts = [(tmp_path / "report" / name).read_text() for name in shown]
    for text in [*texts, capsys.readouterr().out]:
        assert "results (offline, saw the future; edited)" in text


def test_evaluate_takes_only_corrections_for_labels(results, tmp_path, evaluate):
    for name in ("007", "b", "c"):
        missing = np.arange(6) == 2
        write_case(tmp_path / "new", tmp_path / f"videos/{name}.mp4", (2, 2, 2), missing=missing)
    assert "show only agreement" in str(evaluate(results, tmp_path / "new")["notes"])
    edit(results / "b", *CORRECTED)
    scores = evaluate(results, tmp_path / "new")
    assert scores["videos"] == ["b"] and scores["accuracy"]["mean"] == pytest.approx(60)
    assert "nobody has edited: 007, c" in scores["notes"][0]
    assert "began as predictions" in scores["notes"][-1]


def test_init_writes_what_was_accepted_into_the_config(results, tmp_path, capsys):
    edit(results / "b", *CORRECTED)
    init = ["init", str(tmp_path / "videos"), str(results), "--out", str(tmp_path / "study")]
    assert main([*init, "--no-crop", "--accept-predictions", "c"]) == 0
    config = (tmp_path / "study/config.py").read_text().replace("'", '"')
    assert 'accept_predictions=["c"]' in config and '"007"' not in config
