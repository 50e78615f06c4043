"""Runners and hooks. Importing this package registers every part of mmreswvl."""

from mmreswvl import compat, datasets, models  # noqa: F401
from mmreswvl.engine.experiment import FrameStageRunner
from mmreswvl.engine.two_stage import TwoStageRunner

__all__ = ["FrameStageRunner", "TwoStageRunner"]
