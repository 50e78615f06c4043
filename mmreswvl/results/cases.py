"""A case's results as they stand now, with a person's corrections."""

import csv
import itertools
from dataclasses import dataclass
from pathlib import Path

from mmreswvl.annotations.labels import MAX_MISMATCH_S
from mmreswvl.annotations.names import label_key
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.out_of_body import out_of_body_labels
from mmreswvl.annotations.phase_numbers import PhaseNumbers, all_labels, phases_in_use
from mmreswvl.annotations.predicted import read_prediction, read_seconds
from mmreswvl.annotations.prediction_record import (
    FLAGS,
    Record,
    case_folders,
    is_case_folder,
    mode_of,
    read_record,
)
from mmreswvl.annotations.seconds import label_steps
from mmreswvl.annotations.tracks import Track
from mmreswvl.errors import InputError
from mmreswvl.inference.timeline import Segment
from mmreswvl.steps import MAX_SAMPLE_RATE, steps_before
from mmreswvl.video.discovery import natural_key


@dataclass(frozen=True)
class CaseResult:
    folder: Path
    record: Record | None
    mode: str
    is_edited: bool
    phases: list[str]
    """The model's."""
    duration_s: float
    segments: list[Segment]
    """In order and without overlaps. A person may have added phases."""

    @property
    def name(self) -> str:
        return self.folder.resolve().name if self.folder.name in ("", "..") else self.folder.name

    def durations_s(self) -> dict[str, float]:
        durations = dict.fromkeys(self.phases, 0.0)
        for segment in self.segments:
            length_s = segment.end_s - segment.start_s
            durations[segment.phase] = durations.get(segment.phase, 0) + length_s
        return durations


def folders_in(results: Path) -> list[Path]:
    """The cases' folders in natural order, or the one that `results` is."""
    if not results.is_dir():
        raise InputError(f"{results}: no such folder")
    folders = case_folders(results)
    if not folders and is_case_folder(results):
        return [results]
    return sorted(folders, key=lambda folder: natural_key(folder.name))


def read_case(folder: Path) -> CaseResult:
    track, record = read_prediction(folder, TableOptions()), read_record(folder)
    if record:
        phases, duration_s = record.phases, record.duration_s
    else:
        seconds = read_seconds(folder, TableOptions())
        phases, duration_s = seconds.phases, seconds.as_predicted.duration_s
    if track.duration_s > duration_s + MAX_MISMATCH_S:
        raise InputError(
            f"{track.source.path}: runs to {track.duration_s:g} s, but the recording lasts "
            f"{duration_s:g} s"
        )
    segments = _segments(track, phases, duration_s)
    is_edited = not track.is_machine_output
    return CaseResult(folder, record, mode_of(folder), is_edited, phases, duration_s, segments)


def _segments(track: Track, phases: list[str], duration_s: float) -> list[Segment]:
    """What `train` would make of the rows, but at their exact times."""
    options = TableOptions(exclude=out_of_body_labels(all_labels([track]), TableOptions(), phases))
    known = set(map(label_key, phases))
    added = [phase for phase in phases_in_use([track], options) if label_key(phase) not in known]
    phases = [*phases, *added]
    labelled = label_steps(track, PhaseNumbers(phases, options, [track]), None, MAX_SAMPLE_RATE)
    labels = labelled.lasting(steps_before(duration_s, MAX_SAMPLE_RATE) + 1)

    edges = {time for row in track.intervals for time in (row.start_s, row.end_s)}
    edges.update(time for seconds in labelled.excluded_s for time in (seconds.start, seconds.stop))
    times = [*sorted(time for time in edges if time < duration_s), duration_s]
    segments: list[Segment] = []
    for start_s, end_s in itertools.pairwise(times):
        label = labels[steps_before(start_s, MAX_SAMPLE_RATE)]
        if label < 0:
            continue
        if segments and (segments[-1].phase, segments[-1].end_s) == (phases[label], start_s):
            start_s = segments.pop().start_s
        segments.append(Segment(phases[label], start_s, end_s))
    return segments


def flagged_s(folder: Path) -> dict[str, float]:
    """The seconds that were unfamiliar, and those that were missing."""
    seconds = {"unfamiliar": 0.0, "missing": 0.0}
    if not (folder / FLAGS).is_file():
        return seconds
    try:
        with (folder / FLAGS).open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                seconds[row["flag"]] += float(row["end_s"]) - float(row["start_s"])
    except (ValueError, LookupError, TypeError, csv.Error) as error:
        raise InputError(f"{folder / FLAGS}: is not as `predict` wrote it") from error
    return seconds
