"""A user's own recordings and annotations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from mmreswvl.annotations.approved import FOLDER_NAME, OUT_OF_BODY, read_approvals
from mmreswvl.annotations.cases import Case, Split, group_of, pair, resolve_splits
from mmreswvl.annotations.frame_rates import stated_rate
from mmreswvl.annotations.labels import VideoLabels
from mmreswvl.annotations.names import VideoNames, label_key, video_name
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.phase_numbers import (
    PhaseNumbers,
    all_labels,
    excluded_keys,
    phases_in_use,
    refuse_unknown_labels,
)
from mmreswvl.annotations.predicted import refuse_other_recording
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.reading import read_all_tracks
from mmreswvl.annotations.seconds import excluded_seconds, label_steps
from mmreswvl.annotations.tracks import Interval, Track
from mmreswvl.errors import InputError
from mmreswvl.log import logger
from mmreswvl.video import Recording, find_recordings


class OwnData:
    """The cases under `root`. `annotations` holds the files' `path` and their `TableOptions`.

    Without `phases`, every label that is not ignored, excluded or renamed is one. Without `root`,
    there are only labels; with `path=None`, only the `approved` ones. An approved case's table
    takes the place of its other labels, but for what those exclude. `as_read` is that of an earlier
    instance, and saves reading the same files again.
    """

    def __init__(
        self,
        root: Path | None,
        phases: Sequence[str] | None,
        annotations: Mapping[str, Any],
        approved: Path | None = None,
        as_read: Sequence[Track] = (),
    ) -> None:
        if not isinstance(annotations, Mapping):
            raise InputError(f"annotations is {annotations!r}, but must be like dict(path='t.csv')")
        self.options = TableOptions.from_dict(annotations)
        if not isinstance(annotations.get("path", False), str | Path | None):
            raise InputError("annotations needs a path: a file, or a folder with one a video")
        self.root = None if root is None else Path(root)
        self.path = Path(annotations["path"] or approved or FOLDER_NAME).expanduser()
        self.approvals = read_approvals(approved) if approved else {}
        problems = Problems()
        tracks = list(as_read)
        with problems.collect():
            if annotations["path"] is not None and not tracks:
                rate = partial(stated_rate, fps=self.options.fps)
                tracks = read_all_tracks(self.path, self.options, rate)
        with problems.collect():
            if self.root and not self.root.exists():
                raise InputError(f"{self.root}: no such folder of videos")
            names = [name for track in tracks for name in [*track.names, *track.parts]]
            found = find_recordings([self.root], [*names, *self.approvals]) if self.root else []
        problems.raise_if_any()

        self.as_read = tracks
        self.recordings = {recording.name: recording for recording in found}
        self.tracks: dict[str, Track] = {}
        """By the name of the recording, where there is one."""
        self._join_parts(tracks)
        for name, track in zip(self._recorded_names(tracks), tracks, strict=True):
            if (first := self.tracks.setdefault(name, track)) is not track:
                problems.add(f"{self.path}: {first.video!r} and {track.video!r} both mean {name}")
        self.labels = all_labels(tracks)
        with problems.collect():
            refuse_unknown_labels(self.options, self.labels, self.path)
        problems.raise_if_any()
        self._given_phases = None if phases is None else tuple(map(str, phases))
        self.phases = self._given_phases or phases_in_use(self.tracks.values(), self.options)

        self._from_table = dict(self.tracks)
        if approved and self.approvals:
            self._take_approvals(approved)
        self._names = VideoNames([*self.recordings, *self.tracks])

    def _take_approvals(self, folder: Path) -> None:
        recorded = VideoNames([*self.recordings, *self.tracks])
        self.approvals = {recorded.find(case) or case: a for case, a in self.approvals.items()}
        if label_key(OUT_OF_BODY) not in map(label_key, self.phases):
            self.options = replace(self.options, exclude=[*self.options.exclude, OUT_OF_BODY])
        self.labels |= {OUT_OF_BODY, *self.options.exclude}
        for name, approval in self.approvals.items():
            track = approval.track(folder)
            if earlier := self._from_table.get(name):
                # Less the margin, which is added to every interval again.
                spans = [(span.start, span.stop - 1) for span in self._excluded(earlier)]
                hidden = [Interval(*span, self.options.exclude[0], 0) for span in spans]
                track = replace(track, facts=earlier.facts, aside=hidden)
                if earlier.began_as_prediction and approval.began_as == "labels":
                    track = replace(track, began_as_prediction=True)
            self.tracks[name] = track

    def with_approved(self, splits: Mapping[str, Split]) -> dict[str, Split]:
        """Add approved cases that no split lists to training, unless their patient is held out."""
        problems = Problems()
        listed = resolve_splits(self, splits, problems)
        held_out = {self.patient_of(n) for split in ("val", "test") for n in listed.get(split, [])}
        in_a_split = set(chain(*listed.values()))
        new = [name for name in self.approvals if name not in in_a_split]
        if not new:
            return dict(splits)
        problems.raise_if_any()
        if kept_out := [name for name in new if self.patient_of(name) in held_out]:
            logger.warning("Not trained on, as their patient is held out: %s", ", ".join(kept_out))
        train = [*listed.get("train", []), *(name for name in new if name not in kept_out)]
        return {**splits, "train": train}

    def began_as_prediction(self, name: str) -> bool:
        """Whether a case's labels are a model's output that a person corrected or accepted."""
        return name in self.tracks and self.tracks[name].began_as_prediction

    def _join_parts(self, tracks: Sequence[Track]) -> None:
        """Make one recording of the videos that a track's times run on across."""
        recorded = VideoNames(self.recordings)
        for track in tracks:
            names = dict.fromkeys(recorded.find(part) or "" for part in track.parts)
            is_free = track.video in names or track.video not in self.recordings
            if names and is_free and names.keys() <= self.recordings.keys():
                pieces = [self.recordings.pop(name) for name in names]
                files = tuple(file for piece in pieces for file in piece.parts)
                self.recordings[track.video] = replace(pieces[0], name=track.video, parts=files)

    def _recorded_names(self, tracks: Sequence[Track]) -> list[str]:
        """Each track's recording: by name, by its other names, or as the only one in a folder."""
        recorded = VideoNames(self.recordings)
        found = [recorded.find(track.video) for track in tracks]
        free = self.recordings.keys() - found
        folders = {name: video.parts[0].parent.name for name, video in self.recordings.items()}
        sizes = Counter(folders.values())
        alone = {folder: name for name, folder in folders.items() if sizes[folder] == 1}
        by_folder = VideoNames(alone)
        names = []
        for track, name in zip(tracks, found, strict=True):
            others = [recorded.find(other) for other in track.names[1:]]
            others += [alone.get(by_folder.find(other) or "") for other in track.names]
            names.append(name or next((n for n in others if n and n in free), track.video))
        return names

    def exclude(self, labels: Sequence[str]) -> None:
        """Exclude these labels too. Call it before a case is loaded."""
        self.options = replace(self.options, exclude=[*self.options.exclude, *labels])
        self.phases = self._given_phases or phases_in_use(self.tracks.values(), self.options)

    def name_of(self, video: int | str) -> str:
        if name := self._names.find(video_name(str(video))):
            return name
        places = f"{self.root} or {self.path}" if self.root else self.path
        raise InputError(f"{video!r} is not the name of a case in {places}")

    def patient_of(self, name: str) -> str:
        return group_of(name, self.tracks[name].facts.get("patient") if name in self.tracks else "")

    def all_recordings(self) -> list[Recording]:
        return list(self.recordings.values())

    def exclusions(self) -> list[tuple[Recording, list[range]]]:
        return [
            (self.recordings[name], seconds)
            for name, track in self.tracks.items()
            if name in self.recordings and (seconds := self._excluded(track))
        ]

    def excluded_by_table(self, name: str) -> list[range]:
        """A case's excluded seconds, but for those that only its approval excludes."""
        track = self._from_table.get(name)
        return self._excluded(track) if track else []

    def _excluded(self, track: Track) -> list[range]:
        keys = excluded_keys(self.options)
        return excluded_seconds(track, lambda label: label_key(label) in keys)

    def labels_of(self, name: str, sample_rate: float = 1) -> VideoLabels:
        return label_steps(
            self._track(name), self._phase_numbers, self.options.overlap, sample_rate
        )

    def _track(self, name: str) -> Track:
        if name not in self.tracks:
            raise InputError(f"{self.path}: has no labels for {self.recordings[name].parts[0]}")
        return self.tracks[name]

    def load(self, name: str, sample_rate: float = 1) -> Case:
        track = self._track(name)
        problems = Problems()
        with problems.collect():
            labels = self.labels_of(name, sample_rate)
        with problems.collect():
            if name not in self.recordings:
                place = track.source.place(*(interval.row for interval in track.intervals[:1]))
                raise InputError(f"{place}: {self.root} holds no video named {name!r}")
            self.recordings[name].duration_s()
            refuse_other_recording(track, self.recordings[name])
        problems.raise_if_any()
        return pair(self.recordings[name], labels, sample_rate)

    @cached_property
    def _phase_numbers(self) -> PhaseNumbers:
        return PhaseNumbers(self.phases, self.options, self.tracks.values())
