"""Why a case deserves a look before its figures are used."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mmreswvl.results.cases import CaseResult

MIN_CASES = 5  # with fewer, nothing is usual
MIN_RATIO = 2
MIN_DEVIATIONS = 3.5  # robust ones, of the logarithms
MIN_SHARE_OF_CASE = 0.02  # a brief phase is easily twice as long
MAX_SHARES = {"unfamiliar": 0.2, "missing": 0.05}
_FLAG_WORDS = {"unfamiliar": "is unlike the training video", "missing": "has no picture"}


class Reason(NamedTuple):
    text: str
    phase: str | None = None


class Usual:
    """What the cases of one folder have in common."""

    def __init__(self, cases: Sequence[CaseResult]) -> None:
        durations = defaultdict(list)
        self._holders: dict[str, list[CaseResult]] = defaultdict(list)
        for case in cases:
            for phase, seconds in case.durations_s().items():
                durations[phase].append(seconds)
            for part in set(_parts(case)):
                self._holders[part].append(case)
        self.medians_s: dict[str, float] = {}
        """Over the cases that have the phase."""
        self._counts: dict[str, tuple[int, int]] = {}
        self._deviations: dict[str, float] = {}
        for phase, values in durations.items():
            present = np.array([seconds for seconds in values if seconds])
            self._counts[phase] = len(present), len(values)
            if len(present):
                self.medians_s[phase] = float(np.median(present))
                distances = np.abs(np.log(present / self.medians_s[phase]))
                self._deviations[phase] = 1.4826 * float(np.median(distances))

    def reasons(self, case: CaseResult, flagged_s: Mapping[str, float]) -> Iterator[Reason]:
        for phase, seconds in case.durations_s().items():
            present, counted = self._counts[phase]
            if phase not in case.phases:
                yield Reason(f"{phase} is not one of the model's phases", phase)
            elif not seconds:
                if 2 * present >= counted - 1:  # A phase that most others lack is optional.
                    yield Reason(f"no {phase}", phase)
            elif present >= MIN_CASES and self._is_far(phase, seconds, case.duration_s):
                ratio = seconds / self.medians_s[phase]
                amount = f"{ratio:.1f} times" if ratio > 1 else f"{100 * ratio:.2g} % of"
                yield Reason(f"{phase} lasts {amount} the median", phase)
        for flag, limit in MAX_SHARES.items():
            if (share := flagged_s.get(flag, 0) / case.duration_s) > limit:
                yield Reason(f"{100 * share:.0f} % {_FLAG_WORDS[flag]}")
        for other in self._holders[_parts(case)[0]] if _parts(case) else []:
            if other is not case and set(_parts(case)) <= set(_parts(other)):
                yield Reason(f"its video is also in {other.name}")
                break

    def _is_far(self, phase: str, seconds: float, case_s: float) -> bool:
        median_s = self.medians_s[phase]
        least = max(np.log(MIN_RATIO), MIN_DEVIATIONS * self._deviations[phase])
        is_long_enough = abs(seconds - median_s) >= MIN_SHARE_OF_CASE * case_s
        return is_long_enough and abs(np.log(seconds / median_s)) >= least


def _parts(case: CaseResult) -> list[str]:
    return case.record.fingerprints if case.record else []
