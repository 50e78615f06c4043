"""From one config to the finished config of each stage. Nothing is written or trained here."""

import copy
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmaction.registry import DATASETS
from mmengine import Config
from mmengine.registry import DefaultScope

from mmreswvl.annotations.approved import FOLDER_NAME
from mmreswvl.datasets import SurgicalPhaseDataset
from mmreswvl.datasets.phase_dataset import DEFAULT_CACHE
from mmreswvl.engine import configs, keys
from mmreswvl.errors import InputError
from mmreswvl.models.encoders import adapter_for
from mmreswvl.steps import exact_rate
from mmreswvl.video.view import View

ENCODER_KEYS = ("backbone", "data_preprocessor", "tuned_blocks")
_OF_BOTH_STAGES = ("env_cfg", "launcher", "log_level", "randomness", "sync_bn", "visualizer")
_OF_STAGE1_ALONE = {**keys.STAGE1_KEYS, **keys.DATA_KEYS, **keys.RUN_KEYS}
_OF_TWO_STAGES = {**keys.STAGE_KEYS, **keys.DATA_KEYS, **keys.RUN_KEYS, **keys.TWO_STAGE_KEYS}


@dataclass(frozen=True)
class Plan:
    """Everything that a run takes from its config."""

    cfg: Config
    """The config with its recipe and options, as `resolved_config.py` holds it."""
    phases: list[str]
    view: View
    dataset: dict[str, Any]
    """The dataset's config, but for the split and the pipeline."""
    cache_dirs: list[Path]
    """The run's cache, then the others that runs of this config are likely to have used."""
    validates: bool
    encoder: dict[str, Any] | None
    """A `FrameEncoder`'s arguments; None if the features are given."""
    stage1: Config | None
    stage2: Config | None
    """Its model is the head alone, which still lacks the features' width."""
    stage2_reversed: Config | None

    @property
    def work_dir(self) -> Path:
        return Path(str(self.cfg.work_dir)).expanduser()

    def without_validation(self) -> "Plan":
        """The same, but each stage hands on its last epoch."""
        stages = {}
        for name in ("stage1", "stage2", "stage2_reversed"):
            if getattr(self, name) is not None:
                stages[name] = configs.copy_of(getattr(self, name))
                configs.switch_off_validation(stages[name])
        return replace(self, validates=False, **stages)

    def path(self, key: str) -> Path | None:
        """The file or folder that a dotted key names, if it is set."""
        value = dict(configs.leaves(self.cfg.to_dict())).get(key)
        return None if value is None else Path(str(value)).expanduser()


def plan(cfg: Config, device: str = "cpu") -> Plan:
    """Check a config's keys, and finish each stage's config. `cfg` stays as it is."""
    with DefaultScope.overwrite_default_scope("mmaction"):
        return _plan(configs.with_recipe(cfg), configs.as_written(cfg), device)


