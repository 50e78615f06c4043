"""The paper's causal temporal convolutional network."""

from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmreswvl.errors import InputError
from mmreswvl.models.temporal_head import State, TemporalHead


class _Layer(nn.Module):
    def __init__(self, channels: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation = dilation
        self.dilated = nn.Conv1d(channels, channels, 3, dilation=dilation)
        self.pointwise = nn.Conv1d(channels, channels, 1)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """Take (N, C, T) and the 2 * dilation inputs before it; return both for what follows."""
        window = torch.cat([past.to(x.dtype), x], 2)
        if x.shape[2] == 1:  # For a live step, matrix products are several times quicker.
            taps = window[:, :, :: self.dilation].flatten(1)
            y = F.linear(taps, self.dilated.weight.flatten(1), self.dilated.bias).relu()
            y = F.linear(y, self.pointwise.weight.flatten(1), self.pointwise.bias)[:, :, None]
        else:
            y = self.pointwise(self.dilated(window).relu())
        return x + self.dropout(y), window[:, :, -2 * self.dilation :]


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
            (channels, 2 * 2**i) for i in range(num_layers)
        ]

    def forward(self, x: Tensor, memory: State) -> tuple[Tensor, Tensor, State]:
        """Take (N, T, D); return hidden features (N, T, C), logits (N, T, P) and the memory."""
        x = self.input(x.transpose(1, 2))
        following = []
        for layer, past in zip(self.layers, memory, strict=True):
            x, past = layer(x, past)
            following.append(past)
        hidden = x.transpose(1, 2)
        return hidden, self.output(hidden), tuple(following)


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
