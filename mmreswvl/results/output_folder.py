"""A folder in which only our own, unchanged files are ever replaced."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from mmreswvl.annotations.prediction_record import file_digest
from mmreswvl.errors import InputError
from mmreswvl.files import atomic_write
from mmreswvl.reports import write_json

LEDGER, LOCK = ".mmreswvl-files.json", ".mmreswvl.lock"


class OutputFolder:
    """A ledger holds each file's digest, and its `source`: what tells it from its namesakes."""

    def __init__(self, path: Path) -> None:
        if os.path.lexists(path) and not path.is_dir():
            raise InputError(f"{path}: is no folder; choose another --out")
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.lock = FileLock(path / LOCK)

    def _ledger(self) -> dict[str, list[str]]:
        """Without a readable one, every file counts as somebody's."""
        try:
            entries = json.loads((self.path / LEDGER).read_bytes())
            return {name: [source, digest] for name, (source, digest) in entries.items()}
        except (FileNotFoundError, ValueError, TypeError, AttributeError):
            return {}

    def is_free(self, name: str) -> bool:
        return not os.path.lexists(self.path / name)

    def is_from(self, name: str, source: str) -> bool:
        return not self.is_free(name) and self._ledger().get(name, [])[:1] == [source]

    def may_write(self, name: str, source: str = "") -> bool:
        file = self.path / name
        if file.is_file() and not file.is_symlink():
            return self._ledger().get(name) == [source, file_digest(file)]
        return self.is_free(name)

    @contextmanager
    def writing(self, name: str, source: str = "") -> Iterator[Path]:
        """Yield a temporary path, which becomes the file once the block has succeeded."""
        self._refuse_replacing(name, source)
        with atomic_write(self.path / name) as partial:
            yield partial
            with self.lock:
                self._refuse_replacing(name, source)
                entry = [source, file_digest(partial)]
                write_json(self.path / LEDGER, self._ledger() | {name: entry})

    def _refuse_replacing(self, name: str, source: str) -> None:
        if not self.may_write(name, source):
            raise InputError(
                f"{self.path / name}: was changed or is from something else, so is not replaced; "
                "move it, or choose another --out"
            )


@contextmanager
def noting_problems(problems: list[str], subject: Path) -> Iterator[None]:
    """Keep what goes wrong with one case, so that the others go on."""
    try:
        yield
    except InputError as error:
        problems += error.problems
    except OSError as error:
        problems.append(f"{subject}: {error}")
