"""The history that checkpoints keep, against mmengine's own log."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mmreswvl.engine.checkpoints import StageCheckpointHook
from mmreswvl.engine.history import stage_history, training_record


def logged(stage, key):
    logs = sorted(stage.glob("*/vis_data/scalars.json"))
    rows = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    return [row[key] for row in rows if key in row]


@pytest.mark.parametrize("stage", ["stage1", "stage2"])
def test_it_has_what_was_logged(trained, stage):
    history = stage_history(trained.work_dir / stage)
    losses, scores = ([epoch[key] for epoch in history["epochs"]] for key in ("loss", "score"))
    # The log has the mean of all steps so far, as they are fewer than its window.
    so_far = np.cumsum(losses) / np.arange(1, len(losses) + 1)
    assert so_far == pytest.approx(logged(trained.work_dir / stage, "loss"), rel=1e-5)
    assert scores == logged(trained.work_dir / stage, history["score_name"])
    assert history["kept_epoch"] == np.argmax(scores) + 1
    assert (history["seed"], history["checkpoint"]) == (0, "best.pth")


def test_it_goes_on_with_more_epochs_and_begins_anew_with_the_stage(copied):
    stage = copied.work_dir / "stage2"
    before = stage_history(stage)["epochs"]
    assert copied.train("train_cfg.max_epochs=4", "splits.test=[]", flags=["--resume"]) == 0
    *kept, added = stage_history(stage)["epochs"]
    assert kept == before and added["epoch"] == 4

    shorter = ["train_cfg.max_epochs=1", "splits.test=[]"]
    assert copied.train(*shorter, flags=["--resume", "--overwrite"]) == 0
    assert [epoch["epoch"] for epoch in stage_history(stage)["epochs"]] == [1]


def test_steps_that_overflow_stay_out_of_the_mean():
    hook, runner = StageCheckpointHook(), SimpleNamespace(epoch=0, model=torch.nn.Linear(1, 1))
    hook.first_epoch = 0
    for losses in ([1, np.inf, 2, np.nan], [np.nan]):
        hook.before_train_epoch(runner)
        for step, loss in enumerate(losses):
            hook.after_train_iter(runner, step, outputs={"loss": torch.tensor(float(loss))})
        hook.after_train_epoch(runner)
    assert [epoch["loss"] for epoch in hook.epochs] == [1.5, None]


def test_a_record_has_every_stage_and_fold_in_order(trained, tmp_path):
    last = torch.load(trained.work_dir / "stage2/last.pth")
    for folder in ("stage2", "folds/10/stage2", "folds/2/stage2", "folds/2/stage2_reversed"):
        (tmp_path / folder).mkdir(parents=True)
        torch.save(last, tmp_path / folder / "last.pth")
    del last["meta"]["history"]
    torch.save(last, tmp_path / "folds/10/stage2/last.pth")

    record = training_record(tmp_path, "a recipe", {"train": ("a", "b"), "val": []})
    assert json.loads(json.dumps(record)) == record and record["cases"] == {"train": ["a", "b"]}
    assert [stage["fold"] for stage in record["stages"]] == [None, 2, 2, 10]
    assert record["stages"][0]["history"]["kept_epoch"] == 3
    assert record["stages"][-1]["history"] is None
    fewer = training_record(tmp_path, None, {}, stages=["stage2"], folds=1)
    assert [stage["folder"] for stage in fewer["stages"]] == ["stage2", "folds/2/stage2"]

    alone = shutil.copytree(trained.work_dir / "stage1", tmp_path / "alone")
    (stage,) = training_record(alone, None, {})["stages"]
    assert (stage["title"], len(stage["history"]["epochs"])) == ("Image encoder", 2)
