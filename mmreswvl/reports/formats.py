"""Writing JSON, CSV, Markdown and LaTeX in which users' names stay text."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmreswvl.evaluation.agreement import Difference
from mmreswvl.files import atomic_write
from mmreswvl.spreadsheets import write_csv
from mmreswvl.steps import time_of

_LATEX = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        # At the start of a row, these would be read as options of the \\ before them.
        "[": "{[}",
        "*": "{*}",
    }
)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, all of it or nothing."""
    with atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, data: Any) -> None:
    """Write plain values as JSON that any parser accepts."""
    write_text(path, json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_predictions(
    folder: Path,
    predictions: Mapping[str, np.ndarray],
    phases: Sequence[str],
    sample_rate: float = 1,
) -> None:
    """Write `<video>.csv`, with the columns time_s and phase, for each video."""
    for video, steps in predictions.items():
        rows = ((time_of(step, sample_rate), phases[phase]) for step, phase in enumerate(steps))
        write_csv(Path(folder) / f"{video}.csv", ["time_s", "phase"], rows)


def write_differences(path: Path, methods: Mapping[str, Iterable[Difference]]) -> None:
    """Write the stretches where each method differs from the labels."""
    rows = ((method, *row) for method, stretches in methods.items() for row in stretches)
    write_csv(path, ["method", *Difference._fields], rows)


def write_table(
    stem: Path, header: Sequence[str], rows: Sequence[Sequence[str]], caption: str
) -> None:
    """Write one table as stem.md, stem.csv and stem.tex."""
    write_csv(Path(f"{stem}.csv"), header, rows)
    write_text(Path(f"{stem}.md"), _markdown_table(header, rows, caption))
    write_text(Path(f"{stem}.tex"), _latex_table(header, rows, caption))


def one_line(text: str) -> str:
    """Text without line breaks, and without the control characters that a terminal obeys."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def _markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]], caption: str) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", one_line(text))

    lines = [" | ".join(map(escape, row)) for row in (header, ["---"] * len(header), *rows)]
    return f"{escape(caption)}\n\n" + "".join(f"| {line} |\n" for line in lines)


def _latex_table(header: Sequence[str], rows: Sequence[Sequence[str]], caption: str) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(one_line(cell).translate(_LATEX) for cell in cells) + r" \\"

    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{one_line(caption).translate(_LATEX)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"\hline",
        line(header),
        r"\hline",
        *map(line, rows),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
