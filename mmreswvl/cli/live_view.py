"""What `predict --live` shows to a person: the phases so far, and the current one last."""

import sys
from typing import TYPE_CHECKING

from mmreswvl.cli.terminal import say
from mmreswvl.progress_bars import Bars
from mmreswvl.results.names import printable
from mmreswvl.steps import clock

if TYPE_CHECKING:
    from mmreswvl.inference.predictor import Moment

LATE_S = 1


class LiveView:
    """Give `show` each moment in turn, and `close` it when the feed ends."""

    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self._first: Moment | None = None  # of the current phase
        self._end_s = 0.0
        self._bars = Bars(sys.stdout)
        self._bars.draw("Waiting for the first picture")

    def show(self, moment: "Moment", behind_s: float) -> None:
        if self._first is None or self._first.phase != moment.phase:
            self._end_phase()
            self._first = moment
        self._end_s = moment.time_s + self._step_s
        remarks = [] if moment.missing else [f"{100 * moment.probabilities.max():.0f} % sure"]
        if moment.unfamiliar:
            remarks = ["unlike the training video, so not to be trusted"]
        if behind_s > LATE_S:
            remarks.append(f"{behind_s:.0f} s behind")
        self._bars.draw(self._line(self._first), remark=" · ".join(remarks))

    def close(self) -> None:
        self._bars.close()
        self._end_phase()

    def _end_phase(self) -> None:
        if self._first is not None:
            say(self._line(self._first))

    def _line(self, first: "Moment") -> str:
        phase = "No picture" if first.phase is None else printable(first.phase)
        length_s = round(self._end_s - first.time_s)
        return f"{clock(int(first.time_s))}  {phase}  for {length_s // 60}:{length_s % 60:02d}"
