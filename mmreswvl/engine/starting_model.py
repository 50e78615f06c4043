"""A finished model in a run: its architecture for `test`, and its weights for `train --from`."""

from collections.abc import Mapping
from typing import Any

from mmaction.registry import MODELS
from mmengine import Config
from torch import Tensor, nn

from mmreswvl.engine import configs
from mmreswvl.engine.plan import ENCODER_KEYS
from mmreswvl.engine.signatures import parameters
from mmreswvl.errors import InputError
from mmreswvl.models import TemporalHead
from mmreswvl.models.encoders import adapter_for
from mmreswvl.models.model_file import ModelFile
from mmreswvl.models.weights import with_prefix


def with_architecture(cfg: Config, stored: ModelFile) -> Config:
    """Return the config with the model's encoder and head in place of its own."""
    cfg = configs.with_recipe(cfg)
    _require_agreement(cfg, {"model": stored.architecture})
    head = dict(stored.architecture["cls_head"])
    del head["num_classes"]  # That follows from the data.
    if "loss_cls" in cfg.model.cls_head:
        head["loss_cls"] = cfg.model.cls_head.loss_cls
    encoder = {}
    if cfg.get("features_dir") is None:
        if "backbone" not in stored.architecture:
            raise InputError("this model was trained on a features_dir, and needs one again")
        encoder = {k: v for k, v in stored.architecture.items() if k in ENCODER_KEYS}
        encoder["backbone"] = adapter_for(encoder["backbone"]).without_weights()
    cfg.model = {"type": cfg.model.type, "cls_head": head, **encoder}
    return cfg


def for_testing(cfg: Config, stored: ModelFile) -> Config:
    """Return the config with all that the model file says about itself, and no stage 1."""
    cfg = configs.with_recipe(cfg)
    _require_agreement(cfg, {"sample_rate": stored.fps, "field_of_view": {"crop": stored.crop}})
    blank = [list(area) for area in (cfg.get("field_of_view") or {}).get("blank", [])]
    cfg = with_architecture(cfg, stored)
    cfg.update(sample_rate=stored.fps, stage1=None, start_from=None)
    if cfg.get("features_dir") is None:  # An area that is hidden now must reach no cache.
        blank = [*stored.blank, *(area for area in blank if area not in stored.blank)]
        cfg.field_of_view = {"crop": stored.crop, "blank": blank}
    return cfg


def _require_agreement(cfg: Config, stored: Mapping[str, Any]) -> None:
    """A model file has the last word on itself, so options may only agree with it."""
    given, held = dict(configs.leaves(cfg.to_dict())), dict(configs.leaves(stored))
    if head := stored.get("model", {}).get("cls_head"):
        named, _ = parameters(MODELS.get(head["type"]))
        defaults = {name: p.default for name, p in named.items() if name != "loss_cls"}
        held = dict(configs.leaves(defaults, "model.cls_head")) | held
    for key in configs.overridden_keys(cfg, configs.as_written(cfg)):
        if key in held and given[key] != held[key]:
            raise InputError(
                f"{key} is {given[key]!r}, but the model file brings its own architecture, where "
                f"it is {held[key]!r}; leave the option out"
            )


def load_classifier(head: nn.Module, stored: ModelFile, phases: list[str]) -> None:
    """Give a linear head the rows of those phases that the model knows by name."""
    if stored.frame_classifier is None or not isinstance(getattr(head, "fc_cls", None), nn.Linear):
        return
    for name, tensor in head.get_submodule("fc_cls").state_dict().items():
        for row, phase in enumerate(phases):
            if phase in stored.phases:
                tensor[row] = stored.frame_classifier[name][stored.phases.index(phase)]


def load_head(head: TemporalHead, stored: ModelFile, phases: list[str], is_reversed: bool) -> None:
    """Give a head the model's weights. With other phases, the layers that count them start anew."""
    weights: dict[str, Tensor] = with_prefix(stored.state_dict, "cls_head.")
    if is_reversed:
        weights = dict(stored.reversed_head or {})
    weights.pop("temperature", None)
    settings = stored.architecture["cls_head"]
    if settings["in_channels"] != head.in_channels:
        raise InputError(
            f"the starting model takes features of width {settings['in_channels']}, "
            f"not {head.in_channels}"
        )
    if phases != stored.phases:
        other = MODELS.build({**settings, "num_classes": len(stored.phases) + 1}).state_dict()
        weights = {key: value for key, value in weights.items() if value.shape == other[key].shape}
    head.load_state_dict(weights, strict=False)
