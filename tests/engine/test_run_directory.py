"""What a later run may do to a work_dir."""

import shutil

import pytest
import torch
from filelock import FileLock

from mmreswvl.cli import main
from tests.runs import CONFIG, ROOT, same_weights, snapshot

STAGE1 = str(ROOT / "configs" / "stage1" / "reswvl_o_cholec80_stage1.py")
FROZEN = ["stage1=None", "train_cfg.max_epochs=1"]


@pytest.fixture
def rerun(trained, project):
    """The finished run in a work_dir of its own, on the cache that it filled."""
    shutil.copytree(trained.work_dir, project.work_dir)
    shutil.copytree(trained.folder / "cache", project.folder / "cache")
    project.logged()
    return project


def test_repeating_a_finished_run_trains_nothing_and_changes_nothing(rerun):
    before = snapshot(rerun.work_dir)
    assert main(["train", CONFIG, *rerun.arguments()]) == 0  # Its seed is the one that it had.
    assert "Epoch(train)" not in rerun.logged()
    after = snapshot(rerun.work_dir)
    figures = {path for path in before if path.suffix in (".png", ".pdf")}  # Not drawn here.
    assert after.keys() == before.keys() - figures
    assert all(after[path] == before[path] for path in before if path.suffix in (".pth", ".csv"))


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_other_settings_are_refused_by_name_and_nothing_is_touched(rerun, capsys, flags):
    before = snapshot(rerun.work_dir)
    changes = {
        "stage1.train_dataloader.batch_size=8": "the batches",
        "train_dataloader.batch_size=2": "the batches",
        "stage1.train_dataloader.dataset.pipeline.1.degrees=5": "the augmentation",
        "param_scheduler.0.eta_min=1e-5": "the schedule",
        "stage1.train_cfg.max_epochs=1": "the number of epochs",
        "default_hooks.checkpoint.save_best=phase/accuracy": "the validation",
        "stage1.randomness.seed=1": "the seed",
        "stage1=None": "the encoder",
    }
    for option, what in changes.items():
        assert rerun.train(option, flags=flags) == 1, option
        error = capsys.readouterr().err
        assert f"{what} changed" in error and "--overwrite" in error, option
    assert snapshot(rerun.work_dir) == before


def test_more_epochs_need_resume(rerun, capsys):
    assert rerun.train("train_cfg.max_epochs=4") == 1
    assert "add --resume" in capsys.readouterr().err


def test_a_new_first_stage_does_not_discard_a_finished_second(project, capsys):
    assert project.train(*FROZEN) == 0
    before = snapshot(project.work_dir)
    assert project.train() == 1
    assert "--overwrite" in capsys.readouterr().err and snapshot(project.work_dir) == before


def test_no_replacement_and_no_divergence_loses_a_model_or_its_scores(trained, rerun):
    models, scores = [shutil.copy(rerun.model, "first.pth")], [rerun.scores()]
    for seed in "12":
        assert rerun.train(*FROZEN, flags=["--overwrite", "--seed", seed]) == 0
        models.append(shutil.copy(rerun.model, f"seed{seed}.pth"))
        scores.append(rerun.scores())
    config = (rerun.work_dir / "resolved_config.py").read_text()
    assert rerun.train("stage1=None", "optim_wrapper.optimizer.lr=1e30", flags=["--overwrite"]) == 1

    places = [rerun.work_dir / "previous" / "1", rerun.work_dir / "previous" / "2", rerun.work_dir]
    for place, model, record in zip(places, models, scores, strict=True):
        assert same_weights(place / "model.pth", model) and rerun.scores(place) == record
    assert same_weights(rerun.work_dir / "model.previous.pth", models[1])
    assert (rerun.work_dir / "resolved_config.py").read_text() == config


def test_a_previous_model_of_the_first_release_is_kept_too(rerun):
    old = ROOT / "tests" / "stored_models" / "format1_tcn.pth"
    shutil.copy(old, rerun.work_dir / "model.previous.pth")
    assert rerun.train(*FROZEN, flags=["--overwrite"]) == 0
    assert any(same_weights(path, old) for path in rerun.work_dir.glob("previous/*/model.pth"))


