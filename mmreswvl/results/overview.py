"""All cases of a results folder on one page, in one table and in a few lines."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import numpy as np

from mmreswvl.annotations import UNLABELLED
from mmreswvl.annotations.prediction_record import DURATIONS, OFFLINE, PAGE
from mmreswvl.reports.formats import write_csv
from mmreswvl.reports.pages import write_page
from mmreswvl.reports.palette import legend
from mmreswvl.reports.tables import count_of
from mmreswvl.results.cases import CaseResult, flagged_s, folders_in, read_case
from mmreswvl.results.names import printable
from mmreswvl.results.output_folder import OutputFolder, noting_problems
from mmreswvl.results.unusual import Reason, Usual

INDEX = "index.html"
RIBBON_COLUMNS = 400
UNUSUAL_SHOWN = 5


@dataclass
class Row:
    folder: Path
    case: CaseResult | None = None
    """None if its tables cannot be read."""
    flagged_s: dict[str, float] = field(default_factory=dict)
    reasons: list[Reason] = field(default_factory=list)

    @property
    def name(self) -> str:
        return printable(self.folder.name)

    @property
    def link(self) -> str:
        return f"./{quote(os.fsencode(self.folder.name))}/{PAGE}"

    @property
    def why(self) -> str:
        return printable("; ".join(reason.text for reason in self.reasons))

    def ribbon(self, phases: Sequence[str]) -> np.ndarray:
        labels = np.full(RIBBON_COLUMNS, UNLABELLED)
        if self.case:
            scale = RIBBON_COLUMNS / self.case.duration_s
            for segment in self.case.segments:
                columns = slice(round(scale * segment.start_s), round(scale * segment.end_s))
                labels[columns] = phases.index(segment.phase)
        return labels


def write_overview(results: Path) -> list[str]:
    """Write index.html and durations.csv if there is a case, and return the summary's lines."""
    out = OutputFolder(results)
    with out.lock:
        rows = [_read_row(folder) for folder in folders_in(results) if folder != results]
        if not rows:
            return []
        cases = [row.case for row in rows if row.case]
        usual = Usual(cases)
        for row in rows:
            if row.case:
                row.reasons += usual.reasons(row.case, row.flagged_s)
        phases = list(dict.fromkeys(phase for case in cases for phase in case.phases))
        phases = list(dict.fromkeys([*phases, *usual.medians_s]))

        table, page = (_writable_name(out, name) for name in (DURATIONS, INDEX))
        with out.writing(table) as partial:
            header = ["video", *phases, "length_s", "unfamiliar_s", "missing_s"]
            cells = (_cells(row, phases) for row in rows)
            write_csv(partial, [*header, "mode", "edited", "unusual"], cells)
        with out.writing(page) as partial:
            write_page(
                partial,
                "overview.html",
                headline=_headline(rows),
                rows=rows,
                phases=phases,
                words={phase: re.split(r"(?<=[a-z])(?=[A-Z])|(?<=_)", phase) for phase in phases},
                key=legend(phases, [np.array([UNLABELLED])]),
                medians_s=usual.medians_s,
                table=table,
            )

    unusual = [row for row in rows if row.reasons]
    lines = ["", _headline(rows), *(f"  {row.name}: {row.why}" for row in unusual[:UNUSUAL_SHOWN])]
    if len(unusual) > UNUSUAL_SHOWN:
        lines.append(f"  and {len(unusual) - UNUSUAL_SHOWN} more")
    for name, written in ((DURATIONS, table), (INDEX, page)):
        if name != written:
            lines.append(f"{results / name} was changed or is not ours, so is left as it is.")
    return [*lines, f"All cases: {results / page} and {results / table}"]


def _read_row(folder: Path) -> Row:
    row = Row(folder)
    problems: list[str] = []
    with noting_problems(problems, folder):
        row.case = read_case(folder)
        row.flagged_s = flagged_s(folder)
    if problems:
        row.reasons.append(Reason(problems[0].replace(str(folder), folder.name)))
    return row


def _writable_name(out: OutputFolder, name: str) -> str:
    others = (name.replace(".", f".{number}.") for number in itertools.count(2))
    return next(filter(out.may_write, itertools.chain([name], others)))


def _cells(row: Row, phases: Sequence[str]) -> list[str | float]:
    """A phase that the case's model does not know is empty, and one that it did not see is 0."""
    case = row.case
    durations_s = case.durations_s() if case else {}
    times_s = [
        *map(durations_s.get, phases),
        case.duration_s if case else None,
        *map(row.flagged_s.get, ("unfamiliar", "missing")),
    ]
    figures = ["" if seconds is None else f"{round(seconds, 3):.10g}" for seconds in times_s]
    origin = [case.mode, "yes" if case.is_edited else "no"] if case else ["", ""]
    return [row.name, *figures, *origin, row.why]


def _headline(rows: Sequence[Row]) -> str:
    cases = [row.case for row in rows if row.case]
    minutes = sum(case.duration_s for case in cases) / 60
    length = f"{minutes / 60:.1f} h" if minutes >= 60 else f"{minutes:.1f} min"
    headline = (
        f"{count_of(len(rows), 'case')}, {length} of video; "
        f"{sum(case.is_edited for case in cases)} edited, "
        f"{sum(bool(row.reasons) for row in rows)} unusual"
    )
    if offline := sum(case.mode == OFFLINE for case in cases):
        headline += f"; {offline} judged offline, with the future in view"
    return f"{headline}."
