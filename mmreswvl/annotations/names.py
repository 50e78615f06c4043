"""When two spellings mean the same video or label."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

_VIDEO_SUFFIX = re.compile(
    r"\.(mp4|m4v|mov|mkv|avi|ts|mts|m2ts|mpg|mpeg|webm|wmv|mxf|flv|vob|m2t|asf|ogv)$", re.IGNORECASE
)
_LABEL_FILE_AFFIX = re.compile(
    r"^labels?[-_ ]|(?<=.)[-_. ](phases?|labels?|annotations?|pred|predictions?)$", re.IGNORECASE
)


def tidy(cell: object) -> str:
    """A cell's text without stray spaces, or the apostrophe that keeps it from being a formula."""
    text = " ".join(unicodedata.normalize("NFC", str(cell)).replace("\u200b", "").split())
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def label_key(label: object) -> str:
    """Equal for `Calot triangle`, `calot_triangle` and `CalotTriangle`, and for `2` and `2.0`."""
    return _key_of(str(label))


@lru_cache(maxsize=4096)  # The same few labels and titles come in every row and file.
def _key_of(label: str) -> str:
    key = re.sub(r"[ _]", "", unicodedata.normalize("NFKC", tidy(label)).casefold())
    return re.sub(r"^0*(\d+)[.,]0+$", r"\1", key)


def video_name(cell: str) -> str:
    """`case1` for `case1.mp4` and `D:\\videos\\case1.mp4`."""
    name, was_file = _VIDEO_SUFFIX.subn("", cell)
    return re.split(r"[/\\]", name)[-1] if was_file else name


def video_of_file(stem: str) -> str:
    """`case1` for a file named `case1-phase`, `label_case1` or `case1.mp4`."""
    return video_name(_LABEL_FILE_AFFIX.sub("", tidy(stem)))


class VideoNames:
    """Finds which of some videos a name means."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_key: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in dict.fromkeys(names):
            for key in _spellings(name):
                self._by_key[key].append(name)
            if number := _only_number(name):
                self._by_key["number", number].append(name)

    def find(self, name: str) -> str | None:
        """The one video with that name, however it is spelt, or else with that bare number."""
        keys = _spellings(name)
        if number := _only_number(name):
            keys.append(("number" if _words(name) == [number] else "words", number))
        for key in keys:
            if matches := self._by_key.get(key):
                return matches[0] if len(matches) == 1 else None
        return None


def _spellings(name: str) -> list[tuple[str, ...]]:
    """From strict to loose. The last is equal for `video-41`, `Video041` and `video41_pred`."""
    unpadded = re.sub(r"(?<!\d)0+(?=\d)", "", video_of_file(name).casefold())
    return [
        ("exact", name),
        ("any case", tidy(name).casefold()),
        ("unpadded", unpadded),
        ("words", *(_words(name) or [name])),
    ]


def _words(name: str) -> list[str]:
    words = re.findall(r"\d+|[^\d\s_.-]+", video_of_file(name).casefold())
    return [re.sub(r"^0+(?=\d)", "", word) for word in words]


def _only_number(name: str) -> str | None:
    numbers = [word for word in _words(name) if word.isdecimal()]
    return numbers[0] if len(numbers) == 1 else None


def look_alike(first: str, second: str) -> bool:
    """Whether one label's key may be the other misspelt."""
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return False  # `Step 1` and `Step 2`
    matcher = difflib.SequenceMatcher(None, first[:200], second[:200])
    return matcher.real_quick_ratio() >= 0.85 and matcher.ratio() >= 0.85


def some(names: Sequence[str], shown: int = 10) -> str:
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest
