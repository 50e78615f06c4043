"""Time frame extraction beside ffmpeg, decord and OpenCV doing the same job on the same cores."""

import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import av
import numpy as np

from mmreswvl.video import FRAME_SIZE, FrameCache, find_recordings
from mmreswvl.video.cache_entry import JPEG_QUALITY
from mmreswvl.video.pixels import read_image

FPS = 25
CORES = len(os.sched_getaffinity(0))
CLIPS = {"480p": ("cholec_b.mp4", 30), "1080p": ("autolaparo_1080p.mp4", 10)}  # file, seconds
# x264's settings, and how many times faster than the best rival we aim to be.
ENCODINGS = {
    "long GOP": ("keyint=250", 2.0),
    "short GOP": ("keyint=12", 2.0),
    "long GOP without B-frames": ("keyint=250:bframes=0", 1.0),
}
BITS = 10

Extractor = Callable[[Path, Path, int], None]  # video, folder, threads


def with_ffmpeg(video: Path, folder: Path, threads: int) -> None:
    filters = f"select='not(mod(n,{FPS}))',scale={FRAME_SIZE}:{FRAME_SIZE}:flags=area"
    command = ["ffmpeg", "-nostdin", "-v", "error", "-threads", str(threads), "-i", str(video)]
    command += ["-vf", filters, "-fps_mode", "passthrough", "-pix_fmt", "yuvj444p", "-q:v", "2"]
    subprocess.run([*command, str(folder / "img_%05d.jpg")], check=True)


def with_decord(video: Path, folder: Path, threads: int) -> None:
    import decord

    reader = decord.VideoReader(
        str(video), width=FRAME_SIZE, height=FRAME_SIZE, num_threads=threads
    )
    save_bgr((reader[n].asnumpy()[..., ::-1] for n in range(0, len(reader), FPS)), folder)


def with_opencv(video: Path, folder: Path, threads: int) -> None:
    import cv2

    def frames() -> Iterator[np.ndarray]:
        number = 0
        while capture.grab():
            if number % FPS == 0:
                size = (FRAME_SIZE, FRAME_SIZE)
                yield cv2.resize(capture.retrieve()[1], size, interpolation=cv2.INTER_AREA)
            number += 1

    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, threads])
    save_bgr(frames(), folder)


def save_bgr(frames: Iterable[np.ndarray], folder: Path) -> None:
    import cv2

    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(str(folder / f"img_{number:05d}.jpg"), frame, options)


RIVALS: dict[str, Extractor] = {
    "ffmpeg select": with_ffmpeg,
    "decord": with_decord,
    "OpenCV": with_opencv,
}


def encode(clip: Path, seconds: int, settings: str, path: Path) -> None:
    """Re-encode a real clip, with each frame's number as black and white bars along its top."""
    with av.open(str(clip)) as source, av.open(str(path), "w") as video:
        options = {"preset": "veryfast", "x264-params": settings}
        stream = video.add_stream("libx264", FPS, options=options)
        stream.width, stream.height = source.streams.video[0].width, source.streams.video[0].height
        stream.thread_type = "FRAME"
        bit_at = np.arange(stream.width) * BITS // stream.width
        for number, frame in enumerate(islice(source.decode(video=0), seconds * FPS)):
            planes = frame.to_ndarray(format="yuv420p").copy()
            planes[: stream.height // 32] = 16 + 219 * (number >> bit_at & 1)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        video.mux(stream.encode())


def check_frames(who: str, folders: Iterable[Path], seconds: int) -> None:
    centres = ((np.arange(BITS) + 0.5) * FRAME_SIZE / BITS).astype(int)
    for folder in folders:
        bars = [read_image(path)[3, centres, 1] > 127 for path in sorted(folder.glob("*.jpg"))]
        numbers = [int(bits @ 2 ** np.arange(BITS)) for bits in bars]
        if numbers != list(range(0, seconds * FPS, FPS)):
            raise AssertionError(f"{who} extracted other frames: {numbers}")


def cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def run_rival(extract: Extractor, video: Path, folder: Path, threads: int) -> float:
    start = cpu_s()
    extract(video, folder, threads)
    return cpu_s() - start


def load_rivals() -> None:
    for module in ("cv2", "decord"):
        import_module(module)


def time_rival(name: str, videos: list[Path], processes: int, seconds: int) -> tuple[float, float]:
    """Wall and CPU seconds, without the start of the processes and their imports."""
    folders = [Path(tempfile.mkdtemp(dir=video.parent.parent)) for video in videos]
    context = get_context("fork")
    ready = context.Barrier(processes + 1)

    def start_up() -> None:
        load_rivals()
        ready.wait()

    with ProcessPoolExecutor(processes, context, start_up) as pool:
        pool.submit(int)
        ready.wait(120)
        start = time.perf_counter()
        runs = [
            pool.submit(run_rival, RIVALS[name], video, folder, CORES // processes)
            for video, folder in zip(videos, folders, strict=True)
        ]
        cpu = sum(run.result() for run in runs)
        wall = time.perf_counter() - start
    check_frames(name, folders, seconds)
    return wall, cpu


def measure_one(folder: Path, size: str, encoding: str) -> dict:
    (clip, seconds), (settings, goal) = CLIPS[size], ENCODINGS[encoding]
    videos = [folder / "videos" / f"{number}.mp4" for number in range(max(2, CORES))]
    videos[0].parent.mkdir()
    encode(Path(os.environ["MMRESWVL_DATA"]) / "clips" / clip, seconds, settings, videos[0])
    for video in videos[1:]:
        shutil.copy(videos[0], video)

    start, cpu_start = time.perf_counter(), cpu_s()
    cached = FrameCache(folder).fill([(recording, ()) for recording in find_recordings(videos)])
    ours_s, ours_cpu_s = time.perf_counter() - start, cpu_s() - cpu_start
    check_frames("mmreswvl", [frames.folder for frames in cached], seconds)

    rivals = {
        f"{name}, {way}": time_rival(name, videos, processes, seconds)
        for name in RIVALS
        for way, processes in {"threaded": 1, "one process a core": CORES}.items()
    }
    best = min(rivals, key=lambda name: rivals[name][0])
    least_cpu_s = min(cpu for _, cpu in rivals.values())
    return {
        "work": f"prepare: {len(videos)} videos of {seconds} s, {size}, {encoding}",
        "rival": best,
        "ours_s": ours_s,
        "rival_s": rivals[best][0],
        "goal": goal,
        "note": f"same frames; CPU {ours_cpu_s:.2f} s against at least {least_cpu_s:.2f} s",
    }


def measure(scratch: Path) -> list[dict]:
    """One row for each size and encoding, against the quickest rival on that input."""
    scratch.mkdir(parents=True, exist_ok=True)
    return [
        measure_one(Path(tempfile.mkdtemp(dir=scratch)), size, encoding)
        for size in CLIPS
        for encoding in ENCODINGS
    ]
