"""What a model is, and how it was made and scored, as text."""

from collections.abc import Iterator, Mapping
from typing import Any

from mmreswvl.inference.precisions import Trials, has_passed
from mmreswvl.models.model_file import ModelFile
from mmreswvl.reports.formats import one_line
from mmreswvl.reports.tables import count_of

_FORMS = {"online": "online", "online_prior": "online with --prior", "offline": "--offline"}


def describe_model(stored: ModelFile) -> str:
    return "\n".join(f"{title:<16}{one_line(text)}" for title, text in _lines(stored))


def _lines(stored: ModelFile) -> Iterator[tuple[str, str]]:
    card, architecture = stored.card, stored.architecture
    yield "Phases", ", ".join(stored.phases)
    yield "Sample rate", f"{stored.fps:g} a second"
    view = "cropped to the endoscope's picture" if stored.crop else "the whole frame"
    yield "Field of view", f"{view}; blanked: {stored.blank}" if stored.blank else view
    encoder = card.get("encoder") or architecture["backbone"]["type"]
    if blocks := architecture.get("tuned_blocks"):
        encoder += f"; tuned in its last {blocks} blocks" if stored.frame_classifier else ""
    yield "Encoder", encoder
    head = architecture["cls_head"]
    twin = ", and one that reads backwards for --offline" if stored.reversed_head else ""
    yield "Temporal head", f"{head['type']} on {head['in_channels']} features{twin}"
    yield "Unfamiliar", "such video is flagged" if stored.familiarity else "is not checked"
    yield "Precision", _precisions(stored.precision_trials)
    if not card:
        yield "Made by", "mmreswvl 0.1, whose format 1 holds no recipe, cases or scores"
        return
    origin = ", starting from a finished model" if card["started_from_a_model"] else ""
    yield "Made by", f"mmreswvl {card['version']}, recipe {card['recipe'] or 'its own'}{origin}"
    yield "Trained on", f"{count_of(card['cases'], 'case')}, {card['labelled_s']} labelled seconds"
    tuned = card["tuned_on_cases"]
    yield (
        "Confidence",
        f"calibrated on {count_of(tuned, 'held-out case')}" if tuned else "not calibrated",
    )
    if held_out := card["held_out"]:
        yield (
            "Scored on",
            f"{count_of(held_out['cases'], 'unseen case')}, from {held_out['how']}; in percent:",
        )
        for key, form in _FORMS.items():
            yield "", f"{form}: {_figures(held_out[key])}"
        if assisted := held_out["began_as_predictions"]:
            yield "", f"The labels of {assisted} of them began as predictions, which raises them."
    else:
        yield "Scored on", "no case that it had not seen"


def _precisions(trials: Trials) -> str:
    verdicts = []
    for precision, (agreed, steps) in trials.items():
        use = "by default" if has_passed(trials, precision) else "only if asked"
        verdicts.append(f"{precision} {use}: float32's phase on {agreed} of {steps} unseen steps")
    return "; ".join(verdicts) or "float32; no quicker one was tried on held-out video"


def _figures(figures: Mapping[str, Any]) -> str:
    spread = "" if figures["accuracy_std"] is None else f" ± {figures['accuracy_std']:.1f}"
    return (
        f"accuracy {figures['accuracy']:.1f}{spread}, Jaccard {figures['jaccard']:.1f}, "
        f"mean confidence {figures['confidence']:.1f}"
    )
