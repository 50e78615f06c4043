"""The learned words of each phase's prompt."""

import torch
from torch import Tensor, nn

from mmreswvl.errors import InputError

TOKEN_STD = 0.02


def interpolation_weights(num_phases: int, num_references: int, interpolation: str) -> Tensor:
    """Return how much of each reference token each phase takes, as (P, n) with rows that sum to 1.

    The references lie evenly from the first phase to the last.
    """
    if not min(2, num_phases) <= num_references <= num_phases:
        raise InputError(f"num_references is {num_references}; it must be 2 to {num_phases}")
    span = max(num_phases - 1, 1)
    places = torch.linspace(0, num_phases - 1, num_references, dtype=torch.float64)
    distance = (torch.arange(num_phases)[:, None] - places).abs()
    choices = {
        "piecewise": (1 - distance * max(num_references - 1, 1) / span).clamp(min=0),
        "linear": 1 - distance / span,
        "inverse": 1 / (distance + 1e-5),
    }
    if interpolation not in choices:
        raise InputError(f"interpolation is {interpolation!r}; choose from {', '.join(choices)}")
    weights = choices[interpolation]
    return (weights / weights.sum(1, keepdim=True)).float()


class PhasePrompts(nn.Module):
    """For each phase, its own token followed by context tokens that all phases share."""

    mixture: Tensor

    def __init__(self, mixture: Tensor, num_context: int, width: int) -> None:
        """`mixture` (P, n) makes the P phase tokens from n learned ones."""
        super().__init__()
        self.register_buffer("mixture", mixture)
        self.references = nn.Parameter(torch.randn(mixture.shape[1], width) * TOKEN_STD)
        self.context = nn.Parameter(torch.randn(num_context, width) * TOKEN_STD)

    def forward(self) -> Tensor:
        """Return (P, 1 + num_context, width)."""
        first = self.mixture @ self.references
        return torch.cat([first[:, None], self.context.expand(len(first), -1, -1)], 1)
