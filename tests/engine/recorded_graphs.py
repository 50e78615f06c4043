"""A stand-in for CUDA graphs on a CPU, with the same limits.

A replay runs no Python of the model. It repeats the recorded operators on the tensors that they
had then, and leaves each result in the same memory. Reading a value while recording is an error.
"""

import contextlib
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from mmreswvl.engine import graphs


class RecordedGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("operation not permitted when stream is capturing")
        results = operator(*args, **(kwargs or {}))
        if not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            call = (args, kwargs or {}, results)
            self.calls.append((operator, *tree_map_only(torch.Tensor, torch.Tensor.detach, call)))
        return results

    def pool(self):
        return None

    def replay(self):
        self.replays += 1
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            for operator, args, kwargs, results in self.calls:
                fresh = operator(*args, **kwargs)
                for old, new in zip(tree_leaves(results), tree_leaves(fresh), strict=True):
                    if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)


def stand_in_for_cuda_graphs(monkeypatch):
    """Return the list that the graphs will be added to."""
    made = []

    def new_graph():
        made.append(RecordedGraph())
        return made[-1]

    recording = mock.create_autospec(torch.cuda.graph, side_effect=lambda graph, **_: graph)
    monkeypatch.setattr(torch.cuda, "graph", recording)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", new_graph)
    monkeypatch.setattr(torch.cuda, "Stream", mock.Mock)
    monkeypatch.setattr(torch.cuda, "current_stream", mock.Mock)
    monkeypatch.setattr(torch.cuda, "stream", contextlib.nullcontext)
    monkeypatch.setattr(graphs, "gc", mock.Mock())  # It is slow, and frees nothing that matters.
    return made
