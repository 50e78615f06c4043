"""Epochs of bounded length."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mmaction.registry import DATA_SAMPLERS
from mmengine.dataset import BaseDataset, DefaultSampler


@DATA_SAMPLERS.register_module()
class CappedSampler(DefaultSampler):
    """Shuffles, and ends an epoch after `max_samples` items. Each epoch draws others.

    With `per_video`, it also ends after that many times the number of videos.
    """

    def __init__(
        self, dataset: BaseDataset, max_samples: int, per_video: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(dataset, **kwargs)
        if per_video:
            videos = {dataset.get_data_info(index)["video_id"] for index in range(len(dataset))}
            max_samples = min(max_samples, per_video * len(videos))
        self.cap = min(self.num_samples, math.ceil(max_samples / self.world_size))

    def __iter__(self) -> Iterator[int]:
        return islice(super().__iter__(), self.cap)

    def __len__(self) -> int:
        return self.cap
