"""The GPU path. Where there is a GPU, the other training tests run on it too."""

import numpy as np
import pytest
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.optim import AmpOptimWrapper

from mmreswvl import PhasePredictor

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("options", [[], ["stage1.compile=True"]])
def test_mixed_precision_training_gives_a_model_that_a_cpu_runs_alike(project, options):
    assert project.train(*options, flags=["--amp"]) == 0
    video = project.data_root / "videos" / "video05.mp4"
    cpu, gpu = (PhasePredictor.from_checkpoint(project.model, name) for name in ("cpu", "cuda"))
    expected = cpu.predict(video).probabilities
    for predictor in (gpu, gpu.reduced("float16")):
        np.testing.assert_allclose(predictor.predict(video).probabilities, expected, atol=0.05)


def test_a_step_on_a_pinned_uint8_batch_never_waits_for_the_gpu(tiny_clip):
    loss = {"type": "MedianFrequencyLoss", "class_counts": [1, 2, 3]}
    model = MODELS.build(
        {
            "type": "CLIPPromptRecognizer",
            "backbone": {"type": "CLIPImageEncoder", **tiny_clip},
            "cls_head": {"type": "CLIPPromptHead", "num_classes": 3, "loss_cls": loss},
            "data_preprocessor": {
                "type": "FramePreprocessor",
                "mean": [120] * 3,
                "std": [60] * 3,
                "size": 64,
            },
        }
    ).cuda()
    optimiser = AmpOptimWrapper(optimizer=torch.optim.AdamW(model.parameters(), fused=True))
    batch = {
        "inputs": torch.randint(0, 256, (3, 1, 3, 64, 64), dtype=torch.uint8).pin_memory(),
        "data_samples": [ActionDataSample().set_gt_label(label) for label in range(3)],
    }
    model.train_step(batch, optimiser)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = model.train_step(batch, optimiser)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses["loss"].isfinite()
