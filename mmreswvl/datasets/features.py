"""The feature cache."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from mmreswvl.datasets.phase_dataset import LabelledVideo
from mmreswvl.files import atomic_write


@dataclass(frozen=True)
class FeatureCache:
    """One encoder's features: a (T, D) array for each video, under the key of its frames."""

    folder: Path

    def _path(self, frames_key: str) -> Path:
        return self.folder / f"{frames_key}.npy"

    def read(self, frames_key: str) -> np.ndarray:
        return np.load(self._path(frames_key))

    def missing(self, videos: Sequence[LabelledVideo]) -> list[LabelledVideo]:
        return [video for video in videos if not self._path(video.frames.key).exists()]

    def fill(
        self, videos: Sequence[LabelledVideo], encode: Callable[[LabelledVideo], np.ndarray]
    ) -> None:
        """Encode what is missing. Ranks and runs that do so at the same time share the work."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for wait in (False, True):  # First take the videos that nobody else is working on.
            for video in self.missing(videos):
                path = self._path(video.frames.key)
                with suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=wait):
                    if not path.exists():
                        for leftover in self.folder.glob(f".{path.name}.*.partial"):
                            leftover.unlink()
                        features = encode(video)
                        with atomic_write(path) as partial, partial.open("wb") as file:
                            np.save(file, features)
