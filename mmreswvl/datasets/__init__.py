"""Datasets and transforms, registered in MMAction2's `DATASETS` and `TRANSFORMS`."""

from mmreswvl.datasets.features import FeatureCache
from mmreswvl.datasets.phase_dataset import (
    AutoLaparoDataset,
    Cholec80Dataset,
    LabelledVideo,
    M2CAI16Dataset,
    SurgicalPhaseDataset,
)
from mmreswvl.datasets.transforms import (
    LoadFeatures,
    PackVideo,
    RandomAffineCrop,
    RandomTimeStretch,
    SampleVideo,
)

__all__ = [
    "AutoLaparoDataset",
    "Cholec80Dataset",
    "FeatureCache",
    "LabelledVideo",
    "LoadFeatures",
    "M2CAI16Dataset",
    "PackVideo",
    "RandomAffineCrop",
    "RandomTimeStretch",
    "SampleVideo",
    "SurgicalPhaseDataset",
]
