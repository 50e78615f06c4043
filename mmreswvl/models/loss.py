"""Cross-entropy with median frequency balancing."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmaction.models.losses import BaseWeightedLoss
from mmaction.registry import DATASETS, MODELS
from mmengine import Config, MessageHub, print_log
from torch import Tensor
from torch.nn import functional as F

from mmreswvl.errors import InputError


def count_labels(dataset: Any) -> list[int]:
    """Count each class in any mmengine dataset without loading its pictures."""
    labels = np.hstack([dataset.get_data_info(index)["label"] for index in range(len(dataset))])
    return np.bincount(labels[labels >= 0]).tolist()


def _count_training_split() -> list[int]:
    """A loss never sees the dataset, but a running Runner publishes the config that builds it."""
    config = MessageHub.get_current_instance().get_info("cfg") or ""
    loader = Config.fromstring(config, ".py").get("train_dataloader")
    if loader is None:
        raise InputError("outside a Runner with a config, MedianFrequencyLoss needs class_counts")
    return count_labels(DATASETS.build(loader["dataset"]))


@MODELS.register_module()
class MedianFrequencyLoss(BaseWeightedLoss):
    """Cross-entropy in which class c weighs median(counts) / counts[c].

    Negative labels are left out. A class without training samples weighs 1.

    Args:
        class_counts: Samples of each class. By default the training split is counted.
        loss_weight: A factor on the loss.
    """

    def __init__(self, class_counts: Sequence[int] | None = None, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.class_counts = class_counts
        self.class_weight: Tensor | None = None

    def _weights(self, num_classes: int) -> Tensor:
        counted = _count_training_split() if self.class_counts is None else self.class_counts
        if len(counted) > num_classes:
            raise InputError(f"the labels have {len(counted)} classes, the head only {num_classes}")
        counts = np.pad(np.asarray(counted, dtype=float), (0, num_classes - len(counted)))
        if absent := np.flatnonzero(counts == 0).tolist():
            print_log(f"Classes {absent} have no training samples.", "current", logging.WARNING)
        median = np.median(counts[counts > 0])
        return torch.tensor(median / np.where(counts > 0, counts, median), dtype=torch.float32)

    def _forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Take logits (N, P), and labels as classes (N,) or as probabilities (N, P)."""
        if self.class_weight is None:
            self.class_weight = self._weights(logits.shape[1]).to(logits.device)
        if labels.shape == logits.shape:
            total = F.cross_entropy(logits, labels.float(), self.class_weight, reduction="sum")
            return total / (labels * self.class_weight).sum()
        return F.cross_entropy(logits, labels.clamp(min=-1), self.class_weight, ignore_index=-1)
