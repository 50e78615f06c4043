"""Feeding frames to an encoder while the next ones are being decoded."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from mmreswvl.models import FrameEncoder


def encode_frames(encoder: FrameEncoder, frames: Iterable[np.ndarray]) -> Iterator[Tensor]:
    """Yield features (n, D) a batch at a time, in constant memory."""
    # A CPU is quickest on batches that fit its cache; a GPU needs large ones.
    size = 8 if next(encoder.parameters()).is_cpu else 32
    source = iter(frames)

    def next_batch() -> list[np.ndarray]:
        return list(islice(source, size))

    with ThreadPoolExecutor(1) as reader:
        pending = reader.submit(next_batch)
        while batch := pending.result():
            pending = reader.submit(next_batch)
            with torch.no_grad():
                features = encoder.encode(torch.from_numpy(np.stack(batch)))
            yield features
