"""The phases of a comparison, where nobody lists them."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence

from mmreswvl.annotations.names import label_key, look_alike
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.phase_numbers import MAX_PHASES, phases_in_use
from mmreswvl.annotations.tracks import Track
from mmreswvl.errors import InputError

_GIVE = "list the phases in order with --phases, or give --dataset"


def phases_of(
    labels: Collection[Track],
    label_options: TableOptions,
    predictions: Collection[Track],
    options: TableOptions,
) -> list[str]:
    """Those of the labels in their usual order, then any that only the other side has."""
    phases = _in_order(phases_in_use(labels, label_options), labels)
    keys = set(map(label_key, phases))
    predicted = phases_in_use(predictions, options)
    extra = [phase for phase in predicted if label_key(phase) not in keys]
    if len(phases) + len(extra) > MAX_PHASES:
        raise InputError(f"there are more than {MAX_PHASES} phases; is --phase-column right?")
    for phase in extra:
        # Numbers tell neither where they start nor which name they mean.
        if label_key(phase).isdecimal() or len(extra) == len(predicted):
            raise InputError(f"{phase!r} is predicted, but the labels have {phases}; {_GIVE}")
        for known in phases:
            if look_alike(label_key(phase), label_key(known)):
                raise InputError(f"is {phase!r} the same as {known!r}? Use --rename, or {_GIVE}")
    return [*phases, *extra]


def _in_order(phases: Sequence[str], tracks: Collection[Track]) -> list[str]:
    if all(label_key(phase).isdecimal() for phase in phases):
        return sorted(phases, key=lambda phase: float(label_key(phase)))
    positions = defaultdict(list)
    for track in tracks:
        for interval in track.intervals:
            positions[interval.label].append(interval.start_s / (track.duration_s or 1))
    return sorted(phases, key=lambda phase: statistics.median(positions[phase] or [1]))
