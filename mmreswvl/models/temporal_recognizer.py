"""Stage 2's recognizer, which looks at whole videos."""

from collections.abc import Mapping
from typing import Any

import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.model import BaseModel
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mmreswvl.models.frame_encoder import FrameEncoder
from mmreswvl.models.weights import refuse_other_weights

FRAMES_PER_BATCH = 16


@MODELS.register_module()
class TemporalPhaseRecognizer(BaseModel):
    """A frozen frame encoder and a temporal head.

    Each input is one video: cached features (T, D), or RGB uint8 frames (T, H, W, 3).

    Args:
        cls_head: A `TemporalHead`. With a backbone, its `in_channels` can be left out.
        backbone: Any encoder that has an adapter. Without one, only features are accepted.
        data_preprocessor: The backbone's `FramePreprocessor`; by default its own values.
        tuned_blocks: How many of the backbone's last blocks differ from the pretrained ones.
    """

    def __init__(
        self,
        cls_head: Mapping[str, Any],
        backbone: Mapping[str, Any] | None = None,
        data_preprocessor: Mapping[str, Any] | None = None,
        tuned_blocks: int | None = None,
    ) -> None:
        super().__init__()
        if backbone is not None:
            self.encoder = FrameEncoder(backbone, data_preprocessor, tuned_blocks)
            if "in_channels" not in cls_head:
                cls_head = {**cls_head, "in_channels": self.encoder.width}
        self.cls_head = MODELS.build(dict(cls_head))
        self.register_load_state_dict_pre_hook(refuse_other_weights)

    def _features(self, video: Tensor) -> Tensor:
        if video.ndim == 2:
            return video
        return torch.cat([self.encoder.encode(batch) for batch in video.split(FRAMES_PER_BATCH)])

    def forward(
        self,
        inputs: list[Tensor],
        data_samples: list[ActionDataSample] | None = None,
        mode: str = "tensor",
    ) -> Any:
        """Return logits (N, T, P), losses, or samples with `pred_score` (T, P) and `pred_label`."""
        features = pad_sequence([self._features(video) for video in inputs], batch_first=True)
        if mode == "loss":
            return self.cls_head.loss(features, data_samples)
        logits = self.cls_head(features)
        if mode == "tensor":
            return logits
        samples = data_samples or [ActionDataSample() for _ in inputs]
        for sample, video, scores in zip(samples, inputs, logits.float().softmax(-1), strict=True):
            sample.pred_score = scores[: len(video)]
            sample.pred_label = sample.pred_score.argmax(-1)
        return samples
