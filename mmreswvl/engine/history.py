"""How a run was trained, read from its checkpoints, as plain data for scores.json."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmreswvl.engine.checkpoints import BEST, LAST, read_meta

STAGE_TITLES = {
    "stage1": "Image encoder",
    "stage2": "Temporal model",
    "stage2_reversed": "Temporal model, backwards",
}


def stage_history(folder: Path) -> dict[str, Any] | None:
    """Each epoch's `loss` and validation `score`, and which epoch was kept, in which file.

    None where nothing was trained, or by a version that kept no history. If such a stage was
    trained on, `epochs` begins there.
    """
    if not (folder / LAST).exists():
        return None
    last = read_meta(folder / LAST)
    if "history" not in last:
        return None
    was_picked = last["history"]["score_name"] is not None and (folder / BEST).exists()
    kept = read_meta(folder / BEST) if was_picked else last
    return {
        **last["history"],
        "kept_epoch": kept["epoch"],
        "seed": last["seed"],
        "checkpoint": BEST if was_picked else LAST,
    }


def training_record(
    run_folder: Path,
    recipe: str | None,
    cases: Mapping[str, Sequence[str]],
    *,
    stages: Collection[str] = STAGE_TITLES,
    folds: int | None = None,
) -> dict[str, Any]:
    """What `write_report` takes as `training`. `cases` maps a split to its cases' names.

    It has an entry for each stage in the folder, then for each fold's. Name the `stages` and the
    number of `folds` that the run has, to leave out what an earlier config left in the folder.
    """
    numbers = sorted(int(path.name) for path in run_folder.glob("folds/*") if path.name.isdecimal())
    fits: dict[int | None, Path] = {None: run_folder}
    fits |= {number: run_folder / "folds" / str(number) for number in numbers[:folds]}
    found = [
        (fit / stage, title, fold)
        for fold, fit in fits.items()
        for stage, title in STAGE_TITLES.items()
        if stage in stages and (fit / stage / LAST).exists()
    ]
    is_stage1_alone = not found or "stage2" not in stages
    if is_stage1_alone and (run_folder / LAST).exists():
        found = [(run_folder, STAGE_TITLES["stage1"], None)]
    return {
        "recipe": recipe,
        "cases": {split: list(names) for split, names in cases.items() if names},
        "stages": [
            {
                "title": title,
                "fold": fold,
                "folder": folder.relative_to(run_folder).as_posix(),
                "history": stage_history(folder),
            }
            for folder, title, fold in found
        ],
    }
