"""What a run's folder tells about its predictions, so that scoring them needs no flag."""

import ast
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmreswvl.annotations.options import TableOptions
from mmreswvl.errors import InputError
from mmreswvl.steps import checked_rate


@dataclass(frozen=True)
class Run:
    folder: Path
    sample_rate: float
    phases: list[str]

    def label_options(self, labels: Path) -> TableOptions:
        """How the run read its annotations. For other files, only what the labels mean holds."""
        for config in (self.folder / "resolved_config.py", self.folder.parent / "config.py"):
            if (annotations := _annotations_in(config)) is not None:
                options = TableOptions.from_dict(annotations)
                if Path(str(annotations.get("path"))).name == labels.absolute().name:
                    return options
                return TableOptions(
                    ignore=options.ignore, exclude=options.exclude, rename=options.rename
                )
        return TableOptions()


def find_run(predictions: Path) -> Run | None:
    """The run whose work_dir this is, or in whose predictions it lies."""
    folder = (predictions if predictions.is_dir() else predictions.parent).absolute()
    if folder.name.startswith("predictions"):
        folder = folder.parent
    elif not predictions.is_dir():
        return None
    file = folder / "scores.json"
    if not (file.is_file() and (folder / "predictions").is_dir()):
        return None
    try:
        scores = json.loads(file.read_bytes())
        phases = list(map(str, scores.get("phases", [])))
        rate = checked_rate(scores.get("sample_rate", 1))
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(f"{file}: is not the scores of a run ({error})") from error
    return Run(folder, rate, phases)


def shared_rate(runs: Sequence[Run]) -> float:
    if len({run.sample_rate for run in runs}) > 1:
        listed = ", ".join(f"{run.folder} at {run.sample_rate:g}" for run in runs)
        raise InputError(f"the runs differ in their rate ({listed}); choose with --sample-rate")
    return runs[0].sample_rate if runs else 1


def _annotations_in(config: Path) -> dict[str, Any] | None:
    """A config's `annotations`, if they are written out. The config is never run."""
    try:
        for node in ast.walk(ast.parse(config.read_bytes())):
            if isinstance(node, ast.keyword) and node.arg == "annotations":
                value = _literal(node.value)
                return value if isinstance(value, dict) else None
    except (OSError, SyntaxError, ValueError, TypeError):
        pass
    return None


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "dict":
        given = dict(*map(_literal, node.args))
        return given | {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
    return ast.literal_eval(node)
