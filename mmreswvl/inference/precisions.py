"""The quicker precisions: where they run well, and when a model may use one unasked."""

from collections.abc import Mapping, Sequence

import numpy as np

from mmreswvl.hardware import has_fast_bfloat16
from mmreswvl.models.int8_layers import can_run_int8

REDUCED = ("int8", "bfloat16", "float16")
MIN_AGREEMENT = 99.5
# With fewer, even no disagreement at all would not show that it is as rare as that.
MIN_STEPS = 600

Trials = Mapping[str, Sequence[int]]
"""For each precision tried, the held-out steps that kept float32's phase, and all those tried."""


def quick_precisions(device_type: str) -> list[str]:
    """Those that beat float32 on this machine's device, the quickest first."""
    if device_type != "cpu":
        return ["float16"] if device_type == "cuda" else []
    at_hand = {"int8": can_run_int8(), "bfloat16": has_fast_bfloat16()}
    return [precision for precision, is_there in at_hand.items() if is_there]


def has_passed(trials: Trials, precision: str) -> bool:
    agreed, steps = trials.get(precision, (0, 0))
    return steps >= MIN_STEPS and 100 * agreed >= MIN_AGREEMENT * steps


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The percentage of steps in which two (T, P) arrays of probabilities pick the same phase."""
    return 100 * float(np.mean(first.argmax(1) == second.argmax(1)))
