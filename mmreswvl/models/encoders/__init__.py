"""One contract for image encoders, with an adapter for each library that makes them."""

from collections.abc import Mapping
from typing import Any

from mmaction.registry import MODELS

from mmreswvl.errors import InputError
from mmreswvl.models.clip import CLIPImageEncoder
from mmreswvl.models.encoders.contract import Adapter
from mmreswvl.models.encoders.from_mmaction import MMActionAdapter
from mmreswvl.models.encoders.from_open_clip import OpenCLIPAdapter
from mmreswvl.models.encoders.from_timm import TimmAdapter
from mmreswvl.models.encoders.from_torchvision import TorchvisionAdapter

__all__ = ["Adapter", "OpenCLIPAdapter", "TimmAdapter", "adapter_for"]

_LIBRARIES = {"timm": TimmAdapter, "torchvision": TorchvisionAdapter}


def adapter_for(backbone: Mapping[str, Any]) -> Adapter:
    """Choose the adapter by a backbone's `type`. Nothing is built or downloaded yet."""
    name = backbone.get("type")
    if not isinstance(name, str):
        raise InputError(f"model.backbone.type must be a name, not {name!r}")
    if adapter := _LIBRARIES.get(name.partition(".")[0]):
        return adapter(backbone)
    if MODELS.get(name) is CLIPImageEncoder:
        return OpenCLIPAdapter(backbone)
    return MMActionAdapter(backbone)
