"""What the top of the score page says about the first method."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mmreswvl.reports.tables import count_of

MIN_VIDEOS = 5  # The spread of fewer says little.
MAX_MARGIN = 5  # Points of accuracy either way, at 95 %.


@dataclass(frozen=True)
class Finding:
    """A figure in a few words, and the place on the page that has more."""

    title: str
    figure: str
    detail: str
    anchor: str


def findings(result: Mapping[str, Any]) -> list[Finding]:
    found = [_spread(result), _weakest_phase(result), _phase_lengths(result), _steadiness(result)]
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


def doubt(result: Mapping[str, Any]) -> str:
    """What too few videos leave open about the accuracy; empty if they are enough."""
    count, accuracy = len(result["videos"]), result["accuracy"]
    if count < MIN_VIDEOS:
        return "New cases may score far from this."
    from scipy.special import stdtrit  # Student's t; slow to import

    margin = stdtrit(count - 1, 0.975) * accuracy["std_over_videos"] / count**0.5
    if margin <= MAX_MARGIN:
        return ""
    low, high = max(accuracy["mean"] - margin, 0), min(accuracy["mean"] + margin, 100)
    return f"They differ so much that the true figure may be from {low:.0f} to {high:.0f} %."


def saw_the_future(result: Mapping[str, Any]) -> bool:
    return bool(result.get("offline_videos")) or "offline" in result["protocol"]


def title(method: str, result: Mapping[str, Any]) -> str:
    """A table or picture travels without the page's warning, so the name must carry it."""
    return f"{method} (offline)" if saw_the_future(result) and "offline" not in method else method


def _spread(result: Mapping[str, Any]) -> Finding | None:
    accuracies = {name: video["accuracy"] for name, video in result["per_video"].items()}
    if len(accuracies) < 2:
        return None
    worst = min(accuracies, key=accuracies.__getitem__)
    figure = f"{accuracies[worst]:.1f} to {max(accuracies.values()):.1f} %"
    return Finding("From video to video", figure, f"The worst video is {worst}.", "video-1")


def _weakest_phase(result: Mapping[str, Any]) -> Finding | None:
    labelled = {name: row for name, row in result["per_phase"].items() if row["videos"]}
    weakest = min(labelled, key=lambda name: labelled[name]["recall"])
    row = labelled[weakest]
    if len(labelled) < 2 or row["recall"] == 100:
        return None
    detail = f"Found in {row['recall']:.1f} % of its time."
    return Finding("Weakest phase", weakest, detail, "phases")


def _phase_lengths(result: Mapping[str, Any]) -> Finding:
    errors = result["duration_error_s"]
    figure = f"Off by {errors['mean_absolute']:.1f} s"
    detail = f"On average; the median is {errors['median_absolute']:.1f} s."
    return Finding("A phase's duration", figure, detail, "phases")


def _steadiness(result: Mapping[str, Any]) -> Finding:
    labelled = result["transition_error_s"]["transitions"] / len(result["videos"]) + 1
    figure = f"{result['segments_per_video']:.1f} segments a video"
    return Finding("Steadiness", figure, f"The labels have {labelled:.1f}.", "ribbons")
