"""The field's metrics, in plain NumPy."""

from mmreswvl.evaluation.comparison import combine, compare
from mmreswvl.evaluation.scores import score, strict_scores
from mmreswvl.evaluation.segments import find_runs

__all__ = ["combine", "compare", "find_runs", "score", "strict_scores"]
