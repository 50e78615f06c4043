"""The commands around a study of many operations: `init`, `review`, the overview and `clips`."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

from benchmarks.harness import clip, command, median_seconds
from benchmarks.readers import FPS, PHASES, SECONDS, operation
from benchmarks.recordings import long_recording
from mmreswvl.annotations.approved import Approval, write_approval
from mmreswvl.inference.timeline import Timeline
from mmreswvl.onboarding.versions import version_of
from mmreswvl.results.case_folders import CaseFolders
from mmreswvl.results.overview import write_overview
from mmreswvl.review.records import Records, recording_version
from mmreswvl.review.suggestion import suggest
from mmreswvl.video import Recording

MODEL = Path(__file__).parents[1] / "tests" / "stored_models" / "format1_tcn.pth"
COUNTS, CLIP_SECONDS = (50, 500), (5, 50)


def segments(number: int) -> list[tuple[str, float, float]]:
    return [(label, start / FPS, end / FPS) for label, start, end in operation(number)]


def prediction(labels: np.ndarray) -> Timeline:
    return Timeline(0.79 * np.eye(len(PHASES))[labels] + 0.03, PHASES, 1)


def flickering(seconds: int) -> Timeline:
    """Some 70 segments."""
    rng = np.random.default_rng(0)
    labels = np.arange(seconds) * len(PHASES) // seconds
    for start in rng.integers(seconds, size=35):
        labels[start : start + rng.integers(1, 25)] = rng.integers(len(PHASES))
    return prediction(labels)


def link_recordings(video: Path, folder: Path, count: int) -> list[Recording]:
    folder.mkdir(parents=True)
    recordings = [Recording(f"op{n}", (folder / f"op{n}.mp4",)) for n in range(count)]
    for recording in recordings:
        recording.parts[0].hardlink_to(video)
    return recordings


def write_table(path: Path, count: int) -> None:
    rows = [
        f"op{n},{label},{start},{end}" for n in range(count) for label, start, end in segments(n)
    ]
    path.write_text("\n".join(["video,phase,start_s,end_s", *rows]))


def put_in_use(root: Path, recordings: list[Recording], timeline: Timeline) -> None:
    """Leave a third of the cases in the table, approve a third, and predict the others."""
    study, third = root / "study", len(recordings) // 3
    write_table(root / "labels.csv", third)
    with (study / "config.py").open("a") as config:
        config.write("splits = dict(train=['op0', 'op1'], val=['op2'], test=[])\n")
    for number in range(third, 2 * third):
        approval = Approval(f"op{number}", segments(number), "A", "2025-01-01T12:00", "prediction")
        write_approval(study / "approved", approval)
    (study / "run").mkdir()
    model = shutil.copy(MODEL, study / "run" / "model.pth")
    suggestion = suggest(timeline) | {"model": version_of(model)}
    for recording in recordings[2 * third :]:
        record = suggestion | {"recording": recording_version(recording)}
        Records(study / "review" / "predictions").write(recording.name, record)


@contextmanager
def serving(study: Path) -> Iterator[Callable[..., Any]]:
    """Start the app, and give a function that asks it as its page does."""
    argv = [sys.executable, "-m", "mmreswvl", "review", str(study), "--no-browser"]
    opener = build_opener(ProxyHandler({}))
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:

        def ask(path: str, values: dict | None = None) -> Any:
            body = json.dumps(values).encode() if values else None
            request = Request(address + path, body, {"Content-Type": "application/json"})
            with opener.open(request) as answer:
                is_json = answer.headers.get_content_type() == "application/json"
                return json.load(answer) if is_json else answer.read()

        try:
            address = next(found for line in process.stdout for found in re.findall("http.*", line))
            yield ask
        finally:
            process.terminate()


def time_app(study: Path) -> tuple[float, str]:
    """The seconds to the first list of cases, and a note on what follows."""
    start = time.perf_counter()
    with serving(study) as ask:
        ask("cases")
        first_list_s = time.perf_counter() - start
        while not all(row["duration_s"] for row in ask("cases")["cases"]):
            time.sleep(0.5)
        measured_s = time.perf_counter() - start
        predicted = [row for row in ask("cases")["cases"] if row["state"] == "predicted"]
        to_open, to_save, to_approve = iter(predicted), iter(predicted), iter(predicted)

        def open_case() -> None:
            case = f"cases/{next(to_open)['id']}"
            ask(case)
            ask(f"{case}/pictures/0")

        def change(rows: Iterator[dict], action: str, revision: int) -> None:
            row = next(rows)
            ask(f"cases/{row['id']}/{action}", {"revision": revision, "labels": row, "by": "A"})

        actions = {
            "the list": partial(ask, "cases"),
            "a case with its first picture": open_case,
            "saving": partial(change, to_save, "draft", 0),
            "approving": partial(change, to_approve, "approval", 1),
        }
        times = [f"{name} {1000 * median_seconds(act, 9):.0f} ms" for name, act in actions.items()]
    return first_list_s, f"all lengths known after {measured_s:.0f} s; then {', '.join(times)}"


def write_results(out: Path, recordings: list[Recording], timeline: Timeline) -> None:
    """The first case's results, and links to them for the others."""
    first = CaseFolders(out, recordings[:1]).write(recordings[0], timeline, "online", ()).folder
    for recording in recordings[1:]:
        shutil.copytree(
            first, out / recording.name, copy_function=lambda a, b: Path(b).hardlink_to(a)
        )


