"""Encoders, heads, recognizers and the loss, registered in MMAction2's `MODELS`."""

from mmreswvl import environment  # noqa: F401
from mmreswvl.models.clip import CLIPImageEncoder
from mmreswvl.models.frame_encoder import FrameEncoder
from mmreswvl.models.frame_heads import CLIPPromptHead, LinearPhaseHead
from mmreswvl.models.frame_recognizers import CLIPPromptRecognizer, FramePhaseRecognizer
from mmreswvl.models.loss import MedianFrequencyLoss
from mmreswvl.models.lstm import LSTMHead
from mmreswvl.models.preprocessor import FramePreprocessor
from mmreswvl.models.tcn import CausalTCNHead
from mmreswvl.models.temporal_head import TemporalHead
from mmreswvl.models.temporal_recognizer import TemporalPhaseRecognizer
from mmreswvl.models.transformer import CausalTransformerHead

__all__ = [
    "CLIPImageEncoder",
    "CLIPPromptHead",
    "CLIPPromptRecognizer",
    "CausalTCNHead",
    "CausalTransformerHead",
    "FrameEncoder",
    "FramePhaseRecognizer",
    "FramePreprocessor",
    "LSTMHead",
    "LinearPhaseHead",
    "MedianFrequencyLoss",
    "TemporalHead",
    "TemporalPhaseRecognizer",
]
