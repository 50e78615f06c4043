"""Datasets, transforms and a sampler, registered in MMAction2's registries."""

from mmreswvl import environment  # noqa: F401
from mmreswvl.datasets.frame_transforms import LoadTokens, RandomAffineCrop, RandomColour
from mmreswvl.datasets.phase_dataset import (
    AutoLaparoDataset,
    Cholec80Dataset,
    M2CAI16Dataset,
    SurgicalPhaseDataset,
)
from mmreswvl.datasets.sampler import CappedSampler
from mmreswvl.datasets.video_transforms import (
    LoadFeatures,
    PackVideo,
    RandomStart,
    RandomTimeStretch,
    ReverseTime,
    SampleVideo,
)

__all__ = [
    "AutoLaparoDataset",
    "CappedSampler",
    "Cholec80Dataset",
    "LoadFeatures",
    "LoadTokens",
    "M2CAI16Dataset",
    "PackVideo",
    "RandomAffineCrop",
    "RandomColour",
    "RandomStart",
    "RandomTimeStretch",
    "ReverseTime",
    "SampleVideo",
    "SurgicalPhaseDataset",
]
