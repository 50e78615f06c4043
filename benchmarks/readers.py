"""Annotation files to one label a second, beside a script for each format."""

import json
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl

from benchmarks import reader_rivals
from benchmarks.reader_rivals import FPS
from mmreswvl.annotations import BENCHMARKS, TableOptions, read_label_set
from tests.annotations import writers

PHASES = BENCHMARKS["cholec80"].phases
SECONDS, INTERVALS = 40 * 60, 20
WITH_INTERVALS = (
    *("table", "workbook", "anvil", "boris_project", "boris_aggregated", "boris_tabular", "elan"),
    *("elan_export", "label_studio", "label_studio_csv", "via", "via_csv", "jigsaws"),
    "multibypass",
)
GROUPS = (
    (f"{len(WITH_INTERVALS)} formats with intervals", WITH_INTERVALS, (40, 400)),
    ("MS-TCN and CholecT50, with a row a frame", ("mstcn", "cholect50"), (40, 400)),
    ("CVAT's tracks and tags, with an element a frame", ("cvat_project", "cvat_tags"), (4, 40)),
)
Rows = list[tuple[str, int, int]]


def operation(seed: int) -> Rows:
    """(phase, start, end) in frames, with the phases in order and some returns."""
    rng = np.random.default_rng(seed)
    cuts = np.sort(rng.choice(np.arange(50, SECONDS * FPS - 50, 27), INTERVALS - 1, replace=False))
    edges = [0, *cuts.tolist(), SECONDS * FPS]
    phases = [max(0, n * len(PHASES) // INTERVALS - n % 2) for n in range(INTERVALS)]
    return [(PHASES[phase], *edges[n : n + 2]) for n, phase in enumerate(phases)]


def write_files(form: str, folder: Path, count: int) -> TableOptions:
    """The same operation under many names, a file each."""
    rows = operation(0)
    table = [("phase", "start_s", "end_s"), *((label, a / FPS, b / FPS) for label, a, b in rows)]
    folder.mkdir()
    if form == "workbook":
        book = openpyxl.Workbook()
        for row in table:
            book.active.append(row)
        book.save(folder / "op0.xlsx")
        for number in range(1, count):
            (folder / f"op{number}.xlsx").hardlink_to(folder / "op0.xlsx")
        return TableOptions()
    if form == "table":
        name, content, options = "op1.csv", writers.lines(table, ","), {}
    elif form == "cholect50":
        name, content, options = "op1.json", _cholect50(rows), {}
    else:
        name, content, options = getattr(writers, form)(rows)
    content = content.replace("op0.mp4", "unlabelled.mp4")
    for number in range(count):
        path = folder / f"op{number}{Path(name).suffix}"
        if number and "op1" not in content:
            path.hardlink_to(path.with_stem("op0"))
        else:
            path.write_text(content.replace("op1", f"op{number}"))
    return TableOptions(**options)


def _cholect50(rows: Rows) -> str:
    """At the dataset's own rate, and with vectors of its length."""
    phases = [PHASES.index(label) for label, start, end in rows for _ in range(start, end)][::FPS]
    frames = {second: [[-1] * 14 + [phase]] for second, phase in enumerate(phases)}
    names = {"phase": dict(enumerate(PHASES))}
    return json.dumps({"fps": 1, "categories": names, "annotations": frames})


def ours(folder: Path, options: TableOptions) -> dict[str, np.ndarray]:
    videos = read_label_set(folder, PHASES, options=options)
    return {name: video.labels for name, video in videos.items()}


def rival(folder: Path, form: str) -> dict[str, np.ndarray]:
    videos = {}
    for path in folder.iterdir():
        labels = videos[path.stem] = np.full(SECONDS, -1)
        for label, start, end in getattr(reader_rivals, form)(path):
            labels[math.ceil(start - 1e-6) : math.ceil(end - 1e-6)] = PHASES.index(label)
    return videos


def timed(work: Callable[[], dict]) -> tuple[float, dict]:
    """The best CPU time of as many runs as begin within 0.2 s."""
    times: list[float] = []
    while sum(times) < 0.2:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def compare(form: str, count: int, scratch: Path) -> tuple[float, float]:
    folder = scratch / f"{form}{count}"
    options = write_files(form, folder, count)
    ours_s, our_labels = timed(partial(ours, folder, options))
    rival_s, their_labels = timed(partial(rival, folder, form))
    np.testing.assert_equal(our_labels, their_labels)
    return ours_s, rival_s


def measure(scratch: Path) -> Iterator[dict]:
    for title, forms, counts in GROUPS:
        for count in counts:
            seconds = {form: compare(form, count, scratch) for form in forms}
            ours_s, rival_s = np.mean(list(seconds.values()), axis=0)
            slowest = max(forms, key=seconds.__getitem__)
            yield {
                "work": f"Labels of {count} operations of 40 minutes: {title}",
                "ours_s": ours_s,
                "rival": "a script for each format, with no checks",
                "rival_s": rival_s,
                "note": "CPU time, mean of the formats; the same labels; the slowest is "
                f"{slowest.replace('_', ' ')}, at {seconds[slowest][0]:.2g} s",
            }
