"""When two spellings mean the same video or label."""

import re
import unicodedata
from collections.abc import Collection

_VIDEO_SUFFIX = re.compile(
    r"\.(mp4|m4v|mov|mkv|avi|ts|mts|m2ts|mpg|mpeg|webm|wmv|mxf|flv|vob)$", re.IGNORECASE
)
_LABEL_FILE_AFFIX = re.compile(
    r"^labels?[-_ ]|(?<=.)[-_. ](phases?|labels?|annotations?|pred|predictions?)$", re.IGNORECASE
)


def tidy(cell: object) -> str:
    """A cell's text without stray spaces, or the apostrophe that keeps it from being a formula."""
    text = " ".join(unicodedata.normalize("NFC", str(cell)).replace("\u200b", "").split())
    return re.sub(r"^'(?=[=+\-@])", "", text)


def label_key(label: object) -> str:
    """Equal for `Calot triangle`, `calot_triangle` and `CalotTriangle`, and for `2` and `2.0`."""
    key = re.sub(r"[ _]", "", unicodedata.normalize("NFKC", tidy(label)).casefold())
    return re.sub(r"^0*(\d+)[.,]0+$", r"\1", key)


def video_name(cell: str) -> str:
    """`case1` for `case1.mp4` and `D:\\videos\\case1.mp4`."""
    name, was_file = _VIDEO_SUFFIX.subn("", cell)
    return re.split(r"[/\\]", name)[-1] if was_file else name


def video_of_file(stem: str) -> str:
    """`case1` for a file named `case1-phase`, `label_case1` or `case1.mp4`."""
    return video_name(_LABEL_FILE_AFFIX.sub("", tidy(stem)))


def match_video(name: str, candidates: Collection[str]) -> str | None:
    """The one candidate that is `name`, perhaps in another letter case or with leading zeros."""
    if name in candidates:
        return name
    for key in (lambda text: tidy(text).casefold(), _loose_key):
        wanted = key(name)
        matches = [candidate for candidate in candidates if key(candidate) == wanted]
        if len(matches) == 1:
            return matches[0]
    return None


def _loose_key(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", video_of_file(name).casefold())
