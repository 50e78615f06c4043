"""Stage 1: the input pipeline, and the training step through `train`."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import torch
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from benchmarks import material
from benchmarks import training_rivals as rivals
from benchmarks.harness import ALLOCATOR, clip, isolated, median_seconds, row
from mmreswvl.engine.configs import load_config
from mmreswvl.hardware import has_fast_bfloat16
from mmreswvl.video import FrameCache, Recording

FRAMES = 10
ON_GPU = rivals.DEVICE == "cuda"
# Steps before the clock starts, and steps on it. `train` waits for a GPU only at each 20th.
UNTIMED, TIMED = (40, 100) if ON_GPU else (3, 4)
STOCK_PIPELINE = [
    {"type": "RawFrameDecode"},
    {"type": "Flip", "flip_ratio": 0.5},
    {
        "type": "TorchVisionWrapper",
        "op": "RandomAffine",
        "degrees": 15,
        "translate": (0.1, 0.1),
        "scale": (0.9, 1.2),
    },
    {"type": "CenterCrop", "crop_size": 224},
    {"type": "FormatShape", "input_format": "NCHW"},
    {"type": "PackActionInputs"},
]


def with_our_allocator(function: Callable, *arguments: object) -> tuple:
    with mock.patch.dict(os.environ, ALLOCATOR):
        return isolated(function, *arguments)


def in_the_better_layout(loop: Callable, *arguments: object) -> tuple[str, tuple]:
    """Run a rival's loop in each memory layout; return the quicker, with its seconds and MB."""
    found = {layout: with_our_allocator(loop, layout, *arguments) for layout in rivals.LAYOUTS}
    return min(found.items(), key=lambda item: item[1])


def input_seconds(folder: Path) -> dict[str, float]:
    """Each way's seconds an image, from the same JPEGs, on one thread as in a loader's worker."""
    init_default_scope("mmaction")
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    item = {"frame_dir": str(folder), "filename_tmpl": "img_{:05}.jpg", "modality": "RGB"}
    item |= {"num_clips": 1, "clip_len": 1, "label": 0}
    numbers = range(1, FRAMES + 1)
    files = [folder / item["filename_tmpl"].format(number) for number in numbers]

    def through(pipeline: Compose) -> None:
        for number in numbers:
            pipeline({**item, "frame_inds": np.array([number])})

    ours = load_config("reswvl_o_stage1").to_dict()["train_pipeline"]
    ways = {
        "ours": partial(through, Compose(ours)),
        "MMAction2's transforms": partial(through, Compose(STOCK_PIPELINE)),
        "torchvision": partial(rivals.augment_with_torchvision, files),
        "OpenCV by hand": partial(rivals.augment_with_opencv, files),
    }
    return {name: median_seconds(way, 30) / FRAMES for name, way in ways.items()}


def input_row(scratch: Path, video: Path) -> dict:
    (cached,) = FrameCache(scratch / "cache").fill([(Recording("case", (video,)), ())])
    seconds, _ = with_our_allocator(input_seconds, cached.folder)
    rates = ", ".join(f"{name} {1 / taken:.0f}" for name, taken in seconds.items())
    ours = seconds.pop("ours")
    best = min(seconds, key=seconds.get)
    return {
        "work": "Stage-1 input, an image",
        "ours_s": ours,
        "rival": best,
        "rival_s": seconds[best],
        "note": f"images/s a worker: {rates}",
    }


def step_seconds(work_dir: Path, arguments: list[str], untimed: int, timed: int) -> float:
    clock = material.clocked_train("reswvl_o_cholec80", work_dir, arguments, untimed + timed)
    return (clock["step"][-1] - clock["step"][untimed]) / timed


def step_rows(work_dir: Path, data: list[str], size: int, amp: bool) -> Iterator[dict]:
    layout, theirs = in_the_better_layout(rivals.prompt_step, size, amp, UNTIMED, TIMED)
    rival = f"open_clip loop, {layout}" + (", autocast" if amp else "")
    for graphs in (False, True) if ON_GPU else (False,):
        options = [*data, f"stage1.train_dataloader.batch_size={size}"]
        options += [f"stage1.cuda_graphs={graphs}"]
        arguments = [*(["--amp"] if amp else []), "--cfg-options", *options]
        ours = with_our_allocator(step_seconds, work_dir, arguments, UNTIMED, TIMED)
        work = f"Stage-1 step of {size} images, " + ("`--amp`" if amp else "float32")
        work += ", CUDA graphs" if graphs else ""
        note = f"{size / ours[0]:.1f} images/s, through `train` with its loader"
        yield row(work, ours, rival, theirs, note)


def measure(scratch: Path) -> Iterator[dict]:
    video = clip("cholec_b.mp4")
    yield input_row(scratch, video)
    # Enough copies that the timed steps end within the first epoch.
    data = material.as_cholec80(video, scratch / "data", train=60 if ON_GPU else 5)
    for size in (16, 64) if ON_GPU else (16,):
        for amp in (False, True) if ON_GPU or has_fast_bfloat16() else (False,):
            yield from step_rows(scratch / "run", data, size, amp)
