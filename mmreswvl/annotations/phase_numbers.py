"""From the labels that tables hold to the numbers of phases."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from mmreswvl.annotations.labels import EXCLUDED, UNLABELLED
from mmreswvl.annotations.names import label_key
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.tracks import Track
from mmreswvl.errors import InputError, suggestion

MAX_PHASES = 200


class PhaseNumbers:
    """Looks up a phase by name or number. Ignored labels are UNLABELLED, excluded ones EXCLUDED."""

    def __init__(
        self, phases: Sequence[str], options: TableOptions, tracks: Collection[Track]
    ) -> None:
        self._phases = phases
        self._by_key = {label_key(phase): number for number, phase in enumerate(phases)}
        if len(self._by_key) < len(phases):
            raise InputError(f"two of the phases are the same: {', '.join(phases)}")
        self._by_key |= dict.fromkeys(map(label_key, options.ignore), UNLABELLED)
        self._by_key |= dict.fromkeys(map(label_key, options.exclude), EXCLUDED)
        for old, new in options.rename.items():
            if label_key(new) not in self._by_key:
                raise InputError(f"{old!r} is renamed to {new!r}, which is not among the phases")
            if self._by_key.get(label_key(old)) != EXCLUDED:
                self._by_key[label_key(old)] = self._by_key[label_key(new)]
        self._first = self._first_number(options.first_phase, tracks)

    def is_excluded(self, label: str) -> bool:
        return self._by_key.get(label_key(label)) == EXCLUDED

    def __call__(self, label: str) -> int:
        key = label_key(label)
        if key in self._by_key:
            return self._by_key[key]
        if self._first is not None and _is_number(key):
            if 0 <= int(key) - self._first < len(self._phases):
                return int(key) - self._first
            raise InputError(
                f"phase {label} is out of range: counted from {self._first}, "
                f"the last phase is {self._first + len(self._phases) - 1}"
            )
        hint = suggestion(repr(label), map(repr, self._phases))
        hint = hint or f"; the phases are {', '.join(self._phases)}"
        raise InputError(f"unknown phase {label[:80]!r}{hint}")

    def _first_number(self, stated: int | None, tracks: Collection[Track]) -> int | None:
        """Whether phase numbers start at 0 or 1, judged from all the files together."""
        if any(_is_number(label_key(phase)) for phase in self._phases):
            return None
        vouched = {track.first_phase for track in tracks}
        if len(vouched) == 1 and None not in vouched:
            return vouched.pop()
        if stated is not None:
            return stated
        numbers: dict[int, Track] = {}
        for track in tracks:
            for key in map(label_key, {interval.label for interval in track.intervals}):
                if _is_number(key) and key not in self._by_key:
                    numbers.setdefault(int(key), track)
        if not numbers or min(numbers) <= 0:
            return 0
        if max(numbers) >= len(self._phases):
            return 1
        raise InputError(
            f"{numbers[min(numbers)].source.place()}: the phase numbers of this set run "
            f"from {min(numbers)} to {max(numbers)}, so the {len(self._phases)} phases could "
            "be counted from 0 or from 1; say which with --first-phase"
        )


def _is_number(key: str) -> bool:
    return key.removeprefix("-").isdecimal() and len(key) < 10


def excluded_keys(options: TableOptions) -> set[str]:
    """The keys of the labels that are excluded, or renamed to one that is."""
    keys = set(map(label_key, options.exclude))
    for old, new in options.rename.items():
        if label_key(new) in keys:
            keys.add(label_key(old))
    return keys


def all_labels(tracks: Iterable[Track]) -> set[str]:
    """With those of events and other tiers."""
    return {row.label for track in tracks for row in [*track.intervals, *track.aside]}


def phases_in_use(tracks: Iterable[Track], options: TableOptions) -> tuple[str, ...]:
    """The labels that are not set aside, as renamed, each in the spelling that most rows use."""
    renamed = {label_key(old): new for old, new in options.rename.items()}
    set_aside = set(map(label_key, [*options.ignore, *options.exclude]))
    labels = Counter(interval.label for track in tracks for interval in track.intervals)
    phases: dict[str, str] = {}
    for label, _ in labels.most_common():
        phase = renamed.get(label_key(label), label)
        if set_aside.isdisjoint([label_key(label), label_key(phase)]):
            phases.setdefault(label_key(phase), phase)
    return tuple(phases.values())


def refuse_unknown_labels(options: TableOptions, labels: Collection[str], path: Path) -> None:
    """A misspelt `exclude` would store the very frames that it was meant to keep out."""
    known = set(map(label_key, [*labels, *options.rename.values()]))
    problems = [
        f"{option}: {path} has no label {label!r}{suggestion(repr(label), map(repr, labels))}"
        for option in ("ignore", "exclude", "rename")
        for label in getattr(options, option)
        if label_key(label) not in known
    ]
    if problems:
        raise InputError(*problems)
