"""The frame cache, in MMAction2's rawframe layout."""

import logging
import os
import shutil
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from PIL import Image

from mmreswvl import progress
from mmreswvl.errors import InputError
from mmreswvl.files import PRIVATE_FILE, digest, make_private_folder, open_private
from mmreswvl.video.cache_entry import (
    JPEG_QUALITY,
    CachedFrames,
    Manifest,
    entry_key,
    image_path,
    open_entry,
    place_of,
    stat_images,
)
from mmreswvl.video.recording import Recording
from mmreswvl.video.threads import usable_cores
from mmreswvl.video.view import View

LOCK_POLL_S = 0.1
PREVIEW_NAME = "view.png"
"""The sheet that `init` leaves beside the frames."""

logger = logging.getLogger("mmreswvl")


@dataclass(frozen=True)
class _Job:
    key: str
    recording: Recording
    excluded_s: frozenset[int]
    steps: int


class _Cancelled(Exception):
    pass


class FrameCache:
    """Frames under `cache_dir/frames`, which any number of processes may fill at once."""

    def __init__(self, cache_dir: str | os.PathLike[str], view: View | None = None) -> None:
        self.root = Path(cache_dir) / "frames"
        self.view = view or View()

    def fill(
        self, items: Sequence[tuple[Recording, Collection[int]]], workers: int | None = None
    ) -> list[CachedFrames]:
        """Extract the recordings that are absent or damaged, with their excluded seconds in black.

        Every sound recording is finished before one InputError names all the others.
        """
        keys = []
        found: dict[str, CachedFrames | None] = {}
        jobs: list[_Job] = []
        problems: list[str] = []
        for recording, seconds in items:
            excluded_s = frozenset(map(int, seconds))
            try:
                keys.append(key := entry_key(recording, excluded_s, self.view))
                if key not in found:
                    found[key] = open_entry(self.root / key)
                    if found[key] is None:
                        steps = self.view.count_steps(recording)
                        jobs.append(_Job(key, recording, excluded_s, steps))
            except InputError as error:
                problems += error.problems
        if jobs:
            problems += self._run(jobs, workers or usable_cores())
        if problems:
            raise InputError(*problems)
        return [found[key] or self._open_new(key) for key in keys]

    def _open_new(self, key: str) -> CachedFrames:
        if frames := open_entry(self.root / key):
            return frames
        raise InputError(f"{self.root / key} was changed or removed while this run used it")

    def _lock(self, key: str) -> FileLock:
        return FileLock(self.root / f"{key}.lock", mode=PRIVATE_FILE)

    def _run(self, jobs: list[_Job], workers: int) -> list[str]:
        """Work through the jobs on threads, which die with the process and so orphan no lock."""
        make_private_folder(self.root)
        self._remove_leftovers()
        problems: dict[str, tuple[str, ...]] = {}
        cancelled = threading.Event()
        total = sum(job.steps for job in jobs)
        task = progress.task("Extracting frames", total, "frames")

        def advance(frames: int) -> None:
            if cancelled.is_set():
                raise _Cancelled
            count(frames)

        def attempt(job: _Job) -> bool:
            try:
                with self._lock(job.key).acquire(timeout=0):
                    if open_entry(self.root / job.key):
                        advance(job.steps)
                    else:
                        self._extract(job, advance)
            except Timeout:
                return False
            except InputError as error:
                problems[job.key] = error.problems
            return True

        # The longest go first, so that no core is left alone with one at the end.
        waiting = sorted(jobs, key=lambda job: -job.steps)
        with task as count, ThreadPoolExecutor(workers) as pool:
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
        make_private_folder(partial)
        try:
            count, missing = 0, []
            for picture in self.view.pictures(job.recording, job.excluded_s):
                with open_private(image_path(partial, count)) as file:
                    image = Image.fromarray(picture.pixels)
                    image.save(file, "JPEG", quality=JPEG_QUALITY, subsampling="4:4:4")
                if picture.missing:
                    missing.append(count)
                count += 1
                advance(1)
            Manifest(
                place=place_of(job.recording),
                excluded_s=sorted(job.excluded_s),
                blank=[list(area) for area in self.view.blank],
                count=count,
                last_s=(count - 1) / self.view.sample_rate,
                missing=missing,
                stamp=digest(stat_images(partial, count)),
            ).write(partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        logger.debug("Extracted %s: %d frames", job.recording.name, count)

    def _remove_leftovers(self) -> None:
        """A partial folder whose lock is free was left by a process that died."""
        for partial in self.root.glob("*.partial"):
            with suppress(Timeout), self._lock(partial.stem).acquire(timeout=0):
                shutil.rmtree(partial, ignore_errors=True)
