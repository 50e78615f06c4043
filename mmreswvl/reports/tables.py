"""Scores as tables of text, for the terminal and the report alike."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmreswvl.evaluation import compare
from mmreswvl.evaluation.scores import SEGMENT_IOUS
from mmreswvl.reports.formats import one_line

Scores = Mapping[str, dict[str, Any]]

_PHASE_METRICS = ("precision", "recall", "jaccard")
_TIMING = ("Duration error (s)", "Transition error (s)", "Missed")
_UNDEFINED = "n/a"


@dataclass(frozen=True)
class Table:
    """The first `name_columns` of each row say what it is about; the rest are figures."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    name_columns: int = 1


def summary_table(scores: Scores) -> str:
    """The methods side by side as plain text, with their protocol and videos."""
    first = next(iter(scores.values()))
    tables = [strict_table(scores), segment_table(scores), relaxed_table(scores)]
    tables += [comparison_table(scores), agreement_table(scores), difference_table(scores, 10)]
    parts = [_plain_text(table) for table in tables if table.rows]
    sentences = map(one_line, [scope(first), *first.get("notes", ())])
    heading = [textwrap.fill(sentence, 100, break_on_hyphens=False) for sentence in sentences]
    return "\n\n".join(["\n".join(heading), *parts])


def scope(result: dict[str, Any]) -> str:
    """The sentence that names the protocol and the videos of one method's scores."""
    videos = count_of(len(result["videos"]), "video")
    dataset = f" of {result['dataset']}" if result["dataset"] else ""
    return f"Protocol: {result['protocol']}. {videos}{dataset}: {', '.join(result['videos'])}."


def count_of(count: int, thing: str) -> str:
    """'1 video', '2 videos'."""
    return f"{count} {thing}{'' if count == 1 else 's'}"


def strict_table(scores: Scores, absent: str = "skipped") -> Table:
    """The paper's columns; `absent` is "skipped" or "scored"."""
    rows = []
    for method, result in scores.items():
        accuracy, block = result["accuracy"], result[f"absent_phases_{absent}"]
        rows.append(
            [
                method,
                _with_spread(accuracy["mean"], accuracy["std_over_videos"]),
                *(
                    _with_spread(block[metric]["mean"], block[metric]["std_over_phases"])
                    for metric in _PHASE_METRICS
                ),
                figure(block["f1"]),
            ]
        )
    return Table(
        f"Strict, absent phases {absent}",
        f"Percent, at {next(iter(scores.values()))['sample_rate']:g} fps; "
        "± is over videos for accuracy and over phases for the others.",
        ["Method", "Accuracy", "Precision", "Recall", "Jaccard", "F1"],
        rows,
    )


def segment_table(scores: Scores) -> Table:
    """How well whole segments, durations and transitions come out."""
    header = ["Method", "Edit", *(f"F1@{iou}" for iou in SEGMENT_IOUS), "Segments"]
    rows = [
        [
            method,
            figure(result["edit"]),
            *(figure(result[f"segment_f1_at_{iou}"]) for iou in SEGMENT_IOUS),
            figure(result["segments_per_video"], ".1f"),
            *_timing(result),
        ]
        for method, result in scores.items()
    ]
    return Table(
        "Segments and timing",
        "Segments a video; mean absolute errors; transitions whose phase was never recognised.",
        [*header, *_TIMING],
        rows,
    )


def relaxed_table(scores: Scores) -> Table:
    """The legacy scores; it has no rows for a dataset without relaxed rules."""
    metrics = ("accuracy", *_PHASE_METRICS)
    return Table(
        "Relaxed, legacy",
        "The challenge script with its faults; only for comparing with tables that used it.",
        ["Method", *map(str.capitalize, metrics)],
        [
            [method, *(figure(result["relaxed_legacy"][metric]) for metric in metrics)]
            for method, result in scores.items()
            if result["relaxed_legacy"]
        ],
    )


def comparison_table(scores: Scores) -> Table:
    """Paired differences; it has no rows for a single method."""
    rows = []
    for pair in compare(scores):
        interval = pair["interval_95"]
        rows.append(
            [
                f"{pair['method']} vs {pair['baseline']}",
                pair["metric"].capitalize(),
                figure(pair["difference"], "+.2f"),
                "{:+.2f} to {:+.2f}".format(*interval) if interval else _UNDEFINED,
                figure(pair["wilcoxon_p"], ".2g"),
                f"{pair['videos_better']} / {pair['videos_worse']}",
            ]
        )
    return Table(
        "Paired differences over videos",
        "Strict, in points; bootstrap interval; two-sided Wilcoxon test, not corrected.",
        ["Methods", "Metric", "Difference", "95 % interval", "p", "Better / worse"],
        rows,
        name_columns=2,
    )


