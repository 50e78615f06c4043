"""Operations with one phase a step, served by frame (stage 1) or by whole video (stage 2)."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmaction.datasets import BaseActionDataset
from mmaction.registry import DATASETS

from mmreswvl.annotations import BENCHMARKS, CaseSource, OwnData, load_splits
from mmreswvl.datasets.purge import purge
from mmreswvl.datasets.videos import FilmedVideo, LabelledVideo, extract_frames
from mmreswvl.errors import InputError
from mmreswvl.video import FrameCache, Recording
from mmreswvl.video.cache_entry import discard_damaged, is_readable
from mmreswvl.video.view import View

DEFAULT_CACHE = "work_dirs/cache"


def require_outside(data_root: Path | None, **folders: str | Path) -> None:
    """Refuse folders for writing that lie in the user's data."""
    if data_root is None:
        return
    root = data_root.resolve()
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
        unit: "frame" gives one item a step, as stock rawframe transforms expect it. Unlabelled
            steps are items only with `test_mode`, and have a negative label. "video" gives one
            item an operation, whose label is an array.
        cache_dir: Where extracted frames go.
        phases, annotations: The phases' names and how to read the tables, as `mmreswvl init`
            writes them. The benchmarks need neither.
        approved: The folder of approved labels, which `mmreswvl review` fills.
        sample_rate: Steps a second.
        field_of_view: `crop` and `blank`, as `View` takes them.
        videos: What to serve, from a runner that has loaded it already.
    """

    benchmark: ClassVar[str | None] = None

    def __init__(
        self,
        data_root: str | None = None,
        pipeline: Sequence[Any] = (),
        split: str = "train",
        splits: Mapping[str, Any] | None = None,
        unit: str = "frame",
        cache_dir: str = DEFAULT_CACHE,
        phases: Sequence[str] | None = None,
        annotations: Mapping[str, Any] | None = None,
        approved: str | None = None,
        sample_rate: float = 1,
        field_of_view: Mapping[str, Any] | None = None,
        videos: Sequence[LabelledVideo] | None = None,
        **kwargs: Any,
    ) -> None:
        if unit not in ("frame", "video"):
            raise InputError(f"unit is {unit!r}; choose 'frame' or 'video'")
        self.root = None if data_root is None else Path(str(data_root)).expanduser()
        require_outside(self.root, cache_dir=str(cache_dir))
        self.cache_dir = Path(str(cache_dir)).expanduser()
        self.view = View(sample_rate, **(field_of_view or {}))
        self.phases = self.phases_given(phases, annotations)
        self.annotations = annotations or {}
        self.approved = None if approved is None else Path(approved).expanduser()
        usual_splits = BENCHMARKS[self.benchmark].splits if self.benchmark else {}
        self.splits = {**usual_splits, **(splits or {})}
        self.split, self.unit, self._videos = split, unit, videos
        super().__init__("", list(pipeline), metainfo={"classes": self.phases}, **kwargs)

    @classmethod
    def phases_given(cls, phases: Sequence[str] | None, annotations: object) -> list[str]:
        """The phases of a dataset with these arguments. No file is read."""
        if cls.benchmark is None and not (phases and annotations):
            raise InputError("SurgicalPhaseDataset needs phases and annotations; see mmreswvl init")
        if cls.benchmark is not None and (phases or annotations):
            raise InputError(f"{cls.__name__} has its own phases and annotations, and takes none")
        return list(BENCHMARKS[cls.benchmark].phases if cls.benchmark else map(str, phases or ()))

    @cached_property
    def source(self) -> CaseSource:
        if self.root is None:
            raise InputError("data_root is not set; pass --cfg-options data_root=DIR")
        if self.benchmark is not None:
            return BENCHMARKS[self.benchmark].at(self.root)
        return OwnData(self.root, self.phases, self.annotations, self.approved)

    @cached_property
    def labels_alone(self) -> CaseSource:
        """A source for which no recording needs to be there."""
        return (
            self.source
            if self.benchmark
            else OwnData(None, self.phases, self.annotations, self.approved)
        )

    def purge(self, cache_dir: Path) -> None:
        """Remove from a cache what it holds of the seconds and areas that are hidden now."""
        hidden: dict[Recording, Sequence[range]] = {}
        if self.view.blank:
            hidden = dict.fromkeys(self.source.all_recordings(), ())
        hidden.update(self.source.exclusions())
        purge(cache_dir, list(hidden.items()), self.view.blank)

    def load_data_list(self) -> list[dict[str, Any]]:
        videos, self._videos = self._videos, None  # Loaders copy their dataset.
        if videos is None:
            self.purge(self.cache_dir)
            cases = load_splits(self.source, self.splits, [self.split], self.view.sample_rate)
            videos = extract_frames(cases[self.split], FrameCache(self.cache_dir, self.view))
        if self.unit == "video":
            return [{"video_id": v.name, "label": v.labels, "source": v} for v in videos]
        filmed = (video for video in videos if isinstance(video, FilmedVideo))
        return [item for video in filmed for item in self._frame_items(video)]

    def _frame_items(self, video: FilmedVideo) -> list[dict[str, Any]]:
        common = {"video_id": video.name, "frame_dir": str(video.frames.folder)}
        if video.tokens:
            common["tokens"] = str(video.tokens)
        return [
            {**common, "timestamp": row * video.stride, "row": row, "label": label}
            for row, label in enumerate(video.labels[:: video.stride].tolist())
            if label >= 0 or self.test_mode
        ]

    def get_data_info(self, idx: int) -> dict[str, Any]:
        info = super().get_data_info(idx)
        if self.unit == "frame":
            # A clip of one frame: whatever a stock sampler asks for, it never gets a later one.
            number = info["timestamp"] + 1
            info.update(start_index=number, frame_inds=np.array([number]), total_frames=1)
            info.update(filename_tmpl="img_{:05}.jpg", num_clips=1, clip_len=1)
        return info

    def prepare_data(self, idx: int) -> Any:
        try:
            return super().prepare_data(idx)
        except Exception as error:  # Stock transforms fail in many ways on a damaged image.
            info = self.get_data_info(idx)
            if self.unit == "frame" and not is_readable(Path(info["frame_dir"]), info["timestamp"]):
                raise discard_damaged(Path(info["frame_dir"])) from error
            raise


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
