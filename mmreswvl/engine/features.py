"""Filling the feature cache with an encoder."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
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


def encoder_key(encoder: FrameEncoder, architecture: Mapping[str, Any]) -> str:
    """Digest all that features depend on: the architecture, the preprocessing and the weights."""
    parts = [architecture["backbone"], architecture["data_preprocessor"]]
    digest = hashlib.sha256(json.dumps(parts, sort_keys=True).encode())
    for tensor in encoder.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:20]


def cache_features(
    encoder: FrameEncoder, key: str, videos: Sequence[LabelledVideo], cache_dir: str | Path
) -> FeatureCache:
    cache = FeatureCache(Path(str(cache_dir)).expanduser() / "features" / key)
    missing = cache.missing(videos)
    if not missing:
        return cache
    fast = encoder.to(get_device()).folded()
    total = sum(video.frames.count for video in missing)

    with ThreadPoolExecutor(8) as pool, tqdm(desc="Features", total=total, unit="frame") as bar:

        def encode(video: LabelledVideo) -> np.ndarray:
            seconds = range(video.frames.count)
            chunks = (seconds[start : start + 64] for start in seconds[::64])
            frames = (frame for chunk in chunks for frame in pool.map(video.frames.read, chunk))
            batches = []
            for batch in encode_frames(fast, frames):
                batches.append(batch)
                bar.update(len(batch))
            features = torch.cat(batches).cpu().numpy()
            if not np.isfinite(features).all():
                raise DivergedError(f"the encoder gives non-finite features for {video.name}")
            logger.info("Encoded %s: %d frames", video.name, len(features))
            return features

        cache.fill(missing, encode)
    encoder.cpu()
    return cache
