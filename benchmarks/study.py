"""From `init` to `model.pth` with the default recipe, cross-validation included."""

import csv
import itertools
import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import av
from PIL import Image

from benchmarks.harness import alone, clip, command
from benchmarks.recordings import long_recording
from mmreswvl.annotations import BENCHMARKS

PHASES = BENCHMARKS["cholec80"].phases
LONG_S, RATE = 2400, 25


def operations() -> Iterator[tuple[Path, list[dict[str, str]]]]:
    """Each real operation's folder of frames, 4 s apart, and its rows of `Frame` and `Phase`."""
    for table in sorted(Path(os.environ["MMRESWVL_DATA"], "operations").glob("*.csv")):
        with table.open(newline="") as file:
            yield table.with_suffix(""), list(csv.DictReader(file))


def write_slides(images: list[Path], path: Path) -> None:
    """A video that shows each image for a second."""
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", RATE, options={"preset": "veryfast", "crf": "16"})
        stream.width, stream.height = Image.open(images[0]).size
        numbers = itertools.count()
        for image in images:
            frame = av.VideoFrame.from_image(Image.open(image)).reformat(format="yuv420p")
            for _ in range(RATE):
                frame.pts = next(numbers)
                video.mux(stream.encode(frame))
        video.mux(stream.encode())


def intervals(name: str, rows: list[dict[str, str]], seconds: int) -> Iterator[tuple]:
    """The phases of the rows, fitted to a recording of that length."""
    start = 0
    for phase, run in itertools.groupby(row["Phase"] for row in rows):
        end = start + len(list(run))
        yield name, PHASES[int(phase)], start * seconds // len(rows), end * seconds // len(rows)
        start = end


def write_table(folder: Path, table: list[tuple]) -> None:
    with (folder / "phases.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("video", "phase", "start_s", "end_s"), *table])


@cache
def init_and_train(folder: Path, recipe: str) -> tuple[Path, tuple[float, float]]:
    """A model of the folder's videos and table, and what it took."""
    inputs, study = [folder / "videos", folder / "phases.csv"], folder / recipe
    init_s, _ = command(["-m", "mmreswvl", "init", *inputs, "--recipe", recipe, "--out", study])
    train_s, memory = command(["-m", "mmreswvl", "train", study / "config.py", "--seed", 0])
    return study / "run/model.pth", (init_s + train_s, memory)


@cache
def sample(shared: Path) -> Path:
    """A folder with the real operations, played eight times too fast."""
    (videos := shared / "sample" / "videos").mkdir(parents=True)
    table = []
    for folder, rows in operations():
        shown = rows[::2]
        write_slides([folder / row["Frame"] for row in shown], videos / f"{folder.name}.mp4")
        table += intervals(folder.name, shown, len(shown))
    write_table(videos.parent, table)
    return videos.parent


def measure(scratch: Path) -> Iterator[dict]:
    model, cost = init_and_train(sample(scratch.parent), "dinov2")
    accuracy = json.loads(model.with_name("scores.json").read_text())["accuracy"]["mean"]
    work = "`init` and `train`, five real operations as 30 minutes of video"
    yield alone(work, cost, f"five folds and the model; accuracy {accuracy:.1f} %")

    (videos := scratch / "long" / "videos").mkdir(parents=True)
    clips, table = itertools.cycle(["cholec_a.mp4", "cholec_b.mp4"]), []
    for number, (folder, rows) in enumerate(operations()):
        seconds = LONG_S + number  # Equal files would be encoded only once.
        long_recording(clip(next(clips)), videos / f"{folder.name}.mp4", seconds)
        table += intervals(folder.name, rows, seconds)
    write_table(videos.parent, table)
    _, cost = init_and_train(videos.parent, "dinov2")
    work = "`init` and `train`, five operations of 40 minutes, 480p"
    yield alone(work, cost, "five folds and the model")
