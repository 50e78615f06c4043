"""One colour a phase, the same in every picture and page."""

from collections.abc import Iterable, Sequence

import numpy as np

from mmreswvl.annotations import EXCLUDED, UNLABELLED

# Okabe and Ito's colours without their black, then some of Paul Tol's. Both sets are made for
# colour-blind readers; neighbours, which are mostly successive phases, also differ in lightness.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#f0e442", "#d55e00", "#56b4e9", "#cc79a7"),
    *("#332288", "#bbcc33", "#882255", "#99ddff", "#117733", "#ffaabb", "#663311"),
)
_GAPS = {UNLABELLED: ("unlabelled", "#e4e4e4"), EXCLUDED: ("excluded", "#222222")}


def colour_of(label: int) -> str:
    """The colour of a phase or a gap; each further round of the palette is paler."""
    if label < 0:
        return _GAPS[label][1]
    rounds, index = divmod(label, len(_COLOURS))
    channels = bytes.fromhex(_COLOURS[index][1:])
    return "#" + bytes(round(255 - (255 - value) * 0.6**rounds) for value in channels).hex()


def legend(phases: Sequence[str], shown: Iterable[np.ndarray]) -> dict[int, tuple[str, str]]:
    """The name and colour of every phase, and of each kind of gap in the `shown` sequences."""
    gaps = {int(gap) for sequence in shown for gap in np.unique(sequence[sequence < 0])}
    entries = {label: (phase, colour_of(label)) for label, phase in enumerate(phases)}
    return entries | {gap: entry for gap, entry in _GAPS.items() if gap in gaps}
