"""What `import mmreswvl` does to MMAction2 1.2 and mmengine 0.10, as soon as they are loaded."""

import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from mmreswvl.safe_loading import load_safely

_PARTS = {
    "DATASETS": "mmreswvl.datasets",
    "DATA_SAMPLERS": "mmreswvl.datasets",
    "TRANSFORMS": "mmreswvl.datasets",
    "MODELS": "mmreswvl.models",
    "METRICS": "mmreswvl.evaluation.metric",
    "HOOKS": "mmreswvl.engine",
    "PARAM_SCHEDULERS": "mmreswvl.engine",
    "RUNNERS": "mmreswvl.engine",
}


def announce_parts(registries: ModuleType) -> None:
    """Have each registry import our parts at its next look-up, as it does MMAction2's own."""
    for name, location in _PARTS.items():
        registry = getattr(registries, name)
        registry._locations = [*registry._locations, location]
        registry._imported = False


def repair_mmaction(mmaction: ModuleType) -> None:
    """Make `mmaction.models` importable."""
    # mmcv-lite says this on every start, about an operator that no recognizer uses.
    warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention``")

    # The 1.2.0 release imports a folder that it does not ship.
    if not Path(mmaction.__path__[0], "models", "localizers", "drn").is_dir():
        placeholder = ModuleType("mmaction.models.localizers.drn.drn")
        vars(placeholder)["DRN"] = None
        sys.modules[placeholder.__name__] = placeholder

    # VindLU imports names that recent releases of transformers have dropped.
    if find_spec("transformers") is not None:
        try:
            from transformers.modeling_utils import apply_chunking_to_forward  # noqa: F401
        except ImportError:
            from mmaction.utils import dependency

            dependency.WITH_MULTIMODAL = False


def repair_mmengine(runner_package: Any) -> None:
    """Let mmengine load its own checkpoints, which torch's safe loader would refuse."""
    runner_package.CheckpointLoader.register_scheme("", load_safely, force=True)
