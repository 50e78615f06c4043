"""What the workflow prior gains on a published model's predictions for Cholec80.

    python benchmarks/prior.py INTERVALS LABELS PREDICTIONS

The prior is fitted on videos 1 to 32 of INTERVALS, tuned on one half of the predicted videos and
scored on the other, both ways round. Each argument is anything that `mmreswvl evaluate` reads.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from mmreswvl import WorkflowPrior
from mmreswvl.annotations import BENCHMARKS, TableOptions, read_label_set
from mmreswvl.evaluation import score
from mmreswvl.evaluation.matching import read_matched

CHOLEC80 = BENCHMARKS["cholec80"]
PHASES = CHOLEC80.phases


def figures(labels: dict[str, np.ndarray], predictions: dict[str, np.ndarray]) -> list[float]:
    scores = score(labels, predictions, PHASES)
    jaccard = scores["absent_phases_skipped"]["jaccard"]["mean"]
    return [scores["accuracy"]["mean"], jaccard, scores["segments_per_video"]]


def main(intervals: Path, labels: Path, predictions: Path) -> None:
    known = read_label_set(intervals, PHASES, CHOLEC80)
    training = [known[str(CHOLEC80.name_of(video))].labels for video in CHOLEC80.splits["train"]]
    fitted = WorkflowPrior.fit(training, len(PHASES))
    matched = read_matched(labels, {"model": predictions}, PHASES, CHOLEC80, TableOptions())
    one_hot = {video: np.eye(len(PHASES))[each] for video, each in matched.methods["model"].items()}
    videos = sorted(one_hot)
    halves = videos[: len(videos) // 2], videos[len(videos) // 2 :]

    rows = {}
    for tuned_on, scored in (halves, halves[::-1]):
        start = time.process_time()
        prior = fitted.tune([one_hot[v] for v in tuned_on], [matched.labels[v] for v in tuned_on])
        print(f"Tuned on {tuned_on[0]} to {tuned_on[-1]} in {time.process_time() - start:.1f} s")
        print(f"  online {prior.online}, offline {prior.offline}")
        truth = {video: matched.labels[video] for video in scored}
        rows[f"{scored[0]} to {scored[-1]}"] = [
            figures(truth, {video: correct(one_hot[video]).argmax(1) for video in scored})
            for correct in (np.asarray, prior.filter, prior.smooth)
        ]
    rows["Mean"] = np.mean(list(rows.values()), axis=0).tolist()

    print("\nStrict accuracy / Jaccard / segments a video\n")
    print(
        "| Scored on | As predicted | `filter` (online) | `smooth` (offline) |\n|---|---|---|---|"
    )
    for name, row in rows.items():
        print(f"| {name} |", *("{:.2f} / {:.2f} / {:.1f} |".format(*cell) for cell in row))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("intervals", "labels", "predictions"):
        parser.add_argument(argument, type=Path)
    main(**vars(parser.parse_args()))
