"""One fit: stage 1, its features, and stage 2."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import torch
from mmaction.registry import MODELS
from mmengine import Config
from torch import Tensor, nn

from mmreswvl.datasets.videos import EncodedVideo, FilmedVideo, LabelledVideo
from mmreswvl.engine import records, starting_model
from mmreswvl.engine.configs import with_options
from mmreswvl.engine.data import RunData, Videos
from mmreswvl.engine.features import Features
from mmreswvl.engine.machine import on_first_rank
from mmreswvl.engine.plan import Plan
from mmreswvl.engine.provenance import STARTING_WEIGHTS, Provenance, provenance
from mmreswvl.engine.run_directory import RunDirectory, Start
from mmreswvl.engine.stage import Stage, StageResult
from mmreswvl.errors import InputError
from mmreswvl.inference.readout import Guess
from mmreswvl.log import logger
from mmreswvl.models import FrameEncoder, TemporalHead
from mmreswvl.models.frame_heads import linear_classifier
from mmreswvl.models.int8_layers import Int8Weights
from mmreswvl.models.model_file import ModelFile
from mmreswvl.models.weights import load_strictly, read_checkpoint, with_prefix


@dataclass(frozen=True)
class Heads:
    """What turns features into phases."""

    online: TemporalHead
    reversed: TemporalHead | None
    frame_classifier: dict[str, Tensor] | None

    def guess(self, video: EncodedVideo) -> Guess:
        features = torch.from_numpy(video.features())
        guess = Guess(video.name, video.labels, self.online.probabilities(features))
        if self.reversed is not None:
            guess = replace(guess, reversed=self.reversed.probabilities(features, backwards=True))
        if self.frame_classifier is not None:
            scores = nn.functional.linear(features, **self.frame_classifier)
            guess = replace(guess, frame_scores=scores.numpy())
        return guess


@dataclass(frozen=True)
class Fit:
    """A trained model before anything is tuned, with the videos that it was trained on."""

    features: Features | None
    heads: Heads
    videos: dict[str, list[EncodedVideo]]
    result: StageResult
    inputs: Videos
    """The same videos before they were encoded."""

    @cached_property
    def int8_weights(self) -> Int8Weights:
        return self.features.int8_weights(_filmed(self.inputs["train"])) if self.features else {}


class Fitter:
    """Trains a plan's stages in folders of one run directory, skipping what is finished."""

    def __init__(self, data: RunData, run: RunDirectory, start_from: ModelFile | None) -> None:
        self.data, self.plan, self.run, self.start_from = data, data.plan, run, start_from

    def without_validation(self) -> "Fitter":
        fitter = copy.copy(self)
        fitter.plan = self.plan.without_validation()
        return fitter

    def fit(self, folder: Path, videos: Videos) -> Fit:
        """Train both stages on `videos`, which `with_tokens` has prepared."""
        return self.train_stage2(folder, videos, self.train_stage1(folder / "stage1", videos))

    def with_tokens(self, videos: Videos) -> Videos:
        """Run the untuned blocks once for all fits on these videos, if stage 1 takes tokens."""
        stage1 = self.plan.stage1
        if stage1 is None or not stage1.token_cache or self.plan.path("stage1.checkpoint"):
            return videos
        pooled = _filmed([video for listed in videos.values() for video in listed])
        limit = stage1.token_cache.get("max_frames", float("inf"))
        prepared = iter(self._features(self._first_encoder).with_tokens(pooled, limit))
        return {split: [next(prepared) for _ in listed] for split, listed in videos.items()}

    def train_stage1(self, folder: Path, videos: Videos) -> StageResult | None:
        if self.plan.stage1 is None:
            return None
        if given := self.plan.path("stage1.checkpoint"):
            return StageResult(given)

        def load_first_weights(model: Any) -> None:
            if self.start_from or stage.cfg.token_cache:  # The tokens must be this model's.
                model.backbone.load_state_dict(self._first_encoder.backbone.state_dict())
            if self.start_from:
                starting_model.load_classifier(model.cls_head, self.start_from, self.plan.phases)

        later = []
        if self.plan.stage2:
            later = [folder.with_name(name) for name in ("stage2", "stage2_reversed")]
        stage = self._stage(self.plan.stage1, folder, videos)
        strides = [video.stride for video in _filmed(videos["train"])]
        named = self._named_checkpoint(of_stage1=True)
        return self._train(stage, f"{max(strides)}", load_first_weights, named, later)

    def train_stage2(self, folder: Path, videos: Videos, stage1: StageResult | None) -> Fit:
        """Train the temporal heads on the encoder that stage 1 left."""
        features, frame_classifier, key = None, None, ""
        encoded = cast(dict[str, list[EncodedVideo]], videos)
        if self.plan.encoder is not None:
            encoder, frame_classifier = self._encoder_after(stage1)
            features = self._features(encoder)
            key = features.key
            # Encoding may take hours, so hear of a refusal first.
            unencoded = self._stage(self.plan.stage2, folder / "stage2", videos)
            self._find_start(unencoded, key, self._named_checkpoint(of_stage1=False))
            encoded = {split: self._encode(features, split, vs) for split, vs in videos.items()}

        online, result = self._train_head(self.plan.stage2, folder / "stage2", encoded, key)
        reversed_head = None
        if cfg := self.plan.stage2_reversed:
            reversed_head, _ = self._train_head(cfg, folder / "stage2_reversed", encoded, key)
        heads = Heads(online, reversed_head, frame_classifier)
        return Fit(features, heads, encoded, result, videos)

    def _encode(
        self, features: Features, split: str, videos: Sequence[LabelledVideo]
    ) -> list[EncodedVideo]:
        tokens = self.plan.stage1 and self.plan.stage1.token_cache
        if split == "train" and tokens and tokens.get("frames_per_video"):
            return features.for_training(_filmed(videos), tokens["frames_per_video"])
        return features.of_cached_frames(_filmed(videos))

    def _train_head(
        self, cfg: Config, folder: Path, videos: dict[str, list[EncodedVideo]], encoder_key: str
    ) -> tuple[TemporalHead, StageResult]:
        is_reversed = cfg is self.plan.stage2_reversed

        def load_first_weights(model: Any) -> None:
            if stored := self.start_from:
                starting_model.load_head(model.cls_head, stored, self.plan.phases, is_reversed)

        cfg = with_options(cfg, {"model.cls_head.in_channels": videos["train"][0].width})
        named = None if is_reversed else self._named_checkpoint(of_stage1=False)
        stage = self._stage(cfg, folder, cast(Videos, videos))
        result = self._train(stage, encoder_key, load_first_weights, named)
        head = MODELS.build(cfg.model.cls_head).eval()
        weights = read_checkpoint(result.checkpoint)["state_dict"]
        head.load_state_dict(with_prefix(weights, "cls_head."))
        return head, result

    def _stage(self, cfg: Config, folder: Path, videos: Videos) -> Stage:
        if self.plan.cfg.get("resume") and cfg.get("load_from") == self.plan.cfg.get("load_from"):
            cfg = with_options(cfg, {"load_from": None})  # That is the checkpoint to resume from.
        return Stage(cfg, folder, self.plan.dataset, videos)

    def _find_start(
        self, stage: Stage, inputs: str, named: Path | None, later: Sequence[Path] = ()
    ) -> tuple[Start, Provenance]:
        """`inputs` stands for whatever shapes the stage's data beyond its frames."""
        origin = self.start_from.digest() if self.start_from else ""
        wanted = provenance(stage.cfg, stage.videos, inputs + origin, self.data.approvals)
        seed = (stage.cfg.get("randomness") or {}).get("seed")
        epochs = stage.cfg.train_cfg.max_epochs
        compared = dict(wanted)
        if self.plan.cfg.get("resume") and not stage.cfg.get("load_from"):
            del compared[STARTING_WEIGHTS]  # `--resume` clears load_from.
        return self.run.find_start(stage.folder, compared, epochs, seed, named, later), wanted

    def _train(
        self,
        stage: Stage,
        inputs: str,
        load_first_weights: Callable[[nn.Module], None],
        named: Path | None,
        later: Sequence[Path] = (),
    ) -> StageResult:
        start, wanted = self._find_start(stage, inputs, named, later)

        def on_start(model: nn.Module) -> None:
            if start.checkpoint is None and not stage.cfg.get("load_from"):
                load_first_weights(model)
            self.run.make_room(stage.folder, start, later, self._files_read)
            if not self.run.model.exists():
                on_first_rank(lambda: records.write_config(self.run.path, self._config_text))

        if start.is_finished:
            logger.info("%s is finished already", stage.folder)
        else:
            stage.train(start, wanted, on_start)
        return stage.result()

    @cached_property
    def _config_text(self) -> str:
        return config_text(self.data.plan)

    @cached_property
    def _files_read(self) -> list[Path]:
        keys = ("load_from", "stage1.load_from", "stage1.checkpoint")
        return [path for key in keys if (path := self.plan.path(key))]

    def _named_checkpoint(self, of_stage1: bool) -> Path | None:
        """The FILE of `--resume FILE`, if it is of that stage."""
        path = self.plan.path("load_from")
        if path is None or not self.plan.cfg.get("resume"):
            return None
        if self.plan.cfg.get("folds"):
            raise InputError("a run with folds goes on in its work_dir; leave out --resume's file")
        weights = read_checkpoint(path, lazily=True)["state_dict"]
        has_backbone = any(key.startswith("backbone.") for key in weights)
        if has_backbone and (self.plan.stage1 is None or self.plan.path("stage1.checkpoint")):
            raise InputError(f"{path} is of stage 1, which this config does not train")
        return path if has_backbone == of_stage1 or self.plan.stage2 is None else None

    def _features(self, encoder: FrameEncoder) -> Features:
        return Features(encoder, self.plan.cache_dirs[0], self.plan.view)

    def _new_encoder(self) -> FrameEncoder:
        return FrameEncoder(**cast(dict[str, Any], self.plan.encoder))

    @cached_property
    def _first_encoder(self) -> FrameEncoder:
        """The encoder before stage 1 has changed it."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # An encoder without weights must be the same on every run.
            encoder = self._new_encoder()
            self._load_first_weights(encoder)
        return encoder

    def _load_first_weights(self, encoder: FrameEncoder) -> None:
        if self.plan.stage1 and (source := self.plan.stage1.get("load_from")):
            weights = read_checkpoint(source)["state_dict"]
            load_strictly(encoder.backbone, with_prefix(weights, "backbone."), source)
        elif self.start_from:
            weights = with_prefix(self.start_from.state_dict, "encoder.backbone.")
            encoder.backbone.load_state_dict(weights)
        else:
            encoder.load_pretrained()

    def _encoder_after(
        self, stage1: StageResult | None
    ) -> tuple[FrameEncoder, dict[str, Tensor] | None]:
        """The final encoder, and stage 1's classifier if there is one."""
        if stage1 is None or self.plan.stage1 is None:
            return self._first_encoder, None
        trained = MODELS.build(copy.deepcopy(self.plan.stage1.model))
        weights = read_frame_checkpoint(stage1.checkpoint, self.plan.phases)
        load_strictly(trained, weights, stage1.checkpoint)
        encoder = self._new_encoder()
        encoder.backbone.load_state_dict(trained.backbone.state_dict())
        encoder.data_preprocessor.load_state_dict(trained.data_preprocessor.state_dict())
        return encoder, linear_classifier(trained.eval().cls_head)


def config_text(plan: Plan) -> str:
    """What `resolved_config.py` holds: the settings, without how this run was started."""
    settings = {k: v for k, v in plan.cfg.to_dict().items() if k not in ("overwrite", "resume")}
    if plan.cfg.get("resume"):
        settings["load_from"] = None
    return Config(settings).pretty_text


def require_same_phases(known: Sequence[str] | None, phases: list[str], source: Path) -> None:
    if known is not None and list(known) != phases:
        raise InputError(f"{source} knows the phases {known}, but the data has {phases}")


def read_frame_checkpoint(path: Path, phases: list[str]) -> dict[str, Tensor]:
    checkpoint = read_checkpoint(path)
    dataset_meta = checkpoint.get("meta", {}).get("dataset_meta") or {}
    require_same_phases(dataset_meta.get("classes"), phases, path)
    return checkpoint["state_dict"]


def _filmed(videos: Sequence[LabelledVideo]) -> list[FilmedVideo]:
    return cast(list[FilmedVideo], list(videos))
