"""From uint8 frames to an encoder's input: one definition for training, prediction and export."""

from collections.abc import Sequence
from typing import Any

import torch
from mmaction.registry import MODELS
from mmengine.model import BaseDataPreprocessor
from torch import Tensor
from torch.nn import functional as F


@MODELS.register_module()
class FramePreprocessor(BaseDataPreprocessor):
    """Resizes RGB frames to `size` and normalises them, on the model's device.

    `mean` and `std` are on the scale of 0 to 255, and are saved with the weights. Our runners and
    recognizers fill in the encoder's own values for whatever a config leaves out.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float], size: int = 224) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(std, dtype=torch.float32).view(3, 1, 1))

    def normalise(self, frames: Tensor) -> Tensor:
        """uint8 (N, 3, H, W) to float32 (N, 3, size, size)."""
        images = frames.to(self.mean.device, non_blocking=True).float()
        if images.shape[-2:] != (self.size, self.size):
            images = F.interpolate(images, (self.size, self.size), mode="bilinear")
        return (images - self.mean) / self.std

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        """Prepare a batch whose inputs are (N, frames, 3, H, W). Labels stay on the CPU."""
        clips = data["inputs"]
        if not isinstance(clips, Tensor):
            clips = torch.stack(clips)
        if clips.ndim == 3:  # Cached tokens (N, L, C), which are past all preprocessing.
            return {**data, "inputs": clips.to(self.mean.device, non_blocking=True).float()}
        images = self.normalise(clips.flatten(0, 1))
        return {**data, "inputs": images.unflatten(0, clips.shape[:2])}
