"""Convolutions that give torch's own results, to rounding, in less time on a CPU with AVX2."""

import math
from typing import TypeGuard

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Below this, the transforms take longer than the multiplications that they save.
MIN_WINOGRAD_CHANNELS = 64
# F(4x4, 3x3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016).
_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL = [
    [1 / 4, 0, 0],
    [-1 / 6, -1 / 6, -1 / 6],
    [-1 / 6, 1 / 6, -1 / 6],
    [1 / 24, 1 / 12, 1 / 6],
    [1 / 24, -1 / 12, 1 / 6],
    [0, 0, 1],
]
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def winograd_layers(network: nn.Module) -> dict[nn.Module, nn.Module]:
    return {layer: WinogradConv(layer) for layer in network.modules() if WinogradConv.suits(layer)}


def _on_both_axes(rows: list) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32)
    return torch.kron(matrix, matrix)


class WinogradConv(nn.Module):
    """A 3x3 convolution with a quarter of the multiplications, on tiles of 4x4 pixels."""

    @staticmethod
    def suits(layer: nn.Module) -> TypeGuard[nn.Conv2d]:
        return (
            type(layer) is nn.Conv2d
            and (layer.kernel_size, layer.padding, layer.padding_mode) == ((3, 3), (1, 1), "zeros")
            and (layer.stride, layer.dilation, layer.groups) == ((1, 1), (1, 1), 1)
            and min(layer.in_channels, layer.out_channels) >= MIN_WINOGRAD_CHANNELS
        )

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.weight = layer.weight
        self.bias = torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias
        kernels = layer.weight.permute(2, 3, 1, 0).flatten(0, 1)
        self.kernels = torch.tensordot(_on_both_axes(_KERNEL), kernels, 1)  # (36, in, out)
        self.to_tiles, self.from_tiles = _on_both_axes(_INPUT), _on_both_axes(_OUTPUT)

    def forward(self, maps: Tensor) -> Tensor:
        count, channels, height, width = maps.shape
        rows, columns = math.ceil(height / 4), math.ceil(width / 4)
        margins = (0, 0, 1, 4 * columns - width + 1, 1, 4 * rows - height + 1)
        tiles = F.pad(maps.permute(0, 2, 3, 1), margins).unfold(1, 6, 4).unfold(2, 6, 4)
        tiles = self.to_tiles @ tiles.permute(4, 5, 0, 1, 2, 3).reshape(36, -1)
        products = tiles.view(36, -1, channels) @ self.kernels
        pixels = (self.from_tiles @ products.view(36, -1)).view(4, 4, count, rows, columns, -1)
        result = maps.new_empty(count, rows, 4, columns, 4, len(self.bias))
        torch.add(pixels.permute(2, 3, 0, 4, 1, 5), self.bias, out=result)
        result = result.view(count, 4 * rows, 4 * columns, -1)[:, :height, :width]
        return result.permute(0, 3, 1, 2)
