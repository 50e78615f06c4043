"""What a test leaves in the work_dir."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mmreswvl.evaluation import score
from mmreswvl.log import logger
from mmreswvl.reports import summary_table, write_json, write_predictions, write_report

_TITLES = {
    "stage1": "Stage 1",
    "stage2": "Stage 2",
    "online_prior": "Stage 2 + prior",
    "offline_prior": "Stage 2 + prior (offline)",
}


def write_outputs(
    work_dir: Path,
    labels: Mapping[str, np.ndarray],
    methods: Mapping[str, Mapping[str, np.ndarray]],
    headline: str,
    phases: Sequence[str],
    dataset: str | None,
) -> None:
    """Write and print the scores. The headline method's are at the top level of scores.json."""
    scores = {key: score(labels, guesses, phases, dataset) for key, guesses in methods.items()}
    others = {key: own for key, own in scores.items() if key != headline}
    if "offline_prior" in others:
        others["offline_prior"]["protocol"] += "; offline, from the whole recording"
    write_json(work_dir / "scores.json", {**scores[headline], **others})

    for stale in work_dir.glob("predictions*/*.csv"):  # They may be of another test split.
        if stale.parent.name in ("predictions", *(f"predictions_{key}" for key in _TITLES)):
            stale.unlink()
    for key, guesses in methods.items():
        folder = "predictions" if key == headline else f"predictions_{key}"
        write_predictions(work_dir / folder, guesses, phases)

    def report(folder: Path, keys: list[str]) -> None:
        titled = {_TITLES[key]: scores[key] for key in keys}
        page = write_report(folder, labels, {_TITLES[k]: methods[k] for k in keys}, titled, phases)
        logger.info("\n%s\n\nReport: %s", summary_table(titled), page)

    # Offline scores have seen the future, so they never share a table with online ones.
    if "offline_prior" in methods:
        report(work_dir / "offline", ["offline_prior"])
    report(work_dir, [key for key in methods if key != "offline_prior"])
