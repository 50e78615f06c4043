"""Operations with one phase a second, served by frame (stage 1) or by whole video (stage 2)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmaction.datasets import BaseActionDataset
from mmaction.registry import DATASETS

from mmreswvl.annotations import BENCHMARKS, EXCLUDED, UNLABELLED, CaseSource, OwnData, load_splits
from mmreswvl.annotations.labels import MAX_MISMATCH_S
from mmreswvl.errors import InputError
from mmreswvl.video import CachedFrames, FrameCache, Recording


@dataclass
class LabelledVideo:
    """A case whose frames are in the cache, with one label for each."""

    recording: Recording
    frames: CachedFrames
    labels: np.ndarray

    @property
    def name(self) -> str:
        return self.recording.name

    def cached_frames(self) -> Iterator[np.ndarray]:
        return map(self.frames.read, range(self.frames.count))

    def exact_frames(self) -> Iterator[np.ndarray]:
        """Decode the recording again, for the very pixels that `predict` sees."""
        for frame, label in zip(self.recording.frames(), self.labels, strict=True):
            yield np.zeros_like(frame) if label == EXCLUDED else frame


def require_outside(data_root: str | Path, **folders: str | Path) -> None:
    """Refuse folders for writing that lie in the user's data."""
    root = Path(data_root).expanduser().resolve()
    for key, folder in folders.items():
        if Path(folder).expanduser().resolve().is_relative_to(root):
            raise InputError(
                f"{key} ({folder}) lies in data_root ({root}), which is never written to; "
                f"pass --cfg-options {key}=DIR with a folder outside it"
            )


@DATASETS.register_module()
class SurgicalPhaseDataset(BaseActionDataset):
    """Checks a split's videos and labels, extracts the frames that are missing, and serves them.

    Args:
        data_root: The folder of recordings. It is only read.
        pipeline: The transforms.
        split: "train", "val" or "test".
        splits: The videos of each split, by number or name. The benchmarks default to the paper's.
        unit: "frame" gives one item a second, as stock rawframe transforms expect it. Unlabelled
            seconds are items only with `test_mode`, and have a negative label. "video" gives one
            item an operation, whose label is an array.
        cache_dir: Where extracted frames go.
        phases, annotations: The phases' names and how to read the tables, as `mmreswvl init`
            writes them. The benchmarks need neither.
    """

    benchmark: ClassVar[str | None] = None

    def __init__(
        self,
        data_root: str | None,
        pipeline: Sequence[Any] = (),
        split: str = "train",
        splits: Mapping[str, Any] | None = None,
        unit: str = "frame",
        cache_dir: str = "work_dirs/cache",
        phases: Sequence[str] | None = None,
        annotations: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if data_root is None:
            raise InputError("data_root is not set; pass --cfg-options data_root=DIR")
        if unit not in ("frame", "video"):
            raise InputError(f"unit is {unit!r}; choose 'frame' or 'video'")
        require_outside(str(data_root), cache_dir=str(cache_dir))
        root = Path(str(data_root)).expanduser()
        self.source: CaseSource
        self.splits = dict(splits or {})
        if self.benchmark is not None:
            self.source = BENCHMARKS[self.benchmark].at(root)
            self.splits = {**BENCHMARKS[self.benchmark].splits, **self.splits}
        elif phases and annotations:
            self.source = OwnData(root, phases, dict(annotations))
        else:
            raise InputError("SurgicalPhaseDataset needs phases and annotations; see mmreswvl init")
        self.split, self.unit = split, unit
        self.cache = FrameCache(Path(str(cache_dir)).expanduser())
        metainfo = {"classes": list(self.source.phases)}
        super().__init__("", list(pipeline), metainfo=metainfo, **kwargs)

    def load_videos(self, wanted: Iterable[str]) -> dict[str, list[LabelledVideo]]:
        """Check the wanted splits all together, then fill the frame cache for them."""
        splits = load_splits(self.source, self.splits, wanted)
        cases = [case for split in splits.values() for case in split]
        excluded = [np.flatnonzero(case.labels == EXCLUDED).tolist() for case in cases]
        cached = self.cache.fill([(c.recording, e) for c, e in zip(cases, excluded, strict=True)])
        videos, problems = {}, []
        for case, frames in zip(cases, cached, strict=True):
            # A header can lie, so the decoded frames have the last word on the length.
            shortfall = frames.count - len(case.labels)
            labels = np.append(case.labels, [UNLABELLED] * shortfall)[: frames.count]
            if abs(shortfall) > MAX_MISMATCH_S:
                problems.append(
                    f"{case.recording.parts[0]}: {frames.count} s could be decoded, "
                    f"but its header and labels say {len(case.labels)} s"
                )
            elif labels.max() < 0:
                problems.append(f"{case.name}: no second has a phase; take it out of the splits")
            videos[case.name] = LabelledVideo(case.recording, frames, labels.astype(np.int64))
        if problems:
            raise InputError(*problems)
        return {name: [videos[case.name] for case in split] for name, split in splits.items()}

    def load_data_list(self) -> list[dict[str, Any]]:
        items: list[dict[str, Any]] = []
        for video in self.load_videos([self.split])[self.split]:
            common = {"video_id": video.name, "frame_dir": str(video.frames.folder)}
            if self.unit == "video":
                items.append({**common, "frames_key": video.frames.key, "label": video.labels})
            else:
                items += [
                    {**common, "timestamp": second, "label": label}
                    for second, label in enumerate(video.labels.tolist())
                    if label >= 0 or self.test_mode
                ]
        return items

    def get_data_info(self, idx: int) -> dict[str, Any]:
        info = super().get_data_info(idx)
        if self.unit == "frame":
            # A clip of one frame: whatever a stock sampler asks for, it never gets a later one.
            number = info["timestamp"] + 1
            info.update(start_index=number, frame_inds=np.array([number]), total_frames=1)
            info.update(filename_tmpl="img_{:05}.jpg", num_clips=1, clip_len=1)
        return info


@DATASETS.register_module()
class Cholec80Dataset(SurgicalPhaseDataset):
    """Cholec80, as it is distributed."""

    benchmark = "cholec80"


@DATASETS.register_module()
class AutoLaparoDataset(SurgicalPhaseDataset):
    """AutoLaparo's task 1, as it is distributed."""

    benchmark = "autolaparo"


@DATASETS.register_module()
class M2CAI16Dataset(SurgicalPhaseDataset):
    """m2cai16-workflow, as it is distributed."""

    benchmark = "m2cai16"
