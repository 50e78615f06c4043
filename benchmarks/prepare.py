"""One long recording to frames, beside ffmpeg, decord and OpenCV on the same cores."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import clip, command, in_turn, isolated, median_seconds
from benchmarks.recordings import long_recording
from benchmarks.samplers import WAYS
from mmreswvl.memory import reuse_freed_memory
from mmreswvl.video import Recording
from mmreswvl.video.view import View

SECONDS = 20 * 60
TRIAL_SHARE = 1 / 6  # of the length, on which the rivals' ways compete
CORES = len(os.sched_getaffinity(0))
SD, HD = "cholec_b.mp4", "autolaparo_1080p.mp4"
# The clip, x264's settings if it is encoded again, and the sample rates.
KINDS = {
    "480p": (SD, None, (1, 10)),
    "1080p": (HD, None, (1,)),
    "480p with a short GOP": (SD, "keyint=12", (1,)),
    "480p without B-frames": (SD, "keyint=250:bframes=0", (1,)),
}
RIVALS = [(name, split) for name in WAYS if name != "ours" for split in (False, True)]
# Of 255. The libraries' filters differ by up to 0.4, and neighbouring frames by 0.8 or more.
MAX_DIFFERENCE = 0.6
CROPPED_FRAMES = 1000


def encode(source: Path, settings: str, target: Path) -> Path:
    options = ["-an", "-c:v", "libx264", "-preset", "veryfast", "-x264-params", settings]
    subprocess.run(
        ["ffmpeg", "-nostdin", "-v", "error", "-i", source, *options, target], check=True
    )
    return target


def run(
    way: str, video: Path, seconds: int, rate: int, *flags: str
) -> tuple[float, float, np.ndarray]:
    """Seconds, peak MB, and a summary of each frame."""
    out = video.with_suffix(".npy")
    figures = command(["-m", "benchmarks.samplers", way, video, seconds, rate, out, *flags])
    return (*figures, np.load(out))


def same_frames(ours: np.ndarray, theirs: np.ndarray) -> bool:
    if ours.shape != theirs.shape:
        return False
    # By tenths of the length, so that one stretch that is off by a frame shows.
    parts = np.array_split(np.abs(ours - theirs), min(10, len(ours)))
    return all(part.mean() < MAX_DIFFERENCE for part in parts)


def compare(kind: str, video: Path, seconds: int, rate: int) -> dict:
    def run_rival(name: str, split: bool, length: int) -> tuple[float, float, np.ndarray]:
        return run(name, video, length, rate, *(["--split"] if split else []))

    trial = max(CORES, round(seconds * TRIAL_SHARE))
    name, split = min(RIVALS, key=lambda rival: run_rival(*rival, trial)[0])
    (ours_s, ours_mb, frames), (rival_s, _, theirs) = in_turn(
        lambda: run("ours", video, seconds, rate), lambda: run_rival(name, split, seconds)
    )
    if not same_frames(frames, theirs):
        raise AssertionError(f"{name} gave other frames of {kind} than we did")
    note = f"same frames; {seconds / ours_s:.0f} times real time on {CORES} cores"
    if rate == 1:
        one_core_s, _, alone = run("ours", video, seconds, rate, "--cores=1")
        if not np.array_equal(alone, frames):
            raise AssertionError(f"one core gave other frames of {kind}")
        note += f", {seconds / one_core_s:.0f} on one"
    return {
        "work": f"{seconds / 60:g} minutes of {kind} to frames, {rate} a second",
        "ours_s": ours_s,
        "ours_mb": ours_mb,
        "rival": f"{name}, {'one stretch a core' if split else 'its own threads'}",
        "rival_s": rival_s,
        "note": note,
    }


def time_crop() -> float:
    """Seconds a frame."""
    reuse_freed_memory()
    view = View(crop=True)
    frames = list(Recording("case", (clip(SD),)).steps(1, view.source_size))
    return median_seconds(lambda: list(map(view.follow(), frames)), 9) / len(frames)


def measure(scratch: Path, seconds: int = SECONDS) -> Iterator[dict]:
    for number, (kind, (name, settings, rates)) in enumerate(KINDS.items()):
        source = clip(name)
        if settings:
            source = encode(source, settings, scratch / f"clip{number}.mp4")
        # The cut at the end can part frames from their neighbours, so it lies beyond what is read.
        video = long_recording(source, scratch / f"{number}.mp4", seconds + 1)
        for rate in rates:
            yield compare(kind, video, seconds, rate)
        video.unlink()
    frame_s, _ = isolated(time_crop)
    yield {
        "work": f"Find the endoscope's picture and crop {CROPPED_FRAMES:,} frames",
        "ours_s": frame_s * CROPPED_FRAMES,
        "note": f"{1000 * frame_s:.1f} ms a frame, on one core",
    }
