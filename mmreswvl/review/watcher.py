"""Keeps up with a study in the background: its folder, its tables, its models and predictions."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from mmreswvl.annotations.approved import Approval, read_approvals
from mmreswvl.annotations.problems import Problems
from mmreswvl.errors import InputError
from mmreswvl.onboarding.study import Study
from mmreswvl.onboarding.versions import version_of
from mmreswvl.review.drafts import Segment
from mmreswvl.review.pictures import Lengths
from mmreswvl.review.predicting import ModelOptions, Predictions
from mmreswvl.review.records import Record, recording_version
from mmreswvl.video import Recording

PAUSE_S, MAX_PAUSE_S = 1, 30
MAX_SCANNING_SHARE = 0.05  # of the time


class Watcher:
    """While the study cannot be read, it keeps what it last saw and names the `problem`."""

    def __init__(self, study: Study, folder: Path, options: ModelOptions) -> None:
        self._study = study
        self.lengths = Lengths(folder / "lengths")
        self.predictions = Predictions(folder / "predictions", study.model, options)
        self.problem: str | None = None
        self.rounds: list[Record] = []
        self.table_labels: dict[str, list[Segment]] = {}
        self.approvals: dict[str, Approval] = {}
        self.wanted: str | None = None  # the case to predict next
        self.watched = threading.Event()  # set by each page that asks, since a scan costs time
        self._model_version: str | None = None
        self._table_label_sources: dict[str, object] = {}
        self._scanning, self._approving = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        self.scan()

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()
        threading.Thread(target=self._predict, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self.watched.set()
        self.predictions.rest()

    def scan(self) -> None:
        with self._scanning:
            self.cases = self._study.scan()
        with self._approving:
            self.approvals = read_approvals(self._study.approved)

    def note_approval(self, approval: Approval) -> None:
        with self._approving:  # a scan that began earlier must not undo this
            self.approvals = {**self.approvals, approval.case: approval}

    def note_table_labels(self, recording: Recording) -> None:
        """Work out a labelled case's segments, unless nothing has changed that they rest on."""
        cases, name = self.cases, recording.name
        if not cases.is_labelled(name) or name in cases.data.approvals:
            return
        sources = (cases.version, cases.data.options, recording_version(recording))
        if self._table_label_sources.get(name) != sources:
            self.table_labels[name] = cases.segments(name)
            self._table_label_sources[name] = sources

    def is_labelled(self, name: str) -> bool:
        return name in self.approvals or self.cases.is_labelled(name)

    def is_due(self, recording: Recording) -> bool:
        return not self.is_labelled(recording.name) and self.predictions.is_due(recording)

    def _watch(self) -> None:
        while not self._closed.is_set():
            began = time.thread_time()
            try:
                self._survey()
                self.problem = None
            except (InputError, OSError) as error:
                self.problem = str(error)
            self._pause(began)
            self.watched.wait()
            self.watched.clear()

    def _pause(self, began: float) -> None:
        """Wait the longer, the more this thread has worked since then."""
        pause_s = (time.thread_time() - began) / MAX_SCANNING_SHARE
        self._closed.wait(min(max(PAUSE_S, pause_s), MAX_PAUSE_S))

    def _survey(self) -> None:
        self.scan()
        problems = Problems()
        if (version := version_of(self._study.model)) != self._model_version:
            with problems.collect():
                self.rounds, self._model_version = self._study.rounds(), version
        for recording in self.cases.recordings.values():
            with problems.collect():
                self.lengths.measure(recording)
                self.note_table_labels(recording)
        problems.raise_if_any()

    def _predict(self) -> None:
        while not self._closed.is_set():
            due, began = [], time.thread_time()
            for recording in self.cases.recordings.values():
                with suppress(InputError, OSError):  # the list of cases tells of it
                    if self.is_due(recording):
                        due.append((self._turn(recording), recording))
            if due:
                self.predictions.predict(min(due, key=lambda pair: pair[0])[1])
            else:
                self.predictions.rest()
                self._pause(began)

    def _turn(self, recording: Recording) -> tuple[bool, float]:
        """The open case, then those with no suggestion, then those that were most in doubt."""
        return recording.name != self.wanted, -self.predictions.of(recording).get("doubt", 2)
