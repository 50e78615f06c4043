"""torchvision's convolutional classifiers."""

from typing import Any

from torch import Tensor, nn
from torchvision import models

from mmreswvl.errors import InputError
from mmreswvl.models.encoders.contract import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Adapter,
    average,
    pixel_values,
)


class TorchvisionAdapter(Adapter):
    """`type="torchvision.NAME"`, with torchvision's `weights`; by default ImageNet's."""

    weight_keys = ("pretrained", "weights")

    @property
    def weights(self) -> str | None:
        default = "IMAGENET1K_V1" if self.config.get("pretrained", True) else None
        return self.config.get("weights", default)

    def preprocessing(self) -> dict[str, Any]:
        return pixel_values(IMAGENET_MEAN, IMAGENET_STD, 224)

    def _create(self, weights: str | None) -> nn.Module:
        name = self.name.removeprefix("torchvision.")
        try:
            module = models.get_model(name, weights=weights, **self.fixed_settings())
        except (ValueError, KeyError, TypeError, OSError) as error:
            raise InputError(f"{self.name} with the weights {weights}: {error}") from error
        module.classifier, module.fc = nn.Identity(), nn.Identity()
        return module

    def build(self, size: int) -> nn.Module:
        return self._create(None)

    def load_weights(self, module: nn.Module) -> None:
        if self.weights:
            module.load_state_dict(self._create(self.weights).state_dict())

    def embed(self, module: Any, images: Tensor) -> Tensor:
        features = getattr(module, "features", module)(images)
        layout = self.config.get("feature_shape")
        if layout is None and isinstance(module, models.SwinTransformer):
            layout = "NHWC"
        return average(features, channels_last=layout == "NHWC")

    def source(self) -> str:
        weights = f"weights {self.weights}" if self.weights else "not pretrained"
        return f"{self.name.replace('.', ' ', 1)}, {weights}"
