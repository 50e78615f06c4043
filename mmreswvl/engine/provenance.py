"""What a stage is trained from, as digests that its checkpoints keep."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import get_world_size

from mmreswvl.datasets.videos import LabelledVideo
from mmreswvl.files import digest

Provenance = dict[str, str]
"""By the name under which a change is reported."""

APPROVALS = "the approved labels"
STARTING_WEIGHTS = "the starting weights"
# These change how quickly or how verbosely a stage runs, but not its result.
_LOADER_SPEED = ("num_workers", "pin_memory", "persistent_workers", "prefetch_factor", "timeout")
_ONLOOKING_HOOKS = ("logger", "timer", "checkpoint", "visualization")


def provenance(
    cfg: Config, videos: Mapping[str, Sequence[LabelledVideo]], encoder: str, approvals: str
) -> Provenance:
    """Digest all that a stage's result depends on, except for its seed and number of epochs."""
    settings = cfg.to_dict()
    loader = _without(settings["train_dataloader"], *_LOADER_SPEED)
    loader["batch_size"] = loader.get("batch_size", 1) * get_world_size()
    hooks = settings["default_hooks"]
    model = settings["model"]
    model["cls_head"].pop("in_channels", None)  # It follows from the encoder.
    parts = {
        "the videos": {split: [v.content for v in listed] for split, listed in videos.items()},
        "the labels": {split: [v.labels.tolist() for v in vs] for split, vs in videos.items()},
        "the model": [model, settings.get("sync_bn")],
        "the encoder": [encoder, file_digest(model.get("backbone", {}).get("pretrained"))],
        STARTING_WEIGHTS: file_digest(settings.get("load_from")),
        "the optimiser": [settings["optim_wrapper"], settings.get("auto_scale_lr")],
        "the batches": [_without(loader, "dataset"), settings.get("token_cache")],
        "the augmentation": loader["dataset"],
        "the schedule": [
            settings.get("param_scheduler"),
            _without(settings["train_cfg"], "max_epochs"),
        ],
        "the validation": [
            settings.get("val_evaluator"),
            (settings.get("val_dataloader") or {}).get("dataset"),
            (hooks.get("checkpoint") or {}).get("save_best"),
        ],
        "the hooks": [settings.get("custom_hooks"), _without(hooks, *_ONLOOKING_HOOKS)],
        "the seed of each rank": bool((settings.get("randomness") or {}).get("diff_rank_seed")),
    }
    return {name: digest(part) for name, part in parts.items()} | {APPROVALS: approvals}


def changes(recorded: Provenance, wanted: Provenance) -> list[str]:
    """What differs between a checkpoint and the stage that is about to run."""
    # Release 0.1 digested only the labels as we do. The weights' shapes are checked on loading.
    compared = wanted.keys() - {APPROVALS} if is_complete(recorded) else {"the labels"}
    return [name for name in wanted if name in compared and recorded.get(name) != wanted[name]]


def is_a_new_round(recorded: Provenance, wanted: Provenance) -> bool:
    """Whether cases were approved since, and nothing changed but what follows from that."""
    changed = set(changes(recorded, wanted))
    was_approved = recorded.get(APPROVALS, "") != wanted[APPROVALS]
    return was_approved and bool(changed) and changed <= {"the videos", "the labels", "the encoder"}


def is_complete(recorded: Provenance) -> bool:
    return "the schedule" in recorded


def file_digest(name: object) -> str:
    """A digest of the file that a setting names; empty if it names none."""
    path = Path(str(name)).expanduser()
    return hashlib.sha256(path.read_bytes()).hexdigest() if name and path.is_file() else ""


def _without(values: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}
