"""The plain lines that a run ends with."""

import io
import shlex
import shutil
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text
from scipy.special import stdtrit

from mmreswvl.log import logger
from mmreswvl.reports.formats import one_line
from mmreswvl.reports.tables import count_of

ELAPSED_TIME = "elapsed_time"
MIN_PATIENTS = 5  # The spread of fewer says little.
MAX_MARGIN = 5  # Points of accuracy either way, at 95 %.
MAX_WIDTH, MAX_SENTENCE = 100, 280
NOTHING_HELD_OUT = (
    "No case was held out, so nothing says how good the model is. "
    "To learn that, list cases in splits.test, or set folds=5."
)

Record = Mapping[str, Any]
"""What a run's scores.json holds."""


def judge(
    runs: Sequence[Record], patient_of: Callable[[str], str], which: str, who: str = "The model"
) -> list[str]:
    """Say how good a model is. `runs` differ only in their seeds; `which` describes the cases."""
    cases = runs[0]["videos"]
    patients = [patient_of(case) for case in cases]
    accuracies = _by_case(runs, cases)
    lines = [
        f"{who} was right {accuracies.mean():.0f} % of the time, "
        f"on {count_of(len(cases), 'case')} {which}."
    ]
    if ELAPSED_TIME in runs[0]:
        guessed = _by_case([run[ELAPSED_TIME] for run in runs], cases)
        lines.append(_against_guessing(accuracies, guessed, patients))
    lines += [_weakest_phase(runs), _too_few(accuracies, patients), _papers_metrics(runs)]
    return list(filter(None, lines))


def conclude(sentences: Iterable[str], places: Mapping[str, Path], command: Sequence[str]) -> None:
    """Print the sentences, where the results are, and what to run next."""
    lines = ["", *map(_wrapped, sentences), ""]
    lines += [f"{name + ':':<8}{as_argument(path)}" for name, path in places.items()]
    if command:
        lines.append(f"{'Next:':<8}{shlex.join(['mmreswvl', *command])}")
    logger.info("%s", "\n".join(lines))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], shown: Sequence[str]) -> None:
    """Print some columns of a table, folded to the terminal's width."""
    table = Table(*shown, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow, column.justify = "fold", "left" if column.header == shown[0] else "right"
    for row in rows:
        table.add_row(*(Text(one_line(row[header.index(name)])) for name in shown))
    text = io.StringIO()
    Console(file=text, width=_width(), color_system=None).print(table)
    logger.info("\n%s", text.getvalue().rstrip())


def _wrapped(sentence: str) -> str:
    """Fit a sentence to the terminal. A long list of names is cut, as the report has them all."""
    short = textwrap.shorten(one_line(sentence), MAX_SENTENCE, placeholder=" ...")
    # textwrap would part a figure from its percent sign.
    lines = textwrap.fill(short.replace(" %", "\0%"), _width(), break_on_hyphens=False)
    return lines.replace("\0", " ")


def as_argument(path: Path | str) -> str:
    """A path from the current folder if it lies within, which no command takes for a flag."""
    if Path(path).is_relative_to(Path.cwd()):
        path = Path(path).relative_to(Path.cwd())
    return f"./{path}" if str(path).startswith("-") else str(path)


def _width() -> int:
    return min(shutil.get_terminal_size((MAX_WIDTH, 0)).columns, MAX_WIDTH)


def _by_case(runs: Sequence[Record], cases: Sequence[str]) -> np.ndarray:
    return np.mean([[run["per_video"][case]["accuracy"] for case in cases] for run in runs], axis=0)


def _margin(values: np.ndarray, patients: Sequence[str]) -> float:
    """Half the 95 % interval of the mean. One patient's cases count as one."""
    means = [values[np.array(patients) == patient].mean() for patient in set(patients)]
    if len(means) < 2:
        return np.inf
    return float(stdtrit(len(means) - 1, 0.975) * np.std(means, ddof=1) / np.sqrt(len(means)))


def _against_guessing(model: np.ndarray, guessed: np.ndarray, patients: Sequence[str]) -> str:
    line = f"Guessing from elapsed time alone scores {guessed.mean():.0f} %"
    if round(model.mean()) <= round(guessed.mean()):
        return f"{line}, so the model is no better."
    if (model - guessed).mean() <= _margin(model - guessed, patients):
        return f"{line}; the model's lead may be chance."
    return f"{line}."


def _weakest_phase(runs: Sequence[Record]) -> str:
    phases = runs[0]["phases"]
    recalls = {
        phase: np.mean([run["per_phase"][phase]["recall"] for run in runs])
        for phase in phases
        if runs[0]["per_phase"][phase]["videos"]
    }
    weakest = min(recalls, key=lambda phase: recalls[phase])
    row = phases.index(weakest)
    mistakes = np.sum([run["confusion_matrix"][row] for run in runs], axis=0)
    mistakes[row] = 0
    if not mistakes.any():
        return ""
    return (
        f"Weakest phase: {weakest}, found {recalls[weakest]:.0f} % of the time and "
        f"most often mistaken for {phases[mistakes.argmax()]}."
    )


def _too_few(accuracies: np.ndarray, patients: Sequence[str]) -> str:
    count, margin = len(set(patients)), _margin(accuracies, patients)
    who = count_of(count, "case" if count == len(patients) else "patient")
    if count < MIN_PATIENTS:
        return f"Too few to tell: with only {who} held out, new ones may score far from this."
    if margin <= MAX_MARGIN:
        return ""
    low, high = np.clip([accuracies.mean() - margin, accuracies.mean() + margin], 0, 100)
    return (
        f"Too few to tell closely: these {who} differ so much that the true figure may be "
        f"anywhere from {low:.0f} to {high:.0f} %."
    )


def _papers_metrics(runs: Sequence[Record]) -> str:
    if not runs[0]["dataset"] or len(runs) > 1:
        return ""
    block = runs[0]["absent_phases_skipped"]
    figures = {"accuracy": runs[0]["accuracy"]["mean"]}
    figures |= {name: block[name.lower()]["mean"] for name in ("precision", "recall", "Jaccard")}
    figures["F1"] = block["f1"]
    listed = (f"{name} {value:.1f}" for name, value in figures.items() if value is not None)
    return f"Strict: {', '.join(listed)}."
