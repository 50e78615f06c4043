"""Stage 1's recognizers in small, and single steps of training on them."""

from types import SimpleNamespace

import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample

from mmreswvl.engine.graphs import CudaGraphsHook
from mmreswvl.models.frame_encoder import use_channels_last
from tests.runs import TINY_CLIP, TINY_VIT

RECIPES = ("reswvl", "conventional", "dinov2")


def recognizer(recipe, device="cpu"):
    """The same weights at each call. The linear heads have dropout, which draws random numbers."""
    head = {
        "num_classes": 3,
        "loss_cls": {"type": "MedianFrequencyLoss", "class_counts": [1, 2, 3]},
    }
    pixels = {"type": "FramePreprocessor", "mean": [120] * 3, "std": [60] * 3, "size": 64}
    linear = {"type": "LinearPhaseHead", "dropout_ratio": 0.25, **head}
    resnet = {"type": "timm.test_resnet", "pretrained": False, "zero_init_last": False}
    vit = {"type": "timm.vit_small_patch14_dinov2", "pool": "token+mean", **TINY_VIT}
    parts = {
        "reswvl": {
            "type": "CLIPPromptRecognizer",
            "backbone": {"type": "CLIPImageEncoder", "arch": TINY_CLIP, "pretrained": None},
            "cls_head": {"type": "CLIPPromptHead", **head},
        },
        "conventional": {"type": "FramePhaseRecognizer", "backbone": resnet, "cls_head": linear},
        "dinov2": {
            "type": "FramePhaseRecognizer",
            "backbone": vit,
            "cls_head": linear,
            "tuned_blocks": 1,
        },
    }
    torch.manual_seed(0)
    model = MODELS.build({**parts[recipe], "data_preprocessor": pixels})
    use_channels_last(model)
    return model.to(device)


def batch(number, size=4):
    generator = torch.Generator().manual_seed(number)
    images = torch.randint(0, 256, (size, 1, 3, 64, 64), dtype=torch.uint8, generator=generator)
    labels = [ActionDataSample().set_gt_label((number + row) % 3) for row in range(size)]
    return {"inputs": images, "data_samples": labels}


def with_graphs(model):
    runner, hook = SimpleNamespace(model=model, distributed=False, cfg={}), CudaGraphsHook()
    hook.before_run(runner)
    hook.before_train(runner)
    return model


def eventful_training(model, wrapper_type, **options):
    """Train through a smaller batch, validation, and weights that are loaded.

    Return the losses, validation's scores, and the weights. Three steps replay, of four.
    """
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    wrapper = wrapper_type(optimizer=optimiser, **options)
    torch.manual_seed(1)
    losses = [model.train_step(batch(n, size), wrapper)["loss"] for n, size in enumerate([4, 4, 3])]
    with torch.no_grad():
        scores = [sample.pred_score for sample in model.eval().val_step(batch(3))]
    weights = model.state_dict().items()
    model.load_state_dict({k: 0.9 * v if v.is_floating_point() else v for k, v in weights})
    losses.append(model.train().train_step(batch(4), wrapper)["loss"])
    return torch.stack(losses).detach(), torch.stack(scores), dict(model.state_dict())
