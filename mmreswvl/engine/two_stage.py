"""The whole pipeline: stage 1, the feature cache, stage 2, `model.pth` and the test split."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS, RUNNERS
from mmengine import Config
from mmengine.dist import barrier, is_main_process
from torch import Tensor

from mmreswvl.datasets import FeatureCache, LabelledVideo
from mmreswvl.engine.checkpoints import BEST, LAST
from mmreswvl.engine.config import ENCODER_KEYS, loader_datasets, stage1_config
from mmreswvl.engine.experiment import Experiment, StageResult
from mmreswvl.engine.features import cache_features, encoder_key
from mmreswvl.engine.outputs import write_outputs
from mmreswvl.errors import InputError
from mmreswvl.inference.prior import WorkflowPrior
from mmreswvl.log import logger
from mmreswvl.models import TemporalPhaseRecognizer
from mmreswvl.models.frame_heads import linear_classifier
from mmreswvl.models.model_file import ModelFile, describe_architecture
from mmreswvl.models.weights import load_strictly, read_checkpoint, without_weight_sources
from mmreswvl.reports.formats import write_text


@RUNNERS.register_module()
class TwoStageRunner(Experiment):
    """Runs a headline config: stage 2's, plus `stage1`. Without that the encoder is frozen."""

    def __init__(self, cfg: Config) -> None:
        super().__init__(cfg)
        self.model_path = self.work_dir / "model.pth"
        self.cfg.model.cls_head.num_classes = len(self.phases)
        self.stage1 = stage1_config(self.cfg) if self.cfg.get("stage1") else None
        if self.stage1 is not None:
            self.stage1.update(work_dir=str(self.work_dir / "stage1"), experiment_name="stage1_")
            self.fit_frame_head(self.stage1.model)
            for key in ENCODER_KEYS:
                self.cfg.model[key] = self.stage1.model[key]
        if self.cfg.model.data_preprocessor.get("type") != "FramePreprocessor":
            raise InputError("model.data_preprocessor must be a FramePreprocessor in both stages")

    def train(self) -> dict[str, float]:
        """Train what is not finished, write `model.pth`, and score it on the test split."""
        resumable = self.cfg.get("resume") and (self.work_dir / "stage2" / LAST).exists()
        if self.model_path.exists() and not (resumable or self.cfg.get("overwrite")):
            self.refuse_to_overwrite(self.model_path)
        self.prepare()
        if is_main_process():
            settings = {k: v for k, v in self.cfg.items() if k not in ("overwrite", "resume")}
            write_text(self.work_dir / "resolved_config.py", Config(settings).pretty_text)
        self.train_stage2(self.train_stage1())
        return self.test(self.model_path)

    def make_room(self, stage_dir: Path) -> None:
        if self.model_path.exists():
            self.model_path.replace(self.work_dir / "model.previous.pth")
        if stage_dir.name == "stage1":
            for name in (LAST, BEST):
                (self.work_dir / "stage2" / name).unlink(missing_ok=True)

    def train_stage1(self) -> StageResult | None:
        if self.stage1 is None:
            return None
        if given := self.cfg.stage1.get("checkpoint"):
            return StageResult(Path(given), None)
        if self.cfg.get("resume"):
            named = self.cfg.get("load_from")
            if named and _has_backbone(read_checkpoint(named)["state_dict"]):
                self.stage1.update(resume=True, load_from=named)
                self.cfg.load_from = None
            elif Path(self.stage1.work_dir, LAST).exists():
                self.stage1.update(resume=True, load_from=None)
        return self.train_stage(self.stage1)

    def train_stage2(self, stage1: StageResult | None) -> StageResult:
        """Train the temporal head on the encoder that stage 1 left, and write `model.pth`."""
        model, frame_classifier = self._frozen_model(stage1)
        architecture = describe_architecture(self.cfg.model)
        architecture["cls_head"]["in_channels"] = model.cls_head.in_channels
        videos = self.videos(*self.training_splits)
        cfg, features = self._head_config(model, architecture, videos)
        cfg.model.cls_head = {**self.cfg.model.cls_head, **architecture["cls_head"]}
        result = self.train_stage(cfg)
        if is_main_process():
            head = read_checkpoint(result.checkpoint)["state_dict"]
            model.load_state_dict(model.state_dict() | head)
            prior = self._fit_prior(model.eval(), features, videos)
            weights = dict(model.state_dict())
            stored = ModelFile(
                self.phases, architecture, weights, frame_classifier, prior.to_dict()
            )
            stored.save(self.model_path)
            logger.info("Model: %s", self.model_path)
        barrier()
        return result

    def test(self, checkpoint: Path | None = None) -> dict[str, float]:
        """Score a `model.pth`, with its stage 1 and its workflow prior beside it."""
        source = checkpoint or self.cfg.load_from
        stored = ModelFile.load(source)
        self.require_same_phases(stored.phases, source)
        load_strictly(self._untrained_model(), stored.state_dict, source)
        model, videos = stored.build(), self.videos("test")
        cfg, features = self._head_config(model, stored.architecture, videos)
        weights = model.cls_head.state_dict(prefix="cls_head.")
        results, metric = self.run_test_split(cfg, weights, source)
        if is_main_process():
            scores = {"stage2": metric.probabilities}
            if stored.frame_classifier is not None:
                weight, bias = (stored.frame_classifier[k].numpy() for k in ("weight", "bias"))
                frames = {
                    v.name: features.read(v.frames.key) @ weight.T + bias for v in videos["test"]
                }
                scores = {"stage1": frames, **scores}
            prior = WorkflowPrior.from_dict(stored.prior)
            for key, apply in (("online_prior", prior.filter), ("offline_prior", prior.smooth)):
                scores[key] = {video: apply(own) for video, own in metric.probabilities.items()}
            methods = {k: {v: own[v].argmax(1) for v in metric.labels} for k, own in scores.items()}
            write_outputs(
                self.work_dir, metric.labels, methods, "stage2", self.phases, self.dataset.benchmark
            )
        barrier()
        return results

    def _untrained_model(self) -> TemporalPhaseRecognizer:
        return MODELS.build(_without_download(self.cfg.model))

    def _frozen_model(
        self, stage1: StageResult | None
    ) -> tuple[TemporalPhaseRecognizer, dict[str, Tensor] | None]:
        """Return the model with its final encoder, and stage 1's classifier if there is one."""
        if stage1 is None or self.stage1 is None:
            model = MODELS.build(copy.deepcopy(self.cfg.model))
            if hasattr(model.encoder.backbone, "init_weights"):  # timm loads as it builds.
                model.encoder.backbone.init_weights()
            return model, None
        trained = MODELS.build(_without_download(self.stage1.model))
        load_strictly(trained, self.read_frame_checkpoint(stage1.checkpoint), stage1.checkpoint)
        model = self._untrained_model()
        model.encoder.backbone.load_state_dict(trained.backbone.state_dict())
        model.encoder.data_preprocessor.load_state_dict(trained.data_preprocessor.state_dict())
        return model, linear_classifier(trained.eval().cls_head)

    def _head_config(
        self,
        model: TemporalPhaseRecognizer,
        architecture: dict[str, Any],
        videos: dict[str, list[LabelledVideo]],
    ) -> tuple[Config, FeatureCache]:
        """Cache the videos' features; return stage 2's config, whose model is the head alone."""
        cfg = copy.deepcopy(self.cfg)
        cfg.encoder_key = encoder_key(model.encoder, architecture)
        wanted = [video for split in videos.values() for video in split]
        exact = "test" in videos  # What is tested must be what `predict` serves.
        features = cache_features(model.encoder, cfg.encoder_key, wanted, cfg.cache_dir, exact)
        cfg.model = {"type": cfg.model.type, "cls_head": architecture["cls_head"]}
        cfg.update(work_dir=str(self.work_dir / "stage2"), experiment_name="stage2_")
        for dataset in loader_datasets(cfg):
            for step in dataset.pipeline:
                if step["type"] == "LoadFeatures":
                    step["folder"] = str(features.folder)
        return cfg, features

    @torch.no_grad()
    def _fit_prior(
        self,
        model: TemporalPhaseRecognizer,
        features: FeatureCache,
        videos: dict[str, list[LabelledVideo]],
    ) -> WorkflowPrior:
        def probabilities(video: LabelledVideo) -> np.ndarray:
            return model([torch.from_numpy(features.read(video.frames.key))])[0].softmax(-1).numpy()

        prior = WorkflowPrior.fit([video.labels for video in videos["train"]], len(self.phases))
        val = videos.get("val", [])  # Without validation the prior changes nothing.
        return prior.tune([probabilities(video) for video in val], [video.labels for video in val])


def _has_backbone(weights: dict[str, Tensor]) -> bool:
    return any(key.startswith("backbone.") for key in weights)


def _without_download(model: dict[str, Any]) -> dict[str, Any]:
    return {**copy.deepcopy(model), "backbone": without_weight_sources(model["backbone"])}
