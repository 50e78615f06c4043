"""Results with known phases, and the commands that make real ones."""

import csv
from pathlib import Path

import numpy as np

from mmreswvl.cli import main
from mmreswvl.inference.timeline import Timeline
from mmreswvl.results.case_folders import CaseFolders
from mmreswvl.video import Recording
from tests.video.clips import write_clip

MODEL = Path(__file__).parents[1] / "stored_models" / "format1_tcn.pth"
PHASES = ("Access", "Work", "Closure")


def video(path, seconds=4, first_number=0):
    return write_clip(path, 5 * seconds, 5, first_number=first_number)


def run(command, *arguments):
    return main([command, str(MODEL), *map(str, arguments), "--device", "cpu"])


def write_case(out, parts, lengths, mode="online", blank=(), name=None, rate=1, **flags):
    """Results in which the phases last so many steps each."""
    parts = tuple(parts) if isinstance(parts, list) else (parts,)
    recording = Recording(name or parts[0].stem, parts)
    probabilities = 0.7 * np.eye(3)[np.repeat(range(3), lengths)] + 0.1
    timeline = Timeline(probabilities, PHASES, rate, **flags)
    return CaseFolders(out, [recording]).write(recording, timeline, mode, blank).folder


def as_released(folder):
    """Leave only the files that release 0.1 wrote."""
    for name in ("mmreswvl.json", "flags.csv"):
        (folder / name).unlink()
    return folder


def edit(folder, *rows):
    lines = ["video,phase,start_s,end_s", *(f"{folder.name},{row}" for row in rows)]
    (folder / "segments.csv").write_text("\n".join(lines) + "\n")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def listing(folder):
    return sorted(entry.name for entry in folder.iterdir() if entry.name[0] != ".")


def durations(results, name="durations.csv"):
    with (results / name).open(encoding="utf-8") as file:
        return {row["video"]: row for row in csv.DictReader(file)}