def _plan(cfg: Config, written: Config, device: str) -> Plan:
    is_stage1_alone = cfg.get("runner_type") == "FrameStageRunner"
    known = _OF_STAGE1_ALONE if is_stage1_alone else _OF_TWO_STAGES
    overridden = configs.overridden_keys(cfg, written)
    _refuse(
        *keys.check_variables(written, known),
        *keys.check_options(overridden, [*known, "recipe"]),
        *keys.check_settings(cfg, known),
    )
    if "dataset" not in cfg:
        raise InputError(f"{cfg.filename} is a recipe without a dataset; see mmreswvl init")
    phases, view = _phases(cfg.dataset), _view(cfg)
    given = dict(configs.leaves(cfg.to_dict()))
    for key in overridden:
        if key.endswith("cls_head.num_classes") and given[key] != len(phases):
            raise InputError(f"{key} is {given[key]}, but the dataset has {len(phases)} phases")
    if "annotations" in cfg.dataset and cfg.filename:
        cfg.dataset.setdefault(
            "approved", str(Path(cfg.filename).absolute().with_name(FOLDER_NAME))
        )
    validates = cfg.get("val_cfg") is not None
    if cfg.get("folds") and not cfg.get("splits", {}).get("val"):
        validates = False  # The folds stand in for validation.

    stage1 = stage2 = stage2_reversed = None
    if is_stage1_alone:
        stage1 = configs.copy_of(cfg)
    elif cfg.get("features_dir") is not None:
        unused = ("stage1.", "field_of_view", *_in_model(ENCODER_KEYS))
        _refuse_unused(overridden, unused, "features_dir is set")
    elif cfg.get("stage1"):
        stage1 = _stage1_of(cfg, overridden)
    encoder = None
    if cfg.get("features_dir") is None:
        model = (stage1 or cfg).model
        encoder = {key: model[key] for key in ENCODER_KEYS if key in model}
    if stage1:
        _finish_stage(stage1, len(phases), validates)
        _finish_stage1(stage1, cfg.get("flip_is_harmless", False), device, overridden)
    if not is_stage1_alone:
        cfg.model = {"type": cfg.model.type, "cls_head": cfg.model.cls_head, **(encoder or {})}
        cfg.model.cls_head.num_classes = len(phases)
        for step in cfg.get("test_pipeline", ()):
            if step["type"] == "SampleVideo":
                step.update(sample_rate=view.sample_rate, crop=view.crop, blank=list(view.blank))
        stage2 = _stage2_of(cfg, len(phases), validates)
        stage2_reversed = _reversed(stage2) if cfg.get("reversed_head") else None

    dataset = {**cfg.dataset, **{k: cfg[k] for k in keys.DATA_KEYS if k in cfg and k != "dataset"}}
    caches = [dataset.get("cache_dir"), written.get("cache_dir"), DEFAULT_CACHE]
    return Plan(
        cfg=cfg,
        phases=phases,
        view=view,
        dataset=dataset,
        cache_dirs=[Path(str(folder)).expanduser() for folder in caches if folder is not None],
        validates=validates,
        encoder=copy.deepcopy(encoder),
        stage1=stage1,
        stage2=stage2,
        stage2_reversed=stage2_reversed,
    )


def _refuse(*problems: str) -> None:
    if problems:
        raise InputError(*dict.fromkeys(problems))


def _refuse_unused(overridden: Iterable[str], starts: tuple[str, ...], reason: str) -> None:
    _refuse(*(f"{key} has no effect, as {reason}" for key in overridden if key.startswith(starts)))


def _in_model(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"model.{name}" for name in names)


def _phases(dataset: Mapping[str, Any]) -> list[str]:
    kind = DATASETS.get(dataset["type"])
    if not issubclass(kind, SurgicalPhaseDataset):
        raise InputError(f"dataset.type is {dataset['type']}, but must be a SurgicalPhaseDataset")
    return kind.phases_given(dataset.get("phases"), dataset.get("annotations"))


def _view(cfg: Config) -> View:
    view = View(cfg.get("sample_rate", 1), **(cfg.get("field_of_view") or {}))
    exact_rate(view.sample_rate)
    view.field_of_view()  # It checks the areas to blank.
    return View(view.sample_rate, view.crop, [list(area) for area in view.blank])


def _stage1_of(headline: Config, overridden: Collection[str]) -> Config:
    """Stage 1's own file, then what the headline says once for both, then `stage1.*`."""
    settings = headline.stage1.to_dict()
    problems = [
        f"both stages share {key}: say {key}, not stage1.{key}"
        for key in (*keys.DATA_KEYS, *keys.RUN_KEYS)
        if settings.pop(key, None) is not None
    ]
    known = {**keys.STAGE1_KEYS, "config": keys.PATH, "checkpoint": keys.PATH.or_none()}
    _refuse(
        *problems, *keys.check_options([k for k, _ in configs.leaves(settings)], known, "stage1.")
    )
    _refuse(*keys.check_values("stage1", settings, known))
    settings.pop("checkpoint", None)
    name = settings.pop("config", None)
    if name is None:
        raise InputError("stage1.config is not set; a recipe with a frozen encoder has no stage 1")

    written = configs.read_config(configs.find_config(name, Path(headline.filename or "").parent))
    _refuse(*keys.check_variables(written, _OF_STAGE1_ALONE))
    cfg = configs.with_recipe(written)
    cfg.update({key: copy.deepcopy(headline[key]) for key in _OF_BOTH_STAGES if key in headline})
    if name in configs.shipped_configs():
        for key in ENCODER_KEYS:
            cfg.model.pop(key, None)
            if key in headline.model:
                cfg.model[key] = copy.deepcopy(headline.model[key])
    else:
        _refuse_unused(overridden, _in_model(ENCODER_KEYS), f"{name} names the encoder")

    # The flags of MMAction2's train script leave only these traces, and only in the headline.
    if headline.optim_wrapper.get("type") == "AmpOptimWrapper":
        configs.switch_on_amp(cfg)
    if (headline.get("auto_scale_lr") or {}).get("enable"):
        cfg.auto_scale_lr.enable = True
    cfg = configs.with_options(cfg, settings)
    _refuse(*keys.check_settings(cfg, keys.STAGE1_KEYS, "stage1"))
    return cfg


