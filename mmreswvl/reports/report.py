"""The report on a set of videos: one page, and its pictures for papers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmreswvl.evaluation.averages import divide
from mmreswvl.reports import curves, headline, tables
from mmreswvl.reports.formats import write_table
from mmreswvl.reports.pages import write_page
from mmreswvl.reports.palette import legend
from mmreswvl.reports.pictures import draw_confusions, draw_ribbons
from mmreswvl.reports.ribbons import VideoRibbons

MAX_PICTURED_VIDEOS = 40


def write_report(
    out_dir: Path,
    labels: Mapping[str, np.ndarray],
    methods: Mapping[str, Mapping[str, np.ndarray]],
    scores: tables.Scores,
    phases: Sequence[str],
    training: Mapping[str, Any] | None = None,
) -> Path:
    """Write report.html, summary.{md,csv,tex}, ribbons.{png,pdf} and confusion.{png,pdf}.

    `methods` and `scores` map a method's name to its predictions and to what `score` returned,
    which may also hold `notes` and a line of `explanation`. The first method leads the page.
    `training` is a run's training record. Returns the page's path.
    """
    out_dir = Path(out_dir)
    titles = {method: headline.title(method, scores[method]) for method in methods}
    scores = {title: scores[method] for method, title in titles.items()}
    methods = {title: methods[method] for method, title in titles.items()}
    first = next(iter(scores.values()))
    sample_rate = first["sample_rate"]
    worst_first = sorted(labels, key=lambda video: first["per_video"][video]["accuracy"])
    videos = [
        VideoRibbons(
            video, labels[video], {name: methods[name][video] for name in methods}, sample_rate
        )
        for video in worst_first
    ]
    truth = "Ground truth" if "Labels" in methods else "Labels"
    shares = {method: _row_shares(result["confusion_matrix"]) for method, result in scores.items()}
    counted = tables.count_of(len(labels), "video")
    caption = f"Percent of each labelled phase's seconds; strict, pooled over {counted}"
    offline = [method for method, result in scores.items() if headline.saw_the_future(result)]

    strict = tables.strict_table(scores)
    scope = f"{strict.note} {tables.scope(first)}"
    write_table(out_dir / "summary", strict.header, strict.rows, scope)
    _draw_some_ribbons(out_dir, videos, truth, phases)
    draw_confusions(_picture_files(out_dir, "confusion"), shares, phases, caption)

    rows = (row for video in videos for row in (video.labels, *video.predictions.values()))
    return write_page(
        out_dir / "report.html",
        "scores.html",
        scores=scores,
        phases=phases,
        sample_rate=sample_rate,
        notes=first.get("notes", ()),
        material=headline.material(first),
        findings=headline.findings(first),
        offline=offline,
        are_raters="agreement" in first,
        doubt=headline.doubt(first),
        **_tables(scores, worst_first),
        shares={method: matrix.tolist() for method, matrix in shares.items()},
        confusion_caption=caption,
        training=training,
        stages=curves.stage_charts(training) if training else [],
        checkpoints=curves.checkpoint_table(training) if training else None,
        videos=videos,
        truth=truth,
        key=legend(phases, rows),
        video_numbers={video: number for number, video in enumerate(worst_first, 1)},
        phase_numbers={phase: number for number, phase in enumerate(phases)},
    )


def _tables(scores: tables.Scores, videos: Sequence[str]) -> dict[str, Any]:
    return {
        "headline_table": tables.strict_table(scores),
        "rater_tables": [tables.agreement_table(scores), tables.difference_table(scores, 50)],
        "further_tables": [
            tables.comparison_table(scores),
            tables.segment_table(scores),
            tables.strict_table(scores, absent="scored"),
            tables.relaxed_table(scores),
        ],
        "phase_table": tables.phase_table(scores),
        "video_table": tables.video_table(scores, videos),
    }


def _draw_some_ribbons(
    out_dir: Path, worst_first: Sequence[VideoRibbons], truth: str, phases: Sequence[str]
) -> None:
    """Hundreds of videos would make a picture that takes long and that nobody can use."""
    videos, caption = worst_first, ""
    if len(videos) > MAX_PICTURED_VIDEOS:
        ranks = np.linspace(0, len(videos) - 1, MAX_PICTURED_VIDEOS).round().astype(int)
        caption = f"{len(ranks)} of {len(videos)} videos, evenly from the worst to the best"
        videos = [videos[rank] for rank in ranks]
    rows = {video.name: {truth: video.labels, **video.predictions} for video in videos}
    draw_ribbons(_picture_files(out_dir, "ribbons"), rows, phases, videos[0].sample_rate, caption)


def _picture_files(out_dir: Path, name: str) -> list[Path]:
    return [out_dir / f"{name}.png", out_dir / f"{name}.pdf"]


def _row_shares(confusion: list[list[int]]) -> np.ndarray:
    seconds = np.array(confusion)
    return np.nan_to_num(divide(100 * seconds, seconds.sum(axis=1, keepdims=True)))
