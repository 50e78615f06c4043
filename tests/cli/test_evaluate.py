import json
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from mmreswvl.annotations import BENCHMARKS
from mmreswvl.cli import main
from mmreswvl.evaluation import score
from mmreswvl.inference.timeline import Timeline
from mmreswvl.reports import write_predictions, write_timeline
from mmreswvl.video import Recording
from tests.annotations.fixtures import write_frames
from tests.evaluation.sequences import runs

PHASES = BENCHMARKS["cholec80"].phases
CHOLEC80 = ("--dataset", "cholec80")
TRUTH = runs((0, 10), (1, 20), (2, 10), (6, 10))
GUESS = runs((0, 13), (1, 5), (3, 2), (1, 10), (2, 8), (6, 12))


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    """They take most of the time, and have tests of their own."""
    for drawing in ("draw_ribbons", "draw_confusions"):
        monkeypatch.setattr(f"mmreswvl.reports.report.{drawing}", lambda *_: None)


@pytest.fixture
def evaluate(tmp_path, capsys):
    """Run the command, and return scores.json or the error's text."""

    def run(*arguments):
        failed = main(["evaluate", "--out", str(tmp_path / "out"), *map(str, arguments)])
        if failed:
            return capsys.readouterr().err
        return json.loads((tmp_path / "out/scores.json").read_text())

    return run


def write(folder, videos, step=25, repeat=1, header="", cell=str):
    folder.mkdir(parents=True, exist_ok=True)
    for video, seconds in videos.items():
        rows = (
            f"{step * i}\t{cell(phase)}\n" for i, phase in enumerate(np.repeat(seconds, repeat))
        )
        (folder / f"{video}-phase.txt").write_text(header + "".join(rows))
    return folder


def write_root(root, numbers):
    videos = {f"video{number:02d}": TRUTH for number in numbers}
    write(root / "phase_annotations", videos, 1, 25, "Frame\tPhase\n", PHASES.__getitem__)
    return root


def test_real_predictions_meet_three_outside_scorers(evaluate, real_data):
    def check(actual, expected):
        for key, value in expected.items():
            if isinstance(value, dict):
                check(actual[key], value)
            else:
                assert actual[key] == pytest.approx(value, abs=0.001), key

    folder = real_data / "predictions"
    result = evaluate(folder / "labels", folder / "tmrnet", *CHOLEC80)
    check(result, json.loads((folder / "expected.json").read_text()))


def test_every_form_of_the_same_predictions_scores_the_same(evaluate, tmp_path):
    videos = {"video41": GUESS}
    write_predictions(tmp_path / "work_dir/predictions", videos, PHASES)
    timeline = Timeline(np.eye(7)[GUESS], PHASES)
    write_timeline(
        tmp_path / "predicted/video41", Recording("video41", (tmp_path,)), timeline, "online"
    )
    forms = [
        write(tmp_path / "seconds", videos),
        write(tmp_path / "counted", videos, step=1),
        write(tmp_path / "frames", videos, step=1, repeat=25),
        write(tmp_path / "named", videos, 1, 25, "Frame\tPhase\n", PHASES.__getitem__),
        tmp_path / "work_dir",
        tmp_path / "predicted",
        tmp_path / "predicted/video41/segments.csv",
    ]
    expected = score({"video41": TRUTH}, videos, PHASES, "cholec80") | {"notes": []}
    assert expected["accuracy"]["mean"] == 86
    for labels in (write_root(tmp_path / "root", [41]), write(tmp_path / "l", {"video41": TRUTH})):
        for predictions in forms:
            assert evaluate(labels, predictions, *CHOLEC80) == expected, predictions


def test_several_methods_are_compared(evaluate, tmp_path, capsys):
    labels = write(tmp_path / "labels", {"video01": TRUTH, "video02": TRUTH})
    old = write(tmp_path / "old/predictions", {"video01": GUESS, "video02": GUESS})
    new = write(tmp_path / "new/predictions", {"video01": TRUTH, "video02": GUESS})
    result = evaluate(labels, old, new, *CHOLEC80)
    assert list(result["methods"]) == ["old/predictions", "new/predictions"]
    assert result["comparisons"][0]["difference"] == pytest.approx(7)
    printed = capsys.readouterr().out
    assert "new/predictions vs old/predictions" in printed
    assert "strict" in printed and "video02" in printed
    assert "name of its own" in evaluate(labels, old, new, *CHOLEC80, "--names", "x", "x")


