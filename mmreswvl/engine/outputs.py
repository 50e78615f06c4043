"""Scores, predictions and reports of held-out videos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mmreswvl.engine.records import SCORES, replacing_outputs
from mmreswvl.evaluation import score
from mmreswvl.inference.readout import Guess, Readout
from mmreswvl.log import logger
from mmreswvl.reports import summary_table, write_json, write_predictions, write_report

OFFLINE = "offline_prior"
_TITLES = {
    "stage1": "Stage 1",
    "stage2": "Stage 2",
    "online_prior": "Stage 2 + prior",
    OFFLINE: "Stage 2 + prior (offline)",
}


@dataclass
class Results:
    """Each video's labels, and what each method says about it, (T, P)."""

    phases: Sequence[str]
    benchmark: str | None
    sample_rate: float
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    methods: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    def add(self, method: str, name: str, labels: np.ndarray, values: np.ndarray) -> None:
        self.labels[name] = labels
        self.methods.setdefault(method, {})[name] = values

    def add_guess(self, guess: Guess, readout: Readout) -> None:
        """Add a two-stage model's answer in each of its forms."""
        forms = {
            "stage1": guess.frame_scores,
            "stage2": guess.online,
            "online_prior": readout.with_prior(guess.online),
            OFFLINE: readout.offline(guess.online, guess.reversed),
        }
        for method, values in forms.items():
            if values is not None:
                self.add(method, guess.name, guess.labels, values)

    @property
    def headline(self) -> str:
        return "stage2" if "stage2" in self.methods else "stage1"

    def predictions(self, method: str) -> dict[str, np.ndarray]:
        return {name: values.argmax(1) for name, values in self.methods[method].items()}

    def scores(self, method: str) -> dict[str, Any]:
        predictions = self.predictions(method)
        scores = score(self.labels, predictions, self.phases, self.benchmark, self.sample_rate)
        if method == OFFLINE:
            scores["protocol"] += "; offline, from the whole recording"
        if method != "stage1":  # Its values only rank the phases.
            sure = [p[self.labels[name] >= 0].max(1) for name, p in self.methods[method].items()]
            scores["mean_confidence"] = round(100 * float(np.mean([s.mean() for s in sure])), 2)
        return scores


def write_outputs(
    folder: Path, results: Results, facts: Mapping[str, Any], notes: Sequence[str]
) -> dict[str, Any]:
    """Write and print the scores, and return what scores.json holds.

    That is the headline method's scores and the `facts`, with the other methods' under their keys.
    """
    scores = {method: results.scores(method) for method in results.methods}
    others = {method: scores[method] for method in scores if method != results.headline}
    record = {**scores[results.headline], **facts, "notes": list(notes), **others}
    summaries = []
    with replacing_outputs(folder) as fresh:
        write_json(fresh / SCORES, record)
        for method in results.methods:
            name = "predictions" if method == results.headline else f"predictions_{method}"
            predictions = results.predictions(method)
            write_predictions(fresh / name, predictions, results.phases, results.sample_rate)
        # Offline scores have seen the future, so they never share a table with online ones.
        for place, is_offline in (("offline", True), ("", False)):
            if methods := [method for method in scores if (method == OFFLINE) == is_offline]:
                titled = {_TITLES[m]: {**scores[m], "notes": notes} for m in methods}
                shown = {_TITLES[method]: results.predictions(method) for method in methods}
                page = write_report(fresh / place, results.labels, shown, titled, results.phases)
                summaries.append(f"{summary_table(titled)}\n\nReport: {folder / place / page.name}")
    logger.info("\n%s", "\n\n".join(summaries))
    return record
