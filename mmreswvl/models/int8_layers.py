"""Linear layers in 8-bit integers, for x86 CPUs.

Each token is scaled by itself, so no frame's result depends on the other frames of its batch.
"""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from mmreswvl.hardware import vector_instructions
from mmreswvl.models.packed_layers import linear

Int8Weights = Mapping[str, Mapping[str, Tensor]]
"""For each linear layer's name, the arguments of its `Int8Linear`."""

LEVELS = 127
_ZERO, _MIXED_CHANNELS = 128, 32


def can_run_int8() -> bool:
    return vector_instructions() is not None


def int8_layers(network: nn.Module, weights: Int8Weights) -> dict[nn.Module, nn.Module]:
    layers = {network.get_submodule(name): tensors for name, tensors in weights.items()}
    return {layer: Int8Linear(layer, **tensors) for layer, tensors in layers.items()}


def mixing_matrix(channels: int) -> Tensor:
    """A Hadamard rotation. It spreads one large value, which would waste the levels, over many."""
    matrix = torch.ones(1, 1)
    while len(matrix) < math.gcd(channels, _MIXED_CHANNELS):
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2))
    return matrix


def mixed(rows: Tensor, matrix: Tensor) -> Tensor:
    """Rotate each group of neighbouring channels of (N, C)."""
    multiply = linear if vector_instructions() == "AVX512" else nn.functional.linear
    return multiply(rows.reshape(-1, len(matrix)), matrix).view(rows.shape)


class Int8Linear(nn.Module):
    """Computes `mixed(x * gain + shift) @ (levels * steps).T + bias`, with rounded inputs."""

    def __init__(
        self,
        layer: nn.Module,
        gain: Tensor,
        shift: Tensor,
        levels: Tensor,
        steps: Tensor,
        bias: Tensor,
    ) -> None:
        super().__init__()
        self.weight = layer.weight  # Some models read its type.
        self.gain, self.shift, self.bias = gain, shift, bias
        self.mixing = mixing_matrix(len(gain))
        packed = torch.ops.onednn.qlinear_prepack(levels, [1024, len(gain)])
        self.packed = (packed, steps, torch.zeros(len(steps), dtype=torch.long))

    def forward(self, inputs: Tensor) -> Tensor:
        rows = torch.addcmul(self.shift, inputs.reshape(-1, len(self.gain)), self.gain)
        rows = mixed(rows, self.mixing)
        largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
        step = largest.clamp_min(1e-12) / LEVELS
        rows.mul_(1 / step).add_(_ZERO + 0.5)
        levels = torch.from_numpy(rows.numpy().astype(np.uint8))  # torch's cast is not vectorised.
        as_float32: tuple = (None, 1.0, 0, torch.float32, "none", [], "")
        sums = torch.ops.onednn.qlinear_pointwise(levels, 1.0, _ZERO, *self.packed, *as_float32)
        return torch.addcmul(self.bias, sums, step, out=sums).view(*inputs.shape[:-1], -1)
