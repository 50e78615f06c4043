"""A temporal head of your own, with the config that trains it in gru_config.py."""

from mmaction.registry import MODELS
from torch import nn

from mmreswvl.models import TemporalHead


@MODELS.register_module()
class GRUHead(TemporalHead):
    def __init__(self, num_classes, in_channels, channels=256, **kwargs):
        super().__init__(num_classes, in_channels, **kwargs)
        self.gru = nn.GRU(self.input_width, channels, batch_first=True)
        self.output = nn.Linear(channels, num_classes)

    def memory_shapes(self):
        """What one video carries from step to step."""
        return [(self.gru.hidden_size,)]

    def advance(self, x, time_s, memory):
        """(N, T, input_width) to a list of logits (N, T, P), and the next memory."""
        outputs, hidden = self.gru(x, memory[0][None])
        return [self.output(outputs)], (hidden[0],)