def test_stage1_alone_keeps_its_finished_checkpoint(project):
    where = {"config": STAGE1, "two_stages": False}
    assert project.train("train_cfg.max_epochs=1", **where) == 0
    first = shutil.copy(project.work_dir / "best.pth", "first.pth")
    assert project.train("optim_wrapper.optimizer.lr=1e30", flags=["--overwrite"], **where) == 1
    assert same_weights(project.work_dir / "previous" / "1" / "best.pth", first)


def test_a_checkpoint_of_the_first_release_goes_on_only_with_resume(rerun, capsys):
    for stage in ("stage1", "stage2"):
        checkpoint = torch.load(path := rerun.work_dir / stage / "last.pth")
        recorded = checkpoint["meta"]["provenance"]
        checkpoint["meta"]["provenance"] = {"the labels": recorded["the labels"], "the model": "x"}
        checkpoint["state_dict"].pop("cls_head.temperature", None)
        torch.save(checkpoint, path)
    assert rerun.train() == 1
    assert "Add --resume" in capsys.readouterr().err
    assert rerun.train("train_cfg.max_epochs=4", flags=["--resume"]) == 0


def test_predictions_that_are_not_ours_stay(rerun):
    folder = rerun.work_dir / "predictions"
    (folder / "mine.csv").write_text("mine")
    for name in ("video05.csv", "video06.csv"):
        (folder / name).write_text(f"corrected {name}")
    assert rerun.train("splits.test=[5]") == 0
    contents = {path.name: path.read_text() for path in folder.iterdir()}
    assert contents.pop("video05.csv").startswith("time_s,phase")
    assert sorted(contents.values()) == ["corrected video05.csv", "corrected video06.csv", "mine"]


def test_another_checkpoint_or_split_gets_its_own_named_scores(rerun, capsys):
    own = rerun.scores()
    other = ROOT / "tests" / "stored_models" / "format1_lstm.pth"
    data = [option for option in rerun.options() if option.startswith(("data", "cache", "splits"))]
    command = ["--work-dir", str(rerun.work_dir), "--cfg-options", *data]
    assert main(["test", CONFIG, str(other), *command]) == 0  # With no option on its architecture.
    assert main(["test", CONFIG, str(rerun.model), *command, "splits.test=5"]) == 0
    assert str(other) in capsys.readouterr().out and rerun.scores() == own
    tested = [rerun.scores(folder) for folder in sorted(rerun.work_dir.glob("tests/*"))]
    assert [scores["checkpoint"]["file"] for scores in tested] == [other.name, "model.pth"]
    assert tested[1]["checkpoint"] == own["checkpoint"] and tested[1]["videos"] == ["video05"]


def test_a_second_run_in_a_work_dir_is_refused(project, capsys, monkeypatch):
    statuses, save = [], torch.save

    def start_another(*args, **kwargs):
        monkeypatch.setattr(torch, "save", save)
        statuses.append(project.train(*FROZEN, flags=["--overwrite"]))
        save(*args, **kwargs)

    monkeypatch.setattr(torch, "save", start_another)
    assert project.train(*FROZEN) == 0
    assert statuses == [1] and "another run is using" in capsys.readouterr().err
    FileLock(project.work_dir / ".lock").acquire(timeout=0)


def test_a_sweep_refuses_trials_of_other_settings_until_told(project, capsys):
    command = ["sweep", "clip_frozen_cholec80", "--stage2-rates", "1e-3"]
    assert main([*command, *project.arguments(*FROZEN)]) == 0
    changed = project.arguments(*FROZEN, "train_dataloader.batch_size=2")
    assert main([*command, *changed]) == 1
    assert "the batches changed" in capsys.readouterr().err
    assert main([*command, "--overwrite", *changed]) == 0
    assert "Epoch(train) [1][2/2]" in project.logged()


def test_ranges_and_an_empty_test_split(project, capsys):
    splits = ["splits.train=1-4", "splits.val=", "splits.test="]
    assert project.train(*FROZEN, *splits, flags=["--no-validate"]) == 0
    assert "Epoch(train) [1][4/4]" in project.logged()
    assert project.model.exists() and not (project.work_dir / "scores.json").exists()
    assert "No case was held out" in capsys.readouterr().out
    assert project.test(project.model, *FROZEN, "splits.test=5-7") == 0
    assert project.scores()["videos"] == ["video05", "video06", "video07"]
    assert len(project.scores()["training"]["stages"]) == 1
