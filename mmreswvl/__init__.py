"""Surgical phase recognition for MMAction2. Importing it makes every part known there."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

if TYPE_CHECKING:
    from mmreswvl.inference.predictor import PhasePredictor
    from mmreswvl.inference.prior import WorkflowPrior
    from mmreswvl.video import sample_frames

__version__ = "0.2.0"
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


# These libraries take seconds to load. Each hook runs once its library is there, or now if it is.
register_post_import_hook("mmreswvl.compat:repair_mmengine", "mmengine.runner")
register_post_import_hook("mmreswvl.compat:repair_mmaction", "mmaction")
register_post_import_hook("mmreswvl.compat:announce_parts", "mmaction.registry")
