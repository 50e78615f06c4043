"""What the app keeps under STUDY/review: a small JSON file for each case, and never a picture."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from mmreswvl.errors import InputError
from mmreswvl.files import atomic_write, digest
from mmreswvl.onboarding.versions import version_of
from mmreswvl.video import Recording
from mmreswvl.video.frame_folders import RATE_FILE

Record = dict[str, Any]


@cache
def case_id(name: str) -> str:
    """A case's name in files and addresses, so that the browser's history names no patient."""
    return digest(name)


def recording_version(recording: Recording) -> str:
    return version_of(*recording.parts, recording.parts[0] / RATE_FILE)


class Records:
    """One folder of them. A file is parsed again only when it has changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parsed: dict[str, tuple[bytes, Record]] = {}

    def read(self, name: str) -> Record:
        """Empty if the case has none."""
        path = self._path(name)
        try:
            text = path.read_bytes()
            if name not in self._parsed or self._parsed[name][0] != text:
                self._parsed[name] = text, json.loads(text)
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise InputError(f"{path}: is damaged ({error}); delete it to go on") from error
        return self._parsed[name][1]

    def write(self, name: str, record: Record) -> None:
        with atomic_write(self._path(name)) as partial:
            partial.write_text(json.dumps({"case": name, **record}), encoding="utf-8")

    def _path(self, name: str) -> Path:
        return self._folder / f"{case_id(name)}.json"
