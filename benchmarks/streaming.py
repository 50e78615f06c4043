"""Costs that must not grow with the length of an operation, or only in proportion."""

import time
from pathlib import Path

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample

from benchmarks import material
from benchmarks.harness import alone, command, isolated, median_seconds, row
from mmreswvl import PhasePredictor

STEPS = 20_000


def _head(name: str) -> torch.nn.Module:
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
    stream = PhasePredictor.from_checkpoint(model).stream()
    frame = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    return median_seconds(lambda: stream.step(frame), 50)


def measure(scratch: Path) -> list[dict]:
    rows = []
    for name in ("CausalTCNHead", "LSTMHead", "CausalTransformerHead"):
        times, memory = isolated(step_times, name)
        early, late = 1e3 * np.median(times[10:510]), 1e3 * np.median(times[-500:])
        note = f"{early:.2f} ms after second 10, {late:.2f} ms before second {STEPS:,}"
        ours, theirs = (np.median(times), memory), isolated(window_seconds, name)
        rows.append(row(f"Live step of `{name}`", ours, "rerun over 511 s", theirs, note))
    for seconds in (3_000, 30_000):
        work = f"Training step of `CausalTransformerHead`, {seconds:,} s"
        rows.append(alone(work, isolated(long_training_step, seconds)))

    model = material.rn50_model(scratch.parent)
    rows.append(alone("`stream.step` on a 1080p frame, RN50", isolated(live_frame_seconds, model)))
    model = material.frozen_model(scratch, *material.small_encoder(scratch))
    for minutes in (20, 200):
        video = material.blank_video(scratch / f"{minutes}.mp4", 60 * minutes)
        cost = command(["-m", "mmreswvl", "predict", model, video, "--out", scratch / "results"])
        rows.append(alone(f"`predict`, {minutes} minutes", cost, "a blank video, a tiny encoder"))
    return rows
