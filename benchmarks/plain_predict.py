"""What a capable user would write in place of `predict`. It imports nothing of mmreswvl.

    python -m benchmarks.plain_predict ENCODER VIDEO WAY

It stops at the features, so it is spared the crop, the temporal head and the result files.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import torch

SIZE = 224
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 128 if DEVICE == "cuda" else 8


def with_opencv(video: str) -> Iterator[np.ndarray]:
    import cv2

    capture = cv2.VideoCapture(video)
    every, number = round(capture.get(cv2.CAP_PROP_FPS)), 0
    while capture.grab():
        if number % every == 0:
            small = cv2.resize(capture.retrieve()[1], (SIZE, SIZE), interpolation=cv2.INTER_AREA)
            yield cv2.cvtColor(small, cv2.COLOR_BGR2RGB)
        number += 1


def with_decord(video: str) -> Iterator[np.ndarray]:
    import decord

    reader = decord.VideoReader(video, width=SIZE, height=SIZE)
    wanted = range(0, len(reader), round(reader.get_avg_fps()))
    for start in range(0, len(wanted), BATCH):
        yield from reader.get_batch(list(wanted[start : start + BATCH])).asnumpy()


def with_ffmpeg(video: str) -> Iterator[np.ndarray]:
    filters = f"fps=1:round=up,scale={SIZE}:{SIZE}:flags=area"
    output = ["-an", "-vf", filters, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    arguments = ["ffmpeg", "-nostdin", "-v", "error", "-i", video, *output]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        while data := process.stdout.read(SIZE * SIZE * 3):
            yield np.frombuffer(data, np.uint8).reshape(SIZE, SIZE, 3)


DECODERS = {"OpenCV": with_opencv, "decord": with_decord, "ffmpeg": with_ffmpeg}
WAYS = [*DECODERS, *(f"{name} in a thread" for name in DECODERS)]


def load_encoder(library: str) -> torch.nn.Module:
    if library == "timm":
        import timm

        name = "vit_small_patch14_dinov2.lvd142m"
        model = timm.create_model(name, pretrained=True, img_size=SIZE, num_classes=0)
    else:
        import open_clip

        model = open_clip.create_model("RN50-quickgelu", "openai").visual
    return model.eval().to(DEVICE, memory_format=torch.channels_last)


@torch.inference_mode()
def encode(model: torch.nn.Module, frames: torch.Tensor) -> torch.Tensor:
    return model((frames.to(DEVICE).permute(0, 3, 1, 2).float() - 120) / 60).cpu()


def features(model: torch.nn.Module, video: str, way: str) -> torch.Tensor:
    frames = DECODERS[way.split()[0]](video)

    def read() -> list[np.ndarray]:
        return list(islice(frames, BATCH))

    def read_ahead() -> Iterator[list[np.ndarray]]:
        with ThreadPoolExecutor(1) as pool:
            pending = pool.submit(read)
            while batch := pending.result():
                pending = pool.submit(read)
                yield batch

    batches = iter(read, []) if way in DECODERS else read_ahead()
    return torch.cat([encode(model, torch.from_numpy(np.stack(batch))) for batch in batches])


def best_way(library: str, excerpt: str) -> str:
    model = load_encoder(library)
    encode(model, torch.zeros(BATCH, SIZE, SIZE, 3))

    def seconds(way: str) -> float:
        start = time.perf_counter()
        features(model, excerpt, way)
        return time.perf_counter() - start

    import cv2  # noqa: F401
    import decord  # noqa: F401

    return min(WAYS, key=seconds)


if __name__ == "__main__":
    library, video, way = sys.argv[1:]
    np.save(f"{video}.npy", features(load_encoder(library), video, way).numpy())
