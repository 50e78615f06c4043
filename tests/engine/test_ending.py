"""What a run says while it works and when it ends."""

import re
import shlex
import shutil

import numpy as np
import pytest
from scipy import stats

from mmreswvl import progress
from mmreswvl.cli import main
from mmreswvl.engine import verdict, watching
from mmreswvl.evaluation import score
from mmreswvl.evaluation.baseline import guess_from_elapsed_time
from tests.runs import PHASES, frame_phases


def as_one_line(text):
    return " ".join(text.split())


def last_lines(project):
    return (project.work_dir / "mmreswvl.log").read_text("utf-8").split(" INFO \n")[-1]


def test_the_figures_are_those_of_the_scores_and_the_baseline_knows_only_training(trained):
    scores = trained.scores()
    labels = {number: frame_phases(number)[::25] for number in range(1, 8)}
    training = [labels[number] for number in (1, 2, 3)]
    right = [
        np.mean(guess_from_elapsed_time(training, len(labels[number]), 7) == labels[number])
        for number in (5, 6, 7)
    ]
    assert scores["elapsed_time"]["accuracy"]["mean"] == pytest.approx(100 * np.mean(right))

    said = as_one_line(last_lines(trained))
    accuracy = scores["accuracy"]["mean"]
    assert f"right {accuracy:.0f} % of the time, on 3 cases that it had not seen." in said
    assert f"elapsed time alone scores {100 * np.mean(right):.0f} %" in said
    weakest = min(PHASES, key=lambda phase: scores["per_phase"][phase]["recall"])
    assert f"Weakest phase: {weakest}," in said and "only 3 cases held out" in said
    assert f"Jaccard {scores['absent_phases_skipped']['jaccard']['mean']:.1f}" in said


def test_the_report_names_its_methods_and_shows_the_training(trained):
    training = trained.scores()["training"]
    assert training["cases"]["val"] == ["video04"]
    assert [len(stage["history"]["epochs"]) for stage in training["stages"]] == [2, 3]
    rows = (trained.work_dir / "summary.csv").read_text("utf-8").splitlines()[1:]
    titles = ["With time", "Frames alone", "With the usual order", "Elapsed time alone"]
    assert [row.split(",")[0] for row in rows] == titles
    assert all(list(trained.work_dir.glob(f"{name}.p*")) for name in ("ribbons", "confusion"))
    page = (trained.work_dir / "report.html").read_text("utf-8")
    assert "Stage 2" not in page and "From the whole recording" not in page


def test_the_screen_is_plain_and_the_next_command_can_be_pasted(project, capsys):
    project.data_root = shutil.copytree(project.data_root, project.folder / "O'Neill videos")
    options = ["stage1=None", "train_cfg.max_epochs=1", "splits.test=", "splits.val=", "folds=2"]
    assert project.train(*options, flags=["--no-validate"], work_dir="my $run") == 0
    printed = capsys.readouterr()
    assert "Epoch(train)" in project.logged() and "mmengine" not in printed.out + printed.err
    assert "Fit 3 of 3 · Temporal model: 1 epoch\n" in printed.err
    *lines, command = printed.out.splitlines()
    assert "3 cases that it had not seen (2-fold cross-validation)" in as_one_line(printed.out)
    assert max(map(len, lines)) <= 100 and "Report: my $run/report.html" in lines

    scores = project.scores(project.folder / "my $run")
    assert scores["folds"] == [["video01", "video03"], ["video02"]]
    labels = [frame_phases(number)[::25] for number in (1, 2, 3)]
    guess = guess_from_elapsed_time(labels[::2], len(labels[1]), 7)
    found = scores["elapsed_time"]["per_video"]["video02"]["accuracy"]
    assert found == pytest.approx(100 * np.mean(guess == labels[1]))

    assert shlex.split(command)[:3] == ["Next:", "mmreswvl", "predict"]
    assert main(shlex.split(command)[2:]) == 0


def test_test_says_unseen_only_of_cases_that_it_knows_to_be(trained, copied, capsys):
    shutil.copytree(trained.folder / "cache", copied.folder / "cache")
    assert copied.test(copied.model, "splits.train=[2,3]", "splits.test=[1]") == 0
    said = as_one_line(capsys.readouterr().out)
    assert "had not seen" not in said and "trained or tuned on: video01." in said

    alone = shutil.copy(trained.model, copied.folder / "model.pth")
    (copied.data_root / "videos" / "video01.mp4").unlink()  # Its labels are enough.
    assert copied.test(alone, work_dir="labels") == 0
    assert "3 cases of the test split" in as_one_line(capsys.readouterr().out)
    scores = copied.scores(copied.folder / "labels")
    assert scores["training"] is None and scores["elapsed_time"] == trained.scores()["elapsed_time"]

    (copied.data_root / "phase_annotations" / "video01-phase.txt").unlink()
    assert copied.test(alone, "splits.test=[5]", work_dir="none") == 0
    assert "elapsed_time" not in copied.scores(copied.folder / "none")


def judged(model, guessed, patient_of=str):
    """The verdict on cases of 100 steps, of which so many are right."""

    def scored(accuracies):
        labels = {f"c{n}": np.arange(100) // 50 for n in range(len(accuracies))}
        guesses = {
            name: np.where(np.arange(100) < right, truth, 1 - truth)
            for (name, truth), right in zip(labels.items(), accuracies, strict=True)
        }
        return score(labels, guesses, ["open", "close"])

    record = {**scored(model), "elapsed_time": scored(guessed)}
    return " ".join(verdict.judge([record], patient_of, "that it had not seen"))


def test_the_verdict_follows_the_spread_between_patients():
    steady, uneven = [80, 82, 78, 81, 79, 80], [95, 60, 85, 55, 99, 86]
    assert judged(steady, [50] * 6) == (
        "The model was right 80 % of the time, on 6 cases that it had not seen. "
        "Guessing from elapsed time alone scores 50 %. "
        "Weakest phase: close, found 60 % of the time and most often mistaken for open."
    )
    low, high = stats.t.interval(0.95, 5, np.mean(uneven), stats.sem(uneven))
    assert f"from {low:.0f} to {high:.0f} %" in judged(uneven, [50] * 6)
    assert "lead may be chance" in judged(uneven, [75] * 6)
    assert "the model is no better" in judged(steady, [80] * 6)
    assert "only 2 patients" in judged(steady, [50] * 6, lambda case: int(case[1]) % 2)
    assert "Weakest" not in judged([100], [50]) and "only 1 case " in judged([100], [50])


def test_only_a_whole_fit_measures_the_rest_of_the_run(monkeypatch, capsys):
    now = [0]
    for module in (progress, watching):
        monkeypatch.setattr(module, "monotonic", lambda: now[0])
    plan = type("Frozen", (), {"stage1": None})

    def estimates(after):
        fits = watching.Fits(plan, [10, 10, 5, 5], after=after)
        with progress.shown():
            for first_task, seconds in [("Encoding frames", 9000), *[("Temporal model", 1200)] * 2]:
                with fits.next(), progress.task(first_task, 1, "epochs") as task:
                    now[0] += 60
                    task.describe("epoch 1/1")
                    now[0] += seconds - 60
        return re.findall(r"(Fit \d of \d).*about (.*) left in all", capsys.readouterr().err)

    assert estimates(after=0) == [("Fit 3 of 4", "19 min")]
    assert estimates(after=2) == []
