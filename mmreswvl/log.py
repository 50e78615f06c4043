"""The package's logger. INFO and above is for the screen; DEBUG is for a run's log file alone."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmreswvl.progress import is_first_rank

LOG_NAME = "mmreswvl.log"

logger = logging.getLogger("mmreswvl")


class _Screen(logging.Handler):
    """Looks stdout up each time, since the progress display stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        if is_first_rank():
            prefix = "Warning: " if record.levelno >= logging.WARNING else ""
            encoding = sys.stdout.encoding or "utf-8"
            line = (prefix + record.getMessage()).encode(encoding, "backslashreplace")
            print(line.decode(encoding), flush=True)


def show_log() -> None:
    """Print the logger's messages, unless the program has given it a handler of its own."""
    if not logger.handlers:
        logger.addHandler(_Screen(logging.INFO))
        logger.setLevel(logging.DEBUG)


@contextmanager
def logging_to(folder: Path) -> Iterator[None]:
    """Add every message, of every rank, to the folder's log."""
    file = logging.FileHandler(
        folder / LOG_NAME, encoding="utf-8", errors="backslashreplace", delay=True
    )
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%F %T"))
    logger.addHandler(file)
    try:
        yield
    finally:
        logger.removeHandler(file)
        file.close()
