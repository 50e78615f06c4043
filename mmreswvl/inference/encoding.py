"""Feeding frames to an encoder while the next ones are being decoded."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import torch
from torch import Tensor


def in_batches(
    encode: Callable[[Tensor], Tensor], inputs: Iterable[np.ndarray], on_cpu: bool
) -> Iterator[Tensor]:
    """Yield `encode` of the inputs, a batch at a time and in constant memory."""
    # A CPU is quickest on batches that fit its cache; a GPU needs large ones.
    size = 8 if on_cpu else 32
    source = iter(inputs)

    def next_batch() -> list[np.ndarray]:
        return list(islice(source, size))

    with ThreadPoolExecutor(1) as reader:
        pending = reader.submit(next_batch)
        while batch := pending.result():
            pending = reader.submit(next_batch)
            with torch.no_grad():
                outputs = encode(torch.from_numpy(np.stack(batch)))
            yield outputs