def test_a_root_stands_for_its_test_split_unless_videos_are_named(evaluate, tmp_path):
    root = write_root(tmp_path / "root", [1, 41, 42])
    test = write(tmp_path / "test", {"video41": GUESS, "video42": GUESS})
    mixed = write(tmp_path / "mixed", {"video01": GUESS, "video41": GUESS})
    result = evaluate(root, test, *CHOLEC80)
    assert result["videos"] == ["video41", "video42"]
    assert "video01" in result["notes"][0]
    error = evaluate(root, mixed, *CHOLEC80)
    assert "no predictions for video42" in error and "video01 is not in the test split" in error
    assert evaluate(root, mixed, *CHOLEC80, "--videos", 1, 41)["videos"] == ["video01", "video41"]
    assert evaluate(root, test, *CHOLEC80, "--videos", "41-42")["videos"] == result["videos"]
    assert "no labels for video43" in evaluate(root, test, *CHOLEC80, "--split", "test")


def test_a_small_difference_in_length_is_said(evaluate, tmp_path, capsys):
    labels = write(tmp_path / "labels", {"video01": TRUTH})
    result = evaluate(labels, write(tmp_path / "short", {"video01": TRUTH[:-2]}), *CHOLEC80)
    assert result["per_video"]["video01"]["scored_s"] == 48
    for text in (
        *result["notes"],
        capsys.readouterr().out,
        (tmp_path / "out/report.html").read_text(),
    ):
        assert "not scored: 2 s of video01" in text


@pytest.mark.parametrize(
    ("videos", "place", "cause"),
    [
        ({"video01": GUESS}, "ours", "no predictions for video02"),
        ({"video01": GUESS, "video02": GUESS, "video03": GUESS}, "video03-phase.txt", "no labels"),
        ({"video01": GUESS, "video02": GUESS[:-3]}, "video02-phase.txt", "47 s"),
        ({"video01": GUESS, "video02": [*GUESS, 6, 6, 6]}, "video02-phase.txt", "53 s"),
        ({"video01": GUESS, "video02": GUESS + 1}, "video02-phase.txt", "out of range"),
        ({"video01": GUESS, "video02": []}, "video02-phase.txt", "empty"),
        (dict.fromkeys(["video01", "video02"], GUESS.clip(1)), "-phase.txt", "from 0 or from 1"),
    ],
)
def test_bad_input_stops_with_its_file_and_cause(evaluate, tmp_path, videos, place, cause):
    labels = write(tmp_path / "labels", {"video01": TRUTH, "video02": TRUTH})
    error = evaluate(labels, write(tmp_path / "ours", videos), *CHOLEC80)
    assert place in error and cause in error
    assert not (tmp_path / "out").exists()


def test_own_phases_against_a_table_with_gaps(evaluate, tmp_path):
    phases = ["=cut", "sew, <b>close</b>"]
    table = tmp_path / "labels.csv"
    table.write_text('video,phase,start_s,end_s\na,=cut,2,10\na,"sew, <b>close</b>",12,20\n')
    write_predictions(tmp_path / "ours", {"a": runs((0, 16), (1, 14))}, phases)
    result = evaluate(table, tmp_path / "ours", "--phases", *phases)
    assert result["confusion_matrix"] == [[8, 0], [4, 4]]
    assert result["notes"] == ["Without a phase, so not scored: 14 s of a."]
    assert result["relaxed_legacy"] is None
    write_predictions(tmp_path / "whole", {"a": runs((0, 20))}, phases)
    assert "4 labelled s of a have no prediction" in evaluate(
        tmp_path / "whole", table, "--phases", *phases
    )


@pytest.mark.parametrize("rate", [0.1, 0.3, 3, 5, 30000 / 1001, 30])
def test_a_run_is_scored_at_its_own_rate_and_reads_back_exactly(evaluate, tmp_path, rate):
    truth, guess = (
        {"v": np.random.default_rng(n).integers(7, size=200).repeat(n)[:200]} for n in (3, 1)
    )
    expected = score(truth, guess, PHASES, sample_rate=rate)
    write_predictions(tmp_path / "labels", truth, PHASES, rate)
    write_predictions(tmp_path / "run/predictions", guess, PHASES, rate)
    (tmp_path / "run/scores.json").write_text(json.dumps(expected))
    for run in ("run", "run/predictions"):
        result = evaluate(tmp_path / "labels", tmp_path / run, "--phases", *PHASES)
        assert result == expected | {"notes": []}


def test_seconds_stay_seconds_at_any_rate(evaluate, tmp_path):
    labels, ours = write_root(tmp_path / "root", [41]), write(tmp_path / "ours", {"41": GUESS})
    slow, fast = (evaluate(labels, ours, *CHOLEC80, "--sample-rate", rate) for rate in (1, 5))
    assert (fast["sample_rate"], fast["protocol"][:13]) == (5, "strict, 5 fps")
    assert np.array_equal(fast["confusion_matrix"], 5 * np.array(slow["confusion_matrix"]))
    for key in ("per_video", "relaxed_legacy", "duration_error_s", "transition_error_s"):
        assert fast[key] == slow[key]
    assert ">0:50<" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("command", ["init", "evaluate"])
