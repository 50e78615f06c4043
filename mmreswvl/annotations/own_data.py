"""A user's own recordings and tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from mmreswvl.annotations.cases import Case, group_of, pair
from mmreswvl.annotations.folders import find_tables, read_all_tracks
from mmreswvl.annotations.frame_rates import stated_rate
from mmreswvl.annotations.names import VideoNames, label_key, video_name
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.phase_numbers import PhaseNumbers, excluded_keys, refuse_unknown_labels
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.seconds import excluded_seconds, label_steps
from mmreswvl.annotations.tracks import Track
from mmreswvl.errors import InputError
from mmreswvl.video import Recording, find_recordings


class OwnData:
    """The cases under `root`. `annotations` holds the tables' `path` and their `TableOptions`.

    Without `phases`, every label that is not ignored, excluded or renamed is one.
    """

    def __init__(
        self, root: Path, phases: Sequence[str] | None, annotations: Mapping[str, Any]
    ) -> None:
        if not isinstance(annotations, Mapping):
            raise InputError(f"annotations is {annotations!r}, but must be like dict(path='t.csv')")
        self.options = TableOptions.from_dict(annotations)
        if not isinstance(annotations.get("path"), str | Path):
            raise InputError("annotations needs a path: a file, or a folder with one a video")
        self.root, self.path = Path(root), Path(annotations["path"]).expanduser()
        problems = Problems()
        tracks: list[Track] = []
        with problems.collect():
            tracks = read_all_tracks(
                find_tables(self.path),
                self.options,
                lambda frames: stated_rate(frames, self.options.fps),
            )
        with problems.collect():
            if not self.root.exists():
                raise InputError(f"{self.root}: no such folder of videos")
            found = find_recordings([self.root], [track.video for track in tracks])
        problems.raise_if_any()

        self.recordings = {recording.name: recording for recording in found}
        self.tracks: dict[str, Track] = {}
        """By the name of the recording, where there is one."""
        recorded = VideoNames(self.recordings)
        for track in tracks:
            name = recorded.find(track.video) or track.video
            if (first := self.tracks.setdefault(name, track)) is not track:
                problems.add(f"{self.path}: {first.video!r} and {track.video!r} both mean {name}")
        self.labels = Counter(interval.label for track in tracks for interval in track.intervals)
        """How many intervals have each label."""
        with problems.collect():
            refuse_unknown_labels(self.options, self.labels, self.path)
        problems.raise_if_any()
        self._names = VideoNames([*self.recordings, *self.tracks])
        self._given_phases = None if phases is None else tuple(map(str, phases))
        self.phases = self._given_phases or self._phases_in_use()

    def exclude(self, labels: Sequence[str]) -> None:
        """Exclude these labels too. Call it before a case is loaded."""
        self.options = replace(self.options, exclude=[*self.options.exclude, *labels])
        self.phases = self._given_phases or self._phases_in_use()

    def name_of(self, video: int | str) -> str:
        if name := self._names.find(video_name(str(video))):
            return name
        raise InputError(f"{video!r} is not the name of a case in {self.root} or {self.path}")

    def patient_of(self, name: str) -> str:
        return group_of(name, self.tracks[name].facts.get("patient") if name in self.tracks else "")

    def exclusions(self) -> list[tuple[Recording, frozenset[int]]]:
        keys = excluded_keys(self.options)
        excluded = {label for label in self.labels if label_key(label) in keys}
        return [
            (self.recordings[name], frozenset(chain(*seconds)))
            for name, track in self.tracks.items()
            if name in self.recordings
            and (seconds := excluded_seconds(track, excluded.__contains__))
        ]

    def load(self, name: str, sample_rate: float = 1) -> Case:
        if name not in self.tracks:
            raise InputError(f"{self.path}: has no labels for {self.recordings[name].parts[0]}")
        track = self.tracks[name]
        problems = Problems()
        with problems.collect():
            labels = label_steps(track, self._phase_numbers, self.options.overlap, sample_rate)
        with problems.collect():
            if name not in self.recordings:
                place = track.table.place(*(interval.row for interval in track.intervals[:1]))
                raise InputError(f"{place}: {self.root} holds no video named {name!r}")
            self.recordings[name].duration_s()
        problems.raise_if_any()
        return pair(self.recordings[name], labels, sample_rate)

    @cached_property
    def _phase_numbers(self) -> PhaseNumbers:
        return PhaseNumbers(self.phases, self.options, self.tracks.values())

    def _phases_in_use(self) -> tuple[str, ...]:
        """Each in the spelling that most rows use."""
        options = self.options
        renamed = {label_key(old): new for old, new in options.rename.items()}
        set_aside = set(map(label_key, [*options.ignore, *options.exclude]))
        phases: dict[str, str] = {}
        for label, _ in self.labels.most_common():
            phase = renamed.get(label_key(label), label)
            if set_aside.isdisjoint([label_key(label), label_key(phase)]):
                phases.setdefault(label_key(phase), phase)
        return tuple(phases.values())
