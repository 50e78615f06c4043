"""Telling video that is unlike the training video, by the Mahalanobis distance of its features."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

FAMILIAR_SHARE = 0.96
SHRINKAGE = 0.1
MAX_FOLDS = 5


@dataclass(frozen=True)
class Familiarity:
    """The training features' mean (D,) and whitening (D, D), and the greatest familiar distance."""

    mean: Tensor
    whitening: Tensor
    threshold: float

    @classmethod
    def fit(cls, patients: Sequence[Tensor]) -> "Familiarity | None":
        """Take each patient's untuned features (T, D). It takes two patients to know the threshold:
        the distance that `FAMILIAR_SHARE` of steps keep when their patient is left out."""
        if len(patients) < 2:
            return None
        count = min(len(patients), MAX_FOLDS)
        folds = [torch.cat(list(patients[start::count])) for start in range(count)]
        left_out = [
            cls._spanning(torch.cat(folds[:index] + folds[index + 1 :])).distance(fold)
            for index, fold in enumerate(folds)
        ]
        threshold = float(torch.cat(left_out).quantile(FAMILIAR_SHARE))
        return cls._spanning(torch.cat(folds), threshold)

    @classmethod
    def _spanning(cls, features: Tensor, threshold: float = 0) -> "Familiarity":
        features = _directions(features)
        covariance = features.T.double().cov(correction=0)
        identity = torch.eye(len(covariance), dtype=covariance.dtype)
        spread = covariance.diagonal().mean().clamp(min=1e-12)
        factor = torch.linalg.cholesky((1 - SHRINKAGE) * covariance + SHRINKAGE * spread * identity)
        whitening = torch.linalg.solve_triangular(factor, identity, upper=False)
        return cls(features.mean(0), whitening.float().contiguous(), threshold)

    def distance(self, features: Tensor) -> Tensor:
        """(N, D) to (N,)."""
        return ((_directions(features.cpu()) - self.mean) @ self.whitening.T).norm(dim=1)

    def is_unfamiliar(self, features: Tensor) -> Tensor:
        return self.distance(features) > self.threshold


def _directions(features: Tensor) -> Tensor:
    """Each half at unit length, so that a class token weighs as much as the patches beside it."""
    return torch.cat([F.normalize(half, dim=1) for half in features.chunk(2, 1)], 1)
