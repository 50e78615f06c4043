"""The report on a set of videos: one page, and its pictures for papers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmreswvl.evaluation.averages import divide
from mmreswvl.reports import tables
from mmreswvl.reports.formats import write_table
from mmreswvl.reports.pages import write_page
from mmreswvl.reports.palette import legend
from mmreswvl.reports.pictures import draw_confusions, draw_ribbons


def write_report(
    out_dir: Path,
    labels: Mapping[str, np.ndarray],
    methods: Mapping[str, Mapping[str, np.ndarray]],
    scores: tables.Scores,
    phases: Sequence[str],
    training: Mapping[str, Any] | None = None,
) -> Path:
    """Write report.html, summary.{md,csv,tex}, ribbons.{png,pdf} and confusion.{png,pdf}.

    `methods` and `scores` map a method's name to its predictions and to what `score` returned.
    Returns the page's path.
    """
    out_dir = Path(out_dir)
    scores = {method: scores[method] for method in methods}
    accuracies = {
        video: [result["per_video"][video]["accuracy"] for result in scores.values()]
        for video in labels
    }
    worst_first = sorted(labels, key=lambda video: sum(accuracies[video]))
    truth = "Ground truth" if "Labels" in methods else "Labels"
    ribbons = {
        video: {truth: labels[video]} | {name: each[video] for name, each in methods.items()}
        for video in worst_first
    }
    shares = {method: _row_shares(result["confusion_matrix"]) for method, result in scores.items()}
    videos = tables.count_of(len(labels), "video")
    first = next(iter(scores.values()))
    scope, headline = tables.scope(first), tables.strict_table(scores)

    write_table(out_dir / "summary", headline.header, headline.rows, f"{headline.note} {scope}")
    sample_rate = first["sample_rate"]
    draw_ribbons([out_dir / "ribbons.png", out_dir / "ribbons.pdf"], ribbons, phases, sample_rate)
    caption = f"Percent of each labelled phase's seconds; strict, pooled over {videos}"
    draw_confusions([out_dir / "confusion.png", out_dir / "confusion.pdf"], shares, phases, caption)
    return write_page(
        out_dir / "report.html",
        "scores.html",
        scope=scope,
        notes=first.get("notes", ()),
        phases=phases,
        key=legend(phases, (row for rows in ribbons.values() for row in rows.values())),
        summaries=[
            headline,
            tables.comparison_table(scores),
            tables.agreement_table(scores),
            tables.difference_table(scores, 50),
            tables.segment_table(scores),
            tables.strict_table(scores, absent="scored"),
            tables.relaxed_table(scores),
        ],
        phase_table=tables.phase_table(scores),
        video_table=tables.video_table(scores, worst_first),
        shares={method: matrix.tolist() for method, matrix in shares.items()},
        confusion_caption=caption,
        ribbons=ribbons,
        sample_rate=sample_rate,
        accuracies=accuracies,
    )


def _row_shares(confusion: list[list[int]]) -> np.ndarray:
    seconds = np.array(confusion)
    return np.nan_to_num(divide(100 * seconds, seconds.sum(axis=1, keepdims=True)))
