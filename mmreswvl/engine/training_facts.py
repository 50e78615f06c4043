"""What scores.json holds under `training`, for a run and for a checkpoint that is tested later."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from mmreswvl.engine import records
from mmreswvl.engine.checkpoints import BEST, LAST
from mmreswvl.engine.history import STAGE_TITLES, training_record
from mmreswvl.engine.plan import Plan
from mmreswvl.errors import InputError
from mmreswvl.models.model_file import ModelFile
from mmreswvl.models.weights import read_checkpoint


def of_run(plan: Plan, cases: Mapping[str, Sequence[str]], folds: int = 0) -> dict[str, Any]:
    """The record of what this plan has trained in its work_dir."""
    stages = {name for name in STAGE_TITLES if getattr(plan, name) is not None}
    if plan.path("stage1.checkpoint"):
        stages.discard("stage1")
    recipe = plan.cfg.get("recipe_name")
    return training_record(plan.work_dir, recipe, cases, stages=stages, folds=folds)


def of_checkpoint(
    source: Path,
    checkpoint: Mapping[str, str],
    tested: Mapping[str, Sequence[str]],
    stored: ModelFile | None = None,
) -> dict[str, Any] | None:
    """The record of `source`, if its folder still shows it, with the cases `tested` now."""
    recorded = records.read_json(source.with_name(records.SCORES))
    training = recorded.get("training") if recorded.get("checkpoint") == checkpoint else None
    if not training and stored and _was_trained_in(source.parent, stored):
        training = recorded.get("training")  # Scores of folds name no checkpoint.
        training = training or training_record(source.parent, stored.card.get("recipe"), {})
    return training and {**training, "cases": {**training["cases"], **tested}}


def _was_trained_in(folder: Path, stored: ModelFile) -> bool:
    """Whether the model's head is that of a checkpoint here, but for its later calibration."""
    for name in (BEST, LAST):
        try:
            weights = read_checkpoint(folder / "stage2" / name)["state_dict"]
        except InputError:
            continue
        weights.pop("cls_head.temperature", None)
        final = stored.state_dict
        if all(key in final and torch.equal(final[key], weights[key]) for key in weights):
            return True
    return False
