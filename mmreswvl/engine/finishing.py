"""From a fit to a model file. All that is tuned here is tuned on cases that the fit never saw."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from mmreswvl import __version__
from mmreswvl.datasets.videos import EncodedVideo, LabelledVideo
from mmreswvl.engine.fitting import Fit
from mmreswvl.engine.outputs import OFFLINE
from mmreswvl.engine.plan import Plan
from mmreswvl.inference.calibration import fit_temperature
from mmreswvl.inference.familiarity import Familiarity
from mmreswvl.inference.prior import WorkflowPrior
from mmreswvl.inference.readout import Guess, Readout
from mmreswvl.models.model_file import ModelFile

MAX_FAMILIAR_STEPS = 30_000


def tune(
    plan: Plan, train: Sequence[LabelledVideo], held_out: Sequence[Guess]
) -> tuple[float, Readout]:
    """The head's temperature, and the readout for the probabilities that it gives."""
    labels = [guess.labels for guess in held_out]
    temperature = fit_temperature([guess.online for guess in held_out], labels)
    prior = WorkflowPrior.fit([v.labels for v in train], len(plan.phases), plan.view.sample_rate)
    return temperature, Readout.tune(prior, [guess.softened(temperature) for guess in held_out])


def finish(
    plan: Plan,
    fit: Fit,
    held_out: Sequence[Guess],
    patients: Sequence[Sequence[int]],
    start_from: ModelFile | None,
) -> ModelFile:
    """Tune the fit and pack it. `patients` groups the positions of its training videos."""
    train = fit.videos["train"]
    temperature, readout = tune(plan, train, held_out)
    weights = fit.heads.online.state_dict(prefix="cls_head.")
    weights["cls_head.temperature"] = torch.tensor(float(temperature))
    head = {**plan.cfg.model.cls_head.to_dict(), "in_channels": train[0].width}
    for training_only in ("loss_cls", "init_cfg"):
        head.pop(training_only, None)

    architecture, familiarity, source = {"cls_head": head}, None, "given features"
    if fit.features is not None:
        encoder = fit.features.encoder
        architecture = {**encoder.architecture(), **architecture}
        weights = {**encoder.state_dict(prefix="encoder."), **weights}
        source = encoder.adapter.source()
        if plan.stage1 is None or encoder.tuned_blocks:
            familiarity = _familiarity(train, patients)
    if start_from is not None:
        source = start_from.card.get("encoder", "that of the starting model")

    prior, rest_of_readout = readout.to_dicts()
    twin = fit.heads.reversed
    return ModelFile(
        phases=plan.phases,
        architecture=_plain(architecture),
        state_dict={name: tensor.cpu() for name, tensor in weights.items()},
        frame_classifier=fit.heads.frame_classifier,
        prior=prior,
        fps=plan.view.sample_rate,
        crop=plan.view.crop,
        blank=[list(area) for area in plan.view.blank],
        reversed_head=None if twin is None else dict(twin.state_dict()),
        readout=rest_of_readout,
        familiarity=None if familiarity is None else vars(familiarity),
        int8_weights=fit.int8_weights,
        card={
            "version": __version__,
            "recipe": plan.cfg.get("recipe_name"),
            "encoder": source,
            "started_from_a_model": start_from is not None,
            "cases": len(train),
            "labelled_s": round(sum((v.labels >= 0).sum() for v in train) / plan.view.sample_rate),
            "tuned_on_cases": len(held_out),
            "held_out": None,
        },
    )


def held_out_summary(how: str, record: Mapping[str, Any]) -> dict[str, Any]:
    """What a model's card keeps of a scores.json: figures, and no name."""

    def figures(scores: Mapping[str, Any]) -> dict[str, float | None]:
        return {
            "accuracy": scores["accuracy"]["mean"],
            "accuracy_std": scores["accuracy"]["std_over_videos"],
            "jaccard": scores["absent_phases_skipped"]["jaccard"]["mean"],
            "confidence": scores["mean_confidence"],
        }

    forms = {"online": record, "online_prior": record["online_prior"], "offline": record[OFFLINE]}
    summary = {name: figures(scores) for name, scores in forms.items()}
    counts = {"cases": len(record["videos"])}
    counts["began_as_predictions"] = len(record["began_as_predictions"])
    return _plain({"how": how, **counts, **summary})


def _familiarity(
    videos: Sequence[EncodedVideo], patients: Sequence[Sequence[int]]
) -> Familiarity | None:
    stride = sum(len(video.labels) for video in videos) // MAX_FAMILIAR_STEPS + 1

    def labelled(video: EncodedVideo) -> np.ndarray:
        return video.untuned_features()[video.labels >= 0][::stride]

    rows = [np.concatenate([labelled(videos[index]) for index in group]) for group in patients]
    return Familiarity.fit(list(map(torch.from_numpy, rows)))


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value))
