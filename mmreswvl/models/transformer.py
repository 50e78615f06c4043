"""A causal Transformer layer on a TCN's hidden features, after Trans-SVNet and ARST."""

from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmreswvl.errors import InputError
from mmreswvl.models.tcn import TCNStage
from mmreswvl.models.temporal_head import State, TemporalHead


class _BandAttention(nn.Module):
    """Each second attends to itself and the `window - 1` before it, in memory linear in T."""

    def __init__(self, channels: int, num_heads: int, window: int) -> None:
        super().__init__()
        self.num_heads, self.window = num_heads, window
        self.query = nn.Linear(channels, channels)
        self.key_value = nn.Linear(channels, 2 * channels)
        self.output = nn.Linear(channels, channels)
        self.age_bias = nn.Parameter(torch.zeros(num_heads, window))

    def forward(self, x: Tensor, past: Tensor, elapsed: Tensor) -> tuple[Tensor, Tensor]:
        """Take (N, T, C), earlier keys and values (N, window - 1, 2C) and seconds so far (N, 1)."""
        length, reach = x.shape[1], self.window - 1
        memory = torch.cat([past, self.key_value(x).to(past.dtype)], 1)

        # Queries go in blocks, each of which needs only its own keys and the `reach` before them.
        block = min(length, self.window)
        padding = (0, 0, 0, -length % block)
        places = torch.arange(block + reach, device=x.device)
        rows = torch.arange(0, length, block, device=x.device)[:, None] + places
        queries = F.pad(self.query(x), padding).unflatten(1, (-1, block))
        keys, values = F.pad(memory, padding)[:, rows].chunk(2, -1)
        queries, keys, values = (
            part.unflatten(-1, (self.num_heads, -1)).transpose(2, 3)
            for part in (queries, keys, values)
        )

        age = places[:block, None] + reach - places
        in_video = (rows + elapsed[:, :, None] >= reach)[:, :, None, None]
        scores = queries @ keys.transpose(-1, -2) * queries.shape[-1] ** -0.5
        scores = scores + self.age_bias[:, age.clamp(0, reach)]
        weights = scores.masked_fill((age < 0) | (age > reach) | ~in_video, -torch.inf).softmax(-1)
        mixed = (weights @ values).transpose(2, 3).flatten(3).flatten(1, 2)
        return self.output(mixed[:, :length]), memory[:, length:]


@MODELS.register_module()
class CausalTransformerHead(TemporalHead):
    """A TCN, then one Transformer layer over the last `window` seconds of its hidden features.

    The layer also gets the mean of all hidden features so far, which reaches back to the start of
    the operation at a fixed cost. The TCN's own logits are trained too.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        num_layers: int = 8,
        channels: int = 256,
        num_heads: int = 8,
        window: int = 32,
        dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, in_channels, **kwargs)
        if channels % num_heads or window < 2:
            raise InputError("channels must be a multiple of num_heads, and window 2 or more")
        self.channels = channels
        self.tcn = TCNStage(self.input_width, channels, num_classes, num_layers, dropout)
        self.summary = nn.Linear(channels, channels)
        self.norm = nn.LayerNorm(channels)
        self.attention = _BandAttention(channels, num_heads, window)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 2 * channels),
            nn.GELU(),
            nn.Linear(2 * channels, channels),
        )
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(channels, num_classes)

    def memory_shapes(self) -> list[tuple[int, ...]]:
        keys_and_values = (self.attention.window - 1, 2 * self.channels)
        return [(1, self.channels), keys_and_values, *self.tcn.memory_shapes]

    def advance(self, x: Tensor, time_s: Tensor, memory: State) -> tuple[list[Tensor], State]:
        total, past = memory[:2]
        hidden, tcn_logits, tcn_memory = self.tcn(x, memory[2:])
        totals = total + hidden.float().cumsum(1)
        x = hidden + self.dropout(self.summary(totals / (time_s[:, :, None] + 1)))
        attended, past = self.attention(self.norm(x), past, time_s[:, :1])
        x = x + self.dropout(attended)
        x = x + self.dropout(self.feed_forward(x))
        return [tcn_logits, self.output(x)], (totals[:, -1:], past, *tcn_memory)
