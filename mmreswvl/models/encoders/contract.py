"""What the rest of the package may ask of an image encoder."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from mmreswvl.errors import InputError

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Adapter(ABC):
    """Knows how to build, load and run one backbone. The module itself stays as its library made
    it, so that its tensors keep their names."""

    weight_keys: ClassVar[tuple[str, ...]] = ("pretrained",)
    """The keys that name files or start downloads."""

    def __init__(self, backbone: Mapping[str, Any]) -> None:
        self.config = copy.deepcopy(dict(backbone))
        self.name = self.config["type"]

    @abstractmethod
    def preprocessing(self) -> dict[str, Any]:
        """The `mean`, `std` and `size` that the pretrained weights expect."""

    @abstractmethod
    def build(self, size: int) -> nn.Module:
        """Make the module for images of that side, with random weights. Never downloads."""

    @abstractmethod
    def load_weights(self, module: nn.Module) -> None:
        """Load the weights that the config names, in place, or leave the random ones."""

    @abstractmethod
    def embed(self, module: nn.Module, images: Tensor) -> Tensor:
        """Normalised (N, 3, size, size) to (N, D)."""

    @abstractmethod
    def source(self) -> str:
        """Where the weights come from, in words and without a path."""

    def architecture(self) -> dict[str, Any]:
        """The config that rebuilds the module, without any path."""
        return {key: value for key, value in self.config.items() if key not in self.weight_keys}

    def without_weights(self) -> dict[str, Any]:
        """The same, for a module whose `load_weights` loads nothing."""
        return {**self.architecture(), "pretrained": None}

    def fixed_settings(self) -> dict[str, Any]:
        """What the library's constructor gets."""
        settings = self.architecture()
        del settings["type"]
        settings.pop("feature_shape", None)
        return settings

    def complete(self, data_preprocessor: Mapping[str, Any] | None) -> dict[str, Any]:
        """A `FramePreprocessor`'s config, with the encoder's own values for what it leaves out."""
        given = {"type": "FramePreprocessor", **(data_preprocessor or {})}
        if given["type"] != "FramePreprocessor":
            raise InputError("model.data_preprocessor must be a FramePreprocessor in both stages")
        if {"mean", "std", "size"} <= given.keys():
            return given
        return {**self.preprocessing(), **given}

    def tunable_parts(self, module: nn.Module, blocks: int) -> list[nn.Module]:
        """The last `blocks` blocks and all that follows them."""
        raise InputError(
            f"tuned_blocks needs one of timm's plain vision transformers, not {self.name}; "
            "set stage1.model.tuned_blocks=None to tune the whole encoder"
        )

    def tokens(self, module: nn.Module, images: Tensor, blocks: int) -> Tensor:
        """Images to the tokens (N, L, C) that enter the last `blocks` blocks."""
        raise NotImplementedError

    def embed_tokens(self, module: nn.Module, tokens: Tensor, blocks: int) -> Tensor:
        """Those tokens to (N, D). With no blocks, this describes them as they are."""
        raise NotImplementedError


def pixel_values(mean: Iterable[float], std: Iterable[float], size: int) -> dict[str, Any]:
    """Preprocessing on the scale of 0 to 255, from a library's on the scale of 0 to 1."""
    return {
        "mean": [round(255 * value, 4) for value in mean],
        "std": [round(255 * value, 4) for value in std],
        "size": size,
    }


def average(features: Tensor, channels_last: bool = False) -> Tensor:
    """Pool maps (N, D, H, W) or (N, H, W, D), or tokens (N, L, D), to (N, D)."""
    if features.ndim == 2:
        return features
    if features.ndim == 3 or channels_last:
        return features.float().flatten(1, -2).mean(1)
    return features.float().mean((2, 3))
