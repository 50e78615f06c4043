"""Finding and loading configs, and telling what was set after a file was read."""

import copy
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine import Config

from mmreswvl.errors import InputError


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


def read_config(path: str | Path) -> Config:
    """Run a config file and its bases."""
    try:
        return Config.fromfile(path)
    except Exception as error:  # A config is a program, and may raise anything.
        cause = traceback.format_exception_only(error.__cause__ or error)[-1].strip()
        raise InputError(f"{path}: not a valid config: {cause}") from error


def load_config(name: str | Path, options: Mapping[str, Any] | None = None) -> Config:
    """Read a config, fill it in from its recipe, and apply options with dotted keys."""
    cfg, options = read_config(find_config(name)), dict(options or {})
    if "recipe" in options:
        cfg.recipe = options.pop("recipe")
    return with_options(with_recipe(cfg), options)


def copy_of(cfg: Config) -> Config:
    # mmengine turns a config into text for every checkpoint, and yapf is slow at that.
    return Config(copy.deepcopy(cfg.to_dict()), filename=cfg.filename, format_python_code=False)


def with_options(cfg: Config, options: Mapping[str, Any]) -> Config:
    """Return a copy with these values, whose keys may be dotted."""
    cfg = copy_of(cfg)
    for key, value in options.items():
        if any(key.startswith(f"{other}.") and options[other] is None for other in options):
            continue  # That whole part is switched off.
        try:
            cfg.merge_from_dict({key: copy.deepcopy(value)})
        except (KeyError, TypeError) as error:
            cause = "the config has something else than a dict or that item in its place"
            raise InputError(f"{key} cannot be set: {cause}") from error
    return cfg


def with_recipe(cfg: Config) -> Config:
    """Return a copy in which the shipped config named by `recipe` fills in what `cfg` leaves out.

    This stands in for `_base_`, which cannot name a config of an installed plugin.
    """
    values = cfg.to_dict()
    recipe = values.pop("recipe", None)
    if recipe is None:
        return copy_of(cfg)
    if "recipe_name" in values:
        raise InputError(
            f"recipe={recipe} has no effect, as this config is built on {cfg.recipe_name} already; "
            f"name another config, such as {recipe}_cholec80"
        )
    if not isinstance(recipe, str):
        raise InputError(f"recipe is {recipe!r}, but must be the name of a config")
    return with_options(Config(load_config(recipe).to_dict(), filename=cfg.filename), values)


def switch_off_validation(cfg: Config) -> None:
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None


def switch_on_amp(cfg: Config) -> None:
    cfg.optim_wrapper.type = "AmpOptimWrapper"
    cfg.optim_wrapper.setdefault("loss_scale", "dynamic")


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key with its value. A list of dicts counts as a dict with numbers for keys."""
    if isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping) and value:
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}" if path else str(key))
    else:
        yield path, value


def as_written(cfg: Config) -> Config:
    """The config's file as it stands. MMAction2's scripts leave no other trace of their options."""
    if cfg.filename and Path(cfg.filename).is_file():
        return read_config(cfg.filename)
    return cfg


def overridden_keys(cfg: Config, written: Config) -> list[str]:
    """The dotted keys whose values are neither the file's nor its recipe's."""
    from_file = dict(leaves(with_recipe(written).to_dict()))
    if "recipe" in written and cfg.get("recipe_name") != from_file.get("recipe_name"):
        other = with_options(written, {"recipe": cfg.get("recipe_name")})
        from_file = dict(leaves(with_recipe(other).to_dict()))
    now = leaves(cfg.to_dict())
    return [key for key, value in now if key not in from_file or from_file[key] != value]
