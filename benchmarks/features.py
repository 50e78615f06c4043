"""From cached frames to features, and the exported graphs."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from torchvision.io import decode_image

from benchmarks import material, plain_predict
from benchmarks.harness import alone, clip, isolated, median_seconds, row
from benchmarks.recordings import long_recording
from mmreswvl.annotations import Case
from mmreswvl.datasets.videos import FilmedVideo
from mmreswvl.engine.features import Features
from mmreswvl.inference.export import export_onnx
from mmreswvl.models.model_file import ModelFile
from mmreswvl.video import CachedFrames, FrameCache, Recording

ON_GPU = plain_predict.DEVICE == "cuda"
FRAMES = 10_000 if ON_GPU else 128


def caching_seconds(model: Path, recording: Recording, frames: CachedFrames, cache: Path) -> float:
    stored = ModelFile.load(model)
    features = Features(stored.build().encoder, cache, stored.view)
    case = Case(recording, np.empty(0))

    def run() -> None:
        features.of_cached_frames([FilmedVideo("video", case.labels, "", case, frames)])
        shutil.rmtree(cache / "features")

    return median_seconds(run, 1)


class Images(Dataset):
    def __init__(self, folder: Path) -> None:
        self.paths = sorted(folder.glob("*.jpg"))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        image = decode_image(self.paths[index])[None]
        return torch.nn.functional.interpolate(image, 224, mode="bilinear")[0].permute(1, 2, 0)


def loader_seconds(folder: Path) -> float:
    model = plain_predict.load_encoder("open_clip")
    workers = {"num_workers": 8, "pin_memory": True} if ON_GPU else {}
    loader = DataLoader(Images(folder), plain_predict.BATCH, **workers)
    return median_seconds(lambda: [plain_predict.encode(model, batch) for batch in loader], 1)


def onnx_step_seconds(graph: Path) -> float:
    import onnxruntime

    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    frame, state = session.get_inputs()
    pixels = np.random.default_rng(0).integers(0, 256, frame.shape, np.uint8)
    inputs = {"frame": pixels, "state": np.zeros(state.shape, np.float32)}
    return median_seconds(lambda: session.run(None, inputs), 30)


def measure(scratch: Path) -> Iterator[dict]:
    model, cache = material.rn50_model(scratch.parent), scratch / "feature_cache"
    video = long_recording(clip("cholec_b.mp4"), scratch / "cached.mp4", FRAMES)
    recording = Recording("video", (video,))
    (frames,) = FrameCache(cache).fill([(recording, ())])
    ours = isolated(caching_seconds, model, recording, frames, cache)
    theirs = isolated(loader_seconds, frames.folder)
    work, note = f"Features of {FRAMES} cached frames, RN50", f"{FRAMES / ours[0]:.0f} frames/s"
    yield row(work, ours, "open_clip, a loader of the same JPEGs", theirs, note)

    for flag, videos in (("", []), (" --int8", [clip("autolaparo_1080p.mp4")])):
        isolated(export_onnx, model, scratch / "graph.onnx", videos)
        cost = isolated(onnx_step_seconds, scratch / "graph.onnx")
        yield alone(f"A frame through `export{flag}`, RN50", cost)
