"""A benchmark's label file: one row a frame under `Frame<TAB>Phase`."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmreswvl.annotations.labels import VideoLabels
from mmreswvl.errors import InputError


def read_label_file(path: Path, phases: tuple[str, ...], rate: int, first: int) -> VideoLabels:
    """Read a file with `rate` rows a second, whose frames and phase numbers start at `first`."""
    try:
        rows = pd.read_csv(
            path, sep="\t", names=["frame", "phase"], header=0, dtype={1: "category"}
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error})") from error
    known = {name: i for i, name in enumerate(phases)} | {
        str(i + first): i for i in range(len(phases))
    }
    names = rows.phase.cat.categories
    for name in names.difference(list(known)):
        line = (rows.phase == name).argmax() + 2
        raise InputError(f"{path}, line {line}: unknown phase {name!r}")
    if not np.array_equal(rows.frame, np.arange(len(rows)) + first):
        raise InputError(f"{path}: the frames do not count up from {first}")
    labels = np.array([known[name] for name in names], np.int64)[rows.phase.cat.codes[::rate]]
    return VideoLabels(labels, path, len(rows) / rate)
