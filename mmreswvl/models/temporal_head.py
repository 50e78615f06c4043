"""What all of stage 2's heads share."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from mmaction.models import BaseHead
from mmaction.structures import ActionDataSample
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

State = tuple[Tensor, ...]

_TIME_GAIN = 8  # At the spread of one feature, time would go unnoticed among a thousand.


class TemporalHead(BaseHead):
    """A causal model from one feature vector a step to phase logits.

    A subclass gives `memory_shapes` and `advance`. Whole videos, chunks, live steps and the ONNX
    graph all run that one `advance`, with a state of fixed size that the caller owns.

    Args:
        num_classes: The number of phases, P.
        in_channels: The length of a feature vector, D.
        elapsed_time: Add the logarithm of the steps since the start as one more input.
        smoothing: The weight of MS-TCN's penalty on changes from one step to the next.
    """

    feature_mean: Tensor
    feature_std: Tensor
    log_time_mean: Tensor
    temperature: Tensor
    """Divides the logits, except in the loss. It is set on held-out cases after training."""

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        elapsed_time: bool = False,
        smoothing: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, in_channels, **kwargs)
        self.elapsed_time, self.smoothing = elapsed_time, smoothing
        self.input_width = in_channels + elapsed_time
        self.register_buffer("log_time_mean", torch.zeros(()))
        self.register_buffer("feature_mean", torch.zeros(in_channels))
        self.register_buffer("feature_std", torch.ones(in_channels))
        self.register_buffer("temperature", torch.ones(()))
        self.register_load_state_dict_pre_hook(_uncalibrated_unless_stated)

    @abstractmethod
    def memory_shapes(self) -> list[tuple[int, ...]]:
        """Return the shape of each tensor that `advance` carries along, for one video."""

    @abstractmethod
    def advance(self, x: Tensor, time_s: Tensor, memory: State) -> tuple[list[Tensor], State]:
        """Take inputs (N, T, input_width) at times (N, T); return each stage's logits (N, T, P)
        and the next memory."""

    def state_shapes(self) -> list[tuple[int, ...]]:
        """The state is the number of steps so far, then the memory."""
        return [(1,), *self.memory_shapes()]

    def fit_standardisation(self, videos: Iterable[Tensor]) -> None:
        """Take the mean and spread of the training videos' features, each (T, D)."""
        count, log_times = 0, 0.0
        sums = torch.zeros(2, self.in_channels, dtype=torch.float64)
        for features in videos:
            count += len(features)
            log_times += math.lgamma(len(features) + 1)  # The sum of log(1 + t).
            sums += torch.stack([features.double().sum(0), features.double().square().sum(0)])
        mean, mean_square = sums / count
        std = (mean_square - mean.square()).clamp(min=0).sqrt()
        self.log_time_mean.fill_(log_times / count)
        self.feature_mean.copy_(mean)
        # A channel that barely moved in training must not explode when it moves later.
        self.feature_std.copy_(std.clamp(min=max(0.02 * float(mean_square.mean().sqrt()), 1e-6)))

    def init_state(self, batch_size: int = 1) -> State:
        """Return the state before a video's first step. It is all zeros."""
        return tuple(self.feature_mean.new_zeros(batch_size, *s) for s in self.state_shapes())

    def _run(self, x: Tensor, state: State) -> tuple[list[Tensor], State]:
        time_s = state[0] + torch.arange(x.shape[1], device=x.device)
        x = (x - self.feature_mean) / self.feature_std
        if self.elapsed_time:
            clock = _TIME_GAIN * ((time_s + 1).log() - self.log_time_mean)
            x = torch.cat([x, clock[:, :, None]], 2)
        stages, memory = self.advance(x, time_s, state[1:])
        return stages, (time_s[:, -1:] + 1, *memory)

    def extend(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        """Take the next steps (N, T, D); return their logits (N, T, P) and the next state."""
        stages, state = self._run(x, state)
        return stages[-1] / self.temperature, state

    def step(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        """Take one step (N, D); return its logits (N, P) and the next state."""
        logits, state = self.extend(x[:, None], state)
        return logits[:, 0], state

    def forward(self, x: Tensor, **kwargs: Any) -> Tensor:
        """Whole videos (N, T, D) to logits (N, T, P). Padding at the end changes nothing."""
        return self.extend(x, self.init_state(len(x)))[0]

    @torch.no_grad()
    def probabilities(self, features: Tensor, backwards: bool = False) -> np.ndarray:
        """One video (T, D) to (T, P), in its own order even when it is read `backwards`."""
        features = features.to(self.feature_mean.device)
        logits = self(features.flip(0)[None]).flip(1) if backwards else self(features[None])
        return logits[0].float().softmax(-1).cpu().numpy()

    def loss(
        self, feats: Tensor, data_samples: list[ActionDataSample], **kwargs: Any
    ) -> dict[str, Tensor]:
        """Average the stages' losses over the labelled steps."""
        labels = pad_sequence([sample.gt_label for sample in data_samples], True, -1)
        labelled = labels >= 0
        stages = [logits.float() for logits in self._run(feats, self.init_state(len(feats)))[0]]
        losses = {"loss_cls": [self.loss_cls(out[labelled], labels[labelled]) for out in stages]}
        if self.smoothing:
            losses["loss_smooth"] = [self.smoothing * _flicker(out, labelled) for out in stages]
        return {name: torch.stack(values).mean() for name, values in losses.items()}


def _uncalibrated_unless_stated(
    head: TemporalHead, weights: dict[str, Tensor], prefix: str, *_: object
) -> None:
    weights.setdefault(f"{prefix}temperature", torch.ones(()))


def _flicker(logits: Tensor, labelled: Tensor) -> Tensor:
    """The mean squared change of log-probabilities between neighbours, each capped at 16."""
    logs = logits.log_softmax(-1)
    changes = (logs[:, 1:] - logs[:, :-1].detach()).square().clamp(max=16).mean(-1)
    pairs = labelled[:, 1:] & labelled[:, :-1]
    return (changes * pairs).sum() / pairs.sum().clamp(min=1)
