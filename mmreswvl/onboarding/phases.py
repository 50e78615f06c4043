"""The order of a user's phases, and names that deserve a second look."""

import itertools
import shlex
from collections.abc import Sequence

import numpy as np

from mmreswvl.annotations.names import label_key, look_alike
from mmreswvl.annotations.out_of_body import is_out_of_body


def usual_order(cases: Sequence[np.ndarray], num_phases: int) -> list[int]:
    """The phases by where they usually lie in a case's labelled time; those without any go last."""
    positions: list[list[float]] = [[] for _ in range(num_phases)]
    for labels in cases:
        labels = labels[labels >= 0]
        for phase in np.unique(labels):
            positions[phase].append(np.median(np.flatnonzero(labels == phase)) / len(labels))
    return sorted(range(num_phases), key=lambda phase: np.median(positions[phase] or [np.inf]))


def look_alikes(phases: Sequence[str], cases: Sequence[np.ndarray]) -> list[str]:
    """A warning for each pair of names that may be one phase, with the flag that joins them."""
    steps = steps_per_phase(cases, len(phases))
    by_use = [phases[phase] for phase in np.argsort(-steps, kind="stable")]
    return [
        f"{rare!r} looks like {common!r} misspelt; if so, add --rename {shlex.join([rare, common])}"
        for common, rare in itertools.combinations(by_use, 2)
        if look_alike(label_key(common), label_key(rare))
    ]


def outside_the_body(labels: Sequence[str], excluded: Sequence[str]) -> list[str]:
    """A warning for each label whose frames may show people, by its name or a misspelt one."""
    return [
        f"{label!r} may show faces, and its frames would be stored; "
        f"to prevent that, add --exclude {shlex.quote(label)}"
        for label in labels
        if is_out_of_body(label)
        or "extracorp" in label_key(label)
        or any(look_alike(label_key(label), label_key(other)) for other in excluded)
    ]


def steps_per_phase(cases: Sequence[np.ndarray], num_phases: int) -> np.ndarray:
    return sum(
        (np.bincount(labels[labels >= 0], minlength=num_phases) for labels in cases),
        start=np.zeros(num_phases, np.int64),
    )
