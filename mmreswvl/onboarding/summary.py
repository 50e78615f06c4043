"""What `init` understood, as text."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from mmreswvl.annotations.names import some
from mmreswvl.annotations.tracks import Track
from mmreswvl.onboarding.phases import steps_per_phase
from mmreswvl.onboarding.recipes import RECIPES
from mmreswvl.onboarding.survey import Survey
from mmreswvl.reports.formats import one_line


def describe(survey: Survey) -> str:
    readings = Counter(map(_reading, survey.data.tracks.values()))
    sizes = ", ".join(f"{len(names)} {split}" for split, names in survey.splits.items())
    lines = [
        f"Read {survey.data.path}",
        *(f"  {count} of {readings.total()} cases as {how}" for how, count in readings.items()),
        *_assumptions(survey.data.tracks),
        "",
        *_case_table(survey),
        "",
        *_phase_table(survey),
        "",
        f"Split: {sizes}; {survey.split_reason}.",
        f"Recipe: {survey.recipe}; {RECIPES[survey.recipe]}.",
        *(
            f"Excluded: {label!r}, whose frames may show faces, and are never stored. "
            "To keep them, add --keep-out-of-body."
            for label in survey.out_of_body
        ),
        *(f"Warning: {warning}" for warning in survey.warnings),
    ]
    return "\n".join(map(one_line, lines))


def _reading(track: Track) -> str:
    return f"{track.kind}{f' at {track.fps:g} fps' if track.fps else ''}: {track.layout}"


def _assumptions(tracks: Mapping[str, Track]) -> list[str]:
    """What the files did not say themselves."""
    assumed = dict.fromkeys(track.assumption for track in tracks.values() if track.assumption)
    lines = [f"  Assumed: {assumption}" for assumption in assumed]
    if matched := [f"{t.video} as {name}" for name, t in tracks.items() if t.video != name]:
        lines.append(f"  Matched to the videos' names: {some(matched, shown=5)}")
    return lines


def _case_table(survey: Survey) -> list[str]:
    split_of = {name: split for split, names in survey.splits.items() for name in names}
    rows = [["Case", "Files", "Length", "Labelled", "Excluded", "Split"]]
    for case in survey.cases:
        minutes, seconds = divmod(round(len(case.labels) / survey.view.sample_rate), 60)
        rows.append(
            [
                case.name,
                str(len(case.recording.parts)),
                f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}",
                f"{100 * np.mean(case.labels >= 0):.1f} %",
                f"{len(case.excluded_s)} s",
                split_of.get(case.name, "none"),
            ]
        )
    return _aligned(rows)


def _phase_table(survey: Survey) -> list[str]:
    steps = np.array([steps_per_phase([c.labels], len(survey.phases)) for c in survey.cases])
    seconds = steps / survey.view.sample_rate
    rows = [["Phase", "Seconds", "Share", "Cases"]]
    for phase, per_case in zip(survey.phases, seconds.T, strict=True):
        share = f"{100 * per_case.sum() / seconds.sum():.1f} %"
        rows.append([phase, f"{per_case.sum():.0f}", share, str(np.count_nonzero(per_case))])
    return _aligned(rows)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows]
