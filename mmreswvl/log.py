"""The package's logger."""

import logging

from tqdm import tqdm

logger = logging.getLogger("mmreswvl")


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record))


def show_log() -> None:
    """Print the logger's messages, unless the program has given it a handler of its own."""
    if not logger.handlers:
        logger.addHandler(_AboveProgressBars())
        logger.setLevel(logging.INFO)
