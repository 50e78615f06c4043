"""What `train` and `test` say last, from the scores that they wrote."""

from collections.abc import Sequence
from pathlib import Path

from mmreswvl.engine import verdict
from mmreswvl.engine.data import RunData
from mmreswvl.engine.verdict import Record, as_argument


def end_run(data: RunData, model: Path, folder: Path, record: Record | None) -> None:
    """`record` is the scores.json in `folder`; None if no case was held out."""
    sentences, places = [verdict.NOTHING_HELD_OUT], {"Model": model}
    if record is not None:
        which, *cautions = _standing(record)
        sentences = verdict.judge([record], data.source.patient_of, which)
        sentences += [*cautions, *record["notes"][1:]]  # The first names the checkpoint.
        places["Report"] = folder / "report.html"
    verdict.conclude(sentences, places, _next_command(data, model))


def _standing(record: Record) -> list[str]:
    """What the scored cases are to the model, and a caution if it may know them."""
    if "folds" in record:
        return [f"that it had not seen ({len(record['folds'])}-fold cross-validation)"]
    cases = (record["training"] or {}).get("cases", {})
    if "train" not in cases:
        return ["of the test split"]
    known = {*cases["train"], *cases.get("val", ())}
    if seen := [name for name in record["videos"] if name in known]:
        caution = "That is too high if these are the cases that it was trained or tuned on"
        return ["of the test split", f"{caution}: {', '.join(seen)}."]
    return ["that it had not seen"]


def _next_command(data: RunData, model: Path) -> Sequence[str]:
    if data.plan.stage2 is None:
        return []  # An image encoder alone serves only a two-stage config.
    if video := data.example_video():
        paths = [as_argument(path) for path in (model, video, data.plan.work_dir / "results")]
        command = ["predict", *paths[:2], "--out", paths[2]]
        modules = (data.plan.cfg.get("custom_imports") or {}).get("imports", [])
        for module in [modules] if isinstance(modules, str) else modules:
            if module.split(".")[0] != "mmreswvl":
                command += ["--import", _importable(module, data.plan.cfg.filename)]
        return command
    return ["info", as_argument(model)]


def _importable(module: str, config: str | None) -> str:
    """`train` also finds a module that lies beside the config, for which `predict` needs a path."""
    beside = Path(config or "").parent / f"{module}.py"
    return as_argument(beside) if beside.exists() else module
