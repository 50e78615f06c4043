"""A forward LSTM as the temporal model, after SV-RCNet."""

from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmreswvl.models.temporal_head import State, TemporalHead


@MODELS.register_module()
class LSTMHead(TemporalHead):
    """One forward LSTM layer, dropout and a linear classifier."""

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        channels: int = 512,
        dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, in_channels, **kwargs)
        self.lstm = nn.LSTM(self.input_width, channels, batch_first=True)
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(channels, num_classes))

    def memory_shapes(self) -> list[tuple[int, ...]]:
        return [(self.lstm.hidden_size,)] * 2

    def advance(self, x: Tensor, time_s: Tensor, memory: State) -> tuple[list[Tensor], State]:
        # Most CPUs have no LSTM kernel for bfloat16.
        with torch.autocast("cpu", enabled=False):
            outputs, (hidden, cell) = self.lstm(x.float(), (memory[0][None], memory[1][None]))
        return [self.output(outputs)], (hidden[0], cell[0])
