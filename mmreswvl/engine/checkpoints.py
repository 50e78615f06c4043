"""A stage's checkpoints: `last.pth` to resume from, and `best.pth`."""

import math
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import HOOKS
from mmengine.dist import all_reduce, is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmreswvl.engine.hooks import stop_unless_finite
from mmreswvl.errors import InputError
from mmreswvl.files import atomic_write
from mmreswvl.models.weights import read_checkpoint

LAST, BEST = "last.pth", "best.pth"


def read_meta(path: Path) -> dict[str, Any]:
    return read_checkpoint(path, lazily=True).get("meta", {})


@HOOKS.register_module()
class StageCheckpointHook(Hook):
    """Keeps `last.pth` and `best.pth` in the work_dir.

    Both files are replaced in one step, and `last.pth` only after its epoch's validation, so a
    run may be killed at any moment. They hold no config, and so no path or case name. Their
    `history` has each epoch's mean loss and validation score, and goes on when a run is resumed.

    Args:
        save_best: The validation metric whose highest value picks the best epoch.
        interval: Epochs from one `last.pth` to the next.
    """

    priority = "VERY_LOW"

    def __init__(self, save_best: str = "phase/jaccard", interval: int = 1) -> None:
        self.metric, self.interval = save_best, interval
        self.epochs: list[dict[str, Any]] = []

    def before_train(self, runner: Runner) -> None:
        self.first_epoch = runner.epoch
        best = Path(runner.work_dir, BEST)
        resumed = runner.epoch > 0 and best.exists()
        self.best_score = read_meta(best)["score"] if resumed else -math.inf

    def before_train_epoch(self, runner: Runner) -> None:
        if runner.epoch > self.first_epoch and runner.epoch % self.interval == 0:
            self._save(runner, LAST)
        self.losses: list[torch.Tensor] = []

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        # Left on the device, so that the CPU does not wait for it.
        self.losses.append(outputs["loss"].detach().clone())

    def after_train_epoch(self, runner: Runner) -> None:
        finite = torch.stack([weight.sum().isfinite() for weight in runner.model.parameters()])
        stop_unless_finite(runner, finite, "a weight")
        self.epochs.append({"epoch": runner.epoch + 1, "loss": _mean(self.losses), "score": None})

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if self.metric not in metrics:
            raise InputError(f"save_best is {self.metric!r}; validation gives {', '.join(metrics)}")
        score = float(metrics[self.metric])
        if self.epochs and math.isfinite(score):
            self.epochs[-1]["score"] = score
        if score > self.best_score:
            self.best_score = score
            self._save(runner, BEST, score=self.best_score)

    def after_train(self, runner: Runner) -> None:
        self._save(runner, LAST)

    def _save(self, runner: Runner, name: str, **meta: Any) -> None:
        if is_main_process():
            meta.update(epoch=runner.epoch, iter=runner.iter, max_epochs=runner.max_epochs)
            meta.update(provenance=dict(runner.cfg.provenance))
            validated_by = None if runner.cfg.get("val_cfg") is None else self.metric
            meta.update(history={"score_name": validated_by, "epochs": self.epochs})
            with atomic_write(Path(runner.work_dir, name)) as partial:
                runner.save_checkpoint(
                    runner.work_dir,
                    partial.name,
                    save_optimizer=name == LAST,
                    save_param_scheduler=name == LAST and runner.param_schedulers is not None,
                    meta=meta,
                )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        del checkpoint["meta"]["cfg"], checkpoint["meta"]["experiment_name"]
        # The logs' history would keep torch's safe loader from opening the file.
        checkpoint["message_hub"] = {"log_scalars": {}, "runtime_info": {}, "resumed_keys": {}}

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if not runner.cfg.resume:
            return
        self.epochs = checkpoint["meta"].get("history", {}).get("epochs", [])
        if checkpoint["meta"]["max_epochs"] != runner.max_epochs:
            _stretch_schedule(runner, checkpoint)


def _mean(losses: list[torch.Tensor]) -> float | None:
    """Over all ranks, without the steps that overflowed in mixed precision and were skipped."""
    values = torch.stack(losses).float()
    kept = values[values.isfinite()]
    total = torch.stack([kept.sum(), kept.new_tensor(len(kept))])
    all_reduce(total)
    return float(total[0] / total[1]) if total[1] else None


def _stretch_schedule(runner: Runner, checkpoint: dict[str, Any]) -> None:
    """Resume on the schedule of the new length; the old cosine would stay at its final rate."""
    schedulers = runner.param_schedulers or []
    for scheduler in schedulers:
        for _ in range(checkpoint["meta"]["epoch" if scheduler.by_epoch else "iter"]):
            scheduler.step()
    checkpoint["param_schedulers"] = [scheduler.state_dict() for scheduler in schedulers]
    fresh = runner.optim_wrapper.state_dict()
    checkpoint["optimizer"].update({key: fresh[key] for key in fresh if "param_" in key})
