import json

import numpy as np
import pytest
import torch
from mmaction.registry import METRICS


@pytest.mark.parametrize("unit", ["frame", "video"])
def test_metric_equals_the_outside_scorer(real_data, unit):
    folder, samples = real_data / "predictions", []
    for path in sorted((folder / "labels").iterdir()):
        labels, guesses = (
            torch.from_numpy(np.loadtxt(file, int)[:, 1])
            for file in (path, folder / "tmrnet" / path.name)
        )
        scores = torch.eye(7)[guesses]
        if unit == "video":
            samples.append({"video_id": path.stem, "gt_label": labels, "pred_score": scores})
        else:
            samples += [
                {"video_id": path.stem, "timestamp": t, "gt_label": label, "pred_score": score}
                for t, (label, score) in enumerate(zip(labels, scores, strict=True))
            ]
    metric = METRICS.build({"type": "VideoPhaseMetric"})
    metric.process(None, [samples[i] for i in np.random.default_rng(0).permutation(len(samples))])

    expected = json.loads((folder / "expected.json").read_text())
    wanted = {"accuracy": expected["accuracy"]["mean"]}
    for block, suffix in (
        ("absent_phases_skipped", ""),
        ("absent_phases_scored", "_absent_scored"),
    ):
        for name, value in expected[block].items():
            wanted[name + suffix] = value if name == "f1" else value["mean"]
    wanted = {f"phase/{name}": value for name, value in wanted.items()}
    assert metric.evaluate(len(samples)) == pytest.approx(wanted, abs=0.001)
