"""A live source's steps, kept up with real time while it is silent."""

import time
from fractions import Fraction

import numpy as np

from mmreswvl.steps import clock
from mmreswvl.video.missing import logger

STALL_S = 3.0
MAX_LEAD_S = 10  # a source that sends in bursts, as HLS does, is not late until they are used up


class Arrivals:
    """Decides what the next step is, from what has arrived and from the time. Not thread-safe.

    In a stall, steps pass as missing. What the source later sends for that time is too late and
    is passed over, so the steps stay on the source's time whether it catches up or not.
    """

    def __init__(self, name: str, rate: Fraction) -> None:
        self._name = name
        self._rate = rate
        self._step_s = float(1 / rate)
        self._steps = 0
        self._due: float | None = None  # when the next step should arrive
        self._heard = time.monotonic()
        self._interval_s = 0.0
        self._owed = 0  # missing steps that went out ahead of the source
        self._newest: list[np.ndarray | None] = []  # what has arrived for the next of them
        self._blind = False

    def heard(self, interval_s: float) -> None:
        """Note a sign of life from a source whose frames are `interval_s` apart."""
        self._heard, self._interval_s = time.monotonic(), interval_s

    def reconnected(self) -> None:
        """A new connection starts at the present, and has no backlog."""
        self._owed = 0
        self._heard = time.monotonic()

    def arrived(self, frame: np.ndarray | None) -> list[np.ndarray | None]:
        """Take the source's next step, and return the steps to pass on."""
        now = time.monotonic()
        if self._owed:
            self._owed -= len(self._newest)
            self._newest = [frame]
            if self._owed:
                return []
        self._newest = []
        self._due = min(max(now, self._due or now), now + MAX_LEAD_S) + self._step_s
        return self._pass(frame, "its picture is damaged or has a hole")

    def overdue(self) -> list[np.ndarray | None]:
        """The step to pass on now because time has gone by, if there is one."""
        now = time.monotonic()
        if self._due is None or now < self._due:
            return []
        if self._newest:
            return self.rest()
        patience_s = max(STALL_S, 3 * self._interval_s)
        silent = now - self._heard > patience_s
        if not silent or (not self._owed and now - self._due < patience_s):
            return []
        self._owed += 1
        self._due += self._step_s
        return self._pass(None, "it sends nothing")

    def rest(self) -> list[np.ndarray | None]:
        """Stop waiting for a backlog, and pass on the newest step that has arrived."""
        self._owed = 0
        return self.arrived(self._newest[0]) if self._newest else []

    def _pass(self, frame: np.ndarray | None, cause: str) -> list[np.ndarray | None]:
        if self._blind != (frame is None):
            self._blind = not self._blind
            at = clock(self._steps / self._rate)
            if self._blind:
                logger.warning("%s: %s; steps are missing from %s", self._name, cause, at)
            else:
                logger.warning("%s: the picture is back at %s", self._name, at)
        self._steps += 1
        return [frame]
