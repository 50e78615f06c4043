"""One recording's timeline as tables, subtitles and a page to review it on."""

import html
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from mmreswvl.evaluation import find_runs
from mmreswvl.reports.formats import one_line, write_csv, write_text
from mmreswvl.reports.pages import clock, write_page
from mmreswvl.reports.palette import legend
from mmreswvl.video import Recording

if TYPE_CHECKING:
    from mmreswvl.inference.timeline import Timeline

DOUBTFUL_BELOW = 0.6
_MODES = {
    "online": "Each second was judged from the past only.",
    "online with workflow prior": (
        "Each second was judged from the past only, and corrected by the usual order and "
        "durations of phases."
    ),
    "offline": (
        "Each second was judged from the whole recording, the future included, with the usual "
        "order and durations of phases. A live system could not give this result."
    ),
}


def write_timeline(folder: Path, recording: Recording, timeline: "Timeline", mode: str) -> Path:
    """Write seconds.csv, segments.csv, durations.csv, phases.vtt and report.html.

    `mode` is "online", "online with workflow prior" or "offline". Returns the page's path.
    """
    folder, meaning = Path(folder), _MODES[mode]
    phases, segments = timeline.phases, timeline.segments
    write_csv(
        folder / "seconds.csv",
        ["time_s", "phase", *phases],
        (
            [second, phases[label], *(round(value, 6) for value in row.tolist())]
            for second, (label, row) in enumerate(
                zip(timeline.labels, timeline.probabilities, strict=True)
            )
        ),
    )
    write_csv(
        folder / "segments.csv",
        ["video", "phase", "start_s", "end_s"],
        ([recording.name, each.phase, each.start_s, each.end_s] for each in segments),
    )
    write_csv(
        folder / "durations.csv",
        ["video", "phase", "duration_s", "mode"],
        ([recording.name, *duration, mode] for duration in timeline.durations_s.items()),
    )
    cues = [
        f"{clock(each.start_s)}.000 --> {clock(each.end_s)}.000\n"
        + html.escape(one_line(each.phase), quote=False)
        for each in segments
    ]
    write_text(folder / "phases.vtt", "\n\n".join(["WEBVTT", f"NOTE {mode}", *cues]) + "\n")

    confidence = timeline.confidence
    doubtful = confidence < DOUBTFUL_BELOW
    stretches = find_runs(doubtful)
    doubts = np.column_stack([stretches.starts, stretches.ends])[stretches.values]
    return write_page(
        folder / "report.html",
        "review.html",
        name=recording.name,
        mode=mode,
        meaning=meaning,
        timeline=timeline,
        key=legend(phases, []),
        parts=_parts(recording, folder),
        segments=segments,
        percents=np.floor(100 * confidence.astype(float) + 1e-4).astype(int).tolist(),
        doubtful=doubtful,
        doubts=doubts.tolist(),
        doubt_percent=round(100 * DOUBTFUL_BELOW),
    )


def _parts(recording: Recording, folder: Path) -> list[dict[str, Any]]:
    """Where the page finds each video file, and where that file starts on the timeline."""
    if recording.is_frame_folder:
        return []
    durations_s = [Recording(path.stem, (path,)).duration_s() for path in recording.parts[:-1]]
    return [
        {"name": path.name, "urls": _urls(path, folder), "start_s": sum(durations_s[:index])}
        for index, path in enumerate(recording.parts)
    ]


def _urls(video: Path, folder: Path) -> list[str]:
    """A relative link, which survives moving both together, then an absolute one."""
    video, folder = video.parent.resolve() / video.name, folder.resolve()
    if video.drive != folder.drive:
        return [video.as_uri()]
    relative = Path(os.path.relpath(video, folder)).as_posix()
    return [quote(os.fsencode(relative)), video.as_uri()]
