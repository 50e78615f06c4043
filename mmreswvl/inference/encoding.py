"""Keeping an encoder busy while its inputs are being decoded."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import groupby, islice
from operator import itemgetter
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

# A core is quickest on batches that fit its cache; a GPU needs large ones.
CPU_BATCH, GPU_BATCH = 4, 128

Encode = Callable[[Tensor], Tensor]
_Item = TypeVar("_Item")


def in_batches(encode: Encode, inputs: Iterable[np.ndarray], on_cpu: bool) -> Iterator[Tensor]:
    """Yield `encode` of the inputs, a batch at a time and in constant memory."""
    with closing(each_in_batches(encode, [inputs], on_cpu)) as outputs:
        yield from next(outputs)


def each_in_batches(
    encode: Encode, sequences: Iterable[Iterable[np.ndarray]], on_cpu: bool
) -> Generator[Iterator[Tensor], None, None]:
    """`in_batches` of each sequence in turn, with no pause between them. Close it after use.

    Whatever goes wrong in a sequence is raised by its own iterator, and the next ones go on.
    """
    size, workers = (CPU_BATCH, torch.get_num_threads()) if on_cpu else (GPU_BATCH, 1)

    @torch.no_grad()
    def run(batch: list[np.ndarray]) -> Tensor:
        return encode(torch.from_numpy(np.stack(batch)))

    def jobs() -> Generator[tuple[int, Future[Tensor] | None], None, None]:
        for number, inputs in enumerate(sequences):
            yield number, None  # An empty sequence has its turn too.
            try:
                source = iter(inputs)
                while batch := list(islice(source, size)):
                    yield number, pool.submit(run, batch)
            except Exception as error:
                failed: Future[Tensor] = Future()
                failed.set_exception(error)
                yield number, failed

    with _single_threaded(workers) as pool, closing(jobs()) as submitted:
        for _, group in groupby(ahead(submitted, 2 * workers), itemgetter(0)):
            yield (job.result() for _, job in group if job)


def ahead(items: Iterable[_Item], count: int) -> Iterator[_Item]:
    """Yield the items, with `count` more of them drawn already."""
    drawn: deque[_Item] = deque()
    for item in items:
        drawn.append(item)
        if len(drawn) > count:
            yield drawn.popleft()
    yield from drawn


@contextmanager
def _single_threaded(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Give each core its own batch. Sharing one, all would wait for any that a decoder holds up."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
