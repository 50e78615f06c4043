"""A run's training record as charts, in the coordinates that the page draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmreswvl.reports.tables import Table, figure

Stage = Mapping[str, Any]
"""An entry of a training record's `stages`."""


@dataclass(frozen=True)
class Curve:
    """Places are in percent of the plot, from its top left."""

    fold: int | None
    points: list[tuple[float, float]]
    kept: tuple[float, float] | None


@dataclass(frozen=True)
class Chart:
    title: str
    curves: list[Curve]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class StageCharts:
    """One stage, of the final model and of every fold."""

    title: str
    charts: list[Chart]
    outcome: str
    epochs: Table
    checkpoint: str | None = None


def stage_charts(training: Mapping[str, Any]) -> list[StageCharts]:
    by_title: dict[str, list[Stage]] = {}
    for stage in training["stages"]:
        by_title.setdefault(stage["title"], []).append(stage)
    return [_stage_charts(title, stages) for title, stages in by_title.items()]


def checkpoint_table(training: Mapping[str, Any]) -> Table:
    rows = [
        [
            stage["title"],
            _fit_name(stage),
            _checkpoint(stage),
            str(history["kept_epoch"]),
            str(history["seed"]),
        ]
        for stage in training["stages"]
        if (history := stage["history"])
    ]
    header = ["Stage", "Of", "Checkpoint", "Epoch kept", "Seed"]
    return Table("Every checkpoint", "In the run's folder.", header, rows, name_columns=3)


def _stage_charts(title: str, stages: Sequence[Stage]) -> StageCharts:
    recorded = [stage for stage in stages if stage["history"] and stage["history"]["epochs"]]
    rows = [
        [
            _fit_name(stage),
            str(epoch["epoch"]),
            figure(epoch["loss"], ".4g"),
            figure(epoch["score"]),
        ]
        for stage in recorded
        for epoch in stage["history"]["epochs"]
    ]
    epochs = Table("Every epoch", "", ["Of", "Epoch", "Loss", "Validation"], rows)
    if not recorded:
        return StageCharts(title, [], "The version that trained it kept no history.", epochs)

    history = recorded[0]["history"]
    charts = [_chart("Training loss", recorded, "loss")]
    scores = {epoch["epoch"]: epoch["score"] for epoch in history["epochs"]}
    kept, last = history["kept_epoch"], max(scores)
    if any(score is not None for score in scores.values()):
        name = history["score_name"].removeprefix("phase/").replace("jaccard", "Jaccard")
        charts.append(_chart(f"Validation {name}", recorded, "score"))
        outcome = f"Epoch {kept} of {last} was kept, as the best on the validation cases"
        outcome += "." if scores.get(kept) is None else f": {name} {scores[kept]:.1f}."
    else:
        outcome = f"The last epoch, {last}, was kept, as this stage was not validated."
    if min(scores) > 1:
        outcome += f" Epochs before {min(scores)} were trained by a version that kept no history."
    checkpoint = None if recorded[0]["fold"] else _checkpoint(recorded[0])
    return StageCharts(title, charts, outcome, epochs, checkpoint)


def _chart(title: str, stages: Sequence[Stage], key: str) -> Chart:
    from matplotlib.ticker import MaxNLocator

    series = [
        {row["epoch"]: row[key] for row in stage["history"]["epochs"] if row[key] is not None}
        for stage in stages
    ]
    values = [value for line in series for value in line.values()] or [0]
    last = max(stage["history"]["epochs"][-1]["epoch"] for stage in stages)
    round_steps = [1, 2, 5, 10]
    lowest = min(0, *values) if key == "loss" else min(values)
    highest = max(values) if max(values) > lowest else lowest + 1
    levels = MaxNLocator(4, steps=round_steps).tick_values(lowest, highest)
    marked = MaxNLocator(6, steps=round_steps, integer=True).tick_values(0, last)

    def across(epoch: float) -> float:
        return round(100 * (epoch - 1) / (last - 1), 2) if last > 1 else 50

    def down(value: float) -> float:
        return round(float(100 * (levels[-1] - value) / (levels[-1] - levels[0])), 2)

    curves = []
    for stage, line in zip(stages, series, strict=True):
        points = {epoch: (across(epoch), down(value)) for epoch, value in line.items()}
        kept = points.get(stage["history"]["kept_epoch"])
        curves.append(Curve(stage["fold"], list(points.values()), kept))
    epochs = [1, *(int(epoch) for epoch in marked if 1 < epoch <= last)]
    return Chart(
        title,
        curves,
        [(across(epoch), str(epoch)) for epoch in epochs],
        [(down(level), f"{level:g}") for level in levels],
    )


def _checkpoint(stage: Stage) -> str:
    return f"{stage['folder']}/{stage['history']['checkpoint']}".removeprefix("./")


def _fit_name(stage: Stage) -> str:
    return "The model" if stage["fold"] is None else f"Fold {stage['fold']}"
