"""Filling the feature cache with an encoder."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.device import get_device
from tqdm import tqdm

from mmreswvl.datasets import FeatureCache, LabelledVideo
from mmreswvl.errors import DivergedError
from mmreswvl.inference.encoding import encode_frames
from mmreswvl.log import logger
from mmreswvl.models import FrameEncoder

GPU_FEEDERS = 8


def encoder_key(encoder: FrameEncoder, architecture: Mapping[str, Any]) -> str:
    """Digest all that features depend on: the architecture, the preprocessing and the weights."""
    parts = [architecture["backbone"], architecture["data_preprocessor"]]
    digest = hashlib.sha256(json.dumps(parts, sort_keys=True).encode())
    for tensor in encoder.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:20]


def cache_features(
    encoder: FrameEncoder,
    key: str,
    videos: Sequence[LabelledVideo],
    cache_dir: str | Path,
    exact: bool = False,
) -> FeatureCache:
    """Encode the videos that the cache lacks: from their cached frames, or if `exact`, their files.

    The cache's JPEGs are nearly lossless, yet change a few percent of RN50's predictions.
    """
    folder = f"{key}-exact" if exact else key
    cache = FeatureCache(Path(str(cache_dir)).expanduser() / "features" / folder)
    missing = cache.missing(videos)
    if not missing:
        return cache
    fast = encoder.to(get_device()).folded()
    bar = tqdm(desc="Features", total=sum(video.frames.count for video in missing), unit="frame")

    def encode(video: LabelledVideo) -> np.ndarray:
        batches = []
        for batch in encode_frames(fast, video.exact_frames() if exact else video.cached_frames()):
            batches.append(batch)
            bar.update(len(batch))
        features = torch.cat(batches).cpu().numpy()
        if not np.isfinite(features).all():
            raise DivergedError(f"the encoder gives non-finite features for {video.name}")
        logger.info("Encoded %s: %d frames", video.name, len(features))
        return features

    with bar:
        if get_device() == "cpu":
            cache.fill(missing, encode)
        else:  # One decoder cannot feed a GPU. The threads share the videos as ranks do.
            with ThreadPool(GPU_FEEDERS) as pool:
                pool.map(lambda _: cache.fill(missing, encode), range(GPU_FEEDERS), 1)
    encoder.cpu()
    return cache
