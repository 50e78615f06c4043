"""Reading weights, such that a wrong file is an error. mmengine would warn and go on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.runner.checkpoint import CheckpointLoader
from torch import Tensor, nn

from mmreswvl.errors import InputError

_WEIGHT_SOURCES = {
    "cache_dir",
    "checkpoint_path",
    "init_cfg",
    "pretrained",
    "pretrained_cfg",
    "pretrained_cfg_overlay",
    "weights",
}


def without_weight_sources(backbone: Mapping[str, Any]) -> dict[str, Any]:
    """Return a backbone's config without the keys that name files or start downloads."""
    return {key: value for key, value in backbone.items() if key not in _WEIGHT_SOURCES}


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Load a checkpoint with torch's safe loader."""
    if not Path(path).expanduser().is_file():
        raise InputError(f"{path}: no such file")
    try:
        checkpoint = CheckpointLoader.load_checkpoint(str(path), "cpu", logger="silent")
    except Exception as error:  # Unpickling a damaged file can raise nearly anything.
        raise InputError(
            f"{path}: not a readable checkpoint. It is cut off, damaged, another kind of file, "
            "or holds objects that are unsafe to load."
        ) from error
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get("state_dict"), dict):
        raise InputError(f"{path}: not a checkpoint of mmreswvl or MMAction2 (no state_dict)")
    return checkpoint


def require_match(module: nn.Module, weights: Mapping[str, Tensor], source: str | Path) -> None:
    """Raise unless `weights` holds the tensors of `module`, all of them and no others."""

    def shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
        return {k: tuple(v.shape) for k, v in tensors.items() if "num_batches_tracked" not in k}

    wanted, found = shapes(module.state_dict()), shapes(weights)
    faults = {
        "missing": [key for key in wanted if key not in found],
        "unexpected": [key for key in found if key not in wanted],
        "of another shape": [
            f"{key}, {found[key]} for {shape}"
            for key, shape in wanted.items()
            if found.get(key, shape) != shape
        ],
    }
    causes = [f"{len(keys)} {fault} (such as {keys[0]})" for fault, keys in faults.items() if keys]
    if causes:
        raise InputError(
            f"{source} is of another stage or architecture than the config's "
            f"{type(module).__name__}. Tensors: {'; '.join(causes)}."
        )


def load_strictly(module: nn.Module, weights: Mapping[str, Tensor], source: str | Path) -> None:
    require_match(module, weights, source)
    module.load_state_dict(weights, strict=False)


def refuse_other_weights(
    module: nn.Module, weights: Mapping[str, Tensor], prefix: str, *_: object
) -> None:
    """A pre-hook of `load_state_dict` that makes even mmengine's loading strict."""
    own = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
    require_match(module, own, "the checkpoint")
