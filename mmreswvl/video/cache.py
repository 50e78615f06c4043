"""The 1 fps frame cache, in MMAction2's rawframe layout."""

import hashlib
import json
import logging
import math
import os
import shutil
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from PIL import Image
from tqdm import tqdm

from mmreswvl.errors import InputError
from mmreswvl.video.pixels import FRAME_SIZE, read_image
from mmreswvl.video.recording import Recording

FORMAT = 1  # raise it whenever the same source would give other images
JPEG_QUALITY = 97
COUNT_FILE = "count.txt"
LOCK_POLL_S = 0.1

logger = logging.getLogger("mmreswvl")


@dataclass(frozen=True)
class CachedFrames:
    """One recording's frames on disk. `key` changes whenever they would."""

    key: str
    folder: Path
    count: int

    def path(self, second: int) -> Path:
        return _image_path(self.folder, second)

    def read(self, second: int) -> np.ndarray:
        """The RGB uint8 frame (256, 256, 3) of a second."""
        return read_image(self.path(second))


@dataclass(frozen=True)
class _Job:
    key: str
    recording: Recording
    excluded: frozenset[int]
    seconds: int


class _Cancelled(Exception):
    pass


class FrameCache:
    """Frames under `cache_dir/frames`, which any number of processes may fill at once."""

    def __init__(self, cache_dir: str | os.PathLike[str]) -> None:
        self.root = Path(cache_dir) / "frames"

    def fill(
        self, items: Sequence[tuple[Recording, Collection[int]]], workers: int | None = None
    ) -> list[CachedFrames]:
        """Extract the recordings that are not cached yet, with their excluded seconds in black.

        Every sound recording is finished before one InputError names all the others.
        """
        keys = []
        jobs: dict[str, _Job] = {}
        problems: list[str] = []
        for recording, seconds in items:
            excluded = frozenset(map(int, seconds))
            try:
                keys.append(key := _key(recording, excluded))
                if key not in jobs and not self._find(key):
                    jobs[key] = _Job(key, recording, excluded, math.ceil(recording.duration_s()))
            except InputError as error:
                problems += error.problems
        if jobs:
            problems += self._run(list(jobs.values()), workers or _usable_cores())
        if problems:
            raise InputError(*problems)
        return [self._load(key) for key in keys]

    def _load(self, key: str) -> CachedFrames:
        folder = self.root / key
        return CachedFrames(key, folder, int((folder / COUNT_FILE).read_text()))

    def _find(self, key: str) -> bool:
        try:
            frames = self._load(key)
        except (FileNotFoundError, ValueError):
            return False
        return frames.path(0).exists() and frames.path(frames.count - 1).exists()

    def _lock(self, key: str) -> FileLock:
        return FileLock(self.root / f"{key}.lock")

    def _run(self, jobs: list[_Job], workers: int) -> list[str]:
        """Work through the jobs on threads, which die with the process and so orphan no lock."""
        self.root.mkdir(parents=True, exist_ok=True)
        self._remove_leftovers()
        problems: dict[str, tuple[str, ...]] = {}
        cancelled = threading.Event()
        counting = threading.Lock()
        total = sum(job.seconds for job in jobs)
        bar = tqdm(desc="Extracting frames", total=total, unit="frame", mininterval=1)

        def advance(frames: int) -> None:
            if cancelled.is_set():
                raise _Cancelled
            with counting:
                bar.update(frames)

        def attempt(job: _Job) -> bool:
            try:
                with self._lock(job.key).acquire(timeout=0):
                    if self._find(job.key):
                        advance(job.seconds)
                    else:
                        self._extract(job, advance)
            except Timeout:
                return False
            except InputError as error:
                problems[job.key] = error.problems
            return True

        # The longest go first, so that no core is left alone with one at the end.
        waiting = sorted(jobs, key=lambda job: -job.seconds)
        with bar, ThreadPoolExecutor(workers) as pool:
            try:
                while waiting:
                    done = list(pool.map(attempt, waiting))
                    waiting = [job for job, ended in zip(waiting, done, strict=True) if not ended]
                    cancelled.wait(LOCK_POLL_S if waiting else 0)
            finally:
                cancelled.set()
        return [problem for job in jobs for problem in problems.get(job.key, ())]

    def _extract(self, job: _Job, advance: Callable[[int], None]) -> None:
        folder = self.root / job.key
        partial = folder.with_suffix(".partial")
        for stale in (folder, partial):
            shutil.rmtree(stale, ignore_errors=True)
        partial.mkdir()
        try:
            count = 0
            for frame in job.recording.frames():
                image = Image.fromarray(np.zeros_like(frame) if count in job.excluded else frame)
                image.save(_image_path(partial, count), quality=JPEG_QUALITY, subsampling="4:4:4")
                count += 1
                advance(1)
            (partial / COUNT_FILE).write_text(str(count))
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        logger.info("Extracted %s: %d frames", job.recording.name, count)

    def _remove_leftovers(self) -> None:
        """A partial folder whose lock is free was left by a process that died."""
        for partial in self.root.glob("*.partial"):
            with suppress(Timeout), self._lock(partial.stem).acquire(timeout=0):
                shutil.rmtree(partial, ignore_errors=True)


def _image_path(folder: Path, second: int) -> Path:
    return folder / f"img_{second + 1:05d}.jpg"


def _key(recording: Recording, excluded: frozenset[int]) -> str:
    try:
        stats = [file.stat() for file in recording.files()]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    made_from = [
        [FORMAT, FRAME_SIZE, JPEG_QUALITY],
        [str(part.resolve()) for part in recording.parts],
        [(stat.st_size, stat.st_mtime_ns) for stat in stats],
        sorted(excluded),
    ]
    return hashlib.sha256(json.dumps(made_from).encode()).hexdigest()[:20]


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
