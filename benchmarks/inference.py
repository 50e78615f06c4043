"""From a video file to phases, from cached frames to features, and the exported graphs."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks import material, rivals
from benchmarks.harness import clip, isolated, median_seconds, row
from mmreswvl import PhasePredictor
from mmreswvl.annotations import Case
from mmreswvl.datasets.videos import FilmedVideo
from mmreswvl.engine.features import Features
from mmreswvl.inference.export import export_onnx
from mmreswvl.memory import reuse_freed_memory
from mmreswvl.video import FrameCache, Recording

RIVAL = "decord and open_clip"


def predict_seconds(model: Path, video: Path, precision: str, repeats: int) -> float:
    reuse_freed_memory()  # As the command does.
    predictor = PhasePredictor.from_checkpoint(model)
    if precision != "float32":
        predictor = predictor.reduced(precision)
    return median_seconds(lambda: predictor.predict(video), repeats)


def caching_seconds(model: Path, video: Path, cache: Path) -> float:
    reuse_freed_memory()
    predictor = PhasePredictor.from_checkpoint(model, "cpu")
    features = Features(predictor.encoder, cache, predictor.view)
    recording = Recording("video", (video,))
    (frames,) = FrameCache(cache).fill([(recording, ())])

    def run() -> None:
        case = Case(recording, np.empty(0))
        features.for_training([FilmedVideo("video", case.labels, "", case, frames)])
        shutil.rmtree(cache / "features")

    return median_seconds(run, 1)


def measure(scratch: Path) -> list[dict]:
    model, _ = isolated(material.quick_model, scratch, clip("cholec_a.mp4"))
    limit, _ = isolated(rivals.arithmetic_limit)
    long = material.repeat_clip(clip("cholec_b.mp4"), scratch / "long.mp4", 6)
    reduced = "float16" if rivals.DEVICE == "cuda" else "bfloat16"

    def rate(frames: float, seconds: float) -> str:
        speed = (
            f"{frames / seconds:.1f} frames/s, {material.RN50_GFLOP * frames / seconds:.0f} GFLOP/s"
        )
        return f"{speed}; the float32 limit is {limit:.0f}"

    rows = []
    for video, size, repeats in ((clip("autolaparo_1080p.mp4"), "1080p", 3), (long, "480p", 1)):
        frames = Recording("video", (video,)).duration_s()
        theirs = isolated(rivals.features_from_file, video, repeats)
        for precision, goal in (("float32", 2), (reduced, 4)):
            ours = isolated(predict_seconds, model, video, precision, repeats)
            work = f"`predict`, {frames:.0f} s of {size}, {precision}"
            rows.append(row(work, ours, RIVAL, theirs, goal, rate(frames, ours[0])))
    ours = isolated(caching_seconds, model, long, scratch / "cache")
    work = f"Features of {frames:.0f} cached frames, float32"
    note = f"{rate(frames, ours[0])}; only the rival decodes the video"
    rows.append(row(work, ours, RIVAL, theirs, 2, note))

    isolated(rivals.export_plain_encoder, scratch / "plain.onnx")
    isolated(export_onnx, model, scratch / "int8.onnx", [clip("cholec_a.mp4")])
    ours, theirs = (isolated(rivals.onnx_step, scratch / f"{n}.onnx") for n in ("int8", "plain"))
    rival = "ONNX Runtime, plain float32 encoder"
    rows.append(row("A frame through `export --int8`", ours, rival, theirs, 2, rate(1, ours[0])))
    return rows
