"""Stage 1: the input pipeline, and the training step through `train`."""

from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import torch
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from benchmarks import material, rivals
from benchmarks.harness import clip, isolated, median_seconds, row
from mmreswvl.engine.configs import load_config
from mmreswvl.video import FrameCache, Recording

FRAMES = 10
STOCK_PIPELINE = [
    {"type": "RawFrameDecode"},
    {"type": "Resize", "scale": (256, 256), "keep_ratio": False},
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


def pipeline_seconds(steps: list, folder: Path) -> float:
    """Seconds an image on one thread, as in a loader's worker."""
    init_default_scope("mmaction")
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    pipeline = Compose(steps)
    item = {"frame_dir": str(folder), "filename_tmpl": "img_{:05}.jpg", "modality": "RGB"}
    item |= {"num_clips": 1, "clip_len": 1, "label": 0}

    def run() -> None:
        for number in range(1, FRAMES + 1):
            pipeline({**item, "frame_inds": np.array([number])})

    return median_seconds(run, 30) / FRAMES


def input_row(scratch: Path, size: str, video: Path) -> dict:
    (full := scratch / size).mkdir()
    with av.open(str(video)) as container:
        for number, frame in enumerate(islice(container.decode(video=0), 0, 25 * FRAMES, 25), 1):
            cv2.imwrite(str(full / f"img_{number:05d}.jpg"), frame.to_ndarray(format="bgr24"))
    (cached,) = FrameCache(scratch / "cache").fill([(Recording(size, (video,)), ())])
    steps = load_config("reswvl_o_stage1").to_dict()["train_pipeline"]
    ours = isolated(pipeline_seconds, steps, cached.folder)
    theirs = isolated(pipeline_seconds, STOCK_PIPELINE, full)
    note = f"{1 / ours[0]:.0f} images/s a worker; the goal is 500"
    return row(f"Stage-1 input, an image from {size}", ours, "stock transforms", theirs, 4, note)


def step_seconds(work_dir: Path, arguments: list[str]) -> float:
    began = material.clocked_train("reswvl_o_cholec80", work_dir, arguments, steps=10)["step"]
    return float(np.median(np.diff(began)[2:]))


def measure(scratch: Path) -> list[dict]:
    rows = [
        input_row(scratch, "480p", clip("cholec_a.mp4")),
        input_row(scratch, "1080p", clip("autolaparo_1080p.mp4")),
    ]
    limit, _ = isolated(rivals.arithmetic_limit)
    data = material.as_cholec80(clip("cholec_b.mp4"), scratch / "data", train=30)
    for size in (16, 64) if torch.cuda.is_available() else (16,):
        theirs = isolated(rivals.prompt_training_step, size)
        options = ["--cfg-options", *data, f"stage1.train_dataloader.batch_size={size}"]
        for name, flags, goal in (("float32", [], 1.3), ("`--amp`", ["--amp"], 2.5)):
            ours = isolated(step_seconds, scratch / "run", [*flags, *options])
            rate = size / ours[0]
            note = f"{rate:.1f} images/s, {3 * material.RN50_GFLOP * rate:.0f} GFLOP/s"
            note += f"; the float32 limit is {limit:.0f}"
            work = f"Stage-1 step of {size} images, {name}"
            rows.append(row(work, ours, "plain open_clip loop", theirs, goal, note))
    return rows
