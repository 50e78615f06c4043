"""Either side of a comparison: labels or predictions, in any form that we read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mmreswvl.annotations.benchmarks import Benchmark
from mmreswvl.annotations.folders import find_tables, read_all_tracks
from mmreswvl.annotations.frame_rates import ScoredRates
from mmreswvl.annotations.labels import VideoLabels
from mmreswvl.annotations.names import VideoNames
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.phase_numbers import PhaseNumbers
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.seconds import label_steps
from mmreswvl.annotations.tracks import Track
from mmreswvl.errors import InputError


def read_label_set(
    path: Path,
    phases: Sequence[str],
    benchmark: Benchmark | None = None,
    options: TableOptions | None = None,
    like: Mapping[str, VideoLabels] | None = None,
    sample_rate: float = 1,
) -> dict[str, VideoLabels]:
    """Read a table, a folder of per-video files, a benchmark's root, or our own outputs.

    For predictions, pass the labels as `like`. Videos then get the labels' spelling, and the
    labels' length tells whether rows that count 0, 1, 2 are frames or seconds.
    """
    options, like = options or TableOptions(), like or {}
    problems = Problems()
    videos: dict[str, VideoLabels] = {}
    if benchmark and (files := benchmark.label_files(path)):
        for name, file in files.items():
            with problems.collect():
                videos[name] = benchmark.read_label_file(file, options, sample_rate)
        problems.raise_if_any()
        return videos

    labelled = VideoNames(like)

    def name_of(video: str) -> str:
        name = benchmark.name_of(video) if benchmark else None
        return labelled.find(name or video) or name or video

    rates = ScoredRates(
        options.fps, benchmark.label_rate if benchmark else None, lambda v: like.get(name_of(v))
    )
    tracks = read_all_tracks(find_tables(path), options, rates, mixed=True)
    is_stated = bool(like) and options.first_phase is not None  # Predictions may copy file names.
    if (
        benchmark
        and not is_stated
        and all(_is_own_label_file(track, benchmark) for track in tracks)
    ):
        options = replace(options, first_phase=benchmark.first_number)
    numbers = PhaseNumbers(phases, options, tracks)
    for track in tracks:
        with problems.collect():
            name = name_of(track.video)
            if name in videos:
                raise InputError(f"{name} is in both {videos[name].path} and {track.table.path}")
            videos[name] = label_steps(track, numbers, options.overlap, sample_rate)
    problems.raise_if_any()
    return videos


def _is_own_label_file(track: Track, benchmark: Benchmark) -> bool:
    """Only a benchmark whose own files number their phases can vouch for the numbering."""
    found = benchmark.locate(track.video)
    own_name = found and Path(found[0].labels.format(found[1])).name
    return (
        benchmark.first_number == 1 and track.table.has_header and track.table.path.name == own_name
    )
