"""The error that users are meant to read."""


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
