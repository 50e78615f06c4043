"""Threads that work ahead of a reader, on the cores that all recordings of a process share."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

import numpy as np

from mmreswvl.video.clock import Blank

MAX_WAITING_BYTES = 96 << 20  # of one thread's pictures

Step = np.ndarray | Blank
Item = TypeVar("Item")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Cores:
    """No more threads run than there are cores, and no more than twice as many hold memory."""

    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        self.count = 0
        self.free = threading.Semaphore(0)
        self.readers: set[object] = set()
        self._counting = threading.Lock()

    @contextmanager
    def shared(self) -> Iterator[Callable[[], int]]:
        """Count as a reader. The function says how many workers it may have at the moment."""
        with self._counting:
            # Asked only now, since a program may choose its cores after its imports.
            if (more := usable_cores() - self.count) > 0:
                self.count += more
                self.free.release(more)
        self.readers.add(reader := object())
        try:
            yield lambda: max(2, min(self.count + 2, 2 * self.count // max(1, len(self.readers))))
        finally:
            self.readers.discard(reader)


cores = _Cores()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=cores.start_afresh)


class _Stopped(Exception):
    pass


class Worker(threading.Thread):
    """Runs through `work(self)` ahead of the one who iterates over it.

    `stop` takes no lock, since the garbage collector may call it in any thread or after a fork.
    """

    def __init__(self, work: Callable[["Worker"], Iterable[Step]]) -> None:
        super().__init__(name="mmreswvl decoder", daemon=True)
        self._work = work
        self._process = os.getpid()
        self._results: SimpleQueue[Step | BaseException | None] = SimpleQueue()
        self._freed_bytes: SimpleQueue[int] = SimpleQueue()
        self._stopping = False
        self.start()

    def __iter__(self) -> Iterator[Step]:
        while self._process == os.getpid():
            result = self._results.get()
            if result is None:
                return
            if isinstance(result, BaseException):
                raise result
            self._freed_bytes.put(_bytes_of(result))
            yield result
        raise RuntimeError("frames cannot be read on after a fork; start a new iterator")

    def stop(self) -> None:
        self._stopping = True
        self._freed_bytes.put(0)

    def until_stopped(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self._check()
            yield item

    def run(self) -> None:
        try:
            with cores.free:
                self._check()
                self._produce()
            self._results.put(None)
        except _Stopped:
            # Only a thread that outlives the program's end still reads this.
            self._results.put(SystemExit())
        except BaseException as error:
            self._results.put(error)
        finally:
            del self._work

    def _produce(self) -> None:
        waiting = 0
        for step in self.until_stopped(self._work(self)):
            self._results.put(step)
            waiting += _bytes_of(step)
            while not self._freed_bytes.empty():
                waiting -= self._freed_bytes.get()
            while waiting > MAX_WAITING_BYTES:
                self._check()
                cores.free.release()
                waiting -= self._freed_bytes.get()
                cores.free.acquire()

    def _check(self) -> None:
        if self._stopping:
            raise _Stopped


@atexit.register
def _stop_all() -> None:
    """Leave no thread inside FFmpeg while the process unloads it."""
    workers = [thread for thread in threading.enumerate() if isinstance(thread, Worker)]
    for worker in workers:
        worker.stop()
    for worker in workers:
        if worker.is_alive():
            worker.join()


def _bytes_of(step: Step) -> int:
    return 0 if isinstance(step, Blank) else step.nbytes
