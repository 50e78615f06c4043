"""Reading weights, such that a wrong file is an error. mmengine would warn and go on."""

import hashlib
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmreswvl.errors import InputError
from mmreswvl.safe_loading import load_safely

# Older files lack these, and the modules fill them in.
_OPTIONAL = ("num_batches_tracked", "cls_head.temperature")


def read_checkpoint(path: str | Path, lazily: bool = False) -> dict[str, Any]:
    """Load a checkpoint with torch's safe loader; if `lazily`, each tensor only once it is used."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{path}: no such file")
    try:
        checkpoint = load_safely(file, mmap=lazily and zipfile.is_zipfile(file))
    except Exception as error:  # Unpickling a damaged file can raise nearly anything.
        raise InputError(
            f"{path}: not a readable checkpoint. It is cut off, damaged, another kind of file, "
            "or holds objects that are unsafe to load."
        ) from error
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get("state_dict"), dict):
        raise InputError(f"{path}: not a checkpoint of mmreswvl or MMAction2 (no state_dict)")
    return checkpoint


def weights_digest(weights: Mapping[str, Tensor]) -> str:
    """A short name for these very values."""
    digest = hashlib.sha256()
    for tensor in weights.values():
        digest.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()[:20]


def with_prefix(weights: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors of one part, under the names that the part itself gives them."""
    return {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}


def require_match(module: nn.Module, weights: Mapping[str, Tensor], source: str | Path) -> None:
    """Raise unless `weights` holds the tensors of `module`, all of them and no others."""

    def shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
        return {k: tuple(v.shape) for k, v in tensors.items() if not k.endswith(_OPTIONAL)}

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
    require_match(module, with_prefix(weights, prefix), "the checkpoint")
