"""Gathering problems, so that users see them all at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from mmreswvl.errors import InputError

MAX_SHOWN = 100


class Problems:
    """The problems found so far, each once."""

    def __init__(self) -> None:
        self._found: dict[str, None] = {}

    def add(self, *problems: str) -> None:
        self._found.update(dict.fromkeys(problems))

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Keep the problems that the block raises, and go on after it."""
        try:
            yield
        except InputError as error:
            self.add(*error.problems)

    def raise_if_any(self) -> None:
        found = list(self._found)
        if len(found) > MAX_SHOWN + 1:
            found[MAX_SHOWN:] = [f"and {len(found) - MAX_SHOWN} more"]
        if found:
            raise InputError(*found)
