"""The recipes of docs/mmaction2.md, taken from that page and run by MMAction2's own scripts."""

import json
import pickle
import re

import numpy as np
import pytest
import torch
from mmaction.registry import MODELS
from PIL import Image

from mmreswvl import PhasePredictor
from mmreswvl.models import MedianFrequencyLoss
from tests.runs import ROOT, TINY_CLIP, run_stock_script

SPLITS = ("train", "val", "test")
SMALL_RESNET = ["model.backbone.depth=18", "model.backbone.pretrained=None"]
SMALL_TSN = [*SMALL_RESNET, "model.cls_head.in_channels=512"]


@pytest.fixture(autouse=True)
def recipes(project):
    page = (ROOT / "docs" / "mmaction2.md").read_text()
    for name, text in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page, re.DOTALL):
        (project.folder / name).write_text(text)
    (project.folder / "videos").symlink_to(project.data_root / "videos")
    (project.folder / "videos.txt").write_text("video01.mp4 0\nvideo02.mp4 1\n")


def train_resume_test(config, *options):
    """Return the test's dumped samples."""
    options = [*options, "default_hooks.checkpoint.interval=1"]
    for split in SPLITS:
        options += [
            f"{split}_dataloader.{o}" for o in ("num_workers=0", "persistent_workers=False")
        ]
    common = ["--work-dir", "run", "--cfg-options", *options]
    run_stock_script("train", config, *common, "train_cfg.max_epochs=1")
    run_stock_script("train", config, "--resume", *common, "train_cfg.max_epochs=2")
    run_stock_script("test", config, "run/epoch_2.pth", "--dump", "dump.pkl", *common)
    with open("dump.pkl", "rb") as file:  # noqa: PTH123
        samples = pickle.load(file)
    assert all(sample["pred_score"].sum() == pytest.approx(1, abs=1e-4) for sample in samples)
    return samples


def test_our_loss_in_a_stock_tsn(project):
    labels = [0, 0, 0, 0, 1, 1, 2]
    (project.folder / "rawframes" / "a").mkdir(parents=True)
    for number in (1, 2, 3):
        noise = np.random.default_rng(number).integers(0, 256, (32, 32, 3), np.uint8)
        Image.fromarray(noise).save(f"rawframes/a/img_{number:05d}.jpg")
    (project.folder / "rawframes.txt").write_text("".join(f"a 3 {label}\n" for label in labels))
    weights = []

    def note_weights(module, inputs, output):
        if isinstance(module, MedianFrequencyLoss):
            weights.append(module.class_weight.tolist())

    small = [f"{split}_dataloader.dataset.pipeline.2.scale=(64,64)" for split in SPLITS]
    with torch.nn.modules.module.register_module_forward_hook(note_weights):
        assert len(train_resume_test("balanced_tsn.py", *SMALL_TSN, *small)) == 7
    assert weights == [[0.5, 1, 2, 1, 1, 1, 1]] * 2  # One step, and one more after resuming.


@pytest.mark.parametrize("config", ["clip_tsn.py", "prompted_clips.py"])
def test_clip_on_stock_decord_clips(project, config):
    arch = {**TINY_CLIP, "vision_cfg": {**TINY_CLIP["vision_cfg"], "image_size": 224}}
    (project.folder / "arch.json").write_text(json.dumps(arch))
    options = ["model.backbone.arch=arch.json", "model.backbone.pretrained=None"]
    options += ["test_dataloader.dataset.pipeline.1.num_clips=2"]
    options += ["model.cls_head.in_channels=32"] * (config == "clip_tsn.py")
    assert [sample["pred_score"].shape for sample in train_resume_test(config, *options)] == [
        (7,)
    ] * 2


@torch.no_grad()
def test_prompts_score_a_3d_clip_as_the_mean_of_its_frames(tiny_clip):
    parts = {"backbone": {"type": "CLIPImageEncoder", **tiny_clip}}
    parts["cls_head"] = {"type": "CLIPPromptHead", "num_classes": 7}
    model = MODELS.build({"type": "CLIPPromptRecognizer", **parts}).eval()
    clips = torch.randn(2, 1, 3, 4, 64, 64)
    each = [model(clips[:, :, :, t].contiguous(), stage="head") for t in range(4)]
    torch.testing.assert_close(model(clips, stage="head"), sum(each) / 4, atol=1e-4, rtol=0)


def test_a_stock_recognizer_on_cholec80(project, capsys):
    options = []
    for split in SPLITS:
        own = [f"data_root={project.data_root}", "pipeline.1.scale=(64,64)"]
        own += ["splits.train=[1]", "splits.val=[2]", "splits.test=[3]"]
        options += [f"{split}_dataloader.dataset.{option}" for option in own]
    samples = train_resume_test("tsn_cholec80.py", *SMALL_TSN, *options)
    right = np.mean([sample["pred_label"] == sample["gt_label"] for sample in samples])
    printed = re.findall(r"phase/accuracy: (\S+)", capsys.readouterr().out)
    assert float(printed[-1]) == pytest.approx(100 * right, abs=1e-3)


@pytest.mark.parametrize(("config", "width"), [("resnet18_tcn.py", 512), ("timm_tcn.py", 288)])
def test_another_backbone_before_the_tcn(project, config, width):
    project.clip = {"pretrained": None}
    run_stock_script("train", config, *project.arguments("stage1.train_cfg.max_epochs=1"))
    assert PhasePredictor.from_checkpoint(project.model).head.in_channels == width
