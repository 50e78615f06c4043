"""From label files and interval tables to one label a second."""

from mmreswvl.annotations.benchmarks import BENCHMARKS, Benchmark
from mmreswvl.annotations.cases import Case, CaseSource, load_splits
from mmreswvl.annotations.labels import EXCLUDED, UNLABELLED, VideoLabels

__all__ = [
    "BENCHMARKS",
    "EXCLUDED",
    "UNLABELLED",
    "Benchmark",
    "Case",
    "CaseSource",
    "VideoLabels",
    "load_splits",
]
