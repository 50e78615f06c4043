"""Loading checkpoints without running any code that they hold."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer

from mmreswvl.errors import InputError


def _history_statistic(owner: object, name: str) -> object:
    """Stands in for `getattr`, with which mmengine pickles its log buffers."""
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise InputError(f"the checkpoint asks for the attribute {name!r}, which is unsafe")
    return getattr(owner, name)


_REBUILDERS: list[Any] = [np.empty(0).__reduce__()[0], np.float64(0).__reduce__()[0]]
_HARMLESS: list[Any] = [
    ConfigDict,
    HistoryBuffer,
    (_history_statistic, "builtins.getattr"),
    np.ndarray,
    np.dtype,
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"},
    # NumPy 1 and 2 name these differently, and a file may come from either.
    *[(f, f"numpy.{c}.multiarray.{f.__name__}") for f in _REBUILDERS for c in ("core", "_core")],
]


def load_safely(filename: str | Path, map_location: Any = "cpu", **options: Any) -> Any:
    """`torch.load` for tensors, plain values and the few harmless types that mmengine saves."""
    with torch.serialization.safe_globals(_HARMLESS):
        # Only an explicit `weights_only` holds against TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD.
        return torch.load(Path(filename).expanduser(), map_location, weights_only=True, **options)
