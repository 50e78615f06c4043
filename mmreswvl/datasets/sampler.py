"""Epochs of bounded length."""

import math
from collections.abc import Iterator, Sized
from itertools import islice
from typing import Any

from mmaction.registry import DATA_SAMPLERS
from mmengine.dataset import DefaultSampler


@DATA_SAMPLERS.register_module()
class CappedSampler(DefaultSampler):
    """Shuffles, and ends an epoch after `max_samples` items. Each epoch draws others."""

    def __init__(self, dataset: Sized, max_samples: int, **kwargs: Any) -> None:
        super().__init__(dataset, **kwargs)
        self.cap = min(self.num_samples, math.ceil(max_samples / self.world_size))

    def __iter__(self) -> Iterator[int]:
        return islice(super().__iter__(), self.cap)

    def __len__(self) -> int:
        return self.cap
