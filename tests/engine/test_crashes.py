"""Runs that are killed, resumed, changed in between, or run side by side."""

import shutil
import signal

import pytest
import torch

from tests.engine.processes import finish, start_training
from tests.runs import frame_phases, same_weights, write_video


def test_a_run_killed_in_every_step_ends_like_an_unbroken_one(trained, project):
    for moment in ("extraction", "stage 1", "checkpoint", "features", "stage 2", "model file"):
        log = project.folder / "printed.txt"
        assert finish(start_training(project, log, die_in=moment)) == -signal.SIGKILL
        assert not project.model.exists()
    output = project.logged()
    assert project.train() == 0
    last = project.logged()

    assert same_weights(project.model, trained.model)
    assert project.scores() == trained.scores()
    assert "Epoch(train)" not in last and not list(project.folder.rglob("*.partial"))
    assert output.count("Extracted ") == 4 and "Extracted " not in last
    assert (output + last).count("Encoded ") == 7 + 1  # The one whose file was cut off.
    assert output.count("Epoch(train) [1]") == 2  # Once in each stage.


def test_two_runs_share_one_cache_at_once(trained, project):
    logs = [project.folder / f"{name}.txt" for name in ("a", "b")]
    runs = [start_training(project, log, work_dir=log.with_suffix("")) for log in logs]
    assert [finish(run) for run in runs] == [0, 0]
    output = project.logged()
    assert (output.count("Extracted "), output.count("Encoded ")) == (4, 7)
    assert all(project.scores(log.with_suffix("")) == trained.scores() for log in logs)


@pytest.mark.parametrize("what", ["videos", "labels", "optimiser", "encoder"])
def test_resuming_notices_a_change(trained, copied, capsys, what):
    options = []
    if what == "videos":
        write_video(copied.data_root / "videos" / "video01.mp4", frame_phases(1)[::-1])
    elif what == "labels":
        labels = copied.data_root / "phase_annotations" / "video01-phase.txt"
        labels.write_text(labels.read_text().replace("Preparation", "ClippingCutting"))
    elif what == "optimiser":
        options = ["optim_wrapper.optimizer.lr=0.1"]
    else:
        best = torch.load(path := copied.work_dir / "stage1" / "best.pth")
        best["state_dict"]["backbone.visual.conv1.weight"] += 0.1
        torch.save(best, path)
    assert copied.train(*options, flags=["--resume"]) == 1
    assert f"the {what} changed" in capsys.readouterr().err
    assert same_weights(copied.model, trained.model)


def test_a_copied_dataset_resumes_and_more_epochs_go_on_learning(copied):
    last = copied.work_dir / "stage2" / "last.pth"
    before = shutil.copy(last, copied.folder)
    assert copied.train("train_cfg.max_epochs=4", flags=["--resume"]) == 0
    output = copied.logged()
    assert output.count("Epoch(train)") == 1 and "Epoch(train) [4]" in output
    # The last of 12 steps on a cosine from 5e-4.
    assert "lr: 8.5185e-06" in output and not same_weights(last, before)


def test_a_finished_run_that_is_extended_and_killed_keeps_its_model_and_resumes(trained, copied):
    longer = ["stage1.train_cfg.max_epochs=4"]
    run = start_training(copied, copied.folder / "log", ["--resume"], longer, die_in="stage 1")
    assert finish(run) == -signal.SIGKILL
    assert same_weights(copied.model, trained.model)
    assert copied.train(*longer, flags=["--resume"]) == 0
    kept = [copied.model, *copied.work_dir.glob("model.previous.pth")]
    assert any(same_weights(model, trained.model) for model in kept)
    assert torch.load(copied.work_dir / "stage1" / "last.pth")["meta"]["epoch"] == 4
