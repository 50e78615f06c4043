"""A model's features as files: `<video>.npy`, float32 (T, D), beside `features.json`."""

from typing import Any

from mmreswvl.inference.predictor import PhasePredictor
from mmreswvl.models.weights import weights_digest

DESCRIPTION = "features.json"


def describe_features(predictor: PhasePredictor) -> dict[str, Any]:
    """What all arrays in one folder share."""
    return {
        "sample_rate": predictor.fps,
        "width": predictor.head.in_channels,
        "encoder": weights_digest(predictor.stored_encoder.state_dict()),
    }
