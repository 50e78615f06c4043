"""Surgical phase recognition for MMAction2. Importing it registers every part there."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmreswvl.inference.predictor import PhasePredictor
    from mmreswvl.inference.prior import WorkflowPrior
    from mmreswvl.video import sample_frames

__version__ = "0.1.0"
__all__ = ["PhasePredictor", "WorkflowPrior", "sample_frames"]

_HOMES = {
    "PhasePredictor": "inference.predictor",
    "WorkflowPrior": "inference.prior",
    "sample_frames": "video",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


# Registering takes seconds, as it loads torch. Our own command imports only what its job needs.
if Path(sys.argv[0]).stem != "mmreswvl" and sys.orig_argv[1:3] != ["-m", "mmreswvl"]:
    import_module("mmreswvl.engine")
