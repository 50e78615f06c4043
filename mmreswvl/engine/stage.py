"""One stage on mmengine's Runner."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import DATASETS
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import barrier
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel
from mmengine.runner import Runner
from torch import Tensor, nn
from torch.utils.data import DataLoader

from mmreswvl import chatter, progress
from mmreswvl.datasets.videos import LabelledVideo
from mmreswvl.engine import hooks
from mmreswvl.engine.checkpoints import BEST, LAST, StageCheckpointHook, read_meta
from mmreswvl.engine.configs import copy_of
from mmreswvl.engine.history import STAGE_TITLES
from mmreswvl.engine.machine import fit_to_machine
from mmreswvl.engine.provenance import Provenance
from mmreswvl.engine.run_directory import Start
from mmreswvl.engine.watching import ProgressHook
from mmreswvl.errors import InputError
from mmreswvl.evaluation.metric import VideoPhaseMetric
from mmreswvl.log import logger
from mmreswvl.models.frame_encoder import use_channels_last
from mmreswvl.models.weights import load_strictly, read_checkpoint, require_match

# Runners of one name would share their logger and messages.
_runner_numbers = itertools.count(1)
# What mmengine says about its own workings, some of it at every checkpoint or parameter.
_CHATTER = (
    *('"FileClient"', '"HardDisk', "Distributed training is not", "Exp name", "Hooks will be"),
    *("paramwise_options", "backbone."),
)


@dataclass(frozen=True)
class StageResult:
    """The checkpoint that a stage hands on, and its validation score if it was validated."""

    checkpoint: Path
    score: float | None = None


@dataclass(frozen=True)
class Stage:
    """A finished config, the folder that it runs in, and the videos of each of its splits."""

    cfg: Config
    folder: Path
    dataset: Mapping[str, Any]
    videos: Mapping[str, Sequence[LabelledVideo]]

    def train(
        self, start: Start, provenance: Provenance, on_start: Callable[[nn.Module], None]
    ) -> None:
        """Train to the last epoch. `on_start` gets the model just before the first step."""
        cfg = copy_of(self.cfg)
        cfg.update(test_cfg=None, test_dataloader=None, test_evaluator=None)
        cfg.update(provenance=provenance, resume=start.checkpoint is not None)
        cfg.randomness = {**(cfg.get("randomness") or {}), "seed": start.seed}
        source = start.checkpoint or cfg.get("load_from")
        cfg.load_from = None if source is None else str(source)
        title = STAGE_TITLES.get(self.folder.name, STAGE_TITLES["stage1"])
        done = read_meta(start.checkpoint)["epoch"] if start.checkpoint else 0
        with progress.task(title, cfg.train_cfg.max_epochs, "epochs", done) as task:
            self._train(cfg, source, hooks.StartHook(on_start), ProgressHook(task))
        barrier()

    def _train(
        self, cfg: Config, source: Path | None, starting: hooks.StartHook, watching: ProgressHook
    ) -> None:
        try:
            runner = _StageRunner.serving(self, cfg)
            if source is not None:
                weights = read_checkpoint(cfg.load_from, lazily=True)["state_dict"]
                require_match(hooks.bare_model(runner), weights, source)
            runner.register_hook(starting)
            runner.register_hook(watching)
            runner.train()
        except (TypeError, KeyError, ValueError, AssertionError) as error:
            if starting.has_run or isinstance(error, InputError):
                raise
            cause = " ".join(str(error).split())
            raise InputError(f"{self.folder} cannot run with this config: {cause}") from error

    def result(self) -> StageResult:
        if self.cfg.get("val_cfg") is None or not (self.folder / BEST).exists():
            return StageResult(self.folder / LAST)
        meta = read_meta(self.folder / BEST)
        logger.debug("%s: epoch %d is best on validation", self.folder, meta["epoch"])
        return StageResult(self.folder / BEST, meta["score"])

    def test(
        self, weights: Mapping[str, Tensor], source: Path
    ) -> tuple[dict[str, float], VideoPhaseMetric]:
        """Run the test loop; return its scores, and the metric that holds its predictions."""
        cfg = copy_of(self.cfg)
        cfg.update(dict.fromkeys(["train_dataloader", "train_cfg", "optim_wrapper", "load_from"]))
        cfg.update(dict.fromkeys(["val_dataloader", "val_cfg", "val_evaluator", "param_scheduler"]))
        metrics = cfg.test_evaluator
        metrics = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
        if not any(metric["type"] == VideoPhaseMetric.__name__ for metric in metrics):
            metrics.append({"type": VideoPhaseMetric.__name__})
        cfg.update(test_evaluator=metrics, resume=False)
        runner = _StageRunner.serving(self, cfg)
        load_strictly(hooks.bare_model(runner), weights, source)
        with progress.task("Scoring", len(runner.test_dataloader), "steps") as task:
            runner.register_hook(ProgressHook(task))
            results = runner.test()
        found = (m for m in runner.test_evaluator.metrics if isinstance(m, VideoPhaseMetric))
        return results, next(found)


class _StageRunner(Runner):
    """A Runner with our hooks, whose datasets serve a stage's videos."""

    stage: Stage

    @classmethod
    def serving(cls, stage: Stage, cfg: Config) -> "_StageRunner":
        fit_to_machine(cfg)
        cfg.update(work_dir=str(stage.folder), experiment_name=f"stage_{next(_runner_numbers)}")
        default_hooks = cfg.default_hooks
        default_hooks.runtime_info = {"type": hooks.DeferredRuntimeInfoHook.__name__}
        default_hooks.statistics = {"type": hooks.TrainingStatisticsHook.__name__}
        default_hooks.epoch_seed = {"type": hooks.EpochSeedHook.__name__}
        if (default_hooks.get("checkpoint") or {}).get("type") != StageCheckpointHook.__name__:
            default_hooks.checkpoint = {"type": StageCheckpointHook.__name__}
        runner = cls.from_cfg(cfg)
        runner.stage = stage
        return runner

    def build_dataloader(self, dataloader: Any, **options: Any) -> DataLoader:
        dataset = dataloader["dataset"]
        if "split" in dataset:
            served = {"videos": self.stage.videos[dataset["split"]]}
            dataset = DATASETS.build({**self.stage.dataset, **dataset}, default_args=served)
        return Runner.build_dataloader({**dataloader, "dataset": dataset}, **options)

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> nn.Module:
        use_channels_last(model)
        if self.distributed and get_device() == "cpu":  # mmengine would name a GPU.
            unused = self.cfg.get("find_unused_parameters", False)
            return MMDistributedDataParallel(
                module=model, broadcast_buffers=False, find_unused_parameters=unused
            )
        return super().wrap_model(model_wrapper_cfg, model)

    def dump_config(self) -> None:
        """The log's folder has a copy. One here could replace the user's own config file."""

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        """Log one line in place of several screens."""
        self.logger.info(
            f"{self.work_dir}: seed {self.seed}, torch {torch.__version__}, "
            f"{self.world_size} x {get_device()}"
        )

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        stage_logger = super().build_logger(*args, **kwargs)
        stage_logger.addFilter(lambda record: not str(record.msg).startswith(_CHATTER))
        chatter.divert(stage_logger)
        return stage_logger
