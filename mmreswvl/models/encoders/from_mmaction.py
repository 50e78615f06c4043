"""Backbones in MMAction2's registry: its own, a sister project's, or a user's."""

import copy
from typing import Any

from mmaction.registry import MODELS
from torch import Tensor, nn

from mmreswvl.errors import InputError
from mmreswvl.models.encoders.contract import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Adapter,
    average,
    pixel_values,
)
from mmreswvl.models.weights import weights_digest


class MMActionAdapter(Adapter):
    """Any 2D backbone that `MODELS` builds. Its own `init_weights` loads it."""

    weight_keys = ("pretrained", "init_cfg")

    def preprocessing(self) -> dict[str, Any]:
        return pixel_values(IMAGENET_MEAN, IMAGENET_STD, 224)

    def build(self, size: int) -> nn.Module:
        return MODELS.build(copy.deepcopy(self.config))

    def load_weights(self, module: Any) -> None:
        if not hasattr(module, "init_weights"):
            return
        before = weights_digest(module.state_dict())
        module.init_weights()
        # mmengine only warns when a file holds none of the backbone's tensors.
        if self.config.get("pretrained") and weights_digest(module.state_dict()) == before:
            raise InputError(f"{self.config['pretrained']} holds no weights of {self.name}")

    def embed(self, module: nn.Module, images: Tensor) -> Tensor:
        features = module(images)
        return average(features[-1] if isinstance(features, tuple) else features)

    def without_weights(self) -> dict[str, Any]:
        return self.architecture()  # Not every backbone takes `pretrained`.

    def source(self) -> str:
        pretrained = any(self.config.get(key) for key in self.weight_keys)
        return f"MMAction2 {self.name}, {'pretrained' if pretrained else 'not pretrained'}"
