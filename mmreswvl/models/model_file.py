"""`model.pth`: a trained model that stands alone. It holds tensors and plain Python only."""

import copy
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import MODELS
from mmengine.registry import DefaultScope
from torch import Tensor, nn

from mmreswvl.errors import InputError
from mmreswvl.files import atomic_write, digest
from mmreswvl.models.int8_layers import Int8Weights
from mmreswvl.models.temporal_head import TemporalHead
from mmreswvl.models.temporal_recognizer import TemporalPhaseRecognizer
from mmreswvl.models.weights import load_strictly, read_checkpoint, weights_digest
from mmreswvl.video import FRAME_SIZE
from mmreswvl.video.view import View

FORMAT_VERSION = 2
# Their adapters look a name up in the library's own list, and import nothing by it.
_ENCODER_LIBRARIES = ("timm.", "torchvision.")
_SISTER_PROJECTS = ("mmpretrain.", "mmcls.")


@dataclass
class ModelFile:
    """The content of a `model.pth`. docs/models.md describes each key."""

    phases: list[str]
    architecture: dict[str, Any]
    state_dict: dict[str, Tensor]
    frame_classifier: dict[str, Tensor] | None
    prior: dict[str, Any]
    fps: float = 1
    frame_size: int = FRAME_SIZE
    crop: bool = False
    blank: list[list[float]] = field(default_factory=list)
    reversed_head: dict[str, Tensor] | None = None
    readout: dict[str, Any] = field(default_factory=dict)
    familiarity: dict[str, Any] | None = None
    card: dict[str, Any] = field(default_factory=dict)
    int8_weights: Int8Weights = field(default_factory=dict)
    precision_trials: dict[str, list[int]] = field(default_factory=dict)

    @property
    def view(self) -> View:
        return View(self.fps, self.crop, self.blank)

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
        if version == 1:
            content = _from_format_1(content)
        content = {"int8_weights": {}, "precision_trials": {}, **content}  # These are optional.
        if missing := [field.name for field in fields(cls) if field.name not in content]:
            raise InputError(f"{path} is incomplete: it lacks {', '.join(missing)}")
        return cls(**{field.name: content[field.name] for field in fields(cls)})

    def equals_file(self, path: Path) -> bool:
        """Whether a file holds this very model, whatever its card says."""
        try:
            return self.load(path).digest() == self.digest()
        except InputError:
            return False

    def digest(self) -> str:
        """A short name for all that the model's answers depend on."""
        weights = [weights_digest(part or {}) for part in (self.state_dict, self.reversed_head)]
        threshold = self.familiarity and self.familiarity["threshold"]
        return digest([weights, self.phases, vars(self.view), self.prior, self.readout, threshold])

    def build(self) -> TemporalPhaseRecognizer:
        """Return the model in eval mode. Nothing is downloaded, and no module is imported."""
        for name in _part_names(self.architecture):
            if not _is_at_hand(name):
                raise InputError(
                    f"this model uses {name!r}, which is not a part of mmreswvl. Name the module "
                    "that registers it with --import MODULE; in Python, import it first."
                )
        with DefaultScope.overwrite_default_scope("mmaction"):
            model = TemporalPhaseRecognizer(**copy.deepcopy(self.architecture))
        load_strictly(model, self.state_dict, "the model's state_dict")
        return model.eval()

    def build_reversed_head(self, head: TemporalHead) -> TemporalHead | None:
        """Return the twin of the head that reads a recording from its end, if there is one."""
        if self.reversed_head is None:
            return None
        twin = copy.deepcopy(head)
        twin.load_state_dict(self.reversed_head)
        return twin


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    backbone = content.get("architecture", {}).get("backbone", {})
    if str(backbone.get("type")).startswith(_ENCODER_LIBRARIES):
        # Format 1 took all maps for channels-first, and its heads were trained on the result.
        backbone["feature_shape"] = backbone.get("feature_shape") or "NCHW"
    added = {"crop": False, "blank": [], "reversed_head": None, "familiarity": None}
    return {**content, **added, "readout": {}, "card": {}}


def _part_names(config: Any) -> Iterator[str]:
    """Every name in a config that mmengine would look up, or else try to import."""
    if isinstance(config, Mapping):
        yield from (str(config[key]) for key in ("type", "_scope_") if key in config)
        config = list(config.values())
    if isinstance(config, list | tuple):
        for part in config:
            yield from _part_names(part)


def _is_at_hand(name: str) -> bool:
    name = name.removeprefix("mmaction.")
    if name.startswith(_ENCODER_LIBRARIES + _SISTER_PROJECTS):
        return True
    if name in MODELS.module_dict or name in MODELS.parent.module_dict:
        return True
    module, _, class_name = name.rpartition(".")
    found = vars(sys.modules[module]).get(class_name) if module in sys.modules else None
    return isinstance(found, type) and issubclass(found, nn.Module)
