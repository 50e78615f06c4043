"""What the page can ask and do, in plain values."""

from collections.abc import Iterable
from datetime import datetime
from fractions import Fraction

from mmreswvl.annotations.approved import OUT_OF_BODY, Approval, withdraw_approval, write_approval
from mmreswvl.errors import InputError
from mmreswvl.onboarding.study import Study
from mmreswvl.reports.formats import one_line
from mmreswvl.reports.palette import colour_of
from mmreswvl.review.drafts import Drafts, Segment, checked_labels, joined
from mmreswvl.review.pictures import Pictures
from mmreswvl.review.predicting import ModelOptions
from mmreswvl.review.records import Record, case_id
from mmreswvl.review.watcher import Watcher
from mmreswvl.video import Recording

FOLDER_NAME = "review"
MAX_NAME_LENGTH = 100
OUT_OF_BODY_COLOUR = "#5b6470"  # the black of the reports would not show on this page
STATES = ("draft", "predicted", "unlabelled", "approved", "labelled")  # in the order of the list


class Excluded(Exception):
    """The user's table excludes this second."""


class Desk:
    """One study under review."""

    def __init__(self, study: Study, options: ModelOptions) -> None:
        self.study, self.folder = study, study.folder / FOLDER_NAME
        self.watcher = Watcher(study, self.folder, options)
        self._drafts = Drafts(self.folder / "drafts")
        self._pictures = Pictures(self.watcher.lengths, study.view.blank)

    def find(self, identifier: str) -> Recording | None:
        recordings = self.watcher.cases.recordings.values()
        return next((found for found in recordings if case_id(found.name) == identifier), None)

    def overview(self) -> Record:
        """All cases: unfinished work, then what the model is least sure of, then what is done."""
        watcher = self.watcher
        rows = list(map(self.row, watcher.cases.recordings.values()))
        rows.sort(key=lambda row: (STATES.index(row["state"]), -(row.get("doubt") or 0)))
        colours = [(phase, colour_of(label)) for label, phase in enumerate(self.study.phases)]
        return {
            "name": self.study.folder.resolve().name,
            "config": str(self.study.config),
            "colours": [*colours, (OUT_OF_BODY, OUT_OF_BODY_COLOUR)],
            "problem": watcher.problem,
            "rounds": watcher.rounds,
            "cases": rows,
        }

    def row(self, recording: Recording) -> Record:
        """What is known of a case without waiting."""
        watcher, name = self.watcher, recording.name
        watcher.watched.set()
        row = {"id": case_id(name), "name": name, "split": watcher.cases.split_of.get(name)}
        try:
            stored, suggestion = self._drafts.read(name), self._suggestion(recording)
            length = watcher.lengths.known(recording)
            state, labels = self._without_draft(name, suggestion)
            approval = watcher.approvals.get(name)
            return row | {
                "state": "draft" if stored["draft"] else state,
                "revision": stored["revision"],
                **(stored["draft"] or labels),
                "duration_s": length.get("duration_s"),
                "approval": approval and {"by": approval.by, "at": approval.at},
                "model": suggestion.get("model"),
                "earlier": suggestion.get("earlier"),
                "doubt": suggestion.get("doubt"),
                "excluded": _stretches(watcher.cases.excluded_s(name)),
                "due": watcher.is_due(recording),
                "progress": watcher.predictions.progress.get(name),
                "problem": length.get("problem") or watcher.predictions.failure(recording),
            }
        except (InputError, OSError) as error:
            return row | {"state": "unlabelled", "segments": [], "problem": str(error)}

    def open(self, recording: Recording) -> Record:
        """All that editing a case needs. It waits until the recording is measured."""
        watcher, name = self.watcher, recording.name
        watcher.wanted = name
        duration_s = watcher.lengths.duration_s(recording)
        watcher.note_table_labels(recording)
        suggestion, draft = self._suggestion(recording), self._drafts.read(name)["draft"]
        state, labels = self._without_draft(name, suggestion)
        return self.row(recording) | {
            "rate": max(1, self.study.view.sample_rate),
            "is_frame_folder": recording.is_frame_folder,
            "base": {"state": state, **labels},
            "suggestion": suggestion or None,
            "other_recording": bool(draft) and abs(draft["recording_s"] - duration_s) > 1,
        }

    def picture(self, recording: Recording, step: int, rate: Fraction) -> bytes | None:
        second = step // rate
        if any(second in seconds for seconds in self.watcher.cases.excluded_s(recording.name)):
            raise Excluded
        return self._pictures.jpeg(recording, step, rate)

    def save(self, recording: Recording, revision: object, labels: object) -> None:
        """Store a draft, or drop it if `labels` is None."""
        draft = None if labels is None else self._draft(recording, checked_labels(labels))
        with self._drafts.replacing(recording.name, revision, draft):
            pass

    def approve(self, recording: Recording, revision: object, labels: object, by: object) -> None:
        checked = checked_labels(labels)
        if not isinstance(by, str) or not 0 < len(by := one_line(by).strip()) <= MAX_NAME_LENGTH:
            raise InputError(f"give your name, in {MAX_NAME_LENGTH} letters at most")
        segments = joined(checked["segments"])
        self._check_approvable(recording, segments)
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        approval = Approval(recording.name, segments, by, now, checked["began_as"])
        with self._drafts.replacing(recording.name, revision, None):
            write_approval(self.study.approved, approval)
            self.watcher.note_approval(approval)

    def withdraw(self, recording: Recording, revision: object) -> None:
        """Take a case's approval back. Its labels stay as a draft."""
        name = recording.name
        if name not in self.watcher.approvals:
            raise InputError(f"{name} is not approved")
        labels = self._without_draft(name, {})[1]
        draft = self._drafts.read(name)["draft"] or self._draft(recording, labels)
        with self._drafts.replacing(name, revision, draft):
            withdraw_approval(self.study.approved, name)
        self.watcher.scan()

    def _draft(self, recording: Recording, labels: Record) -> Record:
        return {**labels, "recording_s": self.watcher.lengths.duration_s(recording)}

    def _check_approvable(self, recording: Recording, segments: list[Segment]) -> None:
        labels = {label for label, _, _ in segments} - {OUT_OF_BODY}
        if unknown := labels - set(self.study.phases):
            raise InputError(f"{', '.join(sorted(unknown))}: the study has no such phase")
        if not labels:
            raise InputError("no part of this case has a phase yet")
        if segments[-1][2] > self.watcher.lengths.duration_s(recording) + 1:
            raise InputError("the labels run past the end of the recording; load the page again")

    def _suggestion(self, recording: Recording) -> Record:
        """A labelled case shows none: the model may have learnt it, or be scored on it."""
        if self.watcher.is_labelled(recording.name):
            return {}
        return self.watcher.predictions.of(recording)

    def _without_draft(self, name: str, suggestion: Record) -> tuple[str, Record]:
        if approval := self.watcher.approvals.get(name):
            return "approved", {"segments": approval.segments, "began_as": approval.began_as}
        if self.watcher.cases.is_labelled(name):
            segments = self.watcher.table_labels.get(name, [])
            return "labelled", {"segments": segments, "began_as": "labels"}
        if suggestion:
            return "predicted", {"segments": suggestion["segments"], "began_as": "prediction"}
        return "unlabelled", {"segments": [], "began_as": "nothing"}


def _stretches(ranges: Iterable[range]) -> list[tuple[int, int]]:
    """In order, and joined where they touch."""
    stretches: list[tuple[int, int]] = []
    for start, end in sorted((seconds.start, seconds.stop) for seconds in ranges if seconds):
        if stretches and start <= stretches[-1][1]:
            start, earlier_end = stretches.pop()
            end = max(end, earlier_end)
        stretches.append((start, end))
    return stretches
