"""The config and the picture that `init` leaves."""

import itertools
import textwrap
from collections.abc import Mapping
from pathlib import Path

from mmreswvl.onboarding.recipes import RECIPES, STAGE1_EPOCHS
from mmreswvl.onboarding.survey import Survey
from mmreswvl.reports import draw_ribbons
from mmreswvl.reports.formats import write_text

CONFIG_NAME = "config.py"
CACHE_NAME = "cache"
PICTURE_NAME = "labels.png"
_WIDTH = 100


def write_project(survey: Survey, folder: Path) -> Path | None:
    """Write the config and the picture. Returns where a config that was there is kept."""
    ribbons = {case.name: {"Labels": case.labels} for case in survey.cases}
    if ribbons:
        draw_ribbons([folder / PICTURE_NAME], ribbons, survey.phases, survey.view.sample_rate)
    config = folder / CONFIG_NAME
    backup = _back_up(config) if config.exists() else None
    write_text(config, _config_text(survey, folder.absolute()))
    return backup


def _back_up(config: Path) -> Path:
    """Copy it to the first free one of config.old1.py, config.old2.py, ..."""
    paths = (config.with_suffix(f".old{number}.py") for number in itertools.count(1))
    backup = next(path for path in paths if not path.exists())
    with backup.open("xb") as file:
        file.write(config.read_bytes())
    return backup


def _config_text(survey: Survey, folder: Path) -> str:
    """Users' text appears only in string literals, never in a comment."""
    annotations: dict[str, object] = {"path": survey.data.path if survey.cases else None}
    annotations |= survey.data.options.to_dict()
    view, stage1 = survey.view, []
    if epochs := STAGE1_EPOCHS.get(survey.recipe):
        stage1 = [f"stage1 = dict(train_cfg=dict(max_epochs={epochs}))  # Tunes the encoder."]
    lines = [
        "# Written by `mmreswvl init`. Run it with `mmreswvl train`.",
        'custom_imports = dict(imports=["mmreswvl"])',
        'runner_type = "TwoStageRunner"',
        "",
        *_comment(f"Fills in all that this file leaves unsaid. One of {', '.join(RECIPES)}."),
        "# If you change it, delete the `stage1` line below.",
        f"recipe = {_literal(survey.recipe)}",
        f"sample_rate = {view.sample_rate}  # Frames a second that the model sees.",
        "# Areas to blank are [left, top, right, bottom], in shares of the frame from 0 to 1.",
        f"field_of_view = dict(crop={view.crop}, blank={[list(area) for area in view.blank]})",
        "flip_is_harmless = False  # Set it to True if no phase is told by left from right.",
        "",
        f"data_root = {_literal(survey.data.root)}  # Only read.",
        f"cache_dir = {_literal(folder / CACHE_NAME)}  # Frames and features; safe to delete.",
        f"work_dir = {_literal(folder / 'run')}  # The model, its scores and the report.",
        "",
        "dataset = dict(",
        '    type="SurgicalPhaseDataset",',
        "    # Ordinal prompts follow this order.",
        "    phases=[",
        *(f"        {_literal(phase)}," for phase in survey.phases),
        "    ],",
        "    # Read anew on every run. Cases approved in `mmreswvl review` are added to them.",
        "    annotations=dict(",
        *(f"        {name}={_literal(value)}," for name, value in annotations.items()),
        "    ),",
        ")",
        "",
        *_comment(f"Split: {survey.split_reason}."),
        "splits = dict(",
        *(_split_lines(split, names) for split, names in survey.splits.items()),
        ")",
        f"folds = {survey.folds}  # Cross-validate on the training cases, then train on them all.",
        "",
        *stage1,
        "optim_wrapper = dict(optimizer=dict(lr=5e-4))  # A bare key means stage 2.",
    ]
    return "\n".join(lines) + "\n"


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _split_lines(split: str, names: list[str]) -> str:
    if not names:
        return f"    {split}=[],"
    lines = [f"    {split}=["]
    for at, name in enumerate(names, start=1):
        item = _literal(name) + ("]," if at == len(names) else ", ")
        if len(lines[-1] + item) > _WIDTH:
            lines.append(" " * 8)
        lines[-1] += item
    return "\n".join(line.rstrip() for line in lines)


def _literal(value: object) -> str:
    if isinstance(value, str | Path):
        # mmengine substitutes {{ ... }} in a config's text, even inside strings.
        return repr(str(value)).replace("{", r"\x7b")
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value)
