"""Training at Cholec80's size: an epoch of stage 2, and the time to the first step."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import material
from benchmarks import training_rivals as rivals
from benchmarks.harness import row
from benchmarks.training import ON_GPU, in_the_better_layout, with_our_allocator

SECONDS = 2307  # The mean length of Cholec80's operations.
VIDEOS = 32 if ON_GPU else 8
TIMED_EPOCHS = 2


def stage2_row(scratch: Path, video: Path) -> dict:
    data = material.as_cholec80(video, scratch / "data", train=VIDEOS)
    options = ["--no-validate", "--cfg-options", *data, *material.small_encoder(scratch)]
    options += ["stage1=None", f"train_cfg.max_epochs={TIMED_EPOCHS + 2}"]
    steps = (TIMED_EPOCHS + 1) * VIDEOS  # The first epoch warms up; the last only stops the clock.
    arguments = ("reswvl_o_cholec80", scratch / "stage2", options, steps)
    began, memory = with_our_allocator(material.clocked_train, *arguments)
    ours = ((began["epoch"][-1] - began["epoch"][1]) / TIMED_EPOCHS, memory)
    layout, theirs = in_the_better_layout(rivals.tcn_epoch, VIDEOS, SECONDS, TIMED_EPOCHS)
    work = f"Stage-2 epoch, {VIDEOS} videos of {SECONDS} s"
    note = "through `train`, with its checkpoint and reading features from disk"
    return row(work, ours, f"plain TCN loop, {layout}", theirs, note)


def start_row(scratch: Path, video: Path, times: int) -> dict:
    data = material.as_cholec80(video, scratch / f"x{times}", 32 * times, 8 * times, 40 * times)
    arguments = ("reswvl_o_cholec80", scratch / "stage1", ["--cfg-options", *data], 0)
    start = time.time()
    began, memory = with_our_allocator(material.clocked_train, *arguments)
    return {
        "work": f"Start to first step, {80 * times * SECONDS * 25 / 1e6:.1f} million label rows",
        "ours_s": began["step"][0] - start,
        "ours_mb": memory,
        "note": "from a new process, caches warm",
    }


def measure(scratch: Path) -> Iterator[dict]:
    video = material.blank_video(scratch / "blank.mp4", SECONDS)
    yield stage2_row(scratch, video)
    for times in (1, 10):
        yield start_row(scratch, video, times)
