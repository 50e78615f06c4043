"""Layers that call oneDNN themselves, with the weights kept in its own layout.

torch gives linear layers, and on one thread 1x1 convolutions, to MKL, which leaves AVX-512 unused
on AMD's CPUs. These follow autocast as torch's own do, but never round their bias.
"""

from typing import TypeGuard

import torch
from torch import Tensor, nn

_NO_ACTIVATION: tuple = ("none", [], "")
_TYPICAL_ROWS, _COLOURS = 1024, 3


def _wanted_dtype() -> torch.dtype:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, *_NO_ACTIVATION)


class PackedLinear(nn.Linear):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        self.packed: dict[torch.dtype, Tensor] = {}

    def forward(self, rows: Tensor) -> Tensor:
        dtype = _wanted_dtype()
        if dtype not in self.packed:
            weight = self.weight.to(dtype)
            self.packed[dtype] = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
        return linear(rows.to(dtype), self.packed[dtype], self.bias)


class PackedConv(nn.Conv2d):
    """The layer that reads the pixels stays in float32, as its rounding would hurt the most."""

    @staticmethod
    def suits(layer: nn.Module) -> TypeGuard[nn.Conv2d]:
        return (
            type(layer) is nn.Conv2d
            and layer.padding_mode == "zeros"
            and not isinstance(layer.padding, str)
        )

    def __init__(self, layer: nn.Conv2d) -> None:
        names = ["in_channels", "out_channels", "kernel_size"]
        names += ["stride", "padding", "dilation", "groups"]
        super().__init__(**{name: getattr(layer, name) for name in names}, device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        self.packed: tuple[object, Tensor | None] = (None, None)

    def forward(self, maps: Tensor) -> Tensor:
        dtype = torch.float32 if self.in_channels == _COLOURS else _wanted_dtype()
        geometry = (self.padding, self.stride, self.dilation, self.groups)
        # The layout depends on the input's shape. One tuple, since threads share this layer.
        packed_for, weight = self.packed
        if packed_for != (dtype, maps.shape):
            plain = self.weight.to(dtype)
            weight = torch.ops.mkldnn._reorder_convolution_weight(plain, *geometry, maps.shape)
            self.packed = ((dtype, maps.shape), weight)
        arguments = (maps.to(dtype), weight, self.bias, *geometry, *_NO_ACTIVATION)
        return torch.ops.mkldnn._convolution_pointwise(*arguments)


def packed_layers(network: nn.Module) -> dict[nn.Module, nn.Module]:
    substitutes: dict[nn.Module, nn.Module] = {}
    for layer in network.modules():
        if type(layer) is nn.Linear:
            substitutes[layer] = PackedLinear(layer).eval()
        elif PackedConv.suits(layer):
            substitutes[layer] = PackedConv(layer).eval()
    return substitutes
