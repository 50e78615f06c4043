"""mmengine's Runner, set up for one stage."""

import copy
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmaction.registry import OPTIM_WRAPPERS
from mmengine import Config
from mmengine.device import get_device
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel
from mmengine.optim import OptimWrapper
from mmengine.registry import FUNCTIONS
from mmengine.runner import Runner
from torch import nn

from mmreswvl.engine.checkpoints import StageCheckpointHook
from mmreswvl.engine.config import dataset_config, loader_datasets
from mmreswvl.engine.hooks import DeferredRuntimeInfoHook, EpochSeedHook, TrainingStatisticsHook
from mmreswvl.models.frame_recognizers import use_channels_last

# Runners of one name would share their logger and messages.
_runner_numbers = itertools.count(1)
# What mmengine says about its own workings, some of it at every checkpoint.
_CHATTER = ('"FileClient"', '"HardDisk', "Distributed training is not", "Exp name", "Hooks will be")


@OPTIM_WRAPPERS.register_module()
class CPUAmpOptimWrapper(OptimWrapper):
    """Mixed precision on a CPU. bfloat16 has float32's range, so the loss needs no scaling."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16):
            yield


@FUNCTIONS.register_module()
def keep_torch_worker_seed(worker_id: int) -> None:
    """Leave a worker the seed that torch drew for this epoch; mmengine's is the same each epoch."""


def _fit_to_machine(cfg: Config) -> None:
    for split in ("train", "val", "test"):
        if loader := cfg.get(f"{split}_dataloader"):
            loader.num_workers = min(loader.get("num_workers", 0), os.cpu_count() or 1)
            loader.setdefault("pin_memory", get_device() == "cuda")
            loader.setdefault("worker_init_fn", {"type": keep_torch_worker_seed.__name__})
    wrapper = cfg.get("optim_wrapper")
    if wrapper and wrapper.get("type") == "AmpOptimWrapper" and get_device() == "cpu":
        wrapper.type = CPUAmpOptimWrapper.__name__
        wrapper.pop("loss_scale", None)
        wrapper.pop("dtype", None)


class StageRunner(Runner):
    """A Runner with our hooks, whose datasets take the data keys that the config says once."""

    @classmethod
    def from_cfg(cls, cfg: Config) -> "StageRunner":
        # mmengine turns the config into text for every checkpoint, and yapf is slow at that.
        cfg = Config(copy.deepcopy(cfg.to_dict()), filename=cfg.filename, format_python_code=False)
        for dataset in loader_datasets(cfg):
            dataset.update({**dataset_config(cfg), **dataset})
        _fit_to_machine(cfg)
        cfg.experiment_name = f"{cfg.get('experiment_name', 'run')}{next(_runner_numbers)}"
        hooks = cfg.default_hooks
        hooks.runtime_info = {"type": DeferredRuntimeInfoHook.__name__}
        hooks.statistics = {"type": TrainingStatisticsHook.__name__}
        hooks.epoch_seed = {"type": EpochSeedHook.__name__}
        if (hooks.get("checkpoint") or {}).get("type") != StageCheckpointHook.__name__:
            hooks.checkpoint = {"type": StageCheckpointHook.__name__}
        return super().from_cfg(cfg)

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> nn.Module:
        use_channels_last(model)
        if self.distributed and get_device() == "cpu":  # mmengine would name a GPU.
            unused = self.cfg.get("find_unused_parameters", False)
            return MMDistributedDataParallel(
                module=model, broadcast_buffers=False, find_unused_parameters=unused
            )
        return super().wrap_model(model_wrapper_cfg, model)

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        """Log one line in place of several screens; the config is saved in the work_dir."""
        self.logger.info(
            f"{self.work_dir}: seed {self.seed}, torch {torch.__version__}, "
            f"{self.world_size} x {get_device()}"
        )

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        logger.addFilter(lambda record: not str(record.msg).startswith(_CHATTER))
        return logger
