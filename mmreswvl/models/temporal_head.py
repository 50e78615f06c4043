"""What all of stage 2's heads share."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import torch
from mmaction.models import BaseHead
from mmaction.structures import ActionDataSample
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

State = tuple[Tensor, ...]


class TemporalHead(BaseHead):
    """A causal model from one feature vector a second to phase logits.

    A subclass gives `state_shapes` and `advance`. Whole videos, chunks, live steps and the ONNX
    graph all run that one `advance`, with a state of fixed size that the caller owns.

    Args:
        num_classes: The number of phases, P.
        in_channels: The length of a feature vector, D.
    """

    feature_mean: Tensor
    feature_std: Tensor

    def __init__(self, num_classes: int, in_channels: int, **kwargs: Any) -> None:
        super().__init__(num_classes, in_channels, **kwargs)
        self.register_buffer("feature_mean", torch.zeros(in_channels))
        self.register_buffer("feature_std", torch.ones(in_channels))

    @abstractmethod
    def state_shapes(self) -> list[tuple[int, ...]]:
        """Return the shape of each tensor of the state, for one video."""

    @abstractmethod
    def advance(self, x: Tensor, state: State) -> tuple[list[Tensor], State]:
        """Take standardised (N, T, D); return each stage's logits (N, T, P) and the next state."""

    def fit_standardisation(self, videos: Iterable[Tensor]) -> None:
        """Take the mean and spread of the training videos' features, each (T, D)."""
        count, sums = 0, torch.zeros(2, self.in_channels, dtype=torch.float64)
        for features in videos:
            count += len(features)
            sums += torch.stack([features.double().sum(0), features.double().square().sum(0)])
        mean, mean_square = sums / count
        std = (mean_square - mean.square()).clamp(min=0).sqrt()
        self.feature_mean.copy_(mean)
        # A channel that barely moved in training must not explode when it moves later.
        self.feature_std.copy_(std.clamp(min=max(0.02 * float(mean_square.mean().sqrt()), 1e-6)))

    def init_state(self, batch_size: int = 1) -> State:
        """Return the state before a video's first second. It is all zeros."""
        return tuple(self.feature_mean.new_zeros(batch_size, *s) for s in self.state_shapes())

    def _run(self, x: Tensor, state: State) -> tuple[list[Tensor], State]:
        return self.advance((x - self.feature_mean) / self.feature_std, state)

    def extend(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        """Take the next seconds (N, T, D); return their logits (N, T, P) and the next state."""
        stages, state = self._run(x, state)
        return stages[-1], state

    def step(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        """Take one second (N, D); return its logits (N, P) and the next state."""
        logits, state = self.extend(x[:, None], state)
        return logits[:, 0], state

    def forward(self, x: Tensor, **kwargs: Any) -> Tensor:
        """Whole videos (N, T, D) to logits (N, T, P). Padding at the end changes nothing."""
        return self.extend(x, self.init_state(len(x)))[0]

    def loss(
        self, feats: Tensor, data_samples: list[ActionDataSample], **kwargs: Any
    ) -> dict[str, Tensor]:
        """Average the stages' losses over the labelled seconds."""
        labels = pad_sequence([sample.gt_label for sample in data_samples], True, -1).flatten()
        labelled = labels >= 0
        stages, _ = self._run(feats, self.init_state(len(feats)))
        losses = [
            self.loss_cls(s.flatten(0, 1)[labelled].float(), labels[labelled]) for s in stages
        ]
        return {"loss_cls": torch.stack(losses).mean()}
