"""A plain table with a column of tiers, of which one holds the phases."""

from collections.abc import Iterator

from mmreswvl.annotations.formats.marks import Frames, Labelling, Mark
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tables.layouts import Table
from mmreswvl.annotations.tables.rows import Facts, half_open, rows_by_video
from mmreswvl.annotations.tables.time_columns import read_times


def read(table: Table, options: TableOptions) -> Iterator[Labelling]:
    videos = list(rows_by_video(table))
    starts, ends, in_frames = read_times(table, options)
    starts, ends, assumption = half_open(starts, ends, in_frames, [v[1] for v in videos], options)
    (tier_codes, tiers), (codes, labels) = table.texts("tier"), table.texts("phase")
    numbers, facts = table.cells.index.tolist(), Facts(table)
    for names, rows in videos:
        marks = [
            Mark(
                tiers[tier_codes[at]],
                starts[at],
                None if ends is None else ends[at],
                labels[codes[at]],
                numbers[at],
            )
            for at in rows
        ]
        yield Labelling(
            table.layout,
            table.source,
            names,
            marks,
            Frames() if in_frames else None,
            assumption=assumption,
            facts=facts.of(rows),
        )
