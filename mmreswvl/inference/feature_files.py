"""A model's features as files: `<video>.npy`, float32 (T, D), beside `features.json`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mmreswvl.errors import InputError
from mmreswvl.files import atomic_write
from mmreswvl.inference.predictor import PhasePredictor
from mmreswvl.models.weights import weights_digest
from mmreswvl.reports import write_json
from mmreswvl.video import Recording

DESCRIPTION = "features.json"


def write_features(
    predictor: PhasePredictor, recordings: Iterable[Recording], folder: Path
) -> Iterator[Path]:
    """Yield each file once it is written. One error at the end names the recordings that failed."""
    description = {
        "sample_rate": predictor.fps,
        "width": predictor.head.in_channels,
        "encoder": weights_digest(predictor.encoder.state_dict()),
    }
    record = folder / DESCRIPTION
    is_ours = record.exists() and json.loads(record.read_bytes()) == description
    if not is_ours and any(folder.glob("*.npy")):
        raise InputError(f"{folder} holds arrays from something else; choose another --out")
    write_json(record, description)
    problems: list[str] = []
    for recording in recordings:
        try:
            steps = predictor.view.count_steps(recording)
            with tqdm(desc=ascii(recording.name), total=steps, unit="frame") as bar:
                features = predictor.features(recording, bar.update)
        except InputError as error:
            problems += error.problems
            continue
        path = folder / f"{recording.name}.npy"
        with atomic_write(path) as partial, partial.open("wb") as file:
            np.save(file, features)
        yield path
    if problems:
        raise InputError(*problems)
