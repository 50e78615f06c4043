"""The error that users are meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Problems with a user's files, options or environment, each with its place and cause.

    The command line prints them without a traceback.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n  - ".join([f"{len(self.problems)} problems:", *self.problems])


class DivergedError(InputError):
    """A loss, weight or feature is no longer finite."""


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The end of a message that offers the closest known name, if any is close."""
    close = difflib.get_close_matches(wrong, list(known), n=1, cutoff=0.7)
    return f"; did you mean {close[0]}?" if close else ""
