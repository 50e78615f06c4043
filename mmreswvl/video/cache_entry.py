"""One recording's folder in the frame cache, and the manifest that says what it holds."""

import hashlib
import json
import os
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.files import digest, open_private
from mmreswvl.steps import exact_rate
from mmreswvl.video.pixels import FRAME_SIZE, read_image
from mmreswvl.video.recording import Recording
from mmreswvl.video.view import View

FORMAT = 2  # raise it whenever the same source would give other images
JPEG_QUALITY = 97
MANIFEST = "manifest.json"
_FINGERPRINT_BYTES = 2**16


@dataclass(frozen=True)
class CachedFrames:
    """One recording's frames on disk. `key` changes whenever they would."""

    key: str
    folder: Path
    count: int
    missing: tuple[int, ...]
    """The steps that have no picture of their own."""
    content: str
    """A digest of the images that, unlike `key`, stays when the recording is moved."""

    def path(self, step: int) -> Path:
        return image_path(self.folder, step)

    def read(self, step: int) -> np.ndarray:
        """The RGB uint8 frame (256, 256, 3) of a step."""
        try:
            return read_image(self.path(step))
        except InputError as error:
            raise discard_damaged(self.folder) from error


@dataclass(frozen=True)
class Manifest:
    """What an entry was made from and what it leaves out. It names no path and no case."""

    place: str
    excluded_s: list[int]
    blank: list[list[float]]
    count: int
    last_s: float
    """The time of the last image."""
    missing: list[int]
    stamp: str
    """A digest of the images' sizes and times, which any loss or change alters."""

    def write(self, folder: Path) -> None:
        with open_private(folder / MANIFEST) as file:
            file.write(json.dumps(asdict(self)).encode())

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        try:
            return cls(**json.loads((folder / MANIFEST).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None


def open_entry(folder: Path) -> CachedFrames | None:
    """The frames in a folder, or None if they are absent or not as they were written."""
    manifest = Manifest.read(folder)
    if manifest is None:
        return None
    try:
        images = stat_images(folder, manifest.count)
    except OSError:
        return None
    if digest(images) != manifest.stamp:
        return None
    content = digest([size for size, _ in images])
    return CachedFrames(folder.name, folder, manifest.count, tuple(manifest.missing), content)


def is_readable(folder: Path, step: int) -> bool:
    try:
        read_image(image_path(folder, step))
    except InputError:
        return False
    return True


def discard_damaged(folder: Path) -> InputError:
    """Have the next run rebuild an entry that turned out unreadable; return the error to raise."""
    (folder / MANIFEST).unlink(missing_ok=True)
    return InputError(f"{folder}: a cached frame is damaged. Repeat the command to rebuild it.")


def image_path(folder: Path, step: int) -> Path:
    return folder / f"img_{step + 1:05d}.jpg"


def stat_images(folder: Path, count: int) -> list[tuple[int, int]]:
    stats = (image_path(folder, step).stat() for step in range(count))
    return [(stat.st_size, stat.st_mtime_ns) for stat in stats]


def place_of(recording: Recording) -> str:
    """A digest of where a recording lies."""
    return digest([str(part.resolve()) for part in recording.parts])


def fingerprint(recording: Recording) -> str:
    """A digest of a recording's two ends, by which a moved or renamed copy is known."""
    files = recording.files()
    with files[0].open("rb") as first, files[-1].open("rb") as last:
        last.seek(max(os.fstat(last.fileno()).st_size - _FINGERPRINT_BYTES, 0))
        return hashlib.sha256(first.read(_FINGERPRINT_BYTES) + last.read()).hexdigest()[:12]


def entry_key(recording: Recording, excluded_s: Collection[int], view: View) -> str:
    """The fingerprint, a dash, and a digest of all else that the images depend on."""
    try:
        stats = [file.stat() for file in recording.files()]
        source = fingerprint(recording)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    made_from = [
        [FORMAT, FRAME_SIZE, JPEG_QUALITY],
        [exact_rate(view.sample_rate), view.crop, view.blank],
        place_of(recording),
        [(stat.st_size, stat.st_mtime_ns) for stat in stats],
        sorted(excluded_s),
    ]
    return f"{source}-{digest(made_from)}"
