"""Features and tokens in the cache: one array for each video, under the key of its frames."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock, Timeout

from mmreswvl.files import PRIVATE_FILE, atomic_write, make_private_folder, open_private

KINDS = ("features", "tokens")
_Job = TypeVar("_Job")


@dataclass(frozen=True)
class ArrayCache:
    """The arrays of one encoder, in `cache_dir/KIND/ENCODER`, each beside its checksum."""

    folder: Path

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.npy"

    def holds(self, key: str) -> bool:
        """Whether the array is there, and as it was written."""
        path = self.path(key)
        try:
            return path.with_suffix(".crc").read_bytes() == _checksum(path)
        except OSError:
            return False

    def fill(self, jobs: Mapping[str, _Job], compute: Callable[[_Job], np.ndarray]) -> None:
        """Compute what is absent or damaged. Ranks and runs that do so at once share the work."""
        make_private_folder(self.folder.parent)
        make_private_folder(self.folder)
        for timeout in (0, -1):  # First take the videos that nobody else is working on.
            for key, job in jobs.items():
                lock = FileLock(self.path(key).with_suffix(".lock"), timeout, PRIVATE_FILE)
                with suppress(Timeout), lock:
                    if not self.holds(key):
                        self._store(self.path(key), compute(job))

    def _store(self, path: Path, array: np.ndarray) -> None:
        for leftover in self.folder.glob(f".{path.name}.*.partial"):
            leftover.unlink()
        with atomic_write(path) as partial, open_private(partial) as file:
            np.save(file, array)
        with open_private(path.with_suffix(".crc")) as file:
            file.write(_checksum(path))


def array_files(cache_dir: Path) -> Iterable[Path]:
    """Every encoder's arrays in a cache, whole or not."""
    for kind in KINDS:
        yield from cache_dir.glob(f"{kind}/*/*.npy*")


def _checksum(path: Path) -> bytes:
    stat = path.stat()
    return _checksum_of_version(path, stat.st_size, stat.st_ctime_ns)


@lru_cache(maxsize=4096)
def _checksum_of_version(path: Path, size: int, changed_ns: int) -> bytes:
    """Each fold of a cross-validation asks about the same gigabytes."""
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(2**22):
            checksum = zlib.crc32(chunk, checksum)
    return f"{checksum:08x}".encode()
