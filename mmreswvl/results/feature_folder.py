"""The folder that `features` writes."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mmreswvl.annotations.prediction_record import fingerprints
from mmreswvl.errors import InputError
from mmreswvl.files import digest
from mmreswvl.inference.feature_files import DESCRIPTION
from mmreswvl.results.names import Names
from mmreswvl.results.output_folder import OutputFolder
from mmreswvl.video import Recording


class FeatureFolder:
    """It holds the arrays of one encoder only."""

    def __init__(
        self, path: Path, description: Mapping[str, Any], recordings: Iterable[Recording]
    ) -> None:
        self._folder, self._names = OutputFolder(path), Names(recordings)
        content = json.dumps(description, indent=2).encode() + b"\n"
        with self._folder.lock:
            if (path / DESCRIPTION).is_file() and (path / DESCRIPTION).read_bytes() == content:
                return
            if any(path.glob("*.npy")):
                raise InputError(f"{path} holds arrays from something else; choose another --out")
            with self._folder.writing(DESCRIPTION) as partial:
                partial.write_bytes(content)

    def write(self, recording: Recording, features: np.ndarray) -> Path:
        folder, source = self._folder, digest(fingerprints(recording))
        with folder.lock:
            stem = self._names.choose(
                recording,
                lambda name: folder.is_from(f"{name}.npy", source),
                lambda name: folder.is_free(f"{name}.npy"),
            )
            with folder.writing(f"{stem}.npy", source) as partial, partial.open("wb") as file:
                np.save(file, features)
        return folder.path / f"{stem}.npy"
