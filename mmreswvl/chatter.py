"""Keeping what libraries say off our commands' screen. It goes to the run's log instead."""

import logging
import os
import re
import site
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from mmreswvl.log import logger, show_log

_HUB_SETTINGS = {"HF_HUB_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
# A GPU that cannot be used makes a run take days.
_ABOUT_THE_GPU = re.compile(r"CUDA initialization|NVIDIA driver|CUDA capability")
# mmengine's warnings about its own workings. Its others may be about the user's model or data.
_MMENGINES_OWN = re.compile(
    r'"FileClient"|"HardDisk|Failed to search registry|The prefix is not set|The current default'
)


class _Libraries(logging.Handler):
    """Passes libraries' messages on to our logger, and shows each that matters once."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.told: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != logger.name:
            text = record.getMessage()
            is_mmengines = record.name == "mmengine" and not _MMENGINES_OWN.match(text)
            self.pass_on(record.name, text, is_mmengines or record.levelno >= logging.ERROR)

    def show_warning(self, message: Any, category: type, filename: str, *_: Any) -> None:
        matters = bool(_ABOUT_THE_GPU.search(str(message))) or _is_the_users(Path(filename))
        self.pass_on(category.__name__, str(message), matters)

    def pass_on(self, source: str, text: str, matters: bool) -> None:
        if matters and text not in self.told:
            self.told.add(text)
            logger.warning("%s", text)
        else:
            logger.debug("%s: %s", source, text)


_libraries = _Libraries()


@contextmanager
def diverted() -> Iterator[None]:
    """For the commands that have a work_dir. Enter it before the libraries are imported."""
    show_log()
    for name, value in _HUB_SETTINGS.items():
        os.environ.setdefault(name, value)
    _libraries.told.clear()
    logging.root.addHandler(_libraries)
    try:
        with mock.patch.object(warnings, "showwarning", _libraries.show_warning):
            yield
    finally:
        logging.root.removeHandler(_libraries)


def divert(mmengine_logger: logging.Logger) -> None:
    """Leave one of mmengine's loggers its file alone. Under a stock script it keeps the screen."""
    if _libraries in logging.root.handlers:
        files = [h for h in mmengine_logger.handlers if isinstance(h, logging.FileHandler)]
        mmengine_logger.handlers = [*files, _libraries]


def _is_the_users(source: Path) -> bool:
    """Whether this is code that a config imports, and that nobody else will mend."""
    installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    folders = [*map(Path, installed), Path(__file__).parent]
    return source.is_file() and not any(map(source.is_relative_to, folders))
