"""Finding configs, and turning one headline config into a flat config for each stage."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config

from mmreswvl.errors import InputError

DATA_KEYS = ("data_root", "cache_dir", "splits")
_KEYS_OF_BOTH_STAGES = (
    *DATA_KEYS,
    "dataset",
    "env_cfg",
    "launcher",
    "log_level",
    "randomness",
    "sync_bn",
    "visualizer",
)
ENCODER_KEYS = ("backbone", "data_preprocessor")


def shipped_configs() -> dict[str, Path]:
    """Map bare names to the package's configs: copied into an install, beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / ".mim" / "configs"
    folder = folder if folder.is_dir() else package.parent / "configs"
    return {path.stem: path for path in folder.rglob("*.py") if "_base_" not in path.parts[-3:]}


def find_config(name: str | Path, beside: Path = Path()) -> Path:
    """Resolve a file, or the bare name of a shipped config."""
    for path in (beside / Path(name).expanduser(), Path(name)):
        if path.is_file():
            return path
    shipped = shipped_configs()
    bare = str(name).removesuffix(".py")
    if bare not in shipped:
        headline = sorted(key for key, path in shipped.items() if path.parent.name == "configs")
        raise InputError(f"{name}: no such file. The shipped configs are {', '.join(headline)}.")
    return shipped[bare]


def load_config(name: str | Path) -> Config:
    path = find_config(name)
    try:
        return with_recipe(Config.fromfile(path))
    except (SyntaxError, NameError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a valid config: {error}") from error


def with_recipe(cfg: Config) -> Config:
    """Return a copy in which the shipped config named by `recipe` fills in what `cfg` leaves out.

    This stands in for `_base_`, which cannot name a config of an installed plugin.
    """
    own = copy.deepcopy(cfg.to_dict())
    recipe = own.pop("recipe", None)
    if recipe is None:
        return Config(own, filename=cfg.filename)
    merged = Config(load_config(recipe).to_dict(), filename=cfg.filename)
    merged.merge_from_dict(own)
    return merged


def switch_off_validation(cfg: Config) -> None:
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None


def switch_on_amp(cfg: Config) -> None:
    cfg.optim_wrapper.type = "AmpOptimWrapper"
    cfg.optim_wrapper.setdefault("loss_scale", "dynamic")


def stage1_config(headline: Config) -> Config:
    """Build stage 1's config: its own file, then what the headline says once, then `stage1.*`."""
    overrides = copy.deepcopy(dict(headline.stage1))
    overrides.pop("checkpoint", None)
    name = overrides.pop("config", None)
    if name is None:
        raise InputError("stage1.config is not set; a recipe with a frozen encoder has no stage 1")
    if shared := [key for key in (*DATA_KEYS, "dataset") if key in overrides]:
        raise InputError(f"both stages use the same data: say {shared[0]}, not stage1.{shared[0]}")
    cfg = load_config(find_config(name, Path(headline.filename or "").parent))
    cfg.update(
        {key: copy.deepcopy(headline[key]) for key in _KEYS_OF_BOTH_STAGES if key in headline}
    )
    if name in shipped_configs():  # A user's own file keeps the encoder that it names.
        for key in ENCODER_KEYS:
            cfg.model[key] = copy.deepcopy(headline.model[key])

    # The flags of MMAction2's train script leave only these traces, and only in the headline.
    if headline.optim_wrapper.get("type") == "AmpOptimWrapper":
        switch_on_amp(cfg)
    if headline.get("auto_scale_lr", {}).get("enable"):
        cfg.auto_scale_lr.enable = True
    cfg.merge_from_dict(overrides)
    if headline.get("val_cfg") is None:
        switch_off_validation(cfg)
    return cfg


def dataset_config(cfg: Config) -> dict[str, Any]:
    """Gather what a config says once about its data."""
    return {**cfg.dataset, **{key: cfg[key] for key in DATA_KEYS if key in cfg}}


def loader_datasets(cfg: Config) -> list[Any]:
    """Return the dataset configs that name a split, and so take the rest from `dataset_config`."""
    loaders: list[Mapping[str, Any] | None] = [
        cfg.get(f"{split}_dataloader") for split in ("train", "val", "test")
    ]
    return [loader["dataset"] for loader in loaders if loader and "split" in loader["dataset"]]
