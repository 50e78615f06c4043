"""Copies of a network in which some layers are exchanged for others."""

import copy
from collections.abc import Mapping
from typing import TypeVar

from torch import nn

_Network = TypeVar("_Network", bound=nn.Module)


def with_layers(network: _Network, substitutes: Mapping[nn.Module, nn.Module]) -> _Network:
    """Return a copy with each key replaced by its value. The other tensors are shared."""
    kept = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    return copy.deepcopy(network, kept | {id(old): new for old, new in substitutes.items()})
