"""Checking a dict of settings against the constructor that will get it."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin

from torch import Tensor

from mmreswvl.errors import suggestion


class Kind(NamedTuple):
    """What a value must be, in words and as a test."""

    words: str
    fits: Callable[[Any], bool]

    def or_none(self) -> "Kind":
        return Kind(self.words, lambda value: value is None or self.fits(value))


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


ANYTHING = Kind("anything", lambda value: True)
FLAG = Kind("True or False", lambda value: value in (True, False))
NUMBER = Kind("a number", lambda value: _is_number(value, Real))
WHOLE = Kind("a whole number", lambda value: _is_number(value, Integral))
COUNT = Kind("a whole number above 0", lambda value: WHOLE.fits(value) and value > 0)
SHARE = Kind("above 0 and at most 1", lambda value: NUMBER.fits(value) and 0 < value <= 1)
TEXT = Kind("a name", lambda value: isinstance(value, str))
PATH = Kind("a path", lambda value: isinstance(value, str | PathLike) or WHOLE.fits(value))
DICT = Kind("a dict", lambda value: isinstance(value, Mapping))
LIST = Kind("a list", lambda value: isinstance(value, list | tuple))
PARTS = Kind("a dict or a list of them", lambda value: DICT.fits(value) or LIST.fits(value))

_PLAIN_TYPES = {"int": int, "float": float, "bool": bool, "Tensor": Tensor, "None": NoneType}
_BY_NAME = {
    **dict.fromkeys(["batch_size", "max_epochs", "val_interval", "max_samples", "size"], COUNT),
    "lr": Kind("a number, not below 0", lambda value: NUMBER.fits(value) and value >= 0),
}


def one_of(*choices: str) -> Kind:
    return Kind(f"one of {', '.join(choices)}", lambda value: value in choices)


def check_values(path: str, values: Mapping[str, Any], kinds: Mapping[str, Kind]) -> Iterator[str]:
    """A line for each unknown key, and for each value of the wrong kind."""
    prefix = f"{path}." if path else ""
    for key, value in values.items():
        if key not in kinds:
            advice = suggestion(f"{key}", kinds).replace("mean ", f"mean {prefix}")
            yield f"{prefix}{key} is not a setting{advice or _listing(path, kinds)}"
        elif not kinds[key].fits(value):
            yield f"{prefix}{key} is {value!r}, but must be {kinds[key].words}"


def _listing(path: str, known: Iterable[str]) -> str:
    return f"; {path or 'the config'} takes {', '.join(sorted(known))}"


def parameters(constructor: Any) -> tuple[dict[str, inspect.Parameter], bool]:
    """The named parameters of a class and of the bases that it passes `**kwargs` on to, and
    whether it takes any others too."""
    if not isinstance(constructor, type):
        return {}, True
    found: dict[str, inspect.Parameter] = {}
    for base in constructor.__mro__[:-1]:
        if "__init__" in vars(base):
            _, *listed = inspect.signature(vars(base)["__init__"]).parameters.values()
            named = [p for p in listed if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
            found = {parameter.name: parameter for parameter in named} | found
            if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in listed):
                return found, False
    return found, True


def check_call(
    path: str, values: Mapping[str, Any], constructor: Any, extra: Iterable[str] = ()
) -> Iterator[str]:
    """`check_values` by a constructor's signature. Its builder takes the `extra` keys itself."""
    named, takes_others = parameters(constructor)
    kinds = dict.fromkeys(values if takes_others else (), ANYTHING)
    kinds |= {name: _kind_of(parameter) for name, parameter in named.items()}
    yield from check_values(path, values, kinds | dict.fromkeys(["type", *extra], ANYTHING))


def _kind_of(parameter: inspect.Parameter) -> Kind:
    """Libraries' annotations are often too narrow, so only numbers and flags are held to them."""
    annotation = parameter.annotation
    if isinstance(annotation, str):  # Postponed, as in torch.
        types = {_PLAIN_TYPES.get(name.strip(), object) for name in annotation.split("|")}
    elif get_origin(annotation) in (Union, UnionType):
        types = set(get_args(annotation))
    else:
        types = {annotation}
    optional = NoneType in types or parameter.default is None
    types.discard(NoneType)
    if parameter.name in _BY_NAME and types <= {int, float, Tensor, parameter.empty}:
        kind = _BY_NAME[parameter.name]
    elif types == {bool}:
        kind = FLAG
    elif types == {int} and parameter.name not in ("begin", "end"):  # Epochs may be fractions.
        kind = WHOLE
    elif types <= {int, float}:
        kind = NUMBER
    else:
        return ANYTHING
    return kind.or_none() if optional else kind
