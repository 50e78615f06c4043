"""From label files and interval tables to one label a second."""

from mmreswvl.annotations.benchmarks import BENCHMARKS, Benchmark
from mmreswvl.annotations.cases import Case, CaseSource, load_splits
from mmreswvl.annotations.label_sets import read_label_set
from mmreswvl.annotations.labels import EXCLUDED, UNLABELLED, VideoLabels
from mmreswvl.annotations.options import TableOptions
from mmreswvl.annotations.own_data import OwnData

__all__ = [
    "BENCHMARKS",
    "EXCLUDED",
    "UNLABELLED",
    "Benchmark",
    "Case",
    "CaseSource",
    "OwnData",
    "TableOptions",
    "VideoLabels",
    "load_splits",
    "read_label_set",
]
