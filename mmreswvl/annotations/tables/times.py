"""Times as people write them, without guessing a unit or a decimal mark."""

import re
from collections.abc import Iterable

from mmreswvl.errors import InputError

SECONDS_IN = {"s": 1, "ms": 0.001, "min": 60}

_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]?\d)([.,]\d+)?")
_NUMBER = re.compile(r"\+?[.,]?\d[\d.,' \u2019]{0,30}([eE][-+]?\d{1,2})?")
_PLAIN_NUMBER = re.compile(r"\d{1,15}(\.\d{1,15})?")
_FRAME_FILE = re.compile(r"(?:.*\D)?(\d{1,12})\.(?:jpe?g|png)", re.IGNORECASE)
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def is_time(text: str) -> bool:
    return any(form.fullmatch(text) for form in (_CLOCK, _NUMBER, _FRAME_FILE))


def is_clock(text: str) -> bool:
    return ":" in text and _CLOCK.fullmatch(text) is not None


def split_unit(text: str) -> tuple[str, str | None]:
    """`("21.5", "s")` for `21.5 s`."""
    match = re.fullmatch(r"(.*\d) ?(s|ms|min)", text)
    return (match[1], match[2]) if match else (text, None)


def decimal_mark(texts: Iterable[str], unit: str | None) -> str | None:
    """The decimal mark that a table's numbers show, or None if `1.234` could be either."""
    numbers = [text for text in texts if _NUMBER.fullmatch(text)]
    doubtful = {text[-4] for text in numbers if _THOUSANDS_OR_DECIMALS.fullmatch(text)}
    shown = set()
    for text in numbers:
        marks = re.findall(r"[.,]", text)
        if marks and not _THOUSANDS_OR_DECIMALS.fullmatch(text):
            repeated = marks.count(marks[-1]) > 1
            shown.add(_other_mark(marks[-1]) if repeated else marks[-1])
    if shown:
        return shown.pop() if len(shown) == 1 else None
    if len(doubtful) != 1:
        return None
    if unit == "frames":
        return _other_mark(doubtful.pop())
    # Seconds that all have three decimals are common; seconds that all pass 999 are not.
    no_plain_number = not any(text.isdecimal() and int(text) for text in numbers)
    return doubtful.pop() if unit in ("s", "min") and no_plain_number else None


def short_clock_unit(texts: Iterable[str]) -> str | None:
    """What `12:30` means, where the table's other times show it."""
    clocks = [match for match in map(_CLOCK.fullmatch, texts) if match]
    hours = [int(match[1]) for match in clocks if match[1]]
    # A player shows 59:30, then 1:02:10. Beside 0:05:30, though, 0:12 may have lost its seconds.
    if (hours and all(hours)) or any(match[4] and not match[1] for match in clocks):
        return "mm:ss"
    return None


def parse_clock(text: str, short_unit: str | None) -> float:
    """Seconds, from `h:mm:ss(.f)`, or from two fields whose meaning is known."""
    match = _CLOCK.fullmatch(text)
    assert match
    hours, minutes, seconds, fraction = match.groups()
    value = int(minutes) * 60 + int(seconds) + float((fraction or "0").replace(",", "."))
    if hours:
        if int(minutes) > 59:
            raise InputError(f"{text!r} has more than 59 minutes")
        if short_unit == "mm:ss" and int(hours) >= 24 and value % 60 == 0:
            return int(hours) * 60 + value / 60  # A spreadsheet turns 25:10 into 25:10:00.
        return int(hours) * 3600 + value
    if short_unit not in ("mm:ss", "hh:mm"):
        raise InputError(
            f"{text!r} could be minutes and seconds, or hours and minutes; "
            "say which with --time-unit mm:ss or --time-unit hh:mm"
        )
    return value * 60 if short_unit == "hh:mm" else value


def parse_number(text: str, decimal: str | None) -> float:
    """A number with any decimal mark and grouping, or the number in a frame's file name."""
    if frame_file := _FRAME_FILE.fullmatch(text):
        return int(frame_file[1])
    if not text:
        raise InputError("is empty")
    if decimal == "." and _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    if _NUMBER.fullmatch(text.lstrip("-\u2212")) and text[0] in "-\u2212":
        raise InputError(f"{text!r} is negative")
    if decimal is None and _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise InputError(
            f"{text!r} could have three decimals or a thousands separator; "
            "name the decimal mark with --decimal . or --decimal ,"
        )
    mark = decimal or ("," if "," in text else ".")
    whole, _, fraction = text.lstrip("+").partition(mark)
    if re.fullmatch(rf"\d{{1,3}}([{_other_mark(mark)}' \u2019]\d{{3}})+", whole):
        whole = re.sub(r"\D", "", whole)
    number = f"{whole}.{fraction}" if fraction else whole
    if not _NUMBER.fullmatch(text) or not re.fullmatch(r"\d*(\.\d+)?([eE][-+]?\d+)?", number):
        raise InputError(
            f"{text!r} is not a time: write a number, or h:mm:ss from the video's start"
        )
    return float(number)


def _other_mark(mark: str) -> str:
    return "." if mark == "," else ","