def time_clip(recording: Recording, seconds: int, out: Path) -> dict:
    labels = np.zeros(round(recording.duration_s()), int)
    labels[1200 : 1200 + seconds] = 1
    write_results(out, [recording], prediction(labels))
    ours_s, ours_mb = command(["-m", "mmreswvl", "clips", out, "--phase", PHASES[1], "--out", out])
    stretch = ["-ss", "1200", "-t", str(seconds), "-i", recording.parts[0], "-an"]
    encoder = ["-c:v", "libx264", "-crf", "18", "-preset", "veryfast", out / "ffmpeg.mp4"]
    start = time.perf_counter()
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *stretch, *encoder], check=True)
    return {
        "work": f"`clips`, {seconds} s out of 40 minutes of 480p",
        "ours_s": ours_s,
        "ours_mb": ours_mb,
        "rival": "ffmpeg",
        "rival_s": time.perf_counter() - start,
        "note": "whole commands, with the same encoder settings",
    }


def measure(scratch: Path) -> Iterator[dict]:
    video = long_recording(clip("cholec_a.mp4"), scratch / "operation.mp4", SECONDS)
    timeline = flickering(round(Recording("", (video,)).duration_s()))
    for count in COUNTS:
        root = scratch / str(count)
        recordings = link_recordings(video, root / "videos", count)
        write_table(root / "labels.csv", count)
        inputs = [root / "videos", root / "labels.csv"]
        init_s, init_mb = command(["-m", "mmreswvl", "init", *inputs, "--out", root / "study"])
        yield {
            "work": f"`init`, {count} operations",
            "ours_s": init_s,
            "ours_mb": init_mb,
            "note": "whole command; links to one recording of 40 minutes at 480p",
        }
        put_in_use(root, recordings, timeline)
        start_s, note = time_app(root / "study")
        yield {
            "work": f"`review`, start to the list of {count} cases",
            "ours_s": start_s,
            "note": note,
        }
        write_results(root / "results", recordings, timeline)
        yield {
            "work": f"`predict`'s index.html and durations.csv, {count} cases",
            "ours_s": median_seconds(partial(write_overview, root / "results"), 1),
            "note": "it reads each case's table, in case it was edited",
        }
    for seconds in CLIP_SECONDS:
        yield time_clip(recordings[0], seconds, scratch / f"clip{seconds}")
