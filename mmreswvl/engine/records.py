"""The files beside a model: which of them are ours, and where they go when it is replaced."""

import filecmp
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mmreswvl.engine.provenance import file_digest
from mmreswvl.files import atomic_write
from mmreswvl.log import logger
from mmreswvl.reports.formats import write_json, write_text

CONFIG, SCORES = "resolved_config.py", "scores.json"
_WRITTEN, _CACHES = ".written.json", ".caches.json"


def write_config(work_dir: Path, text: str) -> None:
    write_text(work_dir / CONFIG, text)


def read_json(path: Path) -> dict:
    """A record's content; empty where there is none to read."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def caches_used(work_dir: Path) -> list[Path]:
    """The caches that runs in this work_dir have filled."""
    return list(map(Path, read_json(work_dir / _CACHES).get("cache_dirs", [])))


def note_cache(work_dir: Path, cache_dir: Path) -> None:
    used = dict.fromkeys([*caches_used(work_dir), cache_dir.resolve()])
    write_json(work_dir / _CACHES, {"cache_dirs": list(map(str, used))})


@contextmanager
def replacing_outputs(work_dir: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files then take the place of the outputs that we wrote before.

    A table of predictions that somebody else wrote or changed is never lost.
    """
    work_dir.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".outputs", work_dir) as name:
        yield (fresh := Path(name))
        files = sorted(path for path in fresh.rglob("*") if path.is_file())
        written = {path.relative_to(fresh).as_posix(): file_digest(path) for path in files}
        for path in _untouched_outputs(work_dir):
            path.unlink()
        write_json(work_dir / _WRITTEN, written)
        for path in files:
            target = work_dir / path.relative_to(fresh)
            is_predictions = path.parent.name.startswith("predictions")
            if is_predictions and target.exists() and not filecmp.cmp(path, target, shallow=False):
                kept = target.replace(_first_free(target.parent, f"{target.name}.kept{{}}"))
                logger.warning("%s was not ours to replace, and is now %s", target, kept.name)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)


def set_aside(model: Path) -> None:
    """Copy a finished model to the next `previous/N/`, and move its scores and config there.

    It stays in its place until its successor is written, and is also `NAME.previous.pth`.
    """
    work_dir, latest = model.parent, model.with_suffix(".previous.pth")
    earlier = work_dir.glob(f"previous/*/{model.name}")
    if latest.exists() and not any(filecmp.cmp(latest, path, shallow=False) for path in earlier):
        _copy(latest, _first_free(work_dir / "previous", "{}") / model.name)
    folder = _first_free(work_dir / "previous", "{}")
    _copy(model, folder / model.name)
    _copy(model, latest)
    named = [work_dir / name for name in (CONFIG, SCORES, "report.html")]
    for path in {*_untouched_outputs(work_dir), *filter(Path.exists, named)}:
        target = folder / path.relative_to(work_dir)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    logger.info("The earlier model is kept in %s", folder)


def _untouched_outputs(work_dir: Path) -> list[Path]:
    written = read_json(work_dir / _WRITTEN)
    return [work_dir / name for name in written if file_digest(work_dir / name) == written[name]]


def _first_free(folder: Path, pattern: str) -> Path:
    paths = (folder / pattern.replace("{}", str(number)) for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _copy(source: Path, target: Path) -> None:
    """Checkpoints are replaced and never rewritten, so a second name is as good as a copy."""
    with atomic_write(target) as partial:
        try:
            os.link(source, partial)
        except OSError:
            shutil.copyfile(source, partial)
