"""Folding batch norm into the convolution before it."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def folded_layers(
    network: nn.Module, run: Callable[[Tensor], Tensor], images: Tensor
) -> dict[nn.Module, nn.Module]:
    """Substitutes for each batch norm that alone reads a convolution's output, and for that one.

    The order of layers does not tell this, so it is read from the autograd graph of one `run`.
    """
    convolutions = [layer for layer in network.modules() if type(layer) is nn.Conv2d]
    norms: list[Any] = [
        layer
        for layer in network.modules()
        if type(layer) in (nn.BatchNorm2d, BatchNormAct2d) and layer.track_running_stats
    ]
    if not norms:
        return {}
    nodes: dict[nn.Module, list[Any]] = defaultdict(list)
    with ExitStack() as hooks, torch.enable_grad():
        for layer in convolutions:
            hooks.enter_context(
                layer.register_forward_hook(lambda m, _, out: nodes[m].append(out.grad_fn))
            )
        for layer in norms:
            hooks.enter_context(
                layer.register_forward_pre_hook(lambda m, args: nodes[m].append(args[0].grad_fn))
            )
        readers = _count_readers(run(images.requires_grad_()).grad_fn)

    makers = {nodes[layer][0]: layer for layer in convolutions if len(nodes[layer]) == 1}
    substitutes: dict[nn.Module, nn.Module] = {}
    for norm in norms:
        if len(nodes[norm]) == 1 and (node := nodes[norm][0]) in makers and readers[node] == 1:
            substitutes[makers[node]] = fuse_conv_bn_eval(makers[node], norm)
            substitutes[norm] = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
    return substitutes


def _count_readers(last: Any) -> Counter[Any]:
    readers: Counter[Any] = Counter()
    waiting = [last] if last else []
    while waiting:
        for node, _ in waiting.pop().next_functions:
            if node is not None:
                readers[node] += 1
                if readers[node] == 1:
                    waiting.append(node)
    return readers
