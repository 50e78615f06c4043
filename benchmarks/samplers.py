"""Ways to sample one video, each run as a process that imports only what it needs.

python -m benchmarks.samplers WAY VIDEO SECONDS RATE OUT.npy [--split] [--cores N]
"""

import argparse
import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, pairwise
from multiprocessing import get_context
from pathlib import Path

import numpy as np

FPS = 25
SIZE = 256
BLOCKS = 8  # Of each frame, so many means across and down are kept, to tell which one it is.


def numbers(steps: range, rate: int) -> list[int]:
    """The frame on screen at each step."""
    return [step * FPS // rate for step in steps]


def ours(video: Path, steps: range, rate: int, threads: int) -> Iterator[np.ndarray]:
    from mmreswvl.video import Recording

    return islice(Recording("case", (video,)).steps(rate, SIZE), len(steps))


def with_ffmpeg(video: Path, steps: range, rate: int, threads: int) -> Iterator[np.ndarray]:
    wanted = f"gt(ceil((n+1)*{rate}/{FPS}),ceil(n*{rate}/{FPS}))"
    command = ["ffmpeg", "-nostdin", "-v", "error", "-threads", str(threads)]
    command += ["-ss", str(steps.start // rate), "-i", str(video), "-frames:v", str(len(steps))]
    command += ["-vf", f"select='{wanted}',scale={SIZE}:{SIZE}:flags=area"]
    command += ["-fps_mode", "passthrough", "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while data := process.stdout.read(SIZE * SIZE * 3):
            yield np.frombuffer(data, np.uint8).reshape(SIZE, SIZE, 3)


def with_decord(video: Path, steps: range, rate: int, threads: int) -> Iterator[np.ndarray]:
    import decord

    reader = decord.VideoReader(str(video), width=SIZE, height=SIZE, num_threads=threads)
    wanted = numbers(steps, rate)
    for start in range(0, len(wanted), 64):
        yield from reader.get_batch(wanted[start : start + 64]).asnumpy()


def with_opencv(video: Path, steps: range, rate: int, threads: int) -> Iterator[np.ndarray]:
    import cv2

    cv2.setNumThreads(threads)
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, threads])
    wanted = numbers(steps, rate)
    if place := wanted[0]:
        capture.set(cv2.CAP_PROP_POS_FRAMES, place)
    for number in wanted:
        for _ in range(place, number):
            capture.grab()
        frame, place = capture.read()[1], number + 1
        yield cv2.resize(frame, (SIZE, SIZE), interpolation=cv2.INTER_AREA)[..., ::-1]


WAYS = {"ours": ours, "ffmpeg": with_ffmpeg, "decord": with_decord, "OpenCV": with_opencv}


def sample(way: str, video: Path, steps: range, rate: int, threads: int) -> np.ndarray:
    """The mean brightness of each block of each frame."""
    side = SIZE // BLOCKS
    return np.array(
        [
            frame[::4, ::4, 1].reshape(BLOCKS, side // 4, BLOCKS, -1).mean((1, 3))
            for frame in WAYS[way](video, steps, rate, threads)
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=WAYS)
    parser.add_argument("video", type=Path)
    parser.add_argument("seconds", type=int)
    parser.add_argument("rate", type=int)
    parser.add_argument("out", type=Path)
    parser.add_argument("--split", action="store_true", help="one stretch and process a core")
    parser.add_argument("--cores", type=int, help="use no more than these")
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    cores = len(os.sched_getaffinity(0))
    if not args.split:
        steps = range(args.seconds * args.rate)
        np.save(args.out, sample(args.way, args.video, steps, args.rate, cores))
        return
    cuts = sorted({args.seconds * core // cores * args.rate for core in range(cores + 1)})
    with ProcessPoolExecutor(cores, get_context("fork")) as pool:
        parts = [
            pool.submit(sample, args.way, args.video, range(start, end), args.rate, 1)
            for start, end in pairwise(cuts)
        ]
        np.save(args.out, np.concatenate([part.result() for part in parts]))


if __name__ == "__main__":
    main()
