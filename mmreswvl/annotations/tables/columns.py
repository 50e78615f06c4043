"""Which column of a table holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from mmreswvl.annotations.names import label_key, tidy
from mmreswvl.annotations.options import NO_COLUMN, TableOptions
from mmreswvl.annotations.tables.times import is_clock, is_time
from mmreswvl.errors import InputError

# Headers are compared without their letter case, punctuation and unit.
_PLAIN_HEADERS = {
    "video": r"(video|case|file|recording|operation|videofile)(name|id)?",
    "phase": r"(surgical|predicted)?phase(name|label|id)?|label|prediction|pred",
    "start": r"(time|phase)?(start|begin|from)(time)?",
    "end": r"(time|phase)?(end|stop|to|finish|until)(time)?",
    "duration": r"duration",
    "time": r"time|timestamp|t|",
    "patient": r"patient(id)?",
    "split": r"split",
    "tier": r"tier(name|id)?",
}
_UNITS = {
    r"h+:mm:ss(\.\w+)?": "h:mm:ss",
    r"m+:ss(\.\w+)?": "mm:ss",
    r"h+:mm": "hh:mm",
    r"ss\.ms(ec)?": "s",  # ELAN's name for seconds with three decimals
    r"ms|msecs?|millis|millisec(ond)?s?": "ms",
    r"s|secs?|seconds?": "s",
    r"mins?|minutes?": "min",
    r"frames?( ?(id|idx|index|no|nr|num|number))?": "frames",
}
_TIME_ROLES = ("start", "end", "duration", "time")


@dataclass(frozen=True)
class Column:
    position: int
    title: str
    unit: str | None = None


Columns = dict[str, Column]
"""By role. Every table has `phase`, and `start` or `time`."""


def columns_in_header(cells: Sequence[object], options: TableOptions) -> Columns | None:
    """The columns that a row names, or None if it is not the header."""
    if len(cells) < 2:  # as is every row that is parted at the wrong delimiter
        return None
    titles = [tidy(cell) for cell in cells]
    keys = [label_key(title) for title in titles]
    found: dict[str, list[int]] = {}
    for role, wanted in options.columns.items():
        if wanted.isdecimal():
            found[role] = [int(wanted) - 1] if 0 < int(wanted) <= len(cells) else []
        elif wanted != NO_COLUMN:
            found[role] = [at for at, key in enumerate(keys) if key == label_key(wanted)]
    if not all(found.values()):
        return None
    taken = {position for positions in found.values() for position in positions}
    for position, title in enumerate(titles):
        plain = _plain_role(title)
        if plain and plain not in options.columns and position not in taken:
            found.setdefault(plain, []).append(position)
    if "start" in found:
        found.pop("time", None)
    if "end" in found or "start" not in found or options.end_column == NO_COLUMN:
        found.pop("duration", None)
    starts = found.get("start") or found.get("time")
    if "phase" not in found or not starts or is_time(titles[starts[0]]) or not titles[starts[0]]:
        return None
    return {role: _choose(role, positions, titles) for role, positions in found.items()}


def columns_without_header(cells: Sequence[object], options: TableOptions) -> Columns | None:
    """The columns if this is a row of data: those given by number, or a frame and its phase."""
    texts = [tidy(cell) for cell in cells]
    given = {role: name for role, name in options.columns.items() if name != NO_COLUMN}
    if not given:
        if len(texts) == 3 and is_clock(texts[0]) and is_clock(texts[1]) and not is_time(texts[2]):
            roles = ("start", "end", "phase")
            return {role: Column(at, f"column {at + 1}") for at, role in enumerate(roles)}
        if len(texts) < 2 or not is_time(texts[0]) or not texts[1] or any(texts[2:]):
            return None
        unit = "frames" if re.fullmatch(r"\d+(\.0)?|.*\.[a-zA-Z]+", texts[0]) else None
        return {"time": Column(0, "column 1", unit), "phase": Column(1, "column 2")}
    if not all(name.isdecimal() and 0 < int(name) <= len(cells) for name in given.values()):
        return None
    columns = {role: Column(int(name) - 1, f"column {name}") for role, name in given.items()}
    fits = "phase" in columns and "start" in columns and is_time(texts[columns["start"].position])
    return columns if fits else None


def names_times(cells: Sequence[object]) -> bool:
    """Whether a row is a header with a column of starts or ends."""
    return any(_plain_role(tidy(cell)) in ("start", "end") for cell in cells)


def _choose(role: str, positions: list[int], titles: list[str]) -> Column:
    columns = [Column(at, titles[at], _split_unit(titles[at])[1]) for at in positions]
    if len(columns) == 1:
        return columns[0]
    # Exports often give one time in several units.
    by_unit = {column.unit: column for column in columns}
    if role in _TIME_ROLES and "s" in by_unit and len(by_unit) == len(columns):
        return by_unit["s"]
    listed = " or ".join(f"{column.title!r} (column {column.position + 1})" for column in columns)
    flag = {"time": "start", "duration": "end"}.get(role, role)
    advice = "keep one" if role in ("split", "tier") else f"choose with --{flag}-column"
    raise InputError(f"the {role} could be {listed}; {advice}")


@lru_cache(maxsize=1024)
def _plain_role(title: str) -> str | None:
    name, unit = _split_unit(title)
    for role, pattern in _PLAIN_HEADERS.items():
        if re.fullmatch(pattern, name) and (name or unit) and (role in _TIME_ROLES or not unit):
            return role
    return None


@lru_cache(maxsize=1024)
def _split_unit(title: str) -> tuple[str, str | None]:
    """`("start", "ms")` for `start_ms`, `Start (ms)` and `StartMs`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", title).casefold()
    for pattern, unit in _UNITS.items():
        rest, found = re.subn(rf"\b(in )?({pattern})\b", "", words)
        if found:
            return re.sub(r"\W", "", rest), unit
    return re.sub(r"\W", "", words), None
