"""Naming recordings' outputs."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from mmreswvl.annotations.prediction_record import fingerprints
from mmreswvl.errors import InputError
from mmreswvl.files import digest
from mmreswvl.reports.formats import one_line
from mmreswvl.video import Recording
from mmreswvl.video.discovery import name_key

MAX_NAME_BYTES = 200  # of 255, which leaves room for a suffix and for a temporary name


def printable(text: str) -> str:
    """One line without the bytes that a file's name may hold, and UTF-8 may not."""
    return re.sub(r"[\ud800-\udfff]", "_", one_line(text))


def safe_name(text: str, max_bytes: int = MAX_NAME_BYTES) -> str:
    """A name for a visible entry directly in a folder."""
    name = re.sub(r"[/\\]", "_", printable(text)).lstrip(". ")
    return name.encode()[:max_bytes].decode(errors="ignore").rstrip(". ") or "unnamed"


class Names:
    """Gives each recording a name that no other recording's output has."""

    def __init__(self, recordings: Iterable[Recording]) -> None:
        self._namesakes = Counter(name_key(recording.name) for recording in recordings)

    def choose(
        self, recording: Recording, holds_it: Callable[[str], bool], is_free: Callable[[str], bool]
    ) -> str:
        """The name that its output has already, or else the plainest one that is free."""
        name = safe_name(recording.name)
        folder = recording.parts[0].resolve().parent.name
        candidates = [
            name,
            safe_name(f"{folder}_{name}"),
            f"{name}_{digest(fingerprints(recording))[:8]}",
        ]
        if earlier := next(filter(holds_it, candidates), None):
            return earlier
        # None of several namesakes gets the bare name, which labels could take for another's.
        has_namesake = self._namesakes[name_key(recording.name)] > 1
        if free := next(filter(is_free, candidates[1:] if has_namesake else candidates), None):
            return free
        raise InputError(f"{recording.parts[0]}: its name is taken; choose another --out")
