"""One phase of each case in a results folder, as an mp4."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from mmreswvl.annotations.labels import MAX_MISMATCH_S
from mmreswvl.annotations.names import label_key
from mmreswvl.annotations.prediction_record import FLAGS, RECORD, fingerprint, fingerprints
from mmreswvl.errors import InputError, suggestion
from mmreswvl.files import digest
from mmreswvl.results.cases import CaseResult, folders_in, read_case
from mmreswvl.results.cutting import cut
from mmreswvl.results.names import safe_name
from mmreswvl.results.output_folder import OutputFolder, noting_problems
from mmreswvl.steps import clock
from mmreswvl.video import Recording
from mmreswvl.video.discovery import name_key, search_recordings

_SAY_WHERE = "say where the recordings are with --videos FOLDER"
_MAX_CASE_BYTES, _MAX_PHASE_BYTES = 160, 60


def write_clips(results: Path, phase: str, out: Path, videos: Sequence[Path]) -> Iterator[str]:
    """Yield a line for each case. One error at the end names those that failed."""
    problems: list[str] = []
    cases = []
    for folder in folders_in(results):
        with noting_problems(problems, folder):
            cases.append(read_case(folder))
    if not cases:
        raise InputError(*problems or [f"{results}: holds no results of `predict`"])
    phases = {label_key(name): name for case in cases for name in case.durations_s()}
    key = label_key(phase)
    if key not in phases:
        hint = suggestion(repr(phase), map(repr, phases.values()))
        hint = hint or f"; they have {', '.join(phases.values())}"
        raise InputError(f"no case in {results} has a phase {phase!r}{hint}", *problems)
    phase = phases[key]

    finder, clips = _Finder(videos, cases), OutputFolder(out)
    for case in cases:
        stretches_s = [(s.start_s, s.end_s) for s in case.segments if label_key(s.phase) == key]
        if not stretches_s:
            yield f"{case.name}: has no {phase}"
            continue
        with noting_problems(problems, case.folder):
            recording = finder.recording_of(case)
            name = (
                f"{safe_name(case.name, _MAX_CASE_BYTES)}_{safe_name(phase, _MAX_PHASE_BYTES)}.mp4"
            )
            source = digest([case.name, phase, fingerprints(recording)])
            with clips.writing(name, source) as partial:
                length_s = cut(recording, stretches_s, _blank_of(case), partial)
            start, end = (
                clock(round(time_s)) for time_s in (stretches_s[0][0], stretches_s[-1][1])
            )
            pieces = f" in {len(stretches_s)} stretches" if len(stretches_s) > 1 else ""
            origin = "edited" if case.is_edited else case.mode
            yield f"{out / name}: {length_s:.1f} s{pieces}, from {start} to {end} ({origin})"
    if problems:
        raise InputError(*problems)


def _blank_of(case: CaseResult) -> Sequence[Sequence[float]]:
    if case.record:
        return case.record.blank
    if (case.folder / FLAGS).exists():  # Release 0.1 wrote none, and its models blanked nothing.
        raise InputError(f"{case.folder}: lacks {RECORD}, which says what must be blacked out")
    return ()


class _Finder:
    """Finds a case's recording where it was, or else by its content among the given places."""

    def __init__(self, places: Sequence[Path], cases: Sequence[CaseResult]) -> None:
        if missing := [place for place in places if not place.exists()]:
            raise InputError(f"--videos: {missing[0]}: no such file or folder")
        found = search_recordings(places, [case.name for case in cases])
        self._recordings, self._files = found.recordings, found.sources

    @cached_property
    def _by_content(self) -> dict[str | None, Path]:
        return {_fingerprint(file): file for file in self._files}

    def recording_of(self, case: CaseResult) -> Recording:
        if not case.record:
            return self._by_name(case)
        parts = []
        for link, wanted in zip(case.record.parts, case.record.fingerprints, strict=False):
            was = (case.folder / link).resolve()
            part = was if _fingerprint(was) == wanted else self._by_content.get(wanted)
            if part is None:
                cause = "is another recording now" if was.exists() else "is gone"
                advice = "it is not among --videos either" if self._files else _SAY_WHERE
                raise InputError(f"{case.name}: {was} {cause}; {advice}")
            parts.append(part)
        return Recording(case.name, tuple(parts))

    def _by_name(self, case: CaseResult) -> Recording:
        fitting = [
            recording
            for recording in self._recordings
            if name_key(recording.name) == name_key(case.name)
            and abs(recording.duration_s() - case.duration_s) <= MAX_MISMATCH_S
        ]
        if len(fitting) != 1:
            raise InputError(
                f"{case.folder}: has no record of its video, and {len(fitting)} of those given "
                f"have its name and length; {_SAY_WHERE}"
            )
        return fitting[0]


def _fingerprint(part: Path) -> str | None:
    with suppress(InputError, OSError):
        if part.is_file() or part.is_dir():
            return fingerprint(part)
    return None
