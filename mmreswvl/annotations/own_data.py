"""A user's own recordings and tables."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from mmreswvl.annotations.cases import Case, pair
from mmreswvl.annotations.folders import find_tables, read_all_tracks
from mmreswvl.annotations.frame_rates import stated_rate
from mmreswvl.annotations.names import label_key, match_video, video_name
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.phase_numbers import PhaseNumbers
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.seconds import label_seconds
from mmreswvl.annotations.tracks import Track
from mmreswvl.errors import InputError
from mmreswvl.video import find_recordings


class OwnData:
    """The cases under `root`. `annotations` holds the tables' `path` and their `TableOptions`.

    Without `phases`, every label that is not ignored, excluded or renamed is one.
    """

    def __init__(
        self, root: Path, phases: Sequence[str] | None, annotations: Mapping[str, Any]
    ) -> None:
        if "path" not in annotations:
            raise InputError("annotations needs a path: a table, or a folder with one a video")
        self.root, self.path = Path(root), Path(annotations["path"]).expanduser()
        self.options = TableOptions.from_dict({k: v for k, v in annotations.items() if k != "path"})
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
        for track in tracks:
            name = match_video(track.video, self.recordings) or track.video
            if (first := self.tracks.setdefault(name, track)) is not track:
                problems.add(f"{self.path}: {first.video!r} and {track.video!r} both mean {name}")
        problems.raise_if_any()
        self.phases = self._phases_in_use() if phases is None else tuple(map(str, phases))

    def name_of(self, video: int | str) -> str:
        names = self.recordings.keys() | self.tracks.keys()
        if name := match_video(video_name(str(video)), names):
            return name
        if str(video).isdecimal():
            numbered = [name for name in names if re.fullmatch(rf"\D*0*{int(video)}", name)]
            if len(numbered) == 1:
                return numbered[0]
        raise InputError(f"{video!r} is not the name of a case in {self.root} or {self.path}")

    def load(self, name: str) -> Case:
        if name not in self.tracks:
            raise InputError(f"{self.path}: has no labels for {self.recordings[name].parts[0]}")
        track = self.tracks[name]
        problems = Problems()
        with problems.collect():
            labels = label_seconds(track, self._phase_numbers, self.options.overlap)
        with problems.collect():
            if name not in self.recordings:
                place = track.table.place(*(interval.row for interval in track.intervals[:1]))
                raise InputError(f"{place}: {self.root} holds no video named {name!r}")
            self.recordings[name].duration_s()
        problems.raise_if_any()
        return pair(self.recordings[name], labels)

    @cached_property
    def _phase_numbers(self) -> PhaseNumbers:
        return PhaseNumbers(self.phases, self.options, self.tracks.values())

    def _phases_in_use(self) -> tuple[str, ...]:
        """Each in the spelling that most rows use."""
        options = self.options
        renamed = {label_key(old): new for old, new in options.rename.items()}
        set_aside = set(map(label_key, [*options.ignore, *options.exclude]))
        labels = Counter(each.label for track in self.tracks.values() for each in track.intervals)
        phases: dict[str, str] = {}
        for label, _ in labels.most_common():
            phase = renamed.get(label_key(label), label)
            if set_aside.isdisjoint([label_key(label), label_key(phase)]):
                phases.setdefault(label_key(phase), phase)
        return tuple(phases.values())
