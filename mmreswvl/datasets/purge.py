"""Removing from a cache what it stored before the user excluded or blanked it."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from mmreswvl.datasets.array_cache import array_files
from mmreswvl.errors import InputError
from mmreswvl.files import PRIVATE_FILE
from mmreswvl.log import logger
from mmreswvl.video import Recording
from mmreswvl.video.cache import PREVIEW_NAME
from mmreswvl.video.cache_entry import Manifest, fingerprint, place_of

# Keys of the first release have no fingerprint, so such an entry could be of any recording.
_KEY = re.compile(r"\.?(?P<key>(?:(?P<fingerprint>[0-9a-f]{12})-)?[0-9a-f]{20})(\..*)?")


def purge(
    cache_dir: Path,
    exclusions: Sequence[tuple[Recording, Sequence[range]]],
    blank: Sequence[Sequence[float]] = (),
) -> None:
    """Remove all frames, tokens and features of these recordings that may show what is hidden now.

    `exclusions` pairs each recording with its excluded seconds; `blank` applies to all of them.
    """
    if not exclusions:
        return
    (cache_dir / PREVIEW_NAME).unlink(missing_ok=True)  # Nothing records what it shows.
    by_place = {place_of(recording): seconds for recording, seconds in exclusions}
    by_fingerprint: dict[str, list[range]] = {}
    for recording, seconds in exclusions:
        with suppress(OSError, InputError):  # A lost recording is still known by its place.
            by_fingerprint.setdefault(fingerprint(recording), []).extend(seconds)

    def may_show_too_much(name: re.Match[str]) -> bool:
        manifest = Manifest.read(cache_dir / "frames" / name["key"])
        if manifest is None:
            return name["fingerprint"] is None or name["fingerprint"] in by_fingerprint
        hidden = by_place.get(manifest.place, by_fingerprint.get(name["fingerprint"]))
        if hidden is None:
            return False
        blanked = all(list(area) in manifest.blank for area in blank)
        end = int(manifest.last_s) + 1
        to_hide = {second for span in hidden for second in range(span.start, min(span.stop, end))}
        return not blanked or not to_hide.issubset(manifest.excluded_s)

    # Arrays go first, while the manifests can still vouch for them.
    removed = set()
    for path in [*array_files(cache_dir), *cache_dir.glob("frames/*")]:
        name = _KEY.fullmatch(path.name)
        if name and path.suffix != ".lock" and may_show_too_much(name):
            with suppress(Timeout):
                _remove(path, name["key"])
                removed.add(name["key"])
    if removed:
        logger.info("Removed %d entries that may hold hidden frames: %s", len(removed), cache_dir)


def _remove(path: Path, key: str) -> None:
    """Raise Timeout for an entry that a rank or run is writing right now."""
    with FileLock(path.with_name(f"{key}.lock"), 0, PRIVATE_FILE), suppress(FileNotFoundError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
