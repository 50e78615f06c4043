"""Printing lines that hold users' names."""

import sys

from mmreswvl.results.names import printable


def say(line: str) -> None:
    """A name that the terminal's encoding lacks must not stop the other cases."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)
