"""Inputs for the benchmarks, and `train` with a clock on it."""

import json
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

import av
import numpy as np
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

from benchmarks.harness import clip, isolated
from mmreswvl.annotations import BENCHMARKS
from mmreswvl.cli import main

RN50_GFLOP = 11.0  # For one image; the attention pool has one query.
SMALL_CLIP = {
    "embed_dim": 1024,
    "vision_cfg": {"image_size": 32, "layers": [1, 1, 1, 1], "width": 8},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 1},
}


def blank_video(path: Path, seconds: int) -> Path:
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", 1, options={"preset": "ultrafast"})
        stream.width = stream.height = 32
        for second in range(seconds):
            planes = np.full((48, 32), second % 200, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        video.mux(stream.encode())
    return path


def as_cholec80(video: Path, root: Path, train: int, val: int = 1, test: int = 1) -> list[str]:
    """Lay out one video under many names, with labels at 25 fps; return the config's options.

    The names are links to one file, so the caches hold its frames and features only once.
    """
    with av.open(str(video)) as container:
        frames = round(container.duration / av.time_base * 25)
    phases = BENCHMARKS["cholec80"].phases
    for folder in ("videos", "phase_annotations"):
        (root / folder).mkdir(parents=True)
    rows = "".join(f"{n}\t{phases[7 * n // frames]}\n" for n in range(frames))
    (labels := root / "labels.txt").write_text(f"Frame\tPhase\n{rows}")
    numbers = list(range(1, train + val + test + 1))
    for number in numbers:
        (root / "videos" / f"video{number:02d}.mp4").symlink_to(video)
        (root / "phase_annotations" / f"video{number:02d}-phase.txt").symlink_to(labels)
    splits = {"train": numbers[:train], "val": numbers[train:-test], "test": numbers[-test:]}
    places = [f"data_root={root}", f"cache_dir={root.parent / 'cache'}"]
    return places + [f"splits.{name}={own}".replace(" ", "") for name, own in splits.items()]


def small_encoder(folder: Path) -> list[str]:
    """Options for a random encoder that costs nearly nothing, with RN50's feature length."""
    (arch := folder / "small_clip.json").write_text(json.dumps(SMALL_CLIP))
    backbone = [f"model.backbone.arch={arch}", "model.backbone.pretrained=None"]
    return [*backbone, "model.data_preprocessor.size=32"]


class _Enough(Exception):
    pass


def clocked_train(
    config: str, work_dir: Path, arguments: list[str], steps: int | None = None
) -> dict[str, list[float]]:
    """Run `mmreswvl train`, or only its first steps; return when each step and epoch began."""
    began = defaultdict(list)

    @HOOKS.register_module(force=True)
    class Clock(Hook):
        def before_train_epoch(self, runner) -> None:
            began["epoch"].append(time.time())

        def before_train_iter(self, runner, batch_idx, data_batch=None) -> None:
            began["step"].append(time.time())
            if steps is not None and len(began["step"]) > steps:
                raise _Enough

    hooks = ["default_hooks.clock.type=Clock"]
    hooks += [] if "stage1=None" in arguments else ["stage1.default_hooks.clock.type=Clock"]
    with suppress(_Enough):
        if main(["train", config, "--work-dir", str(work_dir), "--overwrite", *arguments, *hooks]):
            raise RuntimeError("train failed")
    return dict(began)


def frozen_model(folder: Path, *options: str) -> Path:
    """Train a model for one epoch on a frozen encoder; speed does not depend on what it knows."""
    data = as_cholec80(clip("cholec_a.mp4"), folder / "data", train=1)
    arguments = ["--cfg-options", *data, "stage1=None", "train_cfg.max_epochs=1", *options]
    isolated(clocked_train, "reswvl_o_cholec80", folder / "run", arguments)
    return folder / "run" / "model.pth"


@cache
def rn50_model(shared: Path) -> Path:
    return frozen_model(shared / "rn50")
