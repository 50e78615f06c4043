"""One recording's timeline as tables, subtitles and a page to review it on."""

import html
import os
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from mmreswvl.evaluation import find_runs
from mmreswvl.reports.formats import one_line, write_csv, write_text
from mmreswvl.reports.pages import write_page
from mmreswvl.reports.palette import legend
from mmreswvl.steps import clock
from mmreswvl.video import Recording
from mmreswvl.video.sampling import probe_parts

if TYPE_CHECKING:
    from mmreswvl.inference.timeline import Timeline

DOUBTFUL_BELOW = 0.6
_MODES = {
    "online": "Each moment was judged from the past only.",
    "online with workflow prior": (
        "Each moment was judged from the past only, and corrected by the usual order and "
        "durations of phases."
    ),
    "offline": (
        "Each moment was judged from the whole recording, the future included, with the usual "
        "order and durations of phases. A live system could not give this result."
    ),
}


def write_timeline(folder: Path, recording: Recording, timeline: "Timeline", mode: str) -> Path:
    """Write seconds.csv, segments.csv, durations.csv, flags.csv, phases.vtt and report.html.

    `mode` is "online", "online with workflow prior" or "offline". Returns the page's path.
    """
    folder, meaning = Path(folder), _MODES[mode]
    name, segments = recording.name, timeline.segments
    flags = _flags(timeline)
    write_csv(folder / "seconds.csv", ["time_s", "phase", *timeline.phases], _rows(timeline))
    write_csv(
        folder / "segments.csv",
        ["video", "phase", "start_s", "end_s"],
        ([name, segment.phase, segment.start_s, segment.end_s] for segment in segments),
    )
    write_csv(
        folder / "durations.csv",
        ["video", "phase", "duration_s", "mode"],
        ([name, *duration, mode] for duration in timeline.durations_s.items()),
    )
    write_csv(
        folder / "flags.csv",
        ["video", "flag", "start_s", "end_s"],
        ([name, *flag] for flag in flags),
    )
    cues = [
        f"{_cue_time(segment.start_s)} --> {_cue_time(segment.end_s)}\n"
        + html.escape(one_line(segment.phase), quote=False)
        for segment in segments
    ]
    write_text(folder / "phases.vtt", "\n\n".join(["WEBVTT", f"NOTE {mode}", *cues]) + "\n")

    confidence = timeline.confidence
    doubtful = (confidence < DOUBTFUL_BELOW) & ~timeline.missing
    return write_page(
        folder / "report.html",
        "review.html",
        name=name,
        mode=mode,
        meaning=meaning,
        timeline=timeline,
        key=legend(timeline.phases, []),
        parts=_parts(recording, folder),
        segments=segments,
        intervals=[astuple(segment) for segment in segments],
        runs=[run for run in zip(*find_runs(timeline.labels), strict=True) if run[0] >= 0],
        percents=np.floor(100 * confidence.astype(float) + 1e-4).astype(int).tolist(),
        doubtful=doubtful,
        doubts=timeline.stretches_s(doubtful),
        doubt_percent=round(100 * DOUBTFUL_BELOW),
        flags=flags,
    )


def _rows(timeline: "Timeline") -> Iterator[list[str | float]]:
    for step, label in enumerate(timeline.labels):
        time_s = timeline.seconds(step)
        if timeline.missing[step]:
            yield [time_s, "", *[""] * len(timeline.phases)]
        else:
            scores = (round(value, 6) for value in timeline.probabilities[step].tolist())
            yield [time_s, timeline.phases[label], *scores]


def _flags(timeline: "Timeline") -> list[tuple[str, float, float]]:
    """The missing and the unfamiliar stretches, in order of time."""
    flags = [("missing", *stretch) for stretch in timeline.stretches_s(timeline.missing)]
    flags += [("unfamiliar", *stretch) for stretch in timeline.stretches_s(timeline.unfamiliar)]
    return sorted(flags, key=lambda flag: flag[1])


def _cue_time(time_s: float) -> str:
    seconds, milliseconds = divmod(round(1000 * time_s), 1000)
    return f"{clock(seconds)}.{milliseconds:03d}"


def _parts(recording: Recording, folder: Path) -> list[dict[str, Any]]:
    """Where the page finds each video file, and where that file starts on the timeline.

    A browser counts in the file's own timestamps, which stand at `clock_s` at that start.
    """
    if recording.is_frame_folder:
        return []
    spans = probe_parts(recording.parts)
    return [
        {
            "name": path.name,
            "url": _link(path, folder),
            "bytes": path.stat().st_size,
            "duration_s": float(span.duration_s),
            "start_s": float(sum(earlier.duration_s for earlier in spans[:index])),
            "clock_s": float(span.start * span.tick_s),
        }
        for index, (path, span) in enumerate(zip(recording.parts, spans, strict=True))
    ]


def _link(video: Path, folder: Path) -> str:
    """A relative link, which survives moving both together.

    One that had to climb to the root would spell out the absolute path, so only the name is left.
    """
    video, folder = video.parent.resolve() / video.name, folder.resolve()
    link = video.name
    if video.parts[:2] == folder.parts[:2]:
        link = Path(os.path.relpath(video, folder)).as_posix()
    return quote(os.fsencode(link))
