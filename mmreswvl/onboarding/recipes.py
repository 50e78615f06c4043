"""Which shipped recipe suits the data."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `init --help` lists the recipes, and must be quick.
    import numpy as np

FROZEN = "clip_frozen"
RECIPES = ("reswvl_o", "reswvl_i", FROZEN)
FEW_TRAINING_CASES = 10
FROZEN_OFFER = (
    f"With fewer than {FEW_TRAINING_CASES} training videos, or without a GPU, try {FROZEN} first: "
    "it keeps the encoder frozen, has no stage 1, and takes minutes on a CPU."
)


def choose_recipe(cases: Sequence["np.ndarray"]) -> tuple[str, str]:
    """Ordinal or independent prompts, from the training cases' labels, and the reason."""
    phase_runs = [[phase for phase, _ in groupby(labels[labels >= 0].tolist())] for labels in cases]
    recurring = sum(len(set(runs)) < len(runs) for runs in phase_runs)
    evidence = f"a phase comes back in {recurring} of {len(cases)} training cases"
    if recurring > len(cases) / 2:
        return "reswvl_i", f"independent prompts, since phases recur: {evidence}"
    return "reswvl_o", f"ordinal prompts, since phases mostly run in order: {evidence}"
