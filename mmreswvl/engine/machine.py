"""Devices and ranks."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar
from unittest import mock

import torch
from mmaction.registry import OPTIM_WRAPPERS
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import barrier, broadcast_object_list, init_dist, is_distributed, is_main_process
from mmengine.optim import OptimWrapper
from mmengine.registry import FUNCTIONS
from torch import nn

from mmreswvl.engine.graphs import CudaGraphsHook
from mmreswvl.errors import InputError
from mmreswvl.hardware import has_fast_bfloat16
from mmreswvl.log import logger

_Result = TypeVar("_Result")
# mmengine's AmpOptimWrapper refuses these.
_WITHOUT_LOSS_SCALER = ("cpu", "mps")


def set_local_rank(launcher: str, default: int = 0) -> None:
    """mmengine picks a rank's GPU by LOCAL_RANK, which it does not set under MPI."""
    if launcher == "mpi" and "OMPI_COMM_WORLD_LOCAL_RANK" in os.environ:
        os.environ["LOCAL_RANK"] = os.environ["OMPI_COMM_WORLD_LOCAL_RANK"]
    elif launcher != "none":
        os.environ.setdefault("LOCAL_RANK", str(default))


def join_process_group(launcher: str, **options: Any) -> None:
    """Run mmengine's `init_dist`, also where there is no GPU for it to select."""
    if launcher == "none" or is_distributed():
        return
    set_local_rank(launcher)
    if get_device() == "cpu":
        with mock.patch("torch.cuda.set_device"):
            init_dist(launcher, **{**options, "backend": "gloo"})
    else:
        init_dist(launcher, **options)


def on_first_rank(action: Callable[[], _Result]) -> _Result:
    """Do something once, when all ranks have come here. All get its result, or its InputError."""
    if not is_distributed():
        return action()
    barrier()
    outcome: list[Any] = [None]
    if is_main_process():
        try:
            outcome = [action()]
        except InputError as error:
            outcome = [error]
    broadcast_object_list(outcome)
    if isinstance(outcome[0], InputError):
        raise outcome[0]
    return outcome[0]


@OPTIM_WRAPPERS.register_module()
class BFloat16OptimWrapper(OptimWrapper):
    """Mixed precision on a CPU or Apple's GPU. bfloat16's range needs no scaling of the loss."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast(get_device(), torch.bfloat16):
            yield


@FUNCTIONS.register_module()
def keep_torch_worker_seed(worker_id: int) -> None:
    """Leave a worker the seed that torch drew for this epoch; mmengine's is the same each epoch."""


def fit_to_machine(cfg: Config) -> None:
    """Set in a runner's own copy of its config what follows from the cores and the device.

    A stage's provenance is taken before, so none of this outdates its checkpoints.
    """
    for split in ("train", "val", "test"):
        if loader := cfg.get(f"{split}_dataloader"):
            loader.num_workers = min(loader.get("num_workers", 0), os.cpu_count() or 1)
            loader.setdefault("pin_memory", get_device() == "cuda")
            loader.setdefault("worker_init_fn", {"type": keep_torch_worker_seed.__name__})
    _fit_precision(cfg.get("optim_wrapper") or {})
    if cfg.pop("compile", None) not in (None, False):  # It cannot trace mmengine's `train_step`.
        _say_once("compile has no effect; on a GPU, stage1.cuda_graphs=True takes its place")
    if cfg.get("cuda_graphs") and cfg.get("train_cfg"):
        if get_device() == "cuda":
            cfg.default_hooks.cuda_graphs = {"type": CudaGraphsHook.__name__}
        else:
            _say_once("cuda_graphs has no effect without a CUDA GPU")


def _fit_precision(wrapper: dict[str, Any]) -> None:
    if wrapper.get("type") != "AmpOptimWrapper" or get_device() not in _WITHOUT_LOSS_SCALER:
        return
    wrapper.pop("loss_scale", None)
    wrapper.pop("dtype", None)
    if get_device() == "cpu" and not has_fast_bfloat16():
        wrapper["type"] = OptimWrapper.__name__
        _say_once("--amp: training in float32, which is quicker on a CPU without bfloat16")
    else:
        wrapper["type"] = BFloat16OptimWrapper.__name__


@cache
def _say_once(message: str) -> None:
    """A run has many stages, and each would say the same."""
    logger.warning(message)
