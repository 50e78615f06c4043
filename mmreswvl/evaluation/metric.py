"""The strict scores as an mmengine metric."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from mmaction.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmreswvl.errors import InputError
from mmreswvl.evaluation.scores import strict_scores


@METRICS.register_module()
class VideoPhaseMetric(BaseMetric):
    """Accuracy, precision, recall, Jaccard and F1 per video, in percent; absent phases are skipped.

    Keys that end in `_absent_scored` count a predicted phase that is absent as 0 instead.

    A sample has `video_id`, `gt_label` and `pred_score`. It is a whole video, with scores (T, P),
    or the frame at `timestamp`, with scores (P,). After `evaluate`, the first rank holds each
    video's `labels` and `probabilities`.
    """

    default_prefix = "phase"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.labels: dict[str, np.ndarray] = {}
        self.probabilities: dict[str, np.ndarray] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if "video_id" not in sample:
                raise InputError("VideoPhaseMetric needs `video_id` among each sample's meta_keys")
            labels = sample["gt_label"].cpu().numpy().reshape(-1)
            scores = sample["pred_score"].float().cpu().numpy()
            # A head that does not average its clips leaves one row for each.
            scores = scores.reshape(len(labels), -1, scores.shape[-1]).mean(1)
            self.results.append((sample["video_id"], sample.get("timestamp", 0), labels, scores))

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        pieces = defaultdict(list)
        for video, *piece in results:
            pieces[video].append(piece)
        self.labels, self.probabilities = {}, {}
        for video, own in pieces.items():
            _, labels, scores = zip(*sorted(own, key=lambda piece: piece[0]), strict=True)
            self.labels[video] = np.concatenate(labels)
            self.probabilities[video] = np.concatenate(scores)

        predictions = {video: scores.argmax(1) for video, scores in self.probabilities.items()}
        strict = strict_scores(self.labels, predictions, results[0][-1].shape[1])
        headline = {"accuracy": strict["accuracy"]["mean"]}
        for protocol, suffix in (("skipped", ""), ("scored", "_absent_scored")):
            for name, value in strict[f"absent_phases_{protocol}"].items():
                headline[name + suffix] = value if name == "f1" else value["mean"]
        # Precision is undefined when no labelled phase is ever predicted; loggers need a number.
        return {name: value or 0.0 for name, value in headline.items()}
