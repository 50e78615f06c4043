"""What users can say about their tables where the tables do not say it themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from mmreswvl.errors import InputError

TIME_UNITS = ("s", "ms", "min", "frames", "mm:ss", "hh:mm")
OVERLAP_RULES = ("later", "earlier", "unlabelled")
NO_COLUMN = "none"
_CHOICES = {
    "time_unit": TIME_UNITS,
    "overlap": OVERLAP_RULES,
    "decimal": (".", ","),
    "first_phase": (0, 1),
}


@dataclass(frozen=True)
class TableOptions:
    """Each is a flag of `init` and `evaluate`, and a key of a config's `annotations`."""

    video_column: str | None = None
    phase_column: str | None = None
    start_column: str | None = None
    end_column: str | None = None
    patient_column: str | None = None
    time_unit: str | None = None
    fps: float | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    first_phase: int | None = None
    overlap: str | None = None
    ignore: Sequence[str] = ()
    exclude: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"{name} is {getattr(self, name)!r}, but must be one of {choices}")
        if self.fps is not None and not (isinstance(self.fps, int | float) and 0 < self.fps <= 1e3):
            raise InputError(f"fps is {self.fps!r}, but must be a number above 0 and up to 1000")
        for name in ("ignore", "exclude"):
            labels = getattr(self, name)
            labels = [labels] if isinstance(labels, str | int) else labels
            object.__setattr__(self, name, [str(label) for label in labels])

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "TableOptions":
        known = [option.name for option in fields(cls)]
        if unknown := [name for name in values if name not in known]:
            raise InputError(f"annotations has no option {unknown[0]!r}; it has {', '.join(known)}")
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        """The options that were given."""
        return {name: value for name, value in vars(self).items() if value not in (None, [], {})}

    @property
    def columns(self) -> dict[str, str]:
        """The header or number that was given for each role."""
        return {
            name.removesuffix("_column"): str(value)
            for name, value in self.to_dict().items()
            if name.endswith("_column")
        }

    def without_columns(self) -> "TableOptions":
        unset: dict[str, Any] = {f"{role}_column": None for role in self.columns}
        return replace(self, **unset)
