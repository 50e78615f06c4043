"""Telling the progress display where a run is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmreswvl import progress
from mmreswvl.engine.history import STAGE_TITLES
from mmreswvl.engine.plan import Plan


class ProgressHook(Hook):
    """Advances a task: by 1 in each epoch of training, and by 1 for each batch of a test."""

    def __init__(self, task: progress.Task) -> None:
        self.task = task

    def before_train_epoch(self, runner: Runner) -> None:
        self.task.describe(f"epoch {runner.epoch + 1}/{runner.max_epochs}")

    def after_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        self.task(1 / len(runner.train_dataloader))

    def before_val_epoch(self, runner: Runner) -> None:
        self.task.detail += ", validating"

    def after_val_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        self.task(0)

    def after_test_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        self.task(1)


class Fits:
    """Numbers the fits of one plan. Once one is timed, it tells how long the rest will take.

    `sizes` says how much each fit trains on. Other plans may have fits `before` and `after`
    these; what those after will take is unknown, and then so is the end of the run.
    """

    def __init__(self, plan: Plan, sizes: Sequence[float], before: int = 0, after: int = 0) -> None:
        tunes_encoder = plan.stage1 is not None and not plan.path("stage1.checkpoint")
        self._first_task = STAGE_TITLES["stage1" if tunes_encoder else "stage2"]
        self._waiting, self._number, self._ends_the_run = list(sizes), before, not after
        self._count = before + len(sizes) + after
        self._seconds_per_size: float | None = None

    @contextmanager
    def next(self) -> Iterator[None]:
        size, started_at = self._waiting.pop(0), monotonic()
        self._number += 1

        def seconds_left() -> float | None:
            if self._seconds_per_size is None or not self._ends_the_run:
                return None
            of_this_fit = max(size * self._seconds_per_size - (monotonic() - started_at), 0)
            return of_this_fit + sum(self._waiting) * self._seconds_per_size

        title = f"Fit {self._number} of {self._count}" if self._count > 1 else "Training"
        with progress.heading(title, seconds_left) as begun:
            yield
        # A fit that was resumed, or that filled a cache for the others, is no measure of them.
        if begun[:1] == [self._first_task]:
            self._seconds_per_size = (monotonic() - started_at) / size
