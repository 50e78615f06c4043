"""Hooks that `StageRunner` adds to every stage."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmaction.registry import HOOKS
from mmengine.dist import all_reduce, broadcast
from mmengine.hooks import Hook, LoggerHook, RuntimeInfoHook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner, set_random_seed
from torch import Tensor, nn

from mmreswvl.engine.overflow import BatchNormGuard, Overflows
from mmreswvl.errors import DivergedError
from mmreswvl.log import logger
from mmreswvl.models import MedianFrequencyLoss, TemporalHead
from mmreswvl.models.loss import count_labels


def bare_model(runner: Runner) -> nn.Module:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def stop_unless_finite(runner: Runner, finite: Tensor, what: str) -> None:
    """Stop every rank if any of them has diverged."""
    faults = (~finite.all()).float()
    all_reduce(faults)
    if faults:
        in_stage1 = Path(runner.work_dir).name == "stage1"
        advice = f"lower {'stage1.' if in_stage1 else ''}optim_wrapper.optimizer.lr"
        if _loss_scaler(runner):
            advice += ", or train without --amp"
        raise DivergedError(
            f"{what} is not finite in epoch {runner.epoch + 1} of {runner.work_dir}; {advice}"
        )


def _loss_scaler(runner: Runner) -> torch.amp.GradScaler | None:
    """The scaler of a stage in mixed precision, which skips the steps that overflow."""
    scaler = getattr(runner.optim_wrapper, "loss_scaler", None)
    return scaler if scaler is not None and scaler.is_enabled() else None


class StartHook(Hook):
    """Calls a function once the stage is built and has its weights, before any other hook acts."""

    priority = "HIGHEST"

    def __init__(self, action: Callable[[nn.Module], None]) -> None:
        self.action = action
        self.has_run = False

    def before_train(self, runner: Runner) -> None:
        self.has_run = True
        self.action(bare_model(runner))


@HOOKS.register_module()
class DeferredRuntimeInfoHook(RuntimeInfoHook):
    """Reads losses from the device only when they are logged, and stops a run that has diverged.

    mmengine's hook reads them after each step, which makes the CPU wait for the GPU.
    """

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        self.pending: list[dict[str, Tensor]] = []
        self.interval = min(
            (hook.interval for hook in runner.hooks if isinstance(hook, LoggerHook)), default=50
        )
        scaler = _loss_scaler(runner)
        self.overflows = Overflows(scaler, len(runner.train_dataloader)) if scaler else None

    def before_train_epoch(self, runner: Runner) -> None:
        super().before_train_epoch(runner)
        self.guard = BatchNormGuard(runner.model) if self.overflows else None

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.pending.append({key: value.detach() for key, value in outputs.items()})
        if self.guard:
            self.guard.after_step(self.pending[-1]["loss"])
        last = self.end_of_epoch(runner.train_dataloader, batch_idx)
        if last or self.every_n_inner_iters(batch_idx, self.interval):
            self._read_losses(runner, batch_idx)

    def _read_losses(self, runner: Runner, batch_idx: int) -> None:
        losses = torch.stack([step["loss"] for step in self.pending])
        is_finite = losses.isfinite().tolist()
        may_go_on = self.overflows.are_harmless(is_finite) if self.overflows else all(is_finite)
        stop_unless_finite(runner, torch.tensor(may_go_on, device=losses.device), "the loss")
        if skipped := is_finite.count(False):
            logger.warning("%s: steps skipped after an overflow: %d", runner.work_dir, skipped)
        for step in itertools.compress(self.pending, is_finite):
            super().after_train_iter(runner, batch_idx, outputs=step)
        self.pending.clear()


@HOOKS.register_module()
class TrainingStatisticsHook(Hook):
    """Gives losses their class counts, and temporal heads their features' mean and spread."""

    def before_train(self, runner: Runner) -> None:
        dataset = runner.train_dataloader.dataset
        for module in runner.model.modules():
            if isinstance(module, MedianFrequencyLoss) and module.class_counts is None:
                module.class_counts = count_labels(dataset)
            if isinstance(module, TemporalHead) and runner.iter == 0:
                videos = (dataset[index] for index in range(len(dataset)))
                module.fit_standardisation(
                    video["inputs"][video["data_samples"].gt_label >= 0] for video in videos
                )
                for statistic in module.buffers():  # A random pipeline differs between ranks.
                    broadcast(statistic)


@HOOKS.register_module()
class EpochSeedHook(Hook):
    """Seeds each epoch on its own, so that a resumed run draws what an unbroken one would."""

    def before_train_epoch(self, runner: Runner) -> None:
        seeds = np.random.SeedSequence([runner.seed, runner.epoch, runner.rank])
        set_random_seed(int(seeds.generate_state(1)[0]))
