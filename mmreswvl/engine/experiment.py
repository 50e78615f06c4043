"""What a run has around its stages: the checked data, a work_dir, and the test split."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmaction.registry import DATASETS, RUNNERS
from mmengine import Config
from mmengine.dist import barrier, is_main_process
from mmengine.registry import init_default_scope
from torch import Tensor

from mmreswvl.annotations import load_splits
from mmreswvl.compat import join_process_group
from mmreswvl.datasets import LabelledVideo
from mmreswvl.datasets.phase_dataset import require_outside
from mmreswvl.engine import checkpoints
from mmreswvl.engine.checkpoints import BEST, LAST
from mmreswvl.engine.config import dataset_config, with_recipe
from mmreswvl.engine.hooks import bare_model
from mmreswvl.engine.outputs import write_outputs
from mmreswvl.engine.stage import StageRunner
from mmreswvl.errors import InputError
from mmreswvl.evaluation.metric import VideoPhaseMetric
from mmreswvl.log import logger, show_log
from mmreswvl.memory import reuse_freed_memory
from mmreswvl.models import FrameEncoder
from mmreswvl.models.weights import (
    load_strictly,
    read_checkpoint,
    require_match,
    without_weight_sources,
)


@dataclass
class StageResult:
    """The checkpoint that a stage hands on, and its validation score if it was validated."""

    checkpoint: Path
    score: float | None


class Experiment:
    """The base of our runners. MMAction2's scripts call `from_cfg`, then `train` or `test`."""

    def __init__(self, cfg: Config) -> None:
        self.cfg = cfg = with_recipe(cfg)
        init_default_scope(cfg.get("default_scope", "mmaction"))
        join_process_group(cfg.get("launcher", "none"), **cfg.env_cfg.get("dist_cfg", {}))
        show_log()
        reuse_freed_memory()
        if "dataset" not in cfg:
            raise InputError(f"{cfg.filename} is a recipe without a dataset; see mmreswvl init")
        self.work_dir = Path(str(cfg.work_dir))
        self.dataset = DATASETS.build({**dataset_config(cfg), "lazy_init": True})
        require_outside(str(cfg.data_root), work_dir=self.work_dir)
        self.phases: list[str] = self.dataset.metainfo["classes"]
        self._videos: dict[str, list[LabelledVideo]] = {}

    @classmethod
    def from_cfg(cls, cfg: Config) -> "Experiment":
        return cls(cfg)

    @property
    def training_splits(self) -> list[str]:
        return ["train"] if self.cfg.get("val_cfg") is None else ["train", "val"]

    def videos(self, *splits: str) -> dict[str, list[LabelledVideo]]:
        """Check these splits together and extract their frames, once."""
        if new := [split for split in splits if split not in self._videos]:
            self._videos.update(self.dataset.load_videos(new))
        return {split: self._videos[split] for split in splits}

    def check_data(self) -> None:
        """Check the labels and the videos' headers of training and validation; extract nothing."""
        load_splits(self.dataset.source, self.dataset.splits, self.training_splits)

    def prepare(self) -> dict[str, list[LabelledVideo]]:
        """Find all bad input before the first epoch."""
        return self.videos(*self.training_splits, "test")

    def fit_frame_head(self, model: Any) -> None:
        """Size a stage-1 model's head for this dataset and backbone."""
        model.cls_head.num_classes = len(self.phases)
        if "in_channels" in model.cls_head:
            encoder = FrameEncoder(without_weight_sources(model.backbone), model.data_preprocessor)
            model.cls_head.in_channels = len(encoder.probe())

    def refuse_to_overwrite(self, finished: Path) -> None:
        raise InputError(
            f"{finished} is a finished model. Use another --work-dir, or replace it with "
            "--overwrite (under MMAction2's script, --cfg-options overwrite=True)."
        )

    def resume_point(self, cfg: Config) -> Path | None:
        """Return the checkpoint that a stage goes on from, after checking that it still applies."""
        path = Path(cfg.get("load_from") or Path(cfg.work_dir, LAST))
        if not cfg.get("resume") or not (cfg.get("load_from") or path.exists()):
            return None
        checkpoint = read_checkpoint(path)
        if "optimizer" not in checkpoint or "provenance" not in checkpoint.get("meta", {}):
            raise InputError(f"cannot resume from {path}; resume from a stage's {LAST}")
        checkpoints.require_same_provenance(path, checkpoint["meta"]["provenance"], cfg.provenance)
        return path

    def make_room(self, stage_dir: Path) -> None:
        """Put aside what training this stage outdates. Only the first rank calls it."""

    def train_stage(self, cfg: Config) -> StageResult:
        """Train a stage unless it is finished."""
        cfg = copy.deepcopy(cfg)
        cfg.provenance = checkpoints.provenance(cfg, self.videos(*self.training_splits))
        last, best = Path(cfg.work_dir, LAST), Path(cfg.work_dir, BEST)
        start = self.resume_point(cfg)
        in_place = start is not None and start.resolve() == last.resolve()
        if in_place and checkpoints.read_meta(last)["epoch"] >= cfg.train_cfg.max_epochs:
            logger.info("%s is finished already", cfg.work_dir)
        else:
            cfg.resume = start is not None
            cfg.load_from = str(start) if start else cfg.get("load_from")
            cfg.test_cfg = cfg.test_dataloader = cfg.test_evaluator = None
            runner = StageRunner.from_cfg(cfg)
            source = Path(cfg.load_from).resolve() if cfg.load_from else None
            if source:  # Refuse a wrong file before anything is deleted.
                require_match(bare_model(runner), read_checkpoint(source)["state_dict"], source)
            barrier()
            if is_main_process():
                self.make_room(last.parent)
                for stale in [*last.parent.glob(".*.partial"), *(() if in_place else (last, best))]:
                    if stale.resolve() != source:
                        stale.unlink(missing_ok=True)
            barrier()
            runner.train()
            barrier()
        if cfg.get("val_cfg") is None or not best.exists():
            return StageResult(last, None)
        meta = checkpoints.read_meta(best)
        logger.info("%s: epoch %d is best on validation", cfg.work_dir, meta["epoch"])
        return StageResult(best, meta["score"])

    def run_test_split(
        self, cfg: Config, weights: dict[str, Tensor], source: str | Path
    ) -> tuple[dict[str, float], VideoPhaseMetric]:
        """Run a stage's test loop; return its scores and the metric with its predictions."""
        cfg = copy.deepcopy(cfg)
        for key in ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler"):
            cfg[key] = None
        cfg.update(work_dir=str(self.work_dir / "test"), load_from=None, resume=False)
        metrics = (
            cfg.test_evaluator if isinstance(cfg.test_evaluator, list) else [cfg.test_evaluator]
        )
        if not any(metric["type"] == "VideoPhaseMetric" for metric in metrics):
            cfg.test_evaluator = [*metrics, {"type": "VideoPhaseMetric"}]
        runner = StageRunner.from_cfg(cfg)
        load_strictly(bare_model(runner), weights, source)
        results = runner.test()
        found = (m for m in runner.test_evaluator.metrics if isinstance(m, VideoPhaseMetric))
        return results, next(found)

    def require_same_phases(self, phases: list[str] | None, source: str | Path) -> None:
        if phases is not None and list(phases) != self.phases:
            raise InputError(f"{source} knows the phases {phases}, but the data has {self.phases}")

    def read_frame_checkpoint(self, path: str | Path) -> dict[str, Tensor]:
        checkpoint = read_checkpoint(path)
        dataset_meta = checkpoint.get("meta", {}).get("dataset_meta") or {}
        self.require_same_phases(dataset_meta.get("classes"), path)
        return checkpoint["state_dict"]