def _finish_stage(cfg: Config, num_phases: int, validates: bool) -> None:
    cfg.model.cls_head.num_classes = num_phases
    if "max_epochs" not in cfg.train_cfg:
        raise InputError("train_cfg needs max_epochs: both stages count in epochs")
    if not validates:
        configs.switch_off_validation(cfg)
    for split in keys.SPLITS:
        served = (cfg.get(f"{split}_dataloader") or {}).get("dataset", {}).get("split", split)
        if served != split:
            raise InputError(f"{split}_dataloader cannot serve {served}; set splits.{split}")


def _finish_stage1(cfg: Config, may_flip: bool, device: str, overridden: Collection[str]) -> None:
    model = cfg.model
    model.data_preprocessor = adapter_for(model.backbone).complete(model.get("data_preprocessor"))
    if model.type == "Recognizer2D" and not model.get("neck"):
        # It pools some backbones wrongly, and stage 2 must get the features that were trained.
        parts = {key: model[key] for key in ("cls_head", *ENCODER_KEYS) if key in model}
        cfg.model = model = {"type": "FramePhaseRecognizer", **parts}
    for step in cfg.train_dataloader.dataset.get("pipeline", ()):
        if step["type"] == "RandomAffineCrop" and step.get("flip_ratio") == 0 and may_flip:
            is_set = any(key.endswith(".flip_ratio") for key in overridden)
            step["flip_ratio"] = 0 if is_set else 0.5

    tokens = cfg.get("token_cache") or {"when": "never"}
    if not model.get("tuned_blocks") or tokens.get("when", "cpu") not in ("always", device):
        cfg.token_cache = None
        return
    pipeline = "train_dataloader.dataset.pipeline"
    _refuse_unused(
        overridden,
        (f"stage1.{pipeline}",),
        "stage 1 trains on cached tokens here; to augment, add stage1.token_cache.when=never",
    )
    if cfg.train_dataloader.sampler.type == "CappedSampler" and tokens.get("frames_per_video"):
        cfg.train_dataloader.sampler.per_video = tokens["frames_per_video"]
    for split, share in (("train", tokens.get("patch_share", 1)), ("val", 1)):
        if loader := cfg.get(f"{split}_dataloader"):
            loader.dataset.pipeline = [{"type": "LoadTokens", "patch_share": share}]
            loader.num_workers = 0


def _stage2_of(headline: Config, num_phases: int, validates: bool) -> Config:
    settings = {k: v for k, v in headline.to_dict().items() if k in (*keys.STAGE_KEYS, "launcher")}
    cfg = configs.copy_of(Config(settings, filename=headline.filename))
    cfg.model = {"type": cfg.model.type, "cls_head": cfg.model.cls_head}
    _finish_stage(cfg, num_phases, validates)
    return cfg


def _reversed(stage2: Config) -> Config:
    """The same stage on videos that are played backwards."""
    cfg = configs.copy_of(stage2)
    for split in ("train", "val"):
        if loader := cfg.get(f"{split}_dataloader"):
            loader.dataset.pipeline.insert(1, {"type": "ReverseTime"})
    return cfg
