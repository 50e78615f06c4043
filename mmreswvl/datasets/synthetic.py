"""Drawn stand-ins for operations, laid out as Cholec80 is distributed."""

from pathlib import Path

import av
import cv2
import numpy as np

from mmreswvl.annotations import BENCHMARKS
from mmreswvl.files import atomic_write

FPS = 25
WIDTH, HEIGHT = 320, 180
# Each phase has its own instrument, told by its colour and by the corners of its tip.
_COLOURS = [
    (235, 235, 235),
    (40, 90, 230),
    (240, 210, 40),
    (30, 170, 80),
    (25, 25, 25),
    (60, 220, 230),
    (170, 60, 220),
]


def write_operation(root: Path, number: int) -> None:
    """Write one video of about 45 s and its label file. The number is also its seed."""
    rng = np.random.default_rng(number)
    names = BENCHMARKS["cholec80"].phases
    phases = np.repeat(np.arange(len(names)), rng.integers(4, 10, len(names)))
    blotches = rng.normal((160, 70, 60), (30, 15, 15), (9, 16, 3)).clip(0, 255).astype(np.uint8)
    tissue = cv2.resize(blotches, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)

    with (
        atomic_write(root / "videos" / f"video{number:02d}.mp4") as partial,
        av.open(str(partial), "w", format="mp4") as video,
    ):
        stream = video.add_stream("libx264", FPS, options={"preset": "veryfast"})
        stream.width, stream.height = WIDTH, HEIGHT
        for phase in phases.tolist():
            # Now and then the instrument is out of view, and only the past tells the phase.
            picture = tissue if rng.random() < 0.1 else _with_instrument(tissue, phase, rng)
            for index in range(FPS):
                moved: np.ndarray = cv2.cvtColor(
                    np.roll(picture, index, axis=1), cv2.COLOR_RGB2YUV_I420
                )
                video.mux(stream.encode(av.VideoFrame.from_ndarray(moved, format="yuv420p")))
        video.mux(stream.encode())

    rows = (f"{index}\t{names[phase]}\n" for index, phase in enumerate(phases.repeat(FPS)))
    with atomic_write(root / "phase_annotations" / f"video{number:02d}-phase.txt") as partial:
        partial.write_text("Frame\tPhase\n" + "".join(rows))


def _with_instrument(tissue: np.ndarray, phase: int, rng: np.random.Generator) -> np.ndarray:
    picture = tissue.copy()
    x, y = (rng.uniform(0.3, 0.7, 2) * (WIDTH, HEIGHT)).astype(int).tolist()
    angles = rng.uniform(0, np.pi) + np.linspace(0, 2 * np.pi, 3 + phase, endpoint=False)
    tip = (x, y) + rng.uniform(40, 60) * np.stack([np.cos(angles), np.sin(angles)], 1)
    cv2.line(picture, (x, y), (int(rng.integers(WIDTH)), HEIGHT), (120, 120, 130), 12, cv2.LINE_AA)
    cv2.fillPoly(picture, [tip.astype(np.int32)], _COLOURS[phase], cv2.LINE_AA)
    return picture
