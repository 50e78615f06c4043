"""Labels that a person has approved: one plain interval table a case, in `STUDY/approved`."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.names import label_key, tidy
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tables.layouts import read_tables
from mmreswvl.annotations.tables.rows import read_tracks
from mmreswvl.annotations.tracks import INTERVALS, Interval, Source, Track
from mmreswvl.errors import InputError
from mmreswvl.files import digest
from mmreswvl.spreadsheets import write_csv

FOLDER_NAME = "approved"
OUT_OF_BODY = "out of body"
HEADER = ("video", "phase", "start_s", "end_s", "approved_by", "approved_at", "began_as")


@dataclass(frozen=True)
class Approval:
    """One case's labels, each (phase or `OUT_OF_BODY`, start, end), and who approved them when."""

    case: str
    segments: Sequence[tuple[str, float, float]]
    by: str
    at: str
    began_as: str
    """What the person started from: "prediction", "labels" or "nothing"."""

    def track(self, folder: Path) -> Track:
        rows = enumerate(self.segments, start=2)
        intervals = [Interval(start, end, label, row) for row, (label, start, end) in rows]
        return Track(
            (self.case,),
            Source(_path(folder, self.case)),
            INTERVALS,
            intervals,
            max(interval.end_s for interval in intervals),
            fps=None,
            layout="approved",
            began_as_prediction=self.began_as == "prediction",
        )


def write_approval(folder: Path, approval: Approval) -> None:
    """Write a case's table. One that it replaces is kept in `earlier/`."""
    if not approval.segments:
        raise InputError(f"{approval.case}: there is no label to approve")
    path = _path(folder, approval.case)
    _keep(path)
    facts = (approval.by, approval.at, approval.began_as)
    write_csv(path, HEADER, ([approval.case, *segment, *facts] for segment in approval.segments))


def withdraw_approval(folder: Path, case: str) -> None:
    """Move a case's table to `earlier/`, where training does not look."""
    _keep(path := _path(folder, case))
    path.unlink(missing_ok=True)


def read_approvals(folder: Path) -> dict[str, Approval]:
    """Every approved case, also from tables that a spreadsheet has saved again."""
    problems, approvals = Problems(), {}
    for path in sorted(folder.glob("[!.~]*.csv")):
        with problems.collect():
            approval = _read(path, path.read_bytes())
            if path.name != _path(folder, approval.case).name:
                raise InputError(f"{path}: holds {approval.case}, so is a copy; move it elsewhere")
            approvals[approval.case] = approval
    problems.raise_if_any()
    return approvals


@lru_cache(maxsize=10_000)  # The review app asks again and again.
def _read(path: Path, _content: bytes) -> Approval:
    options = TableOptions(ends="exclusive")
    (table,) = read_tables(AnnotationFile(path), options)
    header = [label_key(cell) for cell in table.above[-1]] if table.has_header else []
    tracks = read_tracks(table, options, lambda _: 1) if len(table.cells) else []
    if not set(map(label_key, HEADER)) <= set(header) or len(tracks) != 1:
        raise InputError(f"{path}: must hold one case, under the header {','.join(HEADER)}")
    first_row = {name: tidy(table.cells.iloc[0][header.index(label_key(name))]) for name in HEADER}
    case, by, at = first_row["video"], first_row["approved_by"], first_row["approved_at"]
    if tidy(path.stem) == case:
        case = path.stem  # With the spaces and the Unicode form of the recording's own name.
    segments = [(row.label, row.start_s, row.end_s) for row in tracks[0].intervals]
    return Approval(case, segments, by, at, label_key(first_row["began_as"]))


def _path(folder: Path, case: str) -> Path:
    stem = re.sub(r"[/\\]|^[.~]", "_", case)
    return folder / (f"{case}.csv" if stem == case else f"{stem}-{digest(tidy(case))[:6]}.csv")


def _keep(path: Path) -> None:
    if path.exists():
        copies = (path.parent / "earlier" / f"{path.stem}.{n}.csv" for n in itertools.count(1))
        copy = next(copy for copy in copies if not copy.exists())
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(path.read_bytes())
