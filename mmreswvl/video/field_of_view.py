"""The crop as a module, which the ONNX export puts in front of the encoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmreswvl.video.crop import STATE_SIZE, Cropper


class FieldOfView(nn.Module):
    """Takes a frame and a state, and gives the picture and the next state, as `Cropper` does."""

    state_size = STATE_SIZE

    def __init__(
        self, crop: bool = True, blank: Sequence[Sequence[float]] = (), sample_rate: float = 1
    ) -> None:
        super().__init__()
        self.cropper = Cropper(crop, blank, sample_rate)
        self.register_buffer("keep", torch.tensor(self.cropper.keep), persistent=False)
        self.register_buffer("visible", torch.tensor(self.cropper.visible), persistent=False)

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self.cropper.step(frame, state, self.keep, self.visible)
