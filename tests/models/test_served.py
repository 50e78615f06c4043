"""The quicker forms of an encoder, against torch's own layers."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mmreswvl.hardware import has_fast_bfloat16, vector_instructions
from mmreswvl.models import FrameEncoder
from mmreswvl.models.folding import folded_layers
from mmreswvl.models.int8_layers import Int8Linear
from mmreswvl.models.int8_weights import round_layer
from mmreswvl.models.packed_layers import PackedConv, PackedLinear
from mmreswvl.models.rewiring import with_layers
from mmreswvl.models.winograd import WinogradConv
from tests.runs import TINY_VIT

needs_x86 = pytest.mark.skipif(not vector_instructions(), reason="is for x86 CPUs")
VIT = {"type": "timm.vit_small_patch14_dinov2", **TINY_VIT}


@pytest.fixture(autouse=True)
def seeded_and_frozen():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def with_trained_norms(network):
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.weight.uniform_(0.5, 1.5)
            module.bias.normal_(0, 0.2)
            module.running_mean.normal_(0, 0.2)
    return network.eval().requires_grad_(False)


def pictures(count):
    return torch.randint(0, 256, (count, 64, 64, 3), dtype=torch.uint8)


def count(network, kind):
    return sum(isinstance(module, kind) for module in network.modules())


@pytest.mark.parametrize("instructions", ["AVX2", "AVX512", "DEFAULT"])
@pytest.mark.parametrize(
    "name",
    ["CLIPImageEncoder", "timm.resnet10t", "timm.mobilenetv3_small_050", VIT["type"]],
)
def test_a_served_encoder_gives_the_same_features(tiny_clip, monkeypatch, name, instructions):
    backbone = {"type": name, **(tiny_clip if "CLIP" in name else VIT if "vit" in name else {})}
    encoder = with_trained_norms(FrameEncoder(backbone, {"size": 64}))
    frames = pictures(2)
    expected = encoder.encode(frames)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    served = encoder.served("cpu")
    assert_close(served.encode(frames), expected, atol=1e-4, rtol=1e-3)
    assert count(served, nn.BatchNorm2d) == 0
    assert torch.equal(encoder.encode(frames), expected)
    assert bool(count(served, PackedConv)) == (vector_instructions() == "AVX512")
    if "resnet" in name:
        assert bool(count(served, WinogradConv)) == (vector_instructions() == "AVX2")


@needs_x86
@pytest.mark.parametrize("seed", range(12))
def test_packed_layers_equal_torchs_as_the_shape_changes(seed):
    random = np.random.default_rng(seed)
    groups, inputs, outputs, *geometry = random.integers(1, 4, 7).tolist()
    conv = nn.Conv2d(groups * inputs, groups * outputs, *geometry, groups, bias=seed % 2)
    dense = nn.Linear(groups * inputs, outputs, bias=seed % 2)
    packed_conv, packed_dense = PackedConv(conv), PackedLinear(dense)
    for batch, height, width in random.integers([1, 7, 7], [5, 20, 20], (3, 3)).tolist():
        maps = torch.randn(batch, groups * inputs, height, width)
        assert_close(packed_conv(maps), conv(maps))
        assert_close(packed_dense(maps.movedim(1, -1)), dense(maps.movedim(1, -1)))


@pytest.mark.skipif(
    vector_instructions() != "AVX512" or not has_fast_bfloat16(), reason="needs AVX-512's bfloat16"
)
def test_bfloat16_rounds_neither_the_bias_nor_the_pixels():
    dense, stem = nn.Linear(1, 1), nn.Conv2d(3, 4, 3)
    dense.weight.fill_(1)
    dense.bias.fill_(256.5)  # bfloat16 has no fractions this high.
    pixels = torch.randn(1, 3, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        result, maps = PackedLinear(dense)(torch.tensor([[-256.0]])), PackedConv(stem)(pixels)
    assert (result.dtype, result.item()) == (torch.bfloat16, 0.5)
    assert_close(maps, stem(pixels))


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", ["CLIPImageEncoder", "timm.mobilenetv3_small_050", VIT["type"]])
def test_half_precision_is_close_to_float32_and_leaves_it_alone(tiny_clip, name, precision):
    backbone = {"type": name, **(tiny_clip if "CLIP" in name else VIT if "vit" in name else {})}
    encoder, frames = with_trained_norms(FrameEncoder(backbone, {"size": 64})), pictures(2)
    exact = encoder.encode(frames)
    rounded = encoder.served("cpu", precision).encode(frames)
    assert 0 < (rounded - exact).norm() < 0.03 * exact.norm()
    assert torch.equal(encoder.encode(frames), exact)


class Tangle(nn.Module):
    """Each norm is declared right after a convolution; only the last may be folded."""

    def __init__(self):
        super().__init__()
        self.pairs = nn.ModuleList(
            nn.ModuleList([nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)]) for _ in range(5)
        )

    def forward(self, x):
        for case, (conv, norm) in enumerate(self.pairs):
            if case == 0:
                x = conv(norm(x))
            elif case == 1:
                x = norm(conv(x).relu_())
            elif case == 2:
                x = norm(shared := conv(x)) + shared
            elif case == 3:
                x = conv(norm(conv(x)))
            else:
                x = norm(conv(x))
        return x


def test_only_a_norm_that_alone_reads_a_convolution_is_folded():
    network, images = with_trained_norms(Tangle()), torch.randn(2, 3, 4, 4)
    layers = folded_layers(network, network, torch.zeros(1, 3, 4, 4))
    assert set(layers) == set(network.pairs[4])
    assert_close(with_layers(network, layers)(images), network(images))


@pytest.mark.parametrize("seed", range(12))
def test_winograd_equals_a_convolution_at_any_size(seed):
    batch, inputs, outputs, height, width = np.random.default_rng(seed).integers(1, 14, 5).tolist()
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=seed % 2)
    maps = torch.randn(batch, inputs, height, width)
    assert_close(WinogradConv(layer)(maps), layer(maps), atol=5e-5, rtol=0)


@needs_x86
@pytest.mark.parametrize("width", [63, 64])
def test_int8_does_not_overflow_on_the_largest_products(width):
    layer = nn.Linear(width, 16)
    layer.weight.copy_(torch.tensor([1.0, -1.0]).repeat(8)[:, None].expand(16, width))
    rows = torch.tensor([[3.0], [-3.0]]).expand(2, width)
    quantised = Int8Linear(layer, **round_layer(layer, torch.randn(500, width)))
    assert_close(quantised(rows), layer(rows), atol=0, rtol=0.02)


@needs_x86
def test_int8_is_close_to_float32_and_blind_to_the_other_frames():
    encoder = FrameEncoder(VIT, {"size": 56}, tuned_blocks=1)
    quick, frames = encoder.served("cpu", "int8", encoder.int8_weights(pictures(8))), pictures(4)
    exact, rounded = encoder.describe(frames), quick.describe(frames)
    assert count(quick, Int8Linear) == 8
    assert 0 < (rounded - exact).norm() < 0.02 * exact.norm()
    frames[1:] = 255
    assert torch.equal(quick.describe(frames)[0], rounded[0])


def test_a_convolutional_encoder_is_not_for_int8(tiny_clip):
    encoder = FrameEncoder({"type": "CLIPImageEncoder", **tiny_clip}, {"size": 64})
    assert encoder.int8_weights(pictures(2)) == {}
