"""What the top of the score page says about the first method."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mmreswvl.reports.tables import count_of

FEW_VIDEOS = 10


@dataclass(frozen=True)
class Finding:
    """A figure in a few words, and the place on the page that has more."""

    title: str
    figure: str
    detail: str
    anchor: str


def findings(result: Mapping[str, Any]) -> list[Finding]:
    found = [_spread(result), _weakest_phase(result), _phase_changes(result), _steadiness(result)]
    return [finding for finding in found if finding]


def material(result: Mapping[str, Any]) -> str:
    """What was scored: '20 videos of cholec80, 12.4 hours in 7 phases'."""
    seconds = sum(video["scored_s"] for video in result["per_video"].values())
    if seconds >= 7200:
        length = f"{seconds / 3600:.1f} hours"
    elif seconds >= 120:
        length = f"{seconds / 60:.0f} minutes"
    else:
        length = f"{round(seconds, 1):g} s"
    videos, phases = (count_of(len(result[f"{thing}s"]), thing) for thing in ("video", "phase"))
    dataset = f" of {result['dataset']}" if result["dataset"] else ""
    return f"{videos}{dataset}, {length} in {phases}"


def saw_the_future(result: Mapping[str, Any]) -> bool:
    return bool(result.get("offline_videos")) or "offline" in result["protocol"]


def _spread(result: Mapping[str, Any]) -> Finding | None:
    accuracies = {name: video["accuracy"] for name, video in result["per_video"].items()}
    if len(accuracies) < 2:
        return None
    worst = min(accuracies, key=accuracies.__getitem__)
    figure = f"{accuracies[worst]:.1f} to {max(accuracies.values()):.1f} %"
    return Finding("From video to video", figure, f"The worst is {worst}.", "video-1")


def _weakest_phase(result: Mapping[str, Any]) -> Finding | None:
    labelled = {name: row for name, row in result["per_phase"].items() if row["videos"]}
    weakest = min(labelled, key=lambda name: labelled[name]["jaccard"])
    row = labelled[weakest]
    if len(labelled) < 2 or row["jaccard"] == 100:
        return None
    detail = f"Jaccard {row['jaccard']:.1f} %; found in {row['recall']:.1f} % of its time."
    return Finding("Weakest phase", weakest, detail, "phases")


def _phase_changes(result: Mapping[str, Any]) -> Finding | None:
    errors = result["transition_error_s"]
    if not errors["transitions"]:
        return None
    figure = f"{errors['transitions'] - errors['missed']} of {errors['transitions']} found"
    median_s = errors["median_absolute"]
    detail = "" if median_s is None else f"Half of those to within {round(median_s, 1):g} s."
    return Finding("Changes of phase", figure, detail, "phases")


def _steadiness(result: Mapping[str, Any]) -> Finding:
    labelled = result["transition_error_s"]["transitions"] / len(result["videos"]) + 1
    figure = f"{result['segments_per_video']:.1f} segments"
    return Finding("Steadiness", figure, f"A video's labels have {labelled:.1f}.", "ribbons")
