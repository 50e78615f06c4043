"""Rounding a network's linear layers for `Int8Linear`, so that typical inputs notice it least."""

from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmreswvl.models.int8_layers import LEVELS, mixed, mixing_matrix

_DAMPING, _BLOCK = 0.05, 64


@torch.no_grad()
def round_network(
    network: nn.Module, run: Callable[[Tensor], object], examples: Tensor
) -> dict[str, dict[str, Tensor]]:
    """Round each linear layer that `run` calls; none if most of the work is in convolutions."""
    names = {layer: name for name, layer in network.named_modules()}
    work, weights = {nn.Linear: 0, nn.Conv2d: 0}, {}

    def count(layer: nn.Linear | nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> None:
        work[type(layer)] += output.numel() * layer.weight[0].numel()

    def round_it(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        if isinstance(layer, nn.Linear):
            weights[names[layer]] = round_layer(layer, inputs[0].reshape(-1, layer.in_features))

    def watch(hook: Callable[..., None], batch: Tensor) -> None:
        with ExitStack() as hooks:
            for layer in names:
                if type(layer) in work:
                    hooks.enter_context(layer.register_forward_hook(hook))
            run(batch)

    watch(count, examples[:1])
    if work[nn.Linear] > work[nn.Conv2d]:
        watch(round_it, examples)
    return weights


def round_layer(layer: nn.Linear, rows: Tensor) -> dict[str, Tensor]:
    """Take a layer's typical inputs (N, C). Of them, only each channel's mean and spread stay."""
    deviation, mean = torch.std_mean(rows, 0, correction=0)
    # Inputs and weights share the channels' unevenness, as in SmoothQuant (Xiao et al., 2023).
    spread = (deviation.clamp_min(1e-4) / layer.weight.norm(dim=0).clamp_min(1e-6)).sqrt()
    mixing = mixing_matrix(layer.in_features)
    weight = mixed(layer.weight * spread, mixing)
    levels, steps = _rounded(weight, mixed((rows - mean) / spread, mixing))
    scaling = {"gain": 1 / spread, "shift": -mean / spread}
    bias = F.linear(mean, layer.weight, layer.bias)
    return {**scaling, "levels": levels, "steps": steps, "bias": bias}


def _rounded(weight: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Round column by column, and let the later ones make up for it (GPTQ; Frantar et al., 2023).

    AVX2 adds the products of two neighbours in 16 bits, so their sum too must stay within LEVELS.
    """
    pairs = F.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2)).sum(2)
    steps = torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)).clamp_min(1e-12) / LEVELS
    covariance = rows.T @ rows / len(rows)
    covariance.diagonal().add_(_DAMPING * covariance.diagonal().mean() + 1e-12)
    factor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(covariance))).T
    passed_on = (factor / factor.diagonal()[:, None]).contiguous()

    columns = (weight / steps[:, None]).T.contiguous()
    for start in range(0, len(columns), _BLOCK):
        end = min(start + _BLOCK, len(columns))
        errors = torch.empty_like(columns[start:end])
        for at in range(start, end):
            whole = columns[at].round().clamp_(-LEVELS, LEVELS)
            if at % 2:
                whole.clamp_(-LEVELS - columns[at - 1], LEVELS - columns[at - 1])
            errors[at - start], columns[at] = columns[at] - whole, whole
            columns[at + 1 : end].addr_(passed_on[at, at + 1 : end], errors[at - start], alpha=-1)
        columns[end:] -= passed_on[start:end, end:].T @ errors
    return columns.T.contiguous().to(torch.int8), steps
