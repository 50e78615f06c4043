"""Running an encoder over videos, through the cache."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
import torch
from mmengine.device import get_device
from torch import Tensor

from mmreswvl import progress
from mmreswvl.datasets.array_cache import ArrayCache
from mmreswvl.datasets.videos import EncodedVideo, FilmedVideo
from mmreswvl.errors import DivergedError
from mmreswvl.files import digest
from mmreswvl.inference.encoding import in_batches
from mmreswvl.log import logger
from mmreswvl.models import FrameEncoder
from mmreswvl.models.weights import weights_digest
from mmreswvl.steps import exact_rate
from mmreswvl.video.view import View

GPU_FEEDERS = 8


class Features:
    """One encoder's features and tokens. Each is filed under a digest of all that it depends on."""

    def __init__(self, encoder: FrameEncoder, cache_dir: Path, view: View) -> None:
        self.encoder, self.cache_dir, self.view = encoder, cache_dir, view
        self.key = digest([encoder.architecture(), weights_digest(encoder.state_dict())])

    @cached_property
    def _fast(self) -> FrameEncoder:
        return self.encoder.folded().to(get_device())

    def with_tokens(self, videos: Sequence[FilmedVideo], max_frames: float) -> list[FilmedVideo]:
        """Cache what the untuned blocks make of the videos: of all frames, or evenly of fewer."""
        total = sum(video.frames.count for video in videos)
        # In powers of two, so that one more case seldom outdates the others' tokens.
        stride = 2 ** math.ceil(math.log2(max(total / max_frames, 1)))
        key = digest([self.encoder.architecture(), self.encoder.untuned_digest(), stride])

        def tokens(video: FilmedVideo) -> Iterable[Tensor]:
            return self._run(lambda x: self._fast.tokens(x).half(), video.cached_frames(stride))

        cache = self._fill("tokens", key, videos, tokens, stride)
        return [replace(v, tokens=cache.path(v.frames.key), stride=stride) for v in videos]

    def for_training(self, videos: Sequence[FilmedVideo]) -> list[EncodedVideo]:
        """Features of the cached frames, in which excluded seconds are black."""

        def has_all_tokens(video: FilmedVideo) -> bool:
            return video.tokens is not None and video.stride == 1

        def rows(video: FilmedVideo) -> Iterable[Tensor]:
            if has_all_tokens(video):
                return self._run(self._fast.describe_tokens, np.load(str(video.tokens), "r"))
            return self._run(self._fast.describe, video.cached_frames())

        key = f"{self.key}-tokens" if all(map(has_all_tokens, videos)) else self.key
        cache = self._fill("features", key, videos, rows)
        return [self._encoded(video, cache.path(video.frames.key)) for video in videos]

    def for_folds(self, videos: Sequence[FilmedVideo]) -> list[EncodedVideo]:
        """The same with the excluded seconds put back in memory, so that no label shapes them."""
        encoded = self.for_training(videos)
        for position, video in enumerate(videos):
            if video.case.excluded_s:
                rows = np.load(str(encoded[position].rows))
                rate = exact_rate(self.view.sample_rate)
                hidden = np.array([k // rate in video.case.excluded_s for k in range(len(rows))])
                real = (p for p, h in zip(self._pictures(video), hidden, strict=True) if h)
                if hidden.any():
                    rows[hidden] = _gathered(video, self._run(self._fast.describe, real))
                encoded[position] = self._encoded(video, rows)
        return encoded

    def as_served(self, videos: Sequence[FilmedVideo]) -> list[EncodedVideo]:
        """Features of the very pixels that `predict` sees. They are stored only if all may be.

        The cache's JPEGs are nearly lossless, yet change a few percent of RN50's predictions.
        """

        def rows(video: FilmedVideo) -> Iterable[Tensor]:
            return self._run(self._fast.describe, self._pictures(video))

        storable = [video for video in videos if not video.case.excluded_s]
        cache = self._fill("features", f"{self.key}-exact", storable, rows)
        return [
            self._encoded(
                v, _gathered(v, rows(v)) if v.case.excluded_s else cache.path(v.frames.key)
            )
            for v in videos
        ]

    def _pictures(self, video: FilmedVideo) -> Iterable[np.ndarray]:
        return (picture.pixels for picture in self.view.pictures(video.case.recording))

    def _encoded(self, video: FilmedVideo, rows: Path | np.ndarray) -> EncodedVideo:
        return EncodedVideo(video.name, video.labels, video.content, rows, self.encoder.width)

    def _run(
        self, encode: Callable[[Tensor], Tensor], inputs: Iterable[np.ndarray]
    ) -> Iterable[Tensor]:
        return in_batches(encode, inputs, get_device() == "cpu")

    def _fill(
        self,
        kind: str,
        key: str,
        videos: Sequence[FilmedVideo],
        batches: Callable[[FilmedVideo], Iterable[Tensor]],
        stride: int = 1,
    ) -> ArrayCache:
        cache = ArrayCache(self.cache_dir / kind / f"{key}-{get_device()}")
        jobs = {video.frames.key: video for video in videos if not cache.holds(video.frames.key)}
        if not jobs:
            return cache
        total = sum(math.ceil(video.frames.count / stride) for video in jobs.values())

        def compute(video: FilmedVideo) -> np.ndarray:
            array = _gathered(video, batches(video), advance)
            logger.debug("Encoded %s: %s of %d frames", video.name, kind, len(array))
            return array

        with progress.task("Encoding frames", total, "frames") as advance:
            if self._fast.data_preprocessor.mean.is_cpu:
                cache.fill(jobs, compute)
            else:  # One decoder cannot feed a GPU. The threads share the videos as ranks do.
                with ThreadPool(GPU_FEEDERS) as pool:
                    pool.map(lambda _: cache.fill(jobs, compute), range(GPU_FEEDERS), 1)
        return cache


def _gathered(
    video: FilmedVideo, batches: Iterable[Tensor], advance: Callable[[int], object] = int
) -> np.ndarray:
    parts = []
    for batch in batches:
        if not batch.isfinite().all():
            raise DivergedError(f"the encoder gives non-finite features for {video.name}")
        parts.append(batch.cpu())
        advance(len(batch))
    return torch.cat(parts).numpy()