@RUNNERS.register_module()
class FrameStageRunner(Experiment):
    """Stage 1 alone. It leaves `best.pth`, which a headline config takes as `stage1.checkpoint`."""

    def __init__(self, cfg: Config) -> None:
        super().__init__(cfg)
        self.fit_frame_head(self.cfg.model)

    def train(self) -> dict[str, float]:
        last = self.work_dir / LAST
        if last.exists() and not (self.cfg.get("resume") or self.cfg.get("overwrite")):
            meta = checkpoints.read_meta(last)
            if meta.get("epoch") == meta.get("max_epochs"):
                self.refuse_to_overwrite(last)
        self.prepare()
        return self.test(self.train_stage(self.cfg).checkpoint)

    def test(self, checkpoint: Path | None = None) -> dict[str, float]:
        source = checkpoint or self.cfg.load_from
        cfg = copy.deepcopy(self.cfg)
        cfg.model.backbone = without_weight_sources(cfg.model.backbone)
        results, metric = self.run_test_split(cfg, self.read_frame_checkpoint(source), source)
        if is_main_process():
            methods = {"stage1": {video: p.argmax(1) for video, p in metric.probabilities.items()}}
            write_outputs(
                self.work_dir, metric.labels, methods, "stage1", self.phases, self.dataset.benchmark
            )
        barrier()
        return results
