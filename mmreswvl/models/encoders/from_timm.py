"""timm's models."""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from mmreswvl.errors import InputError, suggestion
from mmreswvl.models.encoders.contract import Adapter, average, pixel_values

POOLS = ("mean", "token+mean")


class TimmAdapter(Adapter):
    """`type="timm.NAME"`. Other keys go to `timm.create_model`, except for these.

    `pretrained` is True (the default), False or a file. `pool` is "mean", over all positions, or
    "token+mean": a transformer's class token beside the mean of its patch tokens.
    """

    weight_keys = (
        "pretrained",
        "cache_dir",
        "checkpoint_path",
        "pretrained_cfg",
        "pretrained_cfg_overlay",
    )

    @property
    def model_name(self) -> str:
        return self.name.removeprefix("timm.")

    def _card(self) -> Any:
        # A name such as hf-hub:x/y would need the network whenever the model is opened.
        if not timm.is_model(self.model_name):
            advice = suggestion(self.model_name.partition(".")[0], timm.list_models())
            raise InputError(f"timm has no model {self.model_name!r}{advice}")
        try:
            return timm.get_pretrained_cfg(self.model_name) or timm.models.PretrainedCfg()
        except RuntimeError as error:
            raise InputError(f"{self.name}: {error}") from error

    def preprocessing(self) -> dict[str, Any]:
        card = self._card()
        return pixel_values(card.mean, card.std, self.config.get("img_size", card.input_size[-1]))

    def build(self, size: int) -> nn.Module:
        self.settings = {**self.fixed_settings(), "num_classes": 0}
        if self.settings.pop("pool", "mean") not in POOLS:
            raise InputError(f"model.backbone.pool must be one of {', '.join(POOLS)}")
        if self._card().fixed_input_size and size != self._card().input_size[-1]:
            self.settings.setdefault("img_size", size)
        try:
            return timm.create_model(self.model_name, **self.settings)
        except TypeError as error:
            known = [*self.weight_keys, "pool"]
            advice = "".join(suggestion(key, known) for key in self.settings)
            raise InputError(f"model.backbone: {error}{advice}") from error

    def _sources(self) -> dict[str, Any]:
        sources = {key: self.config[key] for key in self.weight_keys if key in self.config}
        pretrained = sources.get("pretrained", "checkpoint_path" not in sources)
        if isinstance(pretrained, str):
            file = Path(pretrained).expanduser()
            if not file.is_file():
                raise InputError(f"model.backbone.pretrained: {pretrained} is not a file")
            sources["pretrained_cfg_overlay"] = {"file": str(file)}
        return {**sources, "pretrained": bool(pretrained)}

    def load_weights(self, module: nn.Module) -> None:
        sources = self._sources()
        if not (sources["pretrained"] or sources.get("checkpoint_path")):
            return
        try:
            loaded = timm.create_model(self.model_name, **self.settings, **sources)
        except Exception as error:  # The hub and each file format have errors of their own.
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"the weights of {self.name} could not be loaded ({cause}). Without a network, "
                "copy them from https://huggingface.co/timm and pass "
                "--cfg-options model.backbone.pretrained=FILE"
            ) from error
        module.load_state_dict(loaded.state_dict())

    def embed(self, module: Any, images: Tensor) -> Tensor:
        return self._pool(module, module.forward_features(images))

    def _pool(self, module: Any, features: Tensor) -> Tensor:
        prefix = getattr(module, "num_prefix_tokens", 0)
        if self.config.get("pool") == "token+mean" and prefix:
            return torch.cat([features[:, 0].float(), average(features[:, prefix:])], 1)
        layout = self.config.get("feature_shape") or getattr(module, "output_fmt", None)
        if layout is None and features.shape[1] != module.num_features:
            layout = "NHWC" if features.shape[-1] == module.num_features else "NCHW"
        return average(features, channels_last=layout == "NHWC")

    def source(self) -> str:
        sources = self._sources()
        if sources.get("checkpoint_path") or sources.get("pretrained_cfg_overlay"):
            return f"timm {self.model_name}, weights from a file"
        return f"timm {self.model_name}" + ("" if sources["pretrained"] else ", not pretrained")

    def tunable_parts(self, module: Any, blocks: int) -> list[nn.Module]:
        if type(module) is not VisionTransformer:
            return super().tunable_parts(module, blocks)
        if not 1 <= blocks <= len(module.blocks):
            raise InputError(f"tuned_blocks is {blocks}; {self.name} has 1 to {len(module.blocks)}")
        return [*module.blocks[-blocks:], module.norm]

    def tokens(self, module: Any, images: Tensor, blocks: int) -> Tensor:
        tokens = module.norm_pre(module._pos_embed(module.patch_embed(images)))
        return module.blocks[:-blocks](tokens)

    def embed_tokens(self, module: Any, tokens: Tensor, blocks: int) -> Tensor:
        if blocks:
            tokens = module.norm(module.blocks[-blocks:](tokens))
        return self._pool(module, tokens)
