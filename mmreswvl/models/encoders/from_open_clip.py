"""CLIP's image towers."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

from mmreswvl.models.clip import CLIPImageEncoder, clip_config, clip_normalisation
from mmreswvl.models.encoders.contract import Adapter, pixel_values


class OpenCLIPAdapter(Adapter):
    """`type="CLIPImageEncoder"`, with `arch` and `pretrained`."""

    @property
    def arch(self) -> Any:
        return self.config.get("arch", CLIPImageEncoder.DEFAULT_ARCH)

    @property
    def pretrained(self) -> str | None:
        return self.config.get("pretrained", CLIPImageEncoder.DEFAULT_WEIGHTS)

    def preprocessing(self) -> dict[str, Any]:
        size = clip_config(self.arch)["vision_cfg"].get("image_size", 224)
        return pixel_values(*clip_normalisation(self.arch, self.pretrained), size)

    def build(self, size: int) -> nn.Module:
        return CLIPImageEncoder(self.arch, self.pretrained)

    def load_weights(self, module: Any) -> None:
        module.init_weights()

    def embed(self, module: nn.Module, images: Tensor) -> Tensor:
        return module(images).flatten(1)

    def source(self) -> str:
        named = isinstance(self.arch, str) and not self.arch.endswith(".json")
        model = f"open_clip {self.arch}" if named else "a CLIP"
        if not self.pretrained:
            return f"{model}, not pretrained"
        is_file = Path(self.pretrained).expanduser().is_file()
        return f"{model}, weights {'from a file' if is_file else self.pretrained}"

    def architecture(self) -> dict[str, Any]:
        return {"type": self.name, "arch": clip_config(self.arch)}
