"""Work in progress. Training never reads it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from mmreswvl.errors import InputError
from mmreswvl.review.records import Record, Records
from mmreswvl.video.probe import MAX_DURATION_S

Segment = tuple[str, float, float]
BEGINNINGS = ("prediction", "labels", "nothing")


class Conflict(Exception):
    """The case was changed since this tab read it."""


class Drafts:
    """Each case has a revision, which every save, approval and withdrawal counts up."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._records = folder, Records(folder)

    def read(self, name: str) -> Record:
        """`revision`, and the `draft` or None."""
        return {"revision": 0, "draft": None, **self._records.read(name)}

    @contextmanager
    def replacing(self, name: str, revision: object, draft: Record | None) -> Iterator[None]:
        """Store a draft once the block has succeeded, unless `revision` is out of date."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / ".lock"):
            current = self.read(name)["revision"]
            if revision != current:
                raise Conflict("This case was changed in another tab or by another person.")
            yield
            self._records.write(name, {"revision": current + 1, "draft": draft})


def checked_labels(labels: Any) -> Record:
    """The `segments` and `began_as` that a page has sent."""
    if not isinstance(labels, dict) or labels.get("began_as") not in BEGINNINGS:
        raise InputError(f"labels must say what they began as: {', '.join(BEGINNINGS)}")
    if not isinstance(segments := labels.get("segments"), list):
        raise InputError("segments must be a list")
    reached = 0.0
    for segment in segments:
        match segment:
            case [str(), int() | float() as start, int() | float() as end] if (
                reached <= start < end <= MAX_DURATION_S
            ):
                reached = end
            case _:
                raise InputError("each segment must be a label, a start and an end, in order")
    return {"segments": segments, "began_as": labels["began_as"]}


def joined(segments: Sequence[Segment]) -> list[Segment]:
    """Without the boundaries that have one label on both sides."""
    result: list[Segment] = []
    for label, start, end in segments:
        if result and (result[-1][0], result[-1][2]) == (label, start):
            start = result.pop()[1]
        result.append((label, start, end))
    return result
