"""Either side of a comparison: labels or predictions, in any form that we read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from mmreswvl.annotations.benchmarks import Benchmark
from mmreswvl.annotations.frame_rates import ScoredRates
from mmreswvl.annotations.labels import VideoLabels
from mmreswvl.annotations.names import VideoNames
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.phase_numbers import PhaseNumbers
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.reading import read_all_tracks
from mmreswvl.annotations.seconds import label_steps
from mmreswvl.annotations.tracks import Track

Tracks = Mapping[str, Track]


def read_label_set(
    path: Path,
    phases: Sequence[str],
    benchmark: Benchmark | None = None,
    options: TableOptions | None = None,
    sample_rate: float = 1,
) -> dict[str, VideoLabels]:
    """Read a file, a folder of per-video files, a benchmark's root, or our own outputs."""
    options = options or TableOptions()
    return label_side(read_side(path, benchmark, options), phases, options, sample_rate)


def read_side(
    path: Path,
    benchmark: Benchmark | None,
    options: TableOptions,
    other_side: Callable[[], Tracks] = dict,
    is_predicted: bool = False,
) -> dict[str, Track]:
    """Each video's track.

    The lengths on the other side tell at what rate rows count. Predictions take the names that
    their videos have there.
    """
    problems = Problems()
    tracks: dict[str, Track] = {}
    if benchmark and (files := benchmark.label_files(path)):
        for name, file in files.items():
            with problems.collect():
                tracks[name] = benchmark.read_label_file(file)
        problems.raise_if_any()
        return tracks

    others = cache(lambda: _Counterparts(other_side(), benchmark))
    label_rate = benchmark.label_rate if benchmark else None
    rates = ScoredRates(options.fps, label_rate, lambda names: others().duration_s(names))
    is_stated = is_predicted and options.first_phase is not None  # They may copy the file names.
    for track in read_all_tracks(path, options, rates, mixed=True, keep_machine_output=True):
        name = (benchmark and benchmark.name_of(track.video)) or track.video
        if is_predicted:
            name = others().find(track.names) or name
        if name in tracks:
            problems.add(f"{name} is in both {tracks[name].source.path} and {track.source.path}")
        if benchmark and not is_stated and _is_own_label_file(track, benchmark):
            track = replace(track, first_phase=benchmark.first_number)
        tracks[name] = track
    problems.raise_if_any()
    return tracks


def label_side(
    tracks: Tracks, phases: Sequence[str], options: TableOptions, sample_rate: float
) -> dict[str, VideoLabels]:
    """Each video's labels, or one error with all that is wrong."""
    numbers = PhaseNumbers(phases, options, list(tracks.values()))
    problems = Problems()
    videos = {}
    for name, track in tracks.items():
        with problems.collect():
            videos[name] = label_steps(track, numbers, options.overlap, sample_rate)
    problems.raise_if_any()
    return videos


class _Counterparts:
    """Finds a video among the tracks of the other side."""

    def __init__(self, tracks: Tracks, benchmark: Benchmark | None) -> None:
        self._tracks, self._benchmark = tracks, benchmark
        self._names = VideoNames(tracks)
        self._owners = {alias: name for name, track in tracks.items() for alias in track.names[1:]}
        self._aliases = VideoNames(self._owners)

    def find(self, names: Sequence[str]) -> str | None:
        for name in names:
            if found := self._names.find(
                (self._benchmark and self._benchmark.name_of(name)) or name
            ):
                return found
        alias = self._aliases.find(names[0])
        return self._owners[alias] if alias else None

    def duration_s(self, names: Sequence[str]) -> float | None:
        found = self.find(names)
        return self._tracks[found].duration_s if found else None


def _is_own_label_file(track: Track, benchmark: Benchmark) -> bool:
    """Only a benchmark whose own files number their phases can vouch for the numbering."""
    found = benchmark.locate(track.video)
    own_name = found and Path(found[0].labels.format(found[1])).name
    return benchmark.first_number == 1 and track.has_header and track.source.path.name == own_name
