"""Stage 1's heads, which classify single frames."""

from typing import Any

import torch
from mmaction.models import BaseHead, TSNHead
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from torch import Tensor
from torch.nn import functional as F

from mmreswvl.errors import InputError
from mmreswvl.models.clip import Architecture, CLIPImageEncoder, CLIPTextEncoder
from mmreswvl.models.prompts import PhasePrompts, interpolation_weights


class _FrameHead(BaseHead):
    def loss_by_feat(
        self, cls_scores: Tensor, data_samples: list[ActionDataSample]
    ) -> dict[str, Tensor]:
        """Compute the loss alone: the base class's top-k accuracy waits for the GPU each step."""
        labels = torch.stack([sample.gt_label for sample in data_samples]).squeeze(1)
        labels = labels.to(cls_scores.device, non_blocking=True)
        if self.label_smooth_eps:
            if labels.ndim == 1:
                labels = F.one_hot(labels, self.num_classes)
            labels = (1 - self.label_smooth_eps) * labels + self.label_smooth_eps / self.num_classes
        return {"loss_cls": self.loss_cls(cls_scores.float(), labels)}


@MODELS.register_module()
class LinearPhaseHead(_FrameHead, TSNHead):
    """`TSNHead` with a loss step that takes bfloat16 and does not stall a GPU."""


@MODELS.register_module()
class CLIPPromptHead(_FrameHead):
    """Scores an image feature against the text feature of each phase's learned prompt.

    Args:
        num_classes: The number of phases, P.
        arch, pretrained: The CLIP model. `CLIPPromptRecognizer` passes on its backbone's.
        prompt: "ordinal" interpolates the phase tokens from references; "independent" learns all P.
        num_references: Ordinal reference tokens. The default is 3, or P if that is less.
        interpolation: "piecewise", or OrdinalCLIP's "linear" or "inverse".
        num_context: Learned tokens after the phase token, shared by all phases.
    """

    def __init__(
        self,
        num_classes: int,
        arch: Architecture = CLIPImageEncoder.DEFAULT_ARCH,
        pretrained: str | None = CLIPImageEncoder.DEFAULT_WEIGHTS,
        prompt: str = "ordinal",
        num_references: int | None = None,
        interpolation: str = "piecewise",
        num_context: int = 10,
        average_clips: str = "prob",
        **kwargs: Any,
    ) -> None:
        text_encoder = CLIPTextEncoder(arch)
        super().__init__(
            num_classes, text_encoder.out_channels, average_clips=average_clips, **kwargs
        )
        if not 0 <= num_context < text_encoder.max_words:
            raise InputError(f"num_context must be 0 to {text_encoder.max_words - 1}")
        if prompt == "ordinal":
            references = min(3, num_classes) if num_references is None else num_references
            mixture = interpolation_weights(num_classes, references, interpolation)
        elif prompt == "independent":
            mixture = torch.eye(num_classes)
        else:
            raise InputError(f"prompt is {prompt!r}; choose 'ordinal' or 'independent'")
        self.pretrained = pretrained
        self.text_encoder = text_encoder
        self.prompts = PhasePrompts(mixture, num_context, text_encoder.width)

    def init_weights(self) -> None:
        if self.pretrained:
            self.text_encoder.load_pretrained(self.pretrained)

    def text_features(self) -> Tensor:
        """Return each phase's text feature at unit length, (P, D)."""
        return F.normalize(self.text_encoder(self.prompts()), dim=-1)

    def forward(self, x: Tensor, num_segs: int = 1, **kwargs: Any) -> Tensor:
        """(N * num_segs, D, 1, 1) to logits (N, P), averaged over each clip's frames."""
        with torch.autocast(x.device.type, enabled=False):
            similarity = F.normalize(x.float().flatten(1), dim=-1) @ self.text_features().T
            logits = self.text_encoder.logit_scale.exp() * similarity
            return logits.unflatten(0, (-1, num_segs)).mean(1)


@torch.no_grad()
def linear_classifier(head: BaseHead) -> dict[str, Tensor] | None:
    """Return the `weight` and `bias` that pick the same phase as `head`, if it is linear."""
    if isinstance(head, CLIPPromptHead):
        return {"weight": head.text_features(), "bias": torch.zeros(head.num_classes)}
    if isinstance(head, TSNHead):
        return dict(head.fc_cls.state_dict())
    return None
