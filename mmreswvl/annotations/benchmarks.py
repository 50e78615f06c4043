"""The three public benchmarks, in the layouts in which they are distributed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mmreswvl.annotations.cases import Case, CaseSource, group_of, pair
from mmreswvl.annotations.frame_rates import BENCHMARK_FPS
from mmreswvl.annotations.labels import VideoLabels
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.phase_numbers import PhaseNumbers
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.reading import read_all_tracks
from mmreswvl.annotations.seconds import label_steps
from mmreswvl.annotations.tracks import SAMPLES, Track
from mmreswvl.errors import InputError
from mmreswvl.video import Recording


@dataclass(frozen=True)
class Series:
    """Numbered videos that are stored alike. `{}` in a path stands for the two-digit number."""

    video: str
    labels: str
    frames: str | None = None
    """A folder of frames extracted at 1 fps, which serves where the video is missing."""

    def name(self, number: str) -> str:
        return Path(self.video).stem.format(number)


@dataclass(frozen=True)
class Benchmark:
    """A public dataset's phases, customary splits and layout."""

    name: str
    phases: tuple[str, ...]
    splits: Mapping[str, list[int] | list[str]]
    series: tuple[Series, ...]
    """A bare number means a video of the first."""
    label_rate: int = BENCHMARK_FPS
    """Rows a second in the label files."""
    first_number: int = 0
    """Where the label files start to count frames and phases."""

    def at(self, root: Path) -> CaseSource:
        """The cases of the copy in `root`."""
        return BenchmarkFolder(self, Path(root))

    def locate(self, video: int | str) -> tuple[Series, str] | None:
        """The series and two-digit number of a video given by number, name or file name."""
        match = re.fullmatch(r"(\D*)(\d{1,6})", str(video).strip().lower().removesuffix(".mp4"))
        for series in self.series:
            if match and match[1] in ("", "video", "video_", "video-", series.name("")):
                return series, f"{int(match[2]):02d}"
        return None

    def name_of(self, video: int | str) -> str | None:
        found = self.locate(video)
        return found[0].name(found[1]) if found else None

    def label_files(self, root: Path) -> dict[str, Path]:
        """Each video's label file, if `root` holds the benchmark."""
        files = {}
        for series in self.series:
            for path in sorted(root.glob(series.labels.format("[0-9][0-9]"))):
                files[series.name(re.findall(r"\d\d", path.name)[-1])] = path
        return files

    def read_label_file(self, path: Path) -> Track:
        """Read one of the benchmark's own label files, whose rate and numbering are known."""
        track, *others = read_all_tracks(
            path,
            TableOptions(),
            lambda frames: self.label_rate if frames.step == 1 else BENCHMARK_FPS,
        )
        if others or track.kind != SAMPLES:
            raise InputError(f"{path}: is not one video's labels, row by row under Frame and Phase")
        return replace(track, first_phase=self.first_number)


class BenchmarkFolder:
    """A benchmark as it lies on a disk."""

    def __init__(self, benchmark: Benchmark, root: Path) -> None:
        self.benchmark = benchmark
        self.root = root
        self.phases = benchmark.phases

    def name_of(self, video: int | str) -> str:
        series, number = self._locate(video)
        return series.name(number)

    def load(self, name: str, sample_rate: float = 1) -> Case:
        series, number = self._locate(name)
        problems = Problems()
        with problems.collect():
            labels = self.labels_of(name, sample_rate)
        with problems.collect():
            places = filter(None, [series.video, series.frames])
            recording = Recording(name, (self._find(number, "the video", *places),))
            recording.duration_s()
        problems.raise_if_any()
        return pair(recording, labels, sample_rate)

    def labels_of(self, name: str, sample_rate: float = 1) -> VideoLabels:
        series, number = self._locate(name)
        track = self.benchmark.read_label_file(self._find(number, "the label file", series.labels))
        numbers = PhaseNumbers(self.phases, TableOptions(), [track])
        return label_steps(track, numbers, None, sample_rate)

    def all_recordings(self) -> list[Recording]:
        places = [p for series in self.benchmark.series for p in (series.video, series.frames) if p]
        found = (path for place in places for path in self.root.glob(place.format("*")))
        return [Recording(path.stem, (path,)) for path in found]

    def exclusions(self) -> list[tuple[Recording, list[range]]]:
        return []

    def patient_of(self, name: str) -> str:
        return group_of(name, None)

    def _locate(self, video: int | str) -> tuple[Series, str]:
        found = self.benchmark.locate(video)
        if found is None:
            examples = " or ".join(repr(series.name("01")) for series in self.benchmark.series)
            raise InputError(
                f"{video!r} is not a video of {self.benchmark.name}: "
                f"give a number, or a name such as {examples}"
            )
        return found

    def _find(self, number: str, what: str, *places: str) -> Path:
        paths = [self.root / place.format(number) for place in places]
        for path in paths:
            if path.exists():
                return path
        for path in paths:
            if path.parent.is_dir():
                raise InputError(f"{path}: {what} is missing")
        folder = paths[0].parent if self.root.is_dir() else self.root
        raise InputError(f"{folder}: no such folder. {self._expected_layout()}")

    def _expected_layout(self) -> str:
        lines = [f"data_root should hold {self.benchmark.name} as it is distributed:"]
        for series in self.benchmark.series:
            frames = f" (or frames at 1 fps in {series.frames}/)" if series.frames else ""
            lines += [f"{series.video}, ...{frames}", f"{series.labels}, ..."]
        return "\n      ".join(line.replace("{}", "01") for line in lines)


def _numbers(first: int, last: int) -> list[int]:
    return list(range(first, last + 1))


_CHOLECYSTECTOMY = (
    "Preparation",
    "CalotTriangleDissection",
    "ClippingCutting",
    "GallbladderDissection",
    "GallbladderPackaging",
    "CleaningCoagulation",
    "GallbladderRetraction",
)

BENCHMARKS = {
    "cholec80": Benchmark(
        name="cholec80",
        phases=_CHOLECYSTECTOMY,
        splits={"train": _numbers(1, 32), "val": _numbers(33, 40), "test": _numbers(41, 80)},
        series=(
            Series("videos/video{}.mp4", "phase_annotations/video{}-phase.txt", "frames/video{}"),
        ),
    ),
    "autolaparo": Benchmark(
        name="autolaparo",
        phases=(
            "Preparation",
            "Dividing Ligament and Peritoneum",
            "Dividing Uterine Vessels and Ligament",
            "Transecting the Vagina",
            "Specimen Removal",
            "Suturing",
            "Washing",
        ),
        splits={"train": _numbers(1, 10), "val": _numbers(11, 14), "test": _numbers(15, 21)},
        series=(Series("videos/{}.mp4", "labels/label_{}.txt"),),
        label_rate=1,
        first_number=1,
    ),
    "m2cai16": Benchmark(
        name="m2cai16",
        phases=("TrocarPlacement", *_CHOLECYSTECTOMY),
        splits={
            "train": _numbers(1, 20),
            "val": _numbers(21, 27),
            "test": [f"test_workflow_video_{number:02d}" for number in _numbers(1, 14)],
        },
        series=(
            Series("train_dataset/workflow_video_{}.mp4", "train_dataset/workflow_video_{}.txt"),
            Series(
                "test_dataset/test_workflow_video_{}.mp4", "test_dataset/test_workflow_video_{}.txt"
            ),
        ),
    ),
}
