"""A finished, frozen image encoder with its preprocessing."""

import copy
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmreswvl.hardware import vector_instructions
from mmreswvl.models.encoders import adapter_for
from mmreswvl.models.folding import folded_layers
from mmreswvl.models.int8_layers import Int8Weights, int8_layers
from mmreswvl.models.int8_weights import round_network
from mmreswvl.models.packed_layers import packed_layers
from mmreswvl.models.rewiring import with_layers
from mmreswvl.models.weights import weights_digest
from mmreswvl.models.winograd import winograd_layers
from mmreswvl.video import FRAME_SIZE


def use_channels_last(model: nn.Module) -> None:
    """Lay out the weights of 2D convolutions as CPUs and tensor cores like them best."""
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            module.to(memory_format=torch.channels_last)


class FrameEncoder(nn.Module):
    """One feature vector a frame, from any backbone that has an adapter.

    With `tuned_blocks`, only that many last blocks were trained. What enters them, the tokens, is
    then the same for every model from the same pretrained weights.
    """

    def __init__(
        self,
        backbone: Mapping[str, Any],
        data_preprocessor: Mapping[str, Any] | None = None,
        tuned_blocks: int | None = None,
    ) -> None:
        super().__init__()
        self.adapter = adapter_for(backbone)
        self.preprocessing = self.adapter.complete(data_preprocessor)
        self.data_preprocessor = MODELS.build(dict(self.preprocessing))
        self.backbone = self.adapter.build(self.preprocessing["size"])
        self.tuned_blocks = tuned_blocks
        self.tuned = self.adapter.tunable_parts(self.backbone, tuned_blocks) if tuned_blocks else []
        self.precision = torch.float32
        self.requires_grad_(False)
        self.eval()
        use_channels_last(self)

    def load_pretrained(self) -> None:
        self.adapter.load_weights(self.backbone)

    def train(self, mode: bool = True) -> "FrameEncoder":
        """Stay in eval mode: batch norm would otherwise mix in other frames."""
        return super().train(False)

    @cached_property
    def width(self) -> int:
        """The length of a feature vector, D."""
        return len(self.probe())

    def encode(self, frames: Tensor) -> Tensor:
        """RGB uint8 (N, H, W, 3) to float32 (N, D)."""
        images = self._normalise(frames)
        with self._autocast(images):
            return self.adapter.embed(self.backbone, images).float()

    def describe(self, frames: Tensor) -> Tensor:
        """RGB uint8 (N, H, W, 3) to features (N, D), followed by D untuned ones if there are any.

        Tuning teaches features to overlook all but the phase, so only untuned ones can tell how
        unfamiliar a picture is. In both layouts, those for that job are the last D.
        """
        if self.tuned_blocks:
            return self.describe_tokens(self.tokens(frames))
        return self.encode(frames)

    def tokens(self, frames: Tensor) -> Tensor:
        """RGB uint8 (N, H, W, 3) to the output of the untuned blocks, (N, L, C)."""
        images = self._normalise(frames)
        with self._autocast(images):
            return self.adapter.tokens(self.backbone, images, self.tuned_blocks or 0)

    def describe_tokens(self, tokens: Tensor) -> Tensor:
        """Finish `describe` from the tokens."""
        tokens = tokens.to(self.data_preprocessor.mean.device).float()
        with self._autocast(tokens):
            tuned = self.adapter.embed_tokens(self.backbone, tokens, self.tuned_blocks or 0)
        return torch.cat([tuned.float(), self.adapter.embed_tokens(self.backbone, tokens, 0)], 1)

    def _normalise(self, frames: Tensor) -> Tensor:
        return self.data_preprocessor.normalise(frames.permute(0, 3, 1, 2))

    def _autocast(self, inputs: Tensor) -> AbstractContextManager[Any]:
        if self.precision == torch.float32:
            return nullcontext()
        return torch.autocast(inputs.device.type, self.precision)

    def architecture(self) -> dict[str, Any]:
        """The arguments that rebuild this encoder, without any path."""
        parts = {"backbone": self.adapter.architecture(), "data_preprocessor": self.preprocessing}
        return {**parts, "tuned_blocks": self.tuned_blocks} if self.tuned_blocks else parts

    def untuned_digest(self) -> str:
        """A digest of the weights that the tokens depend on."""
        tuned = {id(weight) for part in self.tuned for weight in part.parameters()}
        tensors = self.state_dict(keep_vars=True)
        return weights_digest({k: v for k, v in tensors.items() if id(v) not in tuned})

    def probe(self) -> Tensor:
        """Encode a fixed test picture, giving (D,)."""
        ramp = torch.arange(FRAME_SIZE * FRAME_SIZE * 3) % 251
        return self.encode(ramp.to(torch.uint8).view(1, FRAME_SIZE, FRAME_SIZE, 3))[0]

    def folded(self) -> "FrameEncoder":
        """Return a faster equal, with batch norm folded into the convolutions where it can be."""
        images = self._normalise(torch.zeros(1, FRAME_SIZE, FRAME_SIZE, 3, dtype=torch.uint8))
        layers = folded_layers(self, partial(self.adapter.embed, self.backbone), images)
        return with_layers(self, layers)

    def int8_weights(self, frames: Tensor) -> Int8Weights:
        """What `served` needs for int8, from typical frames; nothing for convolutional encoders."""
        return round_network(self, self.encode, frames)

    def served(
        self,
        device: str | torch.device,
        precision: str = "float32",
        rounded: Int8Weights | None = None,
    ) -> "FrameEncoder":
        """Return the quickest copy for that device. Below float32, its features differ a little."""
        encoder = self.folded()
        if precision == "int8":
            return with_layers(encoder, int8_layers(encoder, rounded or {}))
        encoder.precision = getattr(torch, precision)
        instructions = vector_instructions() if torch.device(device).type == "cpu" else None
        if instructions == "AVX512" and precision != "float16":  # Few such CPUs have float16.
            return with_layers(encoder, packed_layers(encoder))
        if instructions == "AVX2" and precision == "float32":
            return with_layers(encoder, winograd_layers(encoder))
        encoder = copy.deepcopy(encoder).to(device)
        for module in encoder.modules():
            if isinstance(module, nn.Conv2d):  # Autocast would convert them for every batch.
                module.to(encoder.precision)
        return encoder
