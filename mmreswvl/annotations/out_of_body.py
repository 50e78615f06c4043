"""Labels that plainly mean that the camera is out of the body, where it may see faces."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from mmreswvl.annotations.names import label_key, look_alike
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.phase_numbers import excluded_keys

# An extracorporeal knot is not among them: that is a phase, and mostly seen from within.
_OUT_OF_BODY = re.compile(
    r"(?<!with)out(side)?(of)?(the)?(body|patient|abdomen)"
    r"|^(oob\d*|extracorpor(e?al)(view)?|(camera|(endo|laparo)?scope)?outside|(camera|scope)out)$"
)


@lru_cache(maxsize=1024)
def is_out_of_body(label: str) -> bool:
    key = re.sub(r"\W", "", label_key(label))
    return bool(_OUT_OF_BODY.search(key)) or look_alike(key, "outofbody")


def out_of_body_labels(
    labels: Iterable[str], options: TableOptions, phases: Sequence[str]
) -> list[str]:
    """The labels that say so, unless they are excluded already or asked for as a phase."""
    asked_for = {label_key(phase) for phase in phases if is_out_of_body(phase)}
    renamed = {label_key(old) for old, new in options.rename.items() if label_key(new) in asked_for}
    settled = asked_for | renamed | excluded_keys(options)
    found = {
        label_key(label): label
        for label in [*sorted(labels), *options.rename.values()]
        if is_out_of_body(label) and label_key(label) not in settled
    }
    return sorted(found.values())
