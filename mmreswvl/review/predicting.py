"""Predicting in a process of its own and of low priority, so that pictures come first."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from mmreswvl.errors import InputError
from mmreswvl.onboarding.versions import version_of
from mmreswvl.review.records import Record, Records, recording_version
from mmreswvl.video import Recording


@dataclass(frozen=True)
class ModelOptions:
    """`prepare` is called in the new process before the model loads, and must pickle."""

    device: str | None = None
    prepare: Callable[[], None] | None = None


class Predictions:
    """Each case's latest suggestion, with the model and the recording that it came from."""

    def __init__(self, folder: Path, model: Path, options: ModelOptions) -> None:
        self._records, self._model, self._options = Records(folder), model, options
        self._failures: dict[str, tuple[Record, str]] = {}
        self._worker: tuple[BaseProcess, Connection, str] | None = None
        self.progress: dict[str, float] = {}  # the share that is done of the case in hand

    def of(self, recording: Recording) -> Record:
        """Empty if there is none of this very recording. `earlier` tells of a newer model."""
        record, origin = self._records.read(recording.name), self._origin(recording)
        if record.get("recording") != origin["recording"]:
            return {}
        return {**record, "earlier": record["model"] != origin["model"]}

    def failure(self, recording: Recording) -> str | None:
        origin, problem = self._failures.get(recording.name, (None, None))
        return problem if problem and origin == self._origin(recording) else None

    def is_due(self, recording: Recording) -> bool:
        if not self._model.exists() or self.failure(recording):
            return False
        return self.of(recording).get("earlier", True)

    def predict(self, recording: Recording) -> None:
        """Store a recording's suggestion, or remember why there is none."""
        name, origin = recording.name, self._origin(recording)
        self.progress = {name: 0}
        try:
            connection = self._connect(origin["model"])
            connection.send(recording)
            while isinstance(answer := connection.recv(), float):
                self.progress = {name: answer}
            if isinstance(answer, InputError):
                raise answer
            self._records.write(name, {**answer, **origin})
        except (EOFError, ConnectionError):
            self._failures[name] = origin, "predicting broke off; the terminal may say why"
            self.rest()
        except (InputError, OSError) as error:
            self._failures[name] = origin, str(error)
        finally:
            self.progress = {}

    def rest(self) -> None:
        """End the process, which frees its memory and the GPU."""
        worker, self._worker = self._worker, None
        if worker:
            worker[0].kill()
            worker[0].join()

    def _origin(self, recording: Recording) -> Record:
        return {"model": version_of(self._model), "recording": recording_version(recording)}

    def _connect(self, model_version: str) -> Connection:
        if self._worker and self._worker[2] == model_version:
            return self._worker[1]
        self.rest()
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        arguments = (theirs, self._model, self._options)
        process = context.Process(target=_work, args=arguments, daemon=True)
        process.start()
        theirs.close()
        self._worker = process, ours, model_version
        return ours


def _work(connection: Connection, model: Path, options: ModelOptions) -> None:
    """Answer each recording with shares of progress, then with its suggestion or an InputError."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(19)
    from mmreswvl.inference.predictor import PhasePredictor
    from mmreswvl.review.suggestion import suggest

    predictor = None
    done = steps = 0

    def report(more: int) -> None:
        nonlocal done
        done += more
        connection.send(done / steps)

    with suppress(EOFError, ConnectionError):  # the app has ended
        while recording := connection.recv():
            try:
                if predictor is None:
                    if options.prepare:
                        options.prepare()
                    predictor = PhasePredictor.from_checkpoint(model, options.device).quickest()
                done, steps = 0, predictor.view.count_steps(recording)
                timeline = predictor.predict(recording, offline=True, progress=report)
                connection.send(suggest(timeline))
            except InputError as error:
                connection.send(error)
