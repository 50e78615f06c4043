"""Telling a float16 overflow, whose step the loss scaler skips, from a run that has diverged."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

MOST_IN_A_ROW = 10
# Each overflow halves the scale. Below this, it rounds away the gradients that it should save.
LEAST_SCALE = 1.0


class Overflows:
    """Judges the non-finite losses of a stage that has a loss scaler."""

    def __init__(self, scaler: torch.amp.GradScaler, steps_per_epoch: int) -> None:
        self.scaler = scaler
        self.limit = min(MOST_IN_A_ROW, max(steps_per_epoch, 2))
        self.in_a_row = 0

    def are_harmless(self, is_finite: Sequence[bool]) -> bool:
        """Take the next steps, each with whether its loss was finite."""
        for finite in is_finite:
            self.in_a_row = 0 if finite else self.in_a_row + 1
            if self.in_a_row >= self.limit:
                return False
        return all(is_finite) or self.scaler.get_scale() >= LEAST_SCALE


class BatchNormGuard:
    """Takes back what an overflowing batch did to batch norm's running statistics.

    The scaler guards only the weights. The statistics would stay NaN, and so would validation.
    """

    def __init__(self, model: nn.Module) -> None:
        self.statistics: list[Tensor] = []
        for module in model.modules():
            if isinstance(module, _BatchNorm):
                pair = (module.running_mean, module.running_var)
                self.statistics += [values for values in pair if values is not None]
        self.sizes = [len(values) for values in self.statistics]
        self.last_good = torch.cat(self.statistics) if self.statistics else torch.empty(0)

    def after_step(self, loss: Tensor) -> None:
        """A few kernels for all layers together, and no wait for the device."""
        if self.statistics:
            now = torch.cat(self.statistics)
            self.last_good = torch.where((loss + now.sum()).isfinite(), now, self.last_good)
            torch._foreach_copy_(self.statistics, self.last_good.split(self.sizes))