def agreement_table(scores: Scores) -> Table:
    """It has rows only where the methods are other people's annotations."""
    times = ("same_s", "different_s", "only_labels_s", "only_other_s")
    rows = [
        [
            method,
            *(figure(found[key], ".3f") for key in ("kappa", "kappa_with_gaps")),
            *(figure(found[key], ".10g") for key in times),
        ]
        for method, result in scores.items()
        if (found := result.get("agreement"))
    ]
    header = ["Rater", "Kappa", "With gaps", "Same (s)", "Different (s)"]
    return Table(
        "Agreement",
        "Cohen's kappa over all videos where both have a phase, and with a gap as one more label.",
        [*header, "Only labels (s)", "Only rater (s)"],
        rows,
    )


def difference_table(scores: Scores, shown: int) -> Table:
    """The longest stretches where a rater differs from the labels."""
    found = [
        (method, stretch)
        for method, result in scores.items()
        for stretch in result.get("agreement", {}).get("differences", ())
    ]
    found.sort(key=lambda pair: pair[1]["start_s"] - pair[1]["end_s"])
    rows = [
        [
            stretch["video"],
            method,
            *(stretch[side] or "(gap)" for side in ("labelled", "other")),
            *(figure(stretch[time], ".10g") for time in ("start_s", "end_s")),
        ]
        for method, stretch in found[:shown]
    ]
    return Table(
        "Where they differ",
        f"The longest {len(rows)} of {len(found)}; with --out, differences.csv has them all.",
        ["Video", "Rater", "Labels", "Rater's", "From (s)", "To (s)"],
        rows,
        name_columns=4,
    )


def phase_table(scores: Scores) -> Table:
    """A row for each phase and method."""
    metrics = (*_PHASE_METRICS, "f1")
    rows = []
    for phase in next(iter(scores.values()))["phases"]:
        for method, result in scores.items():
            row = result["per_phase"][phase]
            figures = [figure(row[metric]) for metric in metrics]
            rows.append([phase, method, str(row["videos"]), *figures, *_timing(row)])
    header = ["Phase", "Method", "Videos", *map(str.capitalize, metrics)]
    return Table(
        "Phases",
        "Means over the videos whose labels have the phase, in percent. Precision is the share of "
        "its predicted time that is right; recall the share of its labelled time that is found. "
        "The errors say how far off its length and its start are, either way. A start is missed "
        "if the phase was not recognised before it ended.",
        [*header, *_TIMING],
        rows,
        name_columns=2,
    )


def video_table(scores: Scores, videos: Sequence[str]) -> Table:
    """A row for each of `videos` and each method."""
    metrics = ("accuracy", *_PHASE_METRICS, "edit")
    rows = []
    for video in videos:
        for method, result in scores.items():
            row = result["per_video"][video]
            figures = [figure(row[metric]) for metric in metrics]
            counts = [str(row["segments"]), figure(row["duration_error_s"], ".1f")]
            rows.append([video, method, f"{row['scored_s']:.10g}", *figures, *counts])
    header = ["Video", "Method", "Scored (s)", *map(str.capitalize, metrics), "Segments"]
    return Table(
        "Videos",
        "In percent. Precision, recall, Jaccard and the error are means over the video's phases.",
        [*header, "Duration error (s)"],
        rows,
        name_columns=2,
    )


def figure(value: float | None, style: str = ".2f") -> str:
    return _UNDEFINED if value is None else format(value, style)


def _with_spread(mean: float | None, spread: float | None) -> str:
    return figure(mean) + ("" if spread is None else f" ± {spread:.2f}")


def _timing(result: dict[str, Any]) -> list[str]:
    transitions = result["transition_error_s"]
    return [
        figure(result["duration_error_s"]["mean_absolute"], ".1f"),
        figure(transitions["mean_absolute"], ".1f"),
        f"{transitions['missed']} of {transitions['transitions']}",
    ]


def _plain_text(table: Table) -> str:
    rows = [[one_line(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(widths[i]) if i < table.name_columns else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        )
        for row in rows
    ]
    return "\n  ".join([table.title, *lines, table.note])
