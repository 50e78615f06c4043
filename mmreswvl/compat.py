"""Repairs that let MMAction2 1.2 and mmengine 0.10 run on today's libraries.

Importing this module applies them. It must come before `mmaction.models`.
"""

import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
import torch

from mmreswvl.errors import InputError


def _require_working_environment() -> None:
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"OpenCV does not load ({error}). On a machine without libGL, use its headless build:\n"
            "  pip install --force-reinstall --no-deps opencv-contrib-python-headless"
        ) from None
    try:
        import mmaction  # noqa: F401
    except AssertionError as error:  # This is how MMAction2 checks versions.
        raise InputError(
            f"MMAction2 refuses this environment: {error} To mend it:\n"
            "  pip uninstall -y mmcv mmcv-lite\n"
            '  pip install "mmcv-lite>=2.0.1,<2.2" "mmengine>=0.10.7,<1"'
        ) from None


def _supply_missing_drn() -> None:
    """The 1.2.0 release imports a folder that it does not ship."""
    import mmaction

    if not Path(mmaction.__file__).with_name("models").joinpath("localizers/drn").is_dir():
        placeholder = ModuleType("mmaction.models.localizers.drn.drn")
        vars(placeholder)["DRN"] = None
        sys.modules[placeholder.__name__] = placeholder


def _switch_off_broken_multimodal_models() -> None:
    """VindLU imports names that recent releases of transformers have dropped."""
    if find_spec("transformers") is not None:
        try:
            from transformers.modeling_utils import apply_chunking_to_forward  # noqa: F401
        except ImportError:
            from mmaction.utils import dependency

            dependency.WITH_MULTIMODAL = False


def _load_mmengine_checkpoints_safely() -> None:
    """Admit the few harmless types in mmengine's checkpoints to torch's safe loader."""
    from mmengine.config import ConfigDict
    from mmengine.logging import HistoryBuffer
    from mmengine.runner.checkpoint import CheckpointLoader, load_from_local

    def history_statistic(owner: object, name: str) -> object:
        if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
            raise InputError(f"the checkpoint asks for the attribute {name!r}, which is unsafe")
        return getattr(owner, name)

    rebuilders: list[Any] = [np.empty(0).__reduce__()[0], np.float64(0).__reduce__()[0]]
    allowed: list[Any] = [
        ConfigDict,
        HistoryBuffer,
        (history_statistic, "builtins.getattr"),
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"},
        # NumPy 1 and 2 name these differently, and a file may come from either.
        *[(f, f"numpy.{c}.multiarray.{f.__name__}") for f in rebuilders for c in ("core", "_core")],
    ]

    @CheckpointLoader.register_scheme(prefixes="", force=True)
    def load_local_safely(filename: str, map_location: Any) -> Any:
        with torch.serialization.safe_globals(allowed):
            return load_from_local(filename, map_location)


def join_process_group(launcher: str, **options: Any) -> None:
    """Run mmengine's `init_dist`, also where there is no GPU for it to select."""
    from mmengine.device import get_device
    from mmengine.dist import init_dist, is_distributed

    if launcher == "none" or is_distributed():
        return
    if get_device() == "cpu":
        with mock.patch("torch.cuda.set_device"):
            init_dist(launcher, **{**options, "backend": "gloo"})
    else:
        init_dist(launcher, **options)


# mmcv-lite says this on every start, about an operator that no recognizer uses.
warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention``")
_require_working_environment()
_supply_missing_drn()
_switch_off_broken_multimodal_models()
_load_mmengine_checkpoints_safely()
