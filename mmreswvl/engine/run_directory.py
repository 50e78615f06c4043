"""The one owner of a work_dir: its lock, what is finished there, and what may be replaced."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmreswvl.engine import records
from mmreswvl.engine.checkpoints import BEST, LAST, read_meta
from mmreswvl.engine.machine import on_first_rank
from mmreswvl.engine.provenance import Provenance, changes, is_a_new_round, is_complete
from mmreswvl.errors import InputError
from mmreswvl.log import logger
from mmreswvl.models.model_file import ModelFile

_STAGE_FOLDERS = (".", "stage[12]", "stage2_reversed", "folds/*/stage[12]", "folds/*/*_reversed")
_START_ANEW = (
    "use another --work-dir, or start anew with --overwrite "
    "(under MMAction2's script, --cfg-options overwrite=True)"
)


@dataclass(frozen=True)
class Start:
    """How a stage begins: with this seed, and from this checkpoint if it goes on."""

    seed: int
    checkpoint: Path | None = None
    is_finished: bool = False


class RunDirectory:
    """Decides what a run goes on with, refuses, or replaces. No other code deletes a checkpoint.

    With neither flag, a stage goes on where its settings are the same, and is refused otherwise.
    `resume` also accepts more epochs. `overwrite` starts every stage anew; with both, only those
    whose settings changed. Newly approved labels start a new round without a flag. A finished
    model is set aside, and never deleted.
    """

    def __init__(self, path: Path, resume: bool = False, overwrite: bool = False) -> None:
        self.path, self.model = path, path / "model.pth"
        self._resume, self._overwrite = resume, overwrite
        self._starts_anew = overwrite and not resume
        self._lock = FileLock(path / ".lock")
        self._drawn_seed: int | None = None

    @contextmanager
    def locked(self) -> Iterator["RunDirectory"]:
        """Hold the work_dir against other runs. The system frees the lock of one that is killed."""

        def acquire() -> None:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(timeout=0)
            except Timeout:
                busy = f"another run is using {self.path}; wait for it, or use another --work-dir"
                raise InputError(busy) from None

        on_first_rank(acquire)
        try:
            yield self
        finally:
            self._lock.release()

    def holds_a_run(self) -> bool:
        return self.model.exists() or bool(self._checkpoints(LAST, BEST))

    def refuse_a_foreign_model(self) -> None:
        """Without its checkpoints, nothing shows that a model is what this config would give."""
        if self.model.exists() and not self._checkpoints(LAST) and not self._overwrite:
            raise InputError(f"{self.model} is a finished model; {_START_ANEW}")

    def find_start(
        self,
        folder: Path,
        wanted: Provenance,
        epochs: int,
        seed: int | None,
        named: Path | None = None,
        later: Sequence[Path] = (),
    ) -> Start:
        """Decide how the stage in `folder` begins, and change nothing yet.

        `named` is a checkpoint that the user asks to resume from; `later` are the folders of the
        stages that build on this one.
        """
        candidates = [named] if named else []
        if (folder / LAST).exists() and not self._starts_anew:
            candidates.insert(0, folder / LAST)
        usable, may_replace = [], self._overwrite
        for path in candidates:
            meta = read_meta(path)
            if not (obstacle := self._obstacle(path, meta, wanted, epochs, seed)):
                usable.append((meta, path))
            elif path != named and is_a_new_round(meta.get("provenance", {}), wanted):
                logger.info("%s starts anew, with the labels that were approved since", folder)
                may_replace = True
            elif path == named or not may_replace:
                raise InputError(f"cannot go on from {path}: {obstacle}")
        if usable:
            meta, path = max(usable, key=lambda candidate: candidate[0]["epoch"])
            return Start(meta["seed"], path, path == folder / LAST and meta["epoch"] >= epochs)
        built_on = [stage for stage in later if (stage / LAST).exists()]
        if built_on and not may_replace:
            raise InputError(f"{built_on[0]} was trained on another encoder; {_START_ANEW}")
        return Start(self._usual_seed() if seed is None else seed)

    def _obstacle(
        self, path: Path, meta: dict[str, Any], wanted: Provenance, epochs: int, seed: int | None
    ) -> str | None:
        if "provenance" not in meta or "score" in meta:
            return f"it is not a stage's {LAST}; {_START_ANEW}"
        changed = changes(meta["provenance"], wanted)
        if seed not in (None, meta["seed"]):
            changed.append("the seed")
        may_extend = self._resume and not self._overwrite
        if epochs < meta["max_epochs"] or (epochs > meta["max_epochs"] and not may_extend):
            changed.append("the number of epochs")
        if changed == ["the number of epochs"] and epochs > meta["max_epochs"]:
            return f"max_epochs changed. To train on, add --resume; or {_START_ANEW}"
        if changed:
            return f"{' and '.join(changed)} changed. Undo the change, {_START_ANEW}"
        if not is_complete(meta["provenance"]):
            if not may_extend:
                return f"mmreswvl 0.1 did not record its settings. Add --resume, or {_START_ANEW}"
            logger.warning("%s does not record its settings; taking them to be the same", path)
        return None

    def _usual_seed(self) -> int:
        """The seed of the stages that are here already, or else one new seed for all."""
        if not self._starts_anew and (earlier := self._checkpoints(LAST)):
            return on_first_rank(lambda: read_meta(earlier[0]).get("seed", 0))
        if self._drawn_seed is None:
            self._drawn_seed = on_first_rank(lambda: secrets.randbelow(2**31))
        return self._drawn_seed

    def make_room(
        self, folder: Path, start: Start, later: Sequence[Path], spared: Collection[Path]
    ) -> None:
        """Remove what training this stage outdates, except for the files that the run reads.

        Call it at the last moment, once the stage is built and has its weights.
        """
        if self._starts_anew:
            outdated = self._checkpoints(LAST, BEST)
        else:
            stages = later if start.checkpoint == folder / LAST else [folder, *later]
            outdated = [stage / name for stage in stages for name in (LAST, BEST)]
        touches_the_top = self._starts_anew or folder == self.path
        self._starts_anew = False

        def remove() -> None:
            if touches_the_top:
                self._keep_a_finished_stage1()
            for path in [*folder.glob(".*.partial"), *outdated]:
                if path.resolve() not in [file.resolve() for file in spared]:
                    path.unlink(missing_ok=True)

        on_first_rank(remove)

    def _keep_a_finished_stage1(self) -> None:
        """Where stage 1 runs alone, its checkpoint is the finished model."""
        last, best = self.path / LAST, self.path / BEST
        try:
            meta = read_meta(last)
        except InputError:
            meta = {}
        if meta.get("epoch") == meta.get("max_epochs") and (best.exists() or last.exists()):
            records.set_aside(best if best.exists() else last)

    def publish(self, model: ModelFile, config_text: str) -> None:
        """Write `model.pth` with its config. Another model is first set aside, with its scores."""

        def write() -> None:
            if self.model.exists() and not model.equals_file(self.model):
                records.set_aside(self.model)
            model.save(self.model)
            records.write_config(self.path, config_text)

        on_first_rank(write)

    def _checkpoints(self, *names: str) -> list[Path]:
        patterns = [f"{stage}/{name}" for stage in _STAGE_FOLDERS for name in names]
        return [path for pattern in patterns for path in sorted(self.path.glob(pattern))]