def test_help_loads_nothing_heavy(command):
    line = [sys.executable, "-m", "mmreswvl", command, "--help"]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(line, capture_output=True, text=True, check=True, env=environment)
    assert "mmreswvl.annotations.options" in done.stderr
    assert "numpy" not in done.stderr
    assert command == "init" or "{" + ",".join(BENCHMARKS) + "}" in done.stdout


def table(path, *rows, header="video,phase,start_s,end_s"):
    path.write_text("\n".join([header, *rows]))
    return path


def test_the_phases_are_those_of_the_labels_unless_that_would_be_a_guess(evaluate, tmp_path):
    labels = table(tmp_path / "t.csv", "a,Close,4,8", "a,Open,0,4", "a,out of body,6,7")

    def against(*phases):
        write_predictions(tmp_path / "ours", {"a": runs((0, 3), (1, 5))}, phases)
        return evaluate(labels, tmp_path / "ours")

    result = against("Open", "Close")
    assert (result["phases"], result["confusion_matrix"]) == (["Open", "Close"], [[3, 1], [0, 2]])
    assert against("Open", "Wash")["phases"] == ["Open", "Close", "Wash"]
    assert "--phases" in against("0", "1")
    assert "is 'Closed' the same as 'Close'?" in against("Open", "Closed")


def test_a_run_of_inits_is_scored_against_its_table_with_no_flag(evaluate, tmp_path):
    rows = [f"{n},{row}" for n in "123" for row in ("A,0,4", "Bee,4,12", "blood,2,3", "away,9,9.5")]
    labels = table(tmp_path / "t.csv", *rows, header="Fall,Schritt,start,end")
    for n in "123":
        write_frames(tmp_path / "videos" / f"case_{n}", 12)
    flags = "--video-column Fall --phase-column Schritt --time-unit s --ignore blood --exclude away"
    flags += " --rename Bee B --sample-rate 0.5"
    assert not main(
        ["init", str(tmp_path / "videos"), str(labels), f"--out={tmp_path}/study", *flags.split()]
    )
    truth, guess = {"case_2": np.array([0, 0, 1, 1, 1, -2])}, {"case_2": runs((0, 3), (1, 3))}
    expected = score(truth, guess, "AB", sample_rate=0.5)
    write_predictions(tmp_path / "study/run/predictions", guess, "AB", 0.5)
    (tmp_path / "study/run/scores.json").write_text(json.dumps(expected))
    result = evaluate(labels, tmp_path / "study/run")
    assert result["per_video"] == {"2": expected["per_video"]["case_2"]}


def test_two_peoples_annotations_are_compared(evaluate, tmp_path, capsys):
    header = "tier,phase,start_s,end_s"
    rows = ["first,A,0,10", "first,B,14,30", "second,A,2,18", "second,B,18,26"]
    both = table(tmp_path / "v.csv", *rows, header=header)
    result = evaluate(both, both, "--track", "first", "--other-track", "second")
    first, second = "A" * 10 + "." * 4 + "B" * 16, ".." + "A" * 16 + "B" * 8 + "." * 4
    shared = zip(
        *(pair for pair in zip(first, second, strict=True) if "." not in pair), strict=True
    )
    found = result["agreement"]
    assert result["kappa"] == found["kappa"] == pytest.approx(cohen_kappa_score(*shared))
    assert found["kappa_with_gaps"] == pytest.approx(cohen_kappa_score([*first], [*second]))
    assert (found["only_labels_s"], found["only_other_s"], found["different_s"]) == (6, 4, 4)
    assert (tmp_path / "out/differences.csv").read_text().splitlines()[1:] == [
        "v.csv,v,0,2,A,",
        "v.csv,v,10,14,,A",
        "v.csv,v,14,18,B,A",
        "v.csv,v,26,30,B,",
    ]
    assert "Where they differ" in capsys.readouterr().out


def test_a_format_and_a_rate_for_one_side_leave_the_other_alone(evaluate, tmp_path):
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/v.txt").write_text("1 120 G1\n121 300 G2\n")
    ours = write(tmp_path / "ours", {"v": ["G1"] * 4 + ["G2"] * 6}, step=1, repeat=5)
    for flags in (["--format", "jigsaws"], ["--label-fps", "30"]):
        result = evaluate(tmp_path / "labels", ours, "--fps", 5, *flags)
        assert result["confusion_matrix"] == [[4, 0], [0, 6]]
