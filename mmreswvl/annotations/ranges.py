"""Lists of videos in which `1-40` stands for forty numbers."""

import re
from collections.abc import Callable, Iterable

from mmreswvl.errors import InputError

MAX_RANGE = 10_000


def expand_ranges(videos: Iterable[int | str], is_name: Callable[[str], bool]) -> list[int | str]:
    """Put its numbers in the place of each range, unless a video is named so."""
    expanded: list[int | str] = []
    for video in videos:
        ends = re.fullmatch(r"\s*(\d{1,100}) ?[-\u2013] ?(\d{1,100})\s*", str(video))
        if not ends or is_name(str(video)):
            expanded.append(video)
            continue
        first, last = int(ends[1]), int(ends[2])
        if last < first:
            raise InputError(f"the range {video} runs backwards, and no video has that name")
        if last - first >= MAX_RANGE:
            raise InputError(f"the range {video} is beyond the limit of {MAX_RANGE:,} videos")
        expanded += range(first, last + 1)
    return expanded
