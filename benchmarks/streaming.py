"""Costs that must not grow with the length of an operation, or only in proportion."""

import time
from pathlib import Path

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample

from benchmarks import material
from benchmarks.harness import clip, isolated, median_seconds, row
from mmreswvl import PhasePredictor
from mmreswvl.cli import main
from mmreswvl.memory import reuse_freed_memory

STEPS = 20_000


def _head(name: str) -> torch.nn.Module:
    reuse_freed_memory()
    return MODELS.build({"type": name, "num_classes": 7, "in_channels": 1024})


@torch.no_grad()
def step_times(name: str) -> np.ndarray:
    head = _head(name).eval()
    state, feature, times = head.init_state(), torch.randn(1, 1024), np.empty(STEPS)
    for index in range(STEPS):
        start = time.perf_counter()
        _, state = head.step(feature, state)
        times[index] = time.perf_counter() - start
    return times


@torch.no_grad()
def window_seconds(name: str) -> float:
    head, window = _head(name).eval(), torch.randn(1, 511, 1024)
    return median_seconds(lambda: head(window), 30)


def long_training_step(seconds: int) -> float:
    head, features = _head("CausalTransformerHead"), torch.randn(1, seconds, 1024)
    samples = [ActionDataSample().set_gt_label(torch.arange(seconds) % 7)]
    return median_seconds(lambda: head.loss(features, samples)["loss_cls"].backward(), 1)


def live_frame_seconds(model: Path) -> float:
    reuse_freed_memory()
    stream = PhasePredictor.from_checkpoint(model).stream()
    frame = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    return median_seconds(lambda: stream.step(frame), 50)


def predict_command_seconds(model: Path, video: Path) -> float:
    start = time.perf_counter()
    if main(["predict", str(model), str(video), "--out", str(video.with_suffix(""))]):
        raise RuntimeError("predict failed")
    return time.perf_counter() - start


def _alone(work: str, result: tuple[float, float], note: str = "") -> dict:
    return {"work": work, "ours_s": result[0], "ours_mb": result[1], "note": note}


def measure(scratch: Path) -> list[dict]:
    rows = []
    for name in ("CausalTCNHead", "LSTMHead", "CausalTransformerHead"):
        times, memory = isolated(step_times, name)
        early, late = 1e3 * np.median(times[10:510]), 1e3 * np.median(times[-500:])
        note = f"{early:.2f} ms after second 10, {late:.2f} ms before second {STEPS:,}"
        ours, theirs = (np.median(times), memory), isolated(window_seconds, name)
        rows.append(row(f"Live step of `{name}`", ours, "rerun over 511 s", theirs, 10, note))
    for seconds in (3_000, 30_000):
        work = f"Training step of `CausalTransformerHead`, {seconds:,} s"
        rows.append(_alone(work, isolated(long_training_step, seconds)))

    model, _ = isolated(material.quick_model, scratch, clip("cholec_a.mp4"))
    rows.append(_alone("`stream.step` on a 1080p frame, RN50", isolated(live_frame_seconds, model)))
    for minutes in (18, 180):
        video = material.blank_video(scratch / f"{minutes}.mp4", 60 * minutes)
        result = isolated(predict_command_seconds, model, video)
        rows.append(_alone(f"`mmreswvl predict`, {minutes} minutes, RN50", result, "a blank video"))
    return rows
