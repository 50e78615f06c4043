"""What users can say about their annotation files where the files do not say it themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Any, NoReturn

from mmreswvl.errors import InputError, suggestion

TIME_UNITS = ("s", "ms", "min", "frames", "mm:ss", "hh:mm")
OVERLAP_RULES = ("later", "earlier", "unlabelled")
END_RULES = ("inclusive", "exclusive")
FORMATS = (
    *("anvil", "boris", "elan", "label-studio", "cvat", "via"),
    *("jigsaws", "mstcn", "cholect50", "multibypass", "cataract101"),
)
NO_COLUMN = "none"
_CHOICES = {
    "time_unit": TIME_UNITS,
    "overlap": OVERLAP_RULES,
    "decimal": (".", ","),
    "first_phase": (0, 1),
    "first_frame": (0, 1),
    "ends": END_RULES,
    "format": FORMATS,
    "ignore_offset": (False, True),
    "keep_upload_prefix": (False, True),
}
_COLUMN_ROLES = ("video", "phase", "start", "end", "patient")
_NAMES = (*(f"{role}_column" for role in _COLUMN_ROLES), "encoding", "sheet", "track", "rater")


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
    format: str | None = None
    track: str | None = None
    rater: str | None = None
    first_frame: int | None = None
    ends: str | None = None
    ignore_offset: bool | None = None
    keep_upload_prefix: bool | None = None
    accept_predictions: bool | Sequence[str] | None = None
    """The cases whose unedited results of `predict` count as labels, or True for all."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                self._refuse(name, f"one of {choices}")
        if self.fps is not None and not (_is_number(self.fps) and 0 < self.fps <= 1e3):
            self._refuse("fps", "a number above 0 and up to 1000")
        for name in _NAMES:
            if (value := getattr(self, name)) is not None:
                if not _is_name(value):
                    self._refuse(name, "one name")
                self._set(name, str(value))
        if self.encoding is not None and not is_encoding(self.encoding):
            self._refuse("encoding", "the name of one, such as cp1251")
        for name in ("ignore", "exclude"):
            labels = getattr(self, name)
            if labels is None or labels == "":
                labels = []
            elif _is_name(labels):
                labels = [labels]
            if not isinstance(labels, list | tuple | set) or not all(map(_is_name, labels)):
                self._refuse(name, "a list of labels")
            self._set(name, [str(label) for label in labels])
        if not isinstance(cases := self.accept_predictions, bool | None):
            names = cases if isinstance(cases, list | tuple) else [cases]
            if not all(map(_is_name, names)):
                self._refuse("accept_predictions", "True or a list of cases")
            self._set("accept_predictions", [str(name) for name in names])
        renames = {} if self.rename is None else self.rename
        if not isinstance(renames, Mapping) or not all(map(_is_name, chain(*renames.items()))):
            self._refuse("rename", "a mapping of labels, such as {'old': 'new'}")
        self._set("rename", {str(old): str(new) for old, new in renames.items()})

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _refuse(self, name: str, wanted: str) -> NoReturn:
        raise InputError(f"annotations.{name} is {getattr(self, name)!r}, but must be {wanted}")

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "TableOptions":
        """From a config's `annotations`, whose `path` is no option."""
        known = ["path", *(option.name for option in fields(cls))]
        for name in values:
            if name not in known:
                hint = suggestion(str(name), known) or f"; it has {', '.join(known)}"
                raise InputError(f"annotations has no option {name!r}{hint}")
        return cls(**{name: value for name, value in values.items() if name != "path"})

    def to_dict(self) -> dict[str, Any]:
        """The options that were given."""
        return {name: value for name, value in vars(self).items() if value not in (None, [], {})}

    def over(self, defaults: "TableOptions") -> "TableOptions":
        """These options, with the other's where they say nothing."""
        return replace(
            TableOptions(**defaults.to_dict() | self.to_dict()),
            ignore=[*defaults.ignore, *self.ignore],
            exclude=[*defaults.exclude, *self.exclude],
            rename={**defaults.rename, **self.rename},
        )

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


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_name(value: object) -> bool:
    """A command line gives a label or a header such as `3` as a number."""
    return isinstance(value, str) or _is_number(value)


def is_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return True
