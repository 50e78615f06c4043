"""`model.pth`: a trained model that stands alone. It holds tensors and plain Python only."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from mmengine.registry import DefaultScope
from torch import Tensor

from mmreswvl.errors import InputError
from mmreswvl.files import atomic_write
from mmreswvl.models.clip import clip_config
from mmreswvl.models.temporal_recognizer import TemporalPhaseRecognizer
from mmreswvl.models.weights import read_checkpoint, without_weight_sources
from mmreswvl.video import FRAME_SIZE

FORMAT_VERSION = 1


def describe_architecture(model: Mapping[str, Any]) -> dict[str, Any]:
    """Reduce a `TemporalPhaseRecognizer`'s config to what rebuilds it, without any path."""
    backbone = without_weight_sources(model["backbone"])
    if backbone["type"].endswith("CLIPImageEncoder") and "arch" in backbone:
        backbone["arch"] = clip_config(backbone["arch"])
    head = without_weight_sources(model["cls_head"])
    head.pop("loss_cls", None)
    parts = {
        "backbone": backbone,
        "data_preprocessor": model["data_preprocessor"],
        "cls_head": head,
    }
    return json.loads(json.dumps(parts))


@dataclass
class ModelFile:
    """The content of a `model.pth`."""

    phases: list[str]
    architecture: dict[str, Any]
    state_dict: dict[str, Tensor]
    frame_classifier: (
        dict[str, Tensor] | None
    )  # Stage 1's head, to show its scores beside stage 2's.
    prior: dict[str, Any]
    fps: int = 1
    frame_size: int = FRAME_SIZE

    def save(self, path: Path) -> None:
        # Given a path, torch would write the file's name into it.
        with atomic_write(path) as partial, partial.open("wb") as file:
            torch.save({"mmreswvl_format": FORMAT_VERSION, **vars(self)}, file)

    @classmethod
    def load(cls, path: str | Path) -> "ModelFile":
        content = read_checkpoint(path)
        version = content.get("mmreswvl_format")
        if not isinstance(version, int):
            raise InputError(
                f"{path} is not a finished mmreswvl model, but a checkpoint of one stage or of "
                "another program. Use the model.pth that `mmreswvl train` leaves in its work_dir."
            )
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has the newer format {version}, and this mmreswvl reads up to "
                f"{FORMAT_VERSION}. Upgrade mmreswvl."
            )
        if missing := [field.name for field in fields(cls) if field.name not in content]:
            raise InputError(f"{path} is incomplete: it lacks {', '.join(missing)}")
        return cls(**{field.name: content[field.name] for field in fields(cls)})

    def build(self) -> TemporalPhaseRecognizer:
        """Return the model in eval mode. Nothing is downloaded."""
        with DefaultScope.overwrite_default_scope("mmaction"):
            model = TemporalPhaseRecognizer(**describe_architecture(self.architecture))
        model.load_state_dict(self.state_dict)
        return model.eval()
