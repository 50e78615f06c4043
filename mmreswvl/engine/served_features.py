"""Test videos' features, from the very pixels that `predict` sees and in one pass of the decoder.

The frame cache's JPEGs are nearly lossless, yet change a few percent of RN50's predictions.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from mmreswvl import progress
from mmreswvl.annotations import Case
from mmreswvl.datasets.videos import EncodedVideo, labels_as_decoded
from mmreswvl.engine.features import Features
from mmreswvl.files import digest, make_private_folder
from mmreswvl.log import logger
from mmreswvl.video import FrameCache
from mmreswvl.video.cache_entry import Manifest, entry_key, place_of
from mmreswvl.video.view import View


def served_videos(
    features: Features, cases: Sequence[Case]
) -> tuple[list[EncodedVideo], dict[str, int]]:
    """The cases with their features, and how many steps of each had no picture."""
    arrays = _arrays(features, cases)
    missing = [np.flatnonzero(array[:, 0]).tolist() for array in arrays]
    decoded = list(zip(map(len, arrays), missing, strict=True))
    labels = labels_as_decoded(cases, decoded, features.view.sample_rate)
    videos = [
        EncodedVideo(case.name, fitted, "", array[:, 1:], features.encoder.width)
        for case, fitted, array in zip(cases, labels, arrays, strict=True)
    ]
    return videos, {case.name: len(steps) for case, steps in zip(cases, missing, strict=True)}


def _arrays(features: Features, cases: Sequence[Case]) -> list[np.ndarray]:
    """Each case's rows, after a column that is 1 where a step had no picture."""
    view, cache = features.view, features.cache("features", f"{features.key}-served")
    keys = {case.name: _key(case, view) for case in cases}
    hidden = [case for case in cases if case.excluded_s]  # Their features stay in memory.
    new = {keys[c.name]: c for c in cases if not (c.excluded_s or cache.holds(keys[c.name]))}

    def encode(case: Case) -> np.ndarray:
        missing = []

        def pixels() -> Iterator[np.ndarray]:
            for picture in view.pictures(case.recording):
                missing.append(picture.missing)
                yield picture.pixels

        rows = features.describe(case.name, pixels(), advance)
        logger.debug("Encoded %s: features of %d frames", case.name, len(rows))
        return np.column_stack([missing, rows])

    def encode_to_store(case: Case) -> np.ndarray:
        array = encode(case)
        _record_origin(features, case, len(array))
        return array

    unstored = {}
    if total := sum(len(case.labels) for case in (*new.values(), *hidden)):
        with progress.task("Encoding frames", total, "frames") as advance:
            cache.fill(new, encode_to_store)
            unstored = {case.name: encode(case) for case in hidden}
    return [
        unstored[case.name] if case.excluded_s else np.load(cache.path(keys[case.name]), "r")
        for case in cases
    ]


def _key(case: Case, view: View) -> str:
    """Like a key of the frame cache, but never one of them."""
    fingerprint, _, rest = entry_key(case.recording, (), view).partition("-")
    return f"{fingerprint}-{digest([rest, 'served'])}"


def _record_origin(features: Features, case: Case, steps: int) -> None:
    """Leave a manifest without images, by which `purge` tells what the features show."""
    view = features.view
    folder = FrameCache(features.cache_dir).root / _key(case, view)
    make_private_folder(folder)
    Manifest(
        place=place_of(case.recording),
        excluded_s=[],
        blank=[list(area) for area in view.blank],
        count=steps,
        last_s=(steps - 1) / view.sample_rate,
        missing=[],
        stamp="",
    ).write(folder)
