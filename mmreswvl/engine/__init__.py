"""Training and testing. To follow a run, read in this order:

    runners        what `train` and `test` do, from top to bottom
    plan           from one config to each stage's; `configs` loads it and `keys` checks it
    run_directory  what in a work_dir is resumed, kept or replaced, judged by `provenance`
    data           the checked cases and their frames, or `given_features`
    fitting        stage 1, `features`, stage 2; each `stage` runs on mmengine with our `hooks`
    finishing      from a fit and held-out guesses to `model.pth`
    outputs        scores, predictions and reports
    ending         the last lines on the screen, in the words of `verdict`

`folds`, `crossvalidation` and `sweep` repeat fits. `machine` knows about devices and ranks, and
`watching` tells the progress display where a run is.
"""

from mmreswvl import datasets, models  # noqa: F401
from mmreswvl.engine import schedule  # noqa: F401
from mmreswvl.engine.runners import FrameStageRunner, TwoStageRunner

__all__ = ["FrameStageRunner", "TwoStageRunner"]
