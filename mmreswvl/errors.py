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
    # Comparing takes quadratic time, and a cell of a table may be of any length.
    by_key = {name[:200].casefold(): name for name in known}
    close = difflib.get_close_matches(wrong[:200].casefold(), by_key, n=1, cutoff=0.7)
    return f"; did you mean {by_key[close[0]]}?" if close else ""
