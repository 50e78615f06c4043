"""Anyone's features in place of video: `features_dir/<video>.npy`."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from mmreswvl.annotations import CaseSource, VideoLabels
from mmreswvl.annotations.cases import Split, resolve_splits
from mmreswvl.annotations.labels import MAX_MISMATCH_S
from mmreswvl.annotations.names import VideoNames
from mmreswvl.annotations.problems import Problems
from mmreswvl.datasets.videos import EncodedVideo, LabelledVideo
from mmreswvl.engine.records import read_json
from mmreswvl.errors import InputError
from mmreswvl.inference.feature_files import DESCRIPTION


def load_given_features(
    folder: Path,
    source: CaseSource,
    splits: Mapping[str, Split],
    wanted: Iterable[str],
    sample_rate: float,
) -> dict[str, list[LabelledVideo]]:
    """Pair each case's labels with its array, raising one error with every problem."""
    if (folder / "features").is_dir():  # The root of a dataset in MS-TCN's layout.
        folder = folder / "features"
    files = {path.stem: path for path in sorted(folder.glob("*.npy"))}
    if not files:
        raise InputError(f"features_dir: {folder} holds no .npy file")
    stated = read_json(folder / DESCRIPTION).get("sample_rate", sample_rate)
    if stated != sample_rate:
        raise InputError(f"{folder} holds {stated} rows a second; set sample_rate={stated}")

    problems, names = Problems(), VideoNames(files)
    arrays, labels = {}, {}
    resolved = resolve_splits(source, splits, problems)
    cases = {split: resolved.get(split, []) for split in wanted}
    problems.add(
        *(f"splits.{split} is empty" for split in cases.keys() - {"test"} if not cases[split])
    )
    for name in (name for split in cases.values() for name in split):
        with problems.collect():
            labels[name] = source.labels_of(name, sample_rate)
            if (stem := names.find(name)) is None:
                raise InputError(f"{folder}: has no {name}.npy")
            arrays[name] = files[stem], _open(files[stem])

    videos: dict[str, LabelledVideo] = {}
    width = _common_width([(array, labels[name]) for name, (_, array) in arrays.items()])
    for name, (path, array) in arrays.items():
        with problems.collect():
            videos[name] = _pair(name, path, array, width, labels[name], sample_rate)
    problems.raise_if_any()
    return {split: [videos[name] for name in listed] for split, listed in cases.items()}


def _open(path: Path) -> np.ndarray:
    try:
        array = np.load(path, "r")
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{path}: is cut off, damaged or not a NumPy array of numbers") from error
    if not isinstance(array, np.ndarray) or array.ndim != 2 or array.dtype.kind not in "fiu":
        raise InputError(f"{path}: must hold one array of numbers, (steps, width) or the reverse")
    return array


def _common_width(videos: list[tuple[np.ndarray, VideoLabels]]) -> int:
    """The size that most arrays share; of two such, the one that is further from being a length."""
    sizes = Counter(size for array, _ in videos for size in set(array.shape))

    def merit(size: int) -> tuple[int, int]:
        return sizes[size], sum(abs(size - len(labels.labels)) for _, labels in videos)

    return max(sizes, key=merit, default=0)


def _pair(
    name: str, path: Path, array: np.ndarray, width: int, annotated: VideoLabels, rate: float
) -> EncodedVideo:
    if width not in array.shape:
        raise InputError(f"{path}: has the shape {array.shape}, but the others' width is {width}")
    rows = array if array.shape[1] == width else array.T
    surplus = len(rows) - len(annotated.labels)
    # Labels may stop before their video does, but twice the rows means twice the rate.
    may_run_on = annotated.open_ended and 0 < surplus < 0.9 * len(annotated.labels)
    if abs(surplus) > max(MAX_MISMATCH_S * rate, 1) and not may_run_on:
        raise InputError(
            f"{path}: has {len(rows)} rows, but the labels' {annotated.duration_s:.0f} s make "
            f"{len(annotated.labels)} at sample_rate={rate:g}. Is it another video, or is "
            f"sample_rate about {len(rows) / max(annotated.duration_s, 1):.2g}?"
        )
    if not np.isfinite(rows).all():
        raise InputError(f"{path}: holds NaN or infinite values")
    labels = annotated.lasting(len(rows))
    if labels.max(initial=-1) < 0:
        raise InputError(f"{name}: no second has a phase; take it out of the splits")
    content = hashlib.sha256(np.ascontiguousarray(rows).data).hexdigest()
    return EncodedVideo(name, labels, content, path, width, is_transposed=rows is not array)
