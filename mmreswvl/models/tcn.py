"""The paper's causal temporal convolutional network."""

from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmreswvl.errors import InputError
from mmreswvl.models.temporal_head import State, TemporalHead


def _convolve(conv: nn.Conv1d, x: Tensor) -> Tensor:
    """Apply `conv` to (N, T, C). That is a channels-last image of height 1, which is quickest."""
    (dilation,), (taps,) = conv.dilation, conv.kernel_size
    if x.shape[1] == dilation * (taps - 1) + 1:  # A live step has one output: a matrix product.
        inputs = x[:, ::dilation].transpose(1, 2).flatten(1)
        return F.linear(inputs, conv.weight.flatten(1), conv.bias)[:, None]
    image = x[:, None].permute(0, 3, 1, 2)
    image = F.conv2d(image, conv.weight[:, :, None], conv.bias, dilation=(1, dilation))
    return image.permute(0, 2, 3, 1).squeeze(1)


class _Layer(nn.Module):
    def __init__(self, channels: int, dilation: int, dropout: float) -> None:
        super().__init__()
        if not 0 <= dropout < 1:
            raise InputError(f"dropout is {dropout}; it must be at least 0 and below 1")
        self.dilated = nn.Conv1d(channels, channels, 3, dilation=dilation)
        self.pointwise = nn.Conv1d(channels, channels, 1)
        self.keep = 1 - dropout

    def forward(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """Take (N, T, C) and the 2 * dilation inputs before it; return both for what follows."""
        window = torch.cat([past.to(x.dtype), x], 1)
        y = _convolve(self.pointwise, _convolve(self.dilated, window).relu())
        if self.training:  # On a CPU, torch's own dropout takes a third of the whole step.
            y = y * (torch.rand(y.shape, device=y.device) < self.keep).to(y.dtype) / self.keep
        return x + y, window[:, x.shape[1] :]


class TCNStage(nn.Module):
    """Residual layers whose reach doubles: L of them see 2^(L+1) - 1 seconds."""

    def __init__(
        self, in_channels: int, channels: int, num_classes: int, num_layers: int, dropout: float
    ) -> None:
        super().__init__()
        self.input = nn.Conv1d(in_channels, channels, 1)
        self.layers = nn.ModuleList(_Layer(channels, 2**i, dropout) for i in range(num_layers))
        self.output = nn.Linear(channels, num_classes)
        self.memory_shapes: list[tuple[int, ...]] = [
            (2 * 2**i, channels) for i in range(num_layers)
        ]

    def forward(self, x: Tensor, memory: State) -> tuple[Tensor, Tensor, State]:
        """Take (N, T, D); return hidden features (N, T, C), logits (N, T, P) and the memory."""
        x = _convolve(self.input, x)
        following = []
        for layer, past in zip(self.layers, memory, strict=True):
            x, past = layer(x, past)
            following.append(past)
        return x, self.output(x), tuple(following)


@MODELS.register_module()
class CausalTCNHead(TemporalHead):
    """A causal TCN. Each stage after the first refines the probabilities of the one before."""

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        num_stages: int = 1,
        num_layers: int = 8,
        channels: int = 256,
        dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, in_channels, **kwargs)
        if min(num_stages, num_layers, channels) < 1:
            raise InputError("num_stages, num_layers and channels must be 1 or more")
        self.num_layers = num_layers
        widths = [self.input_width] + [num_classes] * (num_stages - 1)
        stages = [TCNStage(width, channels, num_classes, num_layers, dropout) for width in widths]
        self.stages = nn.ModuleList(stages)
        self._memory_shapes = [shape for stage in stages for shape in stage.memory_shapes]

    def memory_shapes(self) -> list[tuple[int, ...]]:
        return self._memory_shapes

    def advance(self, x: Tensor, time_s: Tensor, memory: State) -> tuple[list[Tensor], State]:
        outputs: list[Tensor] = []
        following: State = ()
        for stage in self.stages:
            start = len(following)
            x = outputs[-1].softmax(-1) if outputs else x
            _, logits, own = stage(x, memory[start : start + self.num_layers])
            outputs.append(logits)
            following += own
        return outputs, following
