"""A schedule whose warm-up keeps its share of the run, however few the steps are."""

import math
from typing import Any

from mmaction.registry import PARAM_SCHEDULERS
from mmengine.optim import _ParamScheduler


@PARAM_SCHEDULERS.register_module()
class WarmupCosineLR(_ParamScheduler):
    """Raises the rate over the first `warmup` of all steps, while a cosine lowers it to 0."""

    def __init__(self, optimizer: Any, warmup: float = 0.08, **kwargs: Any) -> None:
        self.warmup = warmup
        super().__init__(optimizer, "lr", **kwargs)

    def _get_value(self) -> list[float]:
        steps = self.end - self.begin
        rise = min((self.last_step + 1) / max(self.warmup * steps, 1), 1)
        fall = (1 + math.cos(math.pi * self.last_step / steps)) / 2
        return [rate * rise * fall for rate in self.base_values]
