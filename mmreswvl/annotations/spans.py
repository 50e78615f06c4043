"""One video's rows, from the file's own unit to checked intervals in seconds."""

from collections.abc import Sequence

import numpy as np

from mmreswvl.annotations.names import label_key
from mmreswvl.annotations.problems import Problems
from mmreswvl.annotations.tracks import INTERVALS, SAMPLES, STARTS, Interval, Source
from mmreswvl.errors import InputError
from mmreswvl.log import logger
from mmreswvl.video.probe import MAX_DURATION_S

MAX_INTERVALS = 100_000


class Spans:
    """One video's rows in order of their starts, in the file's own unit."""

    def __init__(
        self,
        starts: np.ndarray,
        codes: np.ndarray,
        labels: list[str],
        rows: np.ndarray,
        source: Source,
    ) -> None:
        self.starts, self.codes, self.labels, self.rows = starts, codes, labels, rows
        self.source = source
        self.ends = starts
        self.kind = INTERVALS
        self.step: float | None = None

    @property
    def end(self) -> float:
        return float(self.ends.max())

    def end_at(self, ends: np.ndarray) -> None:
        self.ends = ends
        problems = Problems()
        for row in self.rows[ends < self.starts]:
            problems.add(f"{self.source.place(row)}: the end lies before the start")
        problems.raise_if_any()

    def are_samples(self, in_frames: bool) -> bool:
        """Whether there is a row a frame or second, and not a few that mark the changes."""
        dense = self._usual_step() <= (60 if in_frames else 1)
        return dense or bool(np.mean(np.diff(self.codes) != 0) < 0.5)

    def _usual_step(self) -> float:
        steps = np.diff(self.starts)
        return float(np.median(steps[steps > 0])) if steps.any() else 1.0

    def _refuse_rivals(self, ignored: Sequence[str] = ()) -> None:
        for at in np.flatnonzero((np.diff(self.starts) == 0) & (np.diff(self.codes) != 0)):
            first, second = (self.labels[code] for code in self.codes[at : at + 2])
            if len({label_key(first), label_key(second)} - set(map(label_key, ignored))) > 1:
                place = self.source.place(*self.rows[at : at + 2])
                raise InputError(f"{place}: {first!r} and {second!r} start at the same time")

    def end_at_next_start(self, ignored: Sequence[str]) -> None:
        self._refuse_rivals(ignored)
        self.kind = STARTS
        self.ends = np.append(self.starts[1:], self.starts[-1])

    def join_samples(self, in_frames: bool, from_one: bool) -> None:
        """A row lasts until the next, unless rows are missing between them."""
        self._refuse_rivals()
        step = self._usual_step()
        self.kind, self.step = SAMPLES, step
        starts = self.starts - 1 if from_one else self.starts
        # Variable frame rates leave short holes, which are no sign of missing rows.
        gaps = np.diff(starts) > (1.5 * step if in_frames else max(1.5 * step, 1))
        if not in_frames and len(starts) > 1 and not gaps.any():
            step = (starts[-1] - starts[0]) / (len(starts) - 1)  # The times are rounded.
        ends = np.append(np.where(gaps, starts[:-1] + step, starts[1:]), starts[-1] + step)
        blank = np.array([not label for label in self.labels])[self.codes]
        holes = np.append(starts[0] > 0, gaps) | blank
        if holes.any():
            place = self.source.place(self.rows[holes.argmax()])
            logger.warning("%s: rows are missing or have no phase; that time is unlabelled", place)
        first = np.flatnonzero(np.append(True, gaps | (np.diff(self.codes) != 0)))
        self.ends = ends[np.append(first[1:] - 1, -1)]
        self.starts, self.codes, self.rows = starts[first], self.codes[first], self.rows[first]

    def in_seconds(self, rate: float) -> tuple[list[Interval], float]:
        """The intervals, and the time at which they end."""
        if not self.end / rate <= MAX_DURATION_S:
            raise InputError(
                f"{self.source.place(self.rows[self.ends.argmax()])}: {self.end / rate:,.0f} s is "
                f"beyond the limit of {MAX_DURATION_S // 3600} h a case; is the unit of time right?"
            )
        if len(self.rows) > MAX_INTERVALS:
            raise InputError(
                f"{self.source.place()}: is beyond the limit of {MAX_INTERVALS:,} intervals a case"
            )
        starts, ends = (np.round(times / rate, 6).tolist() for times in (self.starts, self.ends))
        labels = [self.labels[code] for code in self.codes]
        intervals = list(map(Interval, starts, ends, labels, self.rows.tolist()))
        unnamed = [interval.row for interval in intervals if not interval.label]
        if unnamed and (self.kind != SAMPLES or len(unnamed) == len(intervals)):
            raise InputError(*(f"{self.source.place(row)}: the phase is empty" for row in unnamed))
        return [interval for interval in intervals if interval.label], max(ends)
