"""Dividing cases into training, validation and test."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from mmreswvl.annotations.cases import Case, group_of
from mmreswvl.errors import InputError

SPLITS = ("train", "val", "test")
_SHARE_OF_EACH_HELD_OUT = 0.2
_ATTEMPTS = 50
FEW_PATIENTS = 12
"""Up to this many, none can be spared for validation or a test."""
MAX_FOLDS = 5


def split_cases(
    cases: Sequence[Case],
    patients: Mapping[str, str],
    given: Mapping[str, Sequence[str]],
    seed: int,
) -> dict[str, list[str]]:
    """Keep the given splits, and draw the others from the remaining patients.

    With few of them, all train, and the split that is not given stays empty: see `count_folds`.
    A drawn training split holds every phase that the remaining patients have.
    """
    split_of = {name: split for split, names in given.items() for name in names}
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        groups[group_of(case.name, patients.get(case.name))].append(case)

    free = {}
    for group, members in groups.items():
        used = {split_of[case.name]: case.name for case in members if case.name in split_of}
        if len(used) > 1:
            places = " and ".join(f"{name} in {split}" for split, name in used.items())
            raise InputError(f"{group} is in two splits: {places}")
        if not used:
            free[group] = {
                phase for case in members for phase in np.unique(case.labels) if phase >= 0
            }

    missing = [split for split in SPLITS if split not in given]
    if "val" in missing and (not free if "train" in given else 1 < len(free) <= FEW_PATIENTS):
        missing = ["train"] if free else []
    if len(free) < len(missing):
        raise InputError(
            f"{len(free)} cases or patients are too few to fill {', '.join(missing)}: "
            "each split needs one of its own"
        )
    for split, drawn in _draw(free, missing, seed).items():
        split_of |= {case.name: split for group in drawn for case in groups[group]}
    return {split: [c.name for c in cases if split_of.get(c.name) == split] for split in SPLITS}


def count_folds(splits: Mapping[str, Sequence[str]], patients: Mapping[str, str]) -> int | None:
    """The folds that stand in for a validation split, if there is none."""
    if splits["val"]:
        return None
    groups = {group_of(name, patients.get(name)) for name in splits["train"]}
    if len(groups) < 2:
        raise InputError("one case or patient is too few: training needs two, to know its worth")
    return min(len(groups), MAX_FOLDS)


def _draw(phases: Mapping[str, set[int]], splits: list[str], seed: int) -> dict[str, list[str]]:
    if splits == ["train"]:
        return {"train": list(phases)}
    if "train" not in splits:
        order = _shuffled(phases, f"{seed}")
        return {split: order[at :: len(splits)] for at, split in enumerate(splits)}
    held_out = [split for split in splits if split != "train"]
    wanted = len(held_out) * max(1, round(_SHARE_OF_EACH_HELD_OUT * len(phases)))
    for attempt in range(_ATTEMPTS):
        train = dict(phases)
        holders = Counter(phase for found in phases.values() for phase in found)
        spared: list[str] = []
        for group in _shuffled(phases, f"{seed} {attempt}"):
            if len(spared) < wanted and all(holders[phase] > 1 for phase in phases[group]):
                holders.subtract(phases[group])
                spared.append(group)
                del train[group]
        if len(spared) >= len(held_out):
            drawn = {split: spared[at :: len(held_out)] for at, split in enumerate(held_out)}
            return drawn | {"train": list(train)}
    raise InputError(
        "with every phase in training, no case is left for validation and test; "
        "--rename or --ignore the rare phases, or choose with --train, --val and --test"
    )


def _shuffled(groups: Mapping[str, set[int]], salt: str) -> list[str]:
    """An order that depends on neither the order of the rows nor the version of a library."""
    return sorted(groups, key=lambda group: hashlib.sha256(ascii((salt, group)).encode()).digest())
