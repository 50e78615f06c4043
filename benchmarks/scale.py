"""Training at Cholec80's size: the time to the first step, and an epoch of stage 2."""

import time
from pathlib import Path

import numpy as np

from benchmarks import material, rivals
from benchmarks.harness import isolated, row

SECONDS = 2307  # The mean length of Cholec80's operations.


def measure(scratch: Path) -> list[dict]:
    video = material.blank_video(scratch / "blank.mp4", SECONDS)
    data = material.as_cholec80(video, scratch / "data", train=32)
    options = ["--no-validate", "--cfg-options", *data, *material.small_encoder(scratch)]
    options += ["stage1=None", "train_cfg.max_epochs=4"]
    began, memory = isolated(material.clocked_train, "reswvl_o_cholec80", scratch / "2", options)
    ours = (float(np.median(np.diff(began["epoch"]))), memory)
    theirs = isolated(rivals.tcn_epoch, 32, SECONDS)
    note = "through `train`, with its checkpoint and reading features from disk"
    rows = [
        row(f"Stage-2 epoch, 32 videos of {SECONDS} s", ours, "plain TCN loop", theirs, 1, note)
    ]

    for times, goal in ((1, "under 15 s"), (10, "at most ten times the row above")):
        data = material.as_cholec80(video, scratch / f"x{times}", 32 * times, 8 * times, 40 * times)
        start = time.time()
        arguments = ("reswvl_o_cholec80", scratch / "1", ["--cfg-options", *data], 0)
        began, memory = isolated(material.clocked_train, *arguments)
        work = f"Start to first step, {80 * times * SECONDS * 25 / 1e6:.1f} million label rows"
        note = f"from a new process, caches warm; the goal is {goal}"
        rows.append(
            {"work": work, "ours_s": began["step"][0] - start, "ours_mb": memory, "note": note}
        )
    return rows
