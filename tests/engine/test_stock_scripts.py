"""Our configs under MMAction2's own scripts and functions."""

import pickle
import re

import numpy as np
import pytest
import torch
from mmaction.apis import inference_recognizer, init_recognizer
from mmengine import Config
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mmreswvl import PhasePredictor
from mmreswvl.errors import InputError
from mmreswvl.models.tcn import TCNStage
from tests.runs import CONFIG, ROOT, frame_phases, run_stock_script, same_weights

STAGE1 = ROOT / "configs" / "stage1" / "reswvl_o_cholec80_stage1.py"


def last(project, stage):
    return torch.load(project.work_dir / stage / "last.pth")


def test_train_test_seed_resume_and_dump(trained, project, capsys):
    run_stock_script("train", CONFIG, "--seed", 0, *project.arguments())
    assert same_weights(project.model, trained.model)
    assert "Epoch(train) [3]" in capsys.readouterr().out
    run_stock_script("train", CONFIG, "--resume", *project.arguments())
    assert "Epoch(train)" not in capsys.readouterr().out

    where = project.arguments(work_dir="tested")
    run_stock_script("test", CONFIG, project.model, "--dump", "dump.pkl", *where)
    assert project.scores(project.folder / "tested") == trained.scores()
    dumped = pickle.loads((project.folder / "dump.pkl").read_bytes())
    shapes = [(len(frame_phases(number)[::25]), 7) for number in (5, 6, 7)]
    assert [sample["pred_score"].shape for sample in dumped] == shapes


def test_each_stage_alone_equals_both_together(trained, project):
    where = project.arguments(two_stages=False, work_dir="first")
    run_stock_script("train", STAGE1, "--seed", 0, *where)
    run_stock_script("test", STAGE1, "first/best.pth", "--dump", "dump.pkl", *where)
    dumped = pickle.loads((project.folder / "dump.pkl").read_bytes())
    assert len(dumped) == sum(len(frame_phases(number)[::25]) for number in (5, 6, 7))

    where = project.arguments("stage1.checkpoint=first/best.pth")
    run_stock_script("train", CONFIG, "--seed", 0, *where)
    assert same_weights(project.model, trained.model)


@pytest.mark.parametrize("stage", ["stage1", "stage2"])
def test_resume_from_a_named_checkpoint_goes_to_its_stage(trained, project, capsys, stage):
    longer = ["stage1.train_cfg.max_epochs=3"]
    if stage == "stage2":
        longer = [f"stage1.checkpoint={trained.work_dir}/stage1/best.pth", "train_cfg.max_epochs=4"]
    checkpoint = trained.work_dir / stage / "last.pth"
    run_stock_script("train", CONFIG, "--resume", checkpoint, *project.arguments(*longer))
    epochs = re.findall(r"Epoch\(train\) \[(\d)\]", capsys.readouterr().out)
    assert epochs == {"stage1": ["3", "1", "2", "3"], "stage2": ["4"]}[stage]


def test_amp_no_validate_and_auto_scale_lr_reach_both_stages(project, monkeypatch):
    monkeypatch.setattr("mmreswvl.engine.machine.has_fast_bfloat16", lambda: True)
    seen = set()

    def note_precision(module, inputs, output):
        if module.training and isinstance(module, TCNStage | torch.nn.Conv2d):
            seen.add((type(module).__name__, output[0].dtype))

    sizes = ["stage1.train_dataloader.batch_size=8", "train_dataloader.batch_size=3"]
    flags = ["--amp", "--no-validate", "--auto-scale-lr"]
    with torch.nn.modules.module.register_module_forward_hook(note_precision):
        run_stock_script("train", CONFIG, *flags, *project.arguments(*sizes, "splits.val=[]"))

    assert seen == {("TCNStage", torch.bfloat16), ("Conv2d", torch.bfloat16)}
    assert not list(project.work_dir.rglob("best.pth"))
    rates = [last(project, f"stage{n}")["optimizer"]["param_groups"][0]["initial_lr"] for n in "12"]
    assert rates == pytest.approx([1e-3 / 2, 5e-4 * 3])


def test_tensorboard_gets_both_stages(project):
    assert project.train("visualizer.vis_backends.0.type=TensorboardVisBackend") == 0
    for stage in ("stage1", "stage2"):
        events = next((project.work_dir / stage).rglob("events.out.*"))
        assert {"loss", "phase/jaccard"} <= set(
            EventAccumulator(str(events)).Reload().Tags()["scalars"]
        )


def test_init_and_inference_recognizer(trained):
    config, video = (
        trained.work_dir / "resolved_config.py",
        trained.data_root / "videos/video05.mp4",
    )
    model = init_recognizer(config, str(trained.model), "cpu")
    found = inference_recognizer(model, str(video)).pred_score.numpy()
    expected = PhasePredictor.from_checkpoint(trained.model, "cpu").predict(video).probabilities
    np.testing.assert_allclose(found, expected, atol=1e-4)
    options = dict(option.split("=") for option in trained.options() if "backbone" in option)
    shipped = Config.fromfile(CONFIG)
    shipped.merge_from_dict({**options, "model.data_preprocessor.size": 64})
    shipped.model.cls_head.channels = 16
    again = inference_recognizer(init_recognizer(shipped, str(trained.model), "cpu"), str(video))
    np.testing.assert_array_equal(again.pred_score, found)
    with pytest.raises(InputError, match="another stage"):
        init_recognizer(config, str(trained.work_dir / "stage1" / "best.pth"), "cpu")
