"""Which keys a config may have. mmengine passes over the others in silence, or fails late."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from mmaction import registry
from mmengine import Config, Registry
from mmengine.runner import LogProcessor
from torch.utils.data import DataLoader

from mmreswvl.engine import signatures as kinds
from mmreswvl.engine.signatures import ANYTHING, DICT, FLAG, PARTS, PATH, Kind, check_values
from mmreswvl.errors import suggestion
from mmreswvl.models.encoders import adapter_for
from mmreswvl.models.encoders.from_timm import TimmAdapter
from mmreswvl.models.encoders.from_torchvision import TorchvisionAdapter

SPLITS = ("train", "val", "test")
DATA_KEYS = {
    "dataset": DICT,
    "data_root": PATH.or_none(),
    "cache_dir": PATH,
    "splits": DICT,
    "sample_rate": kinds.NUMBER,
    "field_of_view": DICT.or_none(),
}
RUN_KEYS = {
    "work_dir": PATH,
    "resume": FLAG,
    "overwrite": FLAG,
    "launcher": kinds.one_of("none", "pytorch", "slurm", "mpi"),
    "runner_type": kinds.TEXT,
    "recipe_name": kinds.TEXT,
    "flip_is_harmless": FLAG,
}
STAGE_KEYS = {
    **dict.fromkeys(["model", "train_dataloader", "train_cfg", "optim_wrapper"], DICT),
    **dict.fromkeys(["test_dataloader", "test_cfg", "default_hooks", "env_cfg"], DICT),
    **dict.fromkeys(["val_dataloader", "val_cfg", "randomness", "auto_scale_lr"], DICT.or_none()),
    **dict.fromkeys(["log_processor", "visualizer", "model_wrapper_cfg"], DICT.or_none()),
    **dict.fromkeys(["param_scheduler", "val_evaluator", "custom_hooks"], PARTS.or_none()),
    **dict.fromkeys(["test_evaluator", "test_pipeline"], PARTS),
    **dict.fromkeys(["custom_imports", "default_scope", "log_level", "sync_bn"], ANYTHING),
    **dict.fromkeys(["activation_checkpointing", "efficient_conv_bn_eval"], ANYTHING),
    "compile": Kind("True, False or a dict", lambda value: FLAG.fits(value) or DICT.fits(value)),
    "find_unused_parameters": FLAG,
    "load_from": PATH.or_none(),
}
STAGE1_KEYS = {**STAGE_KEYS, "token_cache": DICT.or_none(), "cuda_graphs": FLAG}
TWO_STAGE_KEYS = {
    "stage1": DICT.or_none(),
    "folds": Kind("2 or more", lambda value: kinds.WHOLE.fits(value) and value > 1).or_none(),
    "reversed_head": FLAG,
    "features_dir": PATH.or_none(),
    "start_from": PATH.or_none(),
}

_PLAIN_DICTS: dict[str, Mapping[str, Kind]] = {
    "splits": dict.fromkeys(SPLITS, ANYTHING),
    "field_of_view": {"crop": FLAG, "blank": kinds.LIST},
    "randomness": {"seed": kinds.WHOLE.or_none(), "diff_rank_seed": FLAG, "deterministic": FLAG},
    "auto_scale_lr": {"enable": FLAG, "base_batch_size": kinds.COUNT},
    "env_cfg": {
        "cudnn_benchmark": FLAG,
        "mp_cfg": DICT,
        "dist_cfg": DICT,
        "resource_limit": kinds.COUNT,
    },
    "token_cache": {
        "when": kinds.one_of("cpu", "always", "never"),
        "max_frames": kinds.COUNT,
        "patch_share": kinds.SHARE,
        "frames_per_video": kinds.COUNT.or_none(),
    },
}
# For each key that holds parts: their registry, the type that mmengine assumes, and the keys that
# it takes for itself.
_PARTS: dict[str, tuple[Registry, str | None, tuple[str, ...]]] = {
    **dict.fromkeys(["model", "cls_head", "loss_cls", "backbone"], (registry.MODELS, None, ())),
    **dict.fromkeys(["val_evaluator", "test_evaluator"], (registry.METRICS, None, ())),
    **dict.fromkeys(["pipeline", "test_pipeline"], (registry.TRANSFORMS, None, ())),
    "data_preprocessor": (registry.MODELS, "FramePreprocessor", ()),
    "dataset": (registry.DATASETS, None, ()),
    "sampler": (registry.DATA_SAMPLERS, None, ()),
    "train_cfg": (registry.LOOPS, "EpochBasedTrainLoop", ("by_epoch",)),
    "val_cfg": (registry.LOOPS, "ValLoop", ()),
    "test_cfg": (registry.LOOPS, "TestLoop", ()),
    "optim_wrapper": (registry.OPTIM_WRAPPERS, "OptimWrapper", ("constructor", "paramwise_cfg")),
    "optimizer": (registry.OPTIMIZERS, None, ()),
    "param_scheduler": (registry.PARAM_SCHEDULERS, None, ("convert_to_iter_based",)),
    "custom_hooks": (registry.HOOKS, None, ("priority",)),
    "visualizer": (registry.VISUALIZERS, "Visualizer", ()),
    "vis_backends": (registry.VISBACKENDS, None, ("name",)),
}
_LOADER_DATASET = {
    **dict.fromkeys(["split", "unit", "pipeline", "indices"], ANYTHING),
    **dict.fromkeys(["test_mode", "serialize_data"], FLAG),
}
# Names that people try at the top level, and where they belong.
_HOMES = {
    "max_epochs": "train_cfg.max_epochs",
    "epochs": "train_cfg.max_epochs",
    "lr": "optim_wrapper.optimizer.lr",
    "weight_decay": "optim_wrapper.optimizer.weight_decay",
    "batch_size": "train_dataloader.batch_size",
    "num_workers": "train_dataloader.num_workers",
    "seed": "randomness.seed",
    "exclude": "dataset.annotations.exclude",
    "crop": "field_of_view.crop",
    "blank": "field_of_view.blank",
    "fps": "sample_rate",
    "cuda_graphs": "stage1.cuda_graphs",
    "backbone": "model.backbone",
    "train_pipeline": "train_dataloader.dataset.pipeline",
    "feature_pipeline": "train_dataloader.dataset.pipeline",
    "vis_backends": "visualizer.vis_backends",
}
_SHIPPED_VARIABLES = ("train_pipeline", "feature_pipeline", "vis_backends")


def check_variables(written: Config, known: Collection[str]) -> Iterator[str]:
    """A file may have variables of its own. One that it never uses, and that looks like a setting,
    is a slip."""
    code = re.sub(r"#.*", "", written.text or "")
    for name in written:
        if name in known or name in ("recipe", *_SHIPPED_VARIABLES):
            continue
        is_used = re.search(rf"(?<![\w\"'/]){re.escape(name)}\b(?!\s*=[^=])", code)
        if not is_used and (name in _HOMES or difflib.get_close_matches(name, known, cutoff=0.85)):
            yield f"{written.filename}: {name} is not a setting{_advice(name, known)}"


def check_options(keys: Collection[str], known: Collection[str], prefix: str = "") -> Iterator[str]:
    """Unlike a file, options must name settings: its variables have been used by now."""
    for key in keys:
        name, dot, rest = key.partition(".")
        if name not in known:
            yield f"{prefix}{key} is not a setting{_advice(name, known, prefix, dot + rest)}"


def _advice(name: str, known: Collection[str], prefix: str = "", rest: str = "") -> str:
    close = [_HOMES[name]] if name in _HOMES else difflib.get_close_matches(name, known, 1, 0.7)
    if not close:
        return "; docs/training.md lists the settings"
    key = f"{close[0]}{rest}"
    if "stage1" in known and key.startswith(("train_", "optim_")):
        return f"; did you mean {key}, or stage1.{key}?"
    return f"; did you mean {prefix}{key}?"


def check_settings(cfg: Config, known: Mapping[str, Kind], path: str = "") -> Iterator[str]:
    """Check the known keys, down to the arguments of each part."""
    settings = {key: value for key, value in cfg.items() if key in known}
    yield from check_values(path, settings, known)
    for key, value in settings.items():
        if known[key].fits(value):
            yield from _check(key, f"{path}.{key}" if path else key, value)


def _check(key: str, path: str, value: Any) -> Iterator[str]:
    if value is None:
        return
    if key in _PLAIN_DICTS:
        yield from check_values(path, value, _PLAIN_DICTS[key])
    elif key == "default_hooks":
        for name, hook in value.items():
            yield from _check("custom_hooks", f"{path}.{name}", hook)
    elif key == "log_processor":
        yield from kinds.check_call(path, value, LogProcessor)
    elif key in [f"{split}_dataloader" for split in SPLITS]:
        yield from kinds.check_call(path, value, DataLoader, ["num_batch_per_epoch"])
        yield from _check_inside(path, value)
    elif key in _PARTS and isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _check(key, f"{path}.{index}", item)
    elif key in _PARTS and not isinstance(value, Mapping):
        yield f"{path} is {value!r}, but must be a dict; to name a part, set {path}.type"
    elif key == "dataset" and "dataloader" in path and "type" not in value:
        yield from check_values(path, value, _LOADER_DATASET)
        yield from _check_inside(path, value)
    elif key in _PARTS:
        yield from _check_part(key, path, value)


def _check_part(key: str, path: str, part: Mapping[str, Any]) -> Iterator[str]:
    parts, usual_type, extra = _PARTS[key]
    name = part.get("type", usual_type)
    if name is None:
        yield f"{path} is not a part that the config has, and names no type"
        return
    if key == "backbone" and isinstance(adapter_for(part), TimmAdapter | TorchvisionAdapter):
        return  # These libraries take any keyword, so their adapters check when they build.
    constructor = parts.get(name) if isinstance(name, str) else name
    if not callable(constructor):
        advice = suggestion(str(name), [*parts.module_dict, *parts.root.module_dict])
        yield f"{path}.type: there is no {name!r}{advice}"
        return
    yield from kinds.check_call(path, part, constructor, ["_scope_", *extra])
    yield from _check_inside(path, part)


def _check_inside(path: str, part: Mapping[str, Any]) -> Iterator[str]:
    for key in part.keys() & _PARTS.keys():
        yield from _check(key, f"{path}.{key}", part[key])
