"""Stage 1's recognizers, which look at one frame at a time."""

from collections.abc import Mapping
from typing import Any

import torch
from mmaction.models import Recognizer2D
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.model import BaseModel
from torch import Tensor

from mmreswvl.errors import InputError
from mmreswvl.models.encoders import OpenCLIPAdapter, adapter_for
from mmreswvl.models.weights import refuse_other_weights


@MODELS.register_module()
class FramePhaseRecognizer(BaseModel):
    """Any encoder that has an adapter, under a head that classifies its features.

    Args:
        backbone, data_preprocessor: As for `TemporalPhaseRecognizer`.
        cls_head: A head as `Recognizer2D` takes it. Its `in_channels` follows from the backbone.
        tuned_blocks: Train only this many last blocks of a vision transformer. The inputs may
            then also be the tokens that enter them, (N, L, C). None trains the whole encoder.
    """

    def __init__(
        self,
        backbone: Mapping[str, Any],
        cls_head: Mapping[str, Any],
        data_preprocessor: Mapping[str, Any] | None = None,
        tuned_blocks: int | None = None,
    ) -> None:
        adapter = adapter_for(backbone)
        preprocessing = adapter.complete(data_preprocessor)
        super().__init__(MODELS.build(preprocessing))
        self.adapter, self.tuned_blocks = adapter, tuned_blocks
        size = preprocessing["size"]
        self.backbone = adapter.build(size)
        self.backbone.eval()
        with torch.no_grad():
            width = adapter.embed(self.backbone, torch.zeros(1, 3, size, size)).shape[1]
        self.backbone.train()
        if tuned_blocks is not None:
            self.backbone.requires_grad_(False)
            for part in adapter.tunable_parts(self.backbone, tuned_blocks):
                part.requires_grad_(True)
        self.cls_head = MODELS.build({**cls_head, "in_channels": width})
        self.register_load_state_dict_pre_hook(refuse_other_weights)

    def init_weights(self) -> None:
        """mmengine's would call the backbone's `init_weights`, with which timm draws new ones."""
        self.adapter.load_weights(self.backbone)
        self.cls_head.init_weights()

    def forward(
        self,
        inputs: Tensor,
        data_samples: list[ActionDataSample] | None = None,
        mode: str = "tensor",
    ) -> Any:
        """Take images (N, frames, 3, H, W) or tokens; return logits, losses or predictions."""
        if inputs.ndim == 3:
            features = self.adapter.embed_tokens(self.backbone, inputs, self.tuned_blocks or 0)
        else:
            features = self.adapter.embed(self.backbone, inputs.flatten(0, 1))
        maps, frames = features[:, :, None, None], len(features) // len(inputs)
        if mode == "loss":
            return self.cls_head.loss(maps, data_samples, num_segs=frames)
        if mode == "predict":
            return self.cls_head.predict(maps, data_samples, num_segs=frames)
        return self.cls_head(maps, num_segs=frames)


@MODELS.register_module()
class CLIPPromptRecognizer(Recognizer2D):
    """A `CLIPImageEncoder` and a `CLIPPromptHead` from the same CLIP model."""

    def __init__(
        self, backbone: Mapping[str, Any], cls_head: Mapping[str, Any], **kwargs: Any
    ) -> None:
        clip = adapter_for(backbone)
        if not isinstance(clip, OpenCLIPAdapter):
            raise InputError(
                f"prompts need a CLIPImageEncoder, not {backbone['type']}; "
                "for other backbones start from a 'conventional' config"
            )
        text_tower = {"arch": clip.arch, "pretrained": clip.pretrained}
        super().__init__(backbone, {**text_tower, **cls_head}, **kwargs)
        self.register_load_state_dict_pre_hook(refuse_other_weights)

    def extract_feat(self, inputs: Tensor, *args: Any, **kwargs: Any) -> Any:
        """Take (N, frames, 3, H, W), or clips as 3D models get them, (N, views, 3, T, H, W)."""
        if inputs.ndim == 6:
            inputs = inputs.transpose(2, 3).flatten(1, 2).contiguous()
        return super().extract_feat(inputs, *args, **kwargs)
