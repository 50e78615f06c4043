"""Recognizers that look at one frame at a time."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import torch
from mmaction.models import Recognizer2D
from mmaction.registry import MODELS
from mmcv.cnn import fuse_conv_bn
from torch import Tensor, nn

from mmreswvl.errors import InputError
from mmreswvl.models.weights import refuse_other_weights
from mmreswvl.video import FRAME_SIZE


def use_channels_last(model: nn.Module) -> None:
    """Lay out the weights of 2D convolutions as CPUs and tensor cores like them best."""
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            module.to(memory_format=torch.channels_last)


@MODELS.register_module()
class CLIPPromptRecognizer(Recognizer2D):
    """Stage 1: a `CLIPImageEncoder` and a `CLIPPromptHead` from the same CLIP model."""

    def __init__(
        self, backbone: Mapping[str, Any], cls_head: Mapping[str, Any], **kwargs: Any
    ) -> None:
        if "CLIPImageEncoder" not in str(backbone["type"]):
            raise InputError(
                f"prompts need a CLIPImageEncoder, not {backbone['type']}; "
                "for other backbones start from a 'conventional' config"
            )
        clip = {key: backbone[key] for key in ("arch", "pretrained") if key in backbone}
        super().__init__(backbone, {**clip, **cls_head}, **kwargs)
        self.register_load_state_dict_pre_hook(refuse_other_weights)

    def extract_feat(self, inputs: Tensor, *args: Any, **kwargs: Any) -> Any:
        """Take (N, frames, 3, H, W), or clips as 3D models get them, (N, views, 3, T, H, W)."""
        if inputs.ndim == 6:
            inputs = inputs.transpose(2, 3).flatten(1, 2).contiguous()
        return super().extract_feat(inputs, *args, **kwargs)


class FrameEncoder(Recognizer2D):
    """Any backbone that `Recognizer2D` takes, frozen, giving one feature vector a frame."""

    def __init__(self, backbone: Mapping[str, Any], data_preprocessor: Mapping[str, Any]) -> None:
        super().__init__(dict(backbone), data_preprocessor=dict(data_preprocessor))
        self.precision = torch.float32
        self.requires_grad_(False)
        self.eval()
        use_channels_last(self)

    def train(self, mode: bool = True) -> "FrameEncoder":
        """Stay in eval mode: batch norm would otherwise mix in other frames."""
        return super().train(False)

    def encode(self, frames: Tensor) -> Tensor:
        """RGB uint8 (N, H, W, 3) to float32 (N, D)."""
        images = self.data_preprocessor.normalise(frames.permute(0, 3, 1, 2))
        reduced = self.precision != torch.float32
        with torch.autocast(images.device.type, self.precision) if reduced else nullcontext():
            maps, _ = self.extract_feat(images[:, None], stage="backbone")
        return maps.float().mean((2, 3))

    def probe(self) -> Tensor:
        """Encode a fixed test picture, giving (D,)."""
        ramp = torch.arange(FRAME_SIZE * FRAME_SIZE * 3) % 251
        return self.encode(ramp.to(torch.uint8).view(1, FRAME_SIZE, FRAME_SIZE, 3))[0]

    def folded(self) -> "FrameEncoder":
        """Return a faster equal, with batch norm folded into the convolutions where that is exact.

        mmcv folds by the order of the layers alone, which misleads it on some backbones.
        """
        expected = self.probe()
        try:
            folded = fuse_conv_bn(copy.deepcopy(self)).requires_grad_(False)
            error = (folded.probe() - expected).norm()
        except RuntimeError:
            return self
        return folded if error <= 1e-3 * expected.norm() else self

    def reduced(self, precision: torch.dtype) -> "FrameEncoder":
        """Return a copy that computes in float16 or bfloat16. Its features differ a little."""
        encoder = copy.deepcopy(self)
        encoder.precision = precision
        for module in encoder.modules():
            if isinstance(module, nn.Conv2d):  # Autocast would convert them for every batch.
                module.to(precision)
        return encoder
