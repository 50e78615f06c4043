"""Scores, predictions and reports of held-out videos."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mmreswvl.engine.records import SCORES, replacing_outputs
from mmreswvl.engine.verdict import ELAPSED_TIME
from mmreswvl.evaluation import score
from mmreswvl.evaluation.baseline import guess_from_elapsed_time
from mmreswvl.inference.readout import Guess, Readout
from mmreswvl.reports import write_json, write_predictions, write_report

OFFLINE = "offline_prior"
# Each method's title and explanation, in the order of the report.
METHODS = {
    "stage2": ("With time", "The model: each moment from its picture and all that came before."),
    "stage1": ("Frames alone", "The image encoder: each moment from its picture and nothing else."),
    "online_prior": (
        "With the usual order",
        "The model, guided by how phases followed each other in the training cases.",
    ),
    ELAPSED_TIME: (
        "Elapsed time alone",
        "No picture: the phase that the training cases were most often in at that time.",
    ),
    OFFLINE: (
        "From the whole recording",
        "The model with the usual order, after it has seen what comes later too.",
    ),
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

    def add_elapsed_time(self, names: Collection[str], training: Sequence[np.ndarray]) -> None:
        """Add the guess that these videos' model must beat, if its training labels are known."""
        if not training:
            return
        longest = max(len(self.labels[name]) for name in names)
        guess = guess_from_elapsed_time(training, longest, len(self.phases))
        for name in names:
            labels = self.labels[name]
            self.add(ELAPSED_TIME, name, labels, np.eye(len(self.phases))[guess[: len(labels)]])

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
        scores["explanation"] = METHODS[method][1]
        if method not in ("stage1", ELAPSED_TIME):  # Their values only rank the phases.
            sure = [p[self.labels[name] >= 0].max(1) for name, p in self.methods[method].items()]
            scores["mean_confidence"] = round(100 * float(np.mean([s.mean() for s in sure])), 2)
        return scores


def write_outputs(
    folder: Path, results: Results, facts: Mapping[str, Any], notes: Sequence[str]
) -> dict[str, Any]:
    """Write the scores, and return what scores.json holds.

    That is the headline method's scores and the `facts`, with the other methods' under their keys.
    """
    scores = {method: results.scores(method) for method in METHODS if method in results.methods}
    others = {method: scores[method] for method in scores if method != results.headline}
    record = {**scores[results.headline], **facts, "notes": list(notes), **others}
    with replacing_outputs(folder) as fresh:
        write_json(fresh / SCORES, record)
        for method in results.methods:
            name = "predictions" if method == results.headline else f"predictions_{method}"
            predictions = results.predictions(method)
            write_predictions(fresh / name, predictions, results.phases, results.sample_rate)
        # Offline scores have seen the future, so they never share a table with online ones.
        for place, is_offline in (("offline", True), ("", False)):
            if methods := [method for method in scores if (method == OFFLINE) == is_offline]:
                titled = {METHODS[m][0]: {**scores[m], "notes": notes} for m in methods}
                shown = {METHODS[m][0]: results.predictions(m) for m in methods}
                training = None if is_offline else facts.get("training")
                write_report(fresh / place, results.labels, shown, titled, results.phases, training)
    return record
