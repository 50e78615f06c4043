"""The order of a user's phases, and names that deserve a second look."""

import difflib
import itertools
import re
import shlex
from collections.abc import Iterable, Sequence

import numpy as np

from mmreswvl.annotations.names import label_key
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.phase_numbers import excluded_keys

MAX_PHASES = 200
# An extracorporeal knot is a phase that the camera sees from within, so it only gets a warning.
_OUT_OF_BODY = re.compile(
    r"(?<!with)out(side)?(of)?(the)?(body|patient|abdomen)"
    r"|^(oob\d*|extracorpor(e?al)(view)?|(camera|(endo|laparo)?scope)?outside|(camera|scope)out)$"
)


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
        if _look_alike(label_key(common), label_key(rare))
    ]


def plainly_out_of_body(
    labels: Iterable[str], options: TableOptions, phases: Sequence[str]
) -> list[str]:
    """The labels that say so, unless they are excluded already or asked for as a phase."""
    asked_for = {label_key(phase) for phase in phases if _is_out_of_body(phase)}
    renamed = {label_key(old) for old, new in options.rename.items() if label_key(new) in asked_for}
    settled = asked_for | renamed | excluded_keys(options)
    found = {
        label_key(label): label
        for label in [*labels, *options.rename.values()]
        if _is_out_of_body(label) and label_key(label) not in settled
    }
    return sorted(found.values())


def _is_out_of_body(label: str) -> bool:
    key = re.sub(r"\W", "", label_key(label))
    return bool(_OUT_OF_BODY.search(key)) or _look_alike(key, "outofbody")


def outside_the_body(labels: Sequence[str], excluded: Sequence[str]) -> list[str]:
    """A warning for each label whose frames may show people, by its name or a misspelt one."""
    return [
        f"{label!r} may show faces, and its frames would be stored; "
        f"to prevent that, add --exclude {shlex.quote(label)}"
        for label in labels
        if _is_out_of_body(label)
        or "extracorp" in label_key(label)
        or any(_look_alike(label_key(label), label_key(other)) for other in excluded)
    ]


def steps_per_phase(cases: Sequence[np.ndarray], num_phases: int) -> np.ndarray:
    return sum(
        (np.bincount(labels[labels >= 0], minlength=num_phases) for labels in cases),
        start=np.zeros(num_phases, np.int64),
    )


def _look_alike(first: str, second: str) -> bool:
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return False  # `Step 1` and `Step 2`
    return difflib.SequenceMatcher(None, first[:200], second[:200]).ratio() >= 0.85
