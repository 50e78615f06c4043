"""From annotation files to one label a step.

Names are imported on first use, so that `--help` can list the options without loading pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmreswvl.annotations.benchmarks import BENCHMARKS as BENCHMARKS
    from mmreswvl.annotations.benchmarks import Benchmark as Benchmark
    from mmreswvl.annotations.cases import Case as Case
    from mmreswvl.annotations.cases import CaseSource as CaseSource
    from mmreswvl.annotations.cases import load_splits as load_splits
    from mmreswvl.annotations.label_sets import read_label_set as read_label_set
    from mmreswvl.annotations.labels import EXCLUDED as EXCLUDED
    from mmreswvl.annotations.labels import UNLABELLED as UNLABELLED
    from mmreswvl.annotations.labels import VideoLabels as VideoLabels
    from mmreswvl.annotations.options import TableOptions as TableOptions
    from mmreswvl.annotations.own_data import OwnData as OwnData

_HOMES = {
    "BENCHMARKS": "benchmarks",
    "Benchmark": "benchmarks",
    "Case": "cases",
    "CaseSource": "cases",
    "load_splits": "cases",
    "read_label_set": "label_sets",
    "EXCLUDED": "labels",
    "UNLABELLED": "labels",
    "VideoLabels": "labels",
    "TableOptions": "options",
    "OwnData": "own_data",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
