"""Running an encoder over videos, through the cache."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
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
from mmreswvl.inference.encoding import ahead, in_batches
from mmreswvl.log import logger
from mmreswvl.models import FrameEncoder
from mmreswvl.models.int8_layers import Int8Weights
from mmreswvl.models.weights import weights_digest
from mmreswvl.steps import exact_rate
from mmreswvl.video.view import View

JPEG_READERS, JPEGS_A_JOB = 8, 16
CALIBRATION_FRAMES = 24
HOLD = 4


class Features:
    """One encoder's features and tokens. Each is filed under a digest of all that it depends on."""

    def __init__(self, encoder: FrameEncoder, cache_dir: Path, view: View) -> None:
        self.encoder, self.cache_dir, self.view = encoder, cache_dir, view
        self.key = digest([encoder.architecture(), weights_digest(encoder.state_dict())])

    @cached_property
    def _fast(self) -> FrameEncoder:
        return self.encoder.served(get_device())

    def cache(self, kind: str, key: str) -> ArrayCache:
        return ArrayCache(self.cache_dir / kind / f"{key}-{_arithmetic()}")

    def describe(
        self, name: str, pictures: Iterable[np.ndarray], advance: Callable[[int], object] = int
    ) -> np.ndarray:
        """The rows of any pictures of the video of that name. Nothing is stored."""
        return _gathered(name, self._run(self._fast.describe, pictures), advance)

    def with_tokens(self, videos: Sequence[FilmedVideo], max_frames: float) -> list[FilmedVideo]:
        """Cache what the untuned blocks make of the videos: of all frames, or evenly of fewer."""
        total = sum(video.frames.count for video in videos)
        # In powers of two, so that one more case seldom outdates the others' tokens.
        stride = 2 ** math.ceil(math.log2(max(total / max_frames, 1)))
        key = digest([self.encoder.architecture(), self.encoder.untuned_digest(), stride])

        def tokens(video: FilmedVideo) -> Iterable[Tensor]:
            return self._run(
                lambda x: self._fast.tokens(x).half(), _read(video, video.steps(stride))
            )

        cache = self._fill("tokens", key, videos, tokens, lambda video: video.steps(stride))
        return [replace(v, tokens=cache.path(v.frames.key), stride=stride) for v in videos]

    def of_cached_frames(self, videos: Sequence[FilmedVideo], hold: int = 1) -> list[EncodedVideo]:
        """Features of the cached frames, in which excluded seconds are black.

        With a `hold`, only every such frame is encoded, and stands in for its neighbours.
        """

        def has_tokens(video: FilmedVideo) -> bool:
            return video.tokens is not None and hold % video.stride == 0

        def rows(video: FilmedVideo) -> Iterable[Tensor]:
            if has_tokens(video):
                tokens = np.load(str(video.tokens), "r")[:: hold // video.stride]
                return self._run(self._fast.describe_tokens, tokens)
            return self._run(self._fast.describe, _read(video, video.steps(hold)))

        key = f"{self.key}-tokens" if all(map(has_tokens, videos)) else self.key
        key += f"-every{hold}" if hold > 1 else ""
        cache = self._fill("features", key, videos, rows, lambda video: video.steps(hold))
        return [replace(self._encoded(v, cache.path(v.frames.key)), hold=hold) for v in videos]

    def for_training(
        self, videos: Sequence[FilmedVideo], enough_frames: float
    ) -> list[EncodedVideo]:
        """The same, with a hold for the videos that still keep `enough_frames` under it."""
        long = [video for video in videos if video.frames.count > HOLD * enough_frames]
        short = [video for video in videos if video.frames.count <= HOLD * enough_frames]
        encoded = self.of_cached_frames(short) + self.of_cached_frames(long, HOLD)
        by_name = {video.name: video for video in encoded}
        return [by_name[video.name] for video in videos]

    def int8_weights(self, videos: Sequence[FilmedVideo]) -> Int8Weights:
        """Calibrate on labelled frames from all over these videos."""
        labelled = [(v, step) for v in videos for step in np.flatnonzero(v.labels >= 0).tolist()]
        places = np.linspace(0, len(labelled) - 1, CALIBRATION_FRAMES).astype(int)
        frames = [video.frames.read(step) for video, step in (labelled[at] for at in places)]
        return self.encoder.int8_weights(torch.from_numpy(np.stack(frames)))

    def reduced(
        self, video: FilmedVideo, steps: range, device: str, precision: str, rounded: Int8Weights
    ) -> np.ndarray:
        """The features (T, D) of some of a video's cached frames in a lower precision."""

        def rows(video: FilmedVideo) -> Iterable[Tensor]:
            encoder = self.encoder.served(device, precision, rounded)
            return in_batches(encoder.encode, _read(video, steps), device == "cpu")

        made_of = [steps.start, steps.stop, [weights_digest(layer) for layer in rounded.values()]]
        key = f"{self.key}-{precision}-{digest(made_of)}"
        cache = self._fill("features", key, [video], rows, lambda _: steps, f"Trying {precision}")
        return np.load(cache.path(video.frames.key))

    def for_folds(self, videos: Sequence[FilmedVideo]) -> list[EncodedVideo]:
        """Features with the excluded seconds put back in memory, so that no label shapes them."""
        encoded = self.of_cached_frames(videos)
        for position, video in enumerate(videos):
            if video.case.excluded_s:
                rows = np.load(str(encoded[position].rows))
                rate = exact_rate(self.view.sample_rate)
                hidden = np.array([k // rate in video.case.excluded_s for k in range(len(rows))])
                pictures = self.view.pictures(video.case.recording)
                real = (p.pixels for p, h in zip(pictures, hidden, strict=True) if h)
                if hidden.any():
                    rows[hidden] = self.describe(video.name, real)
                encoded[position] = self._encoded(video, rows)
        return encoded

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
        steps: Callable[[FilmedVideo], range] = FilmedVideo.steps,
        title: str = "Encoding frames",
    ) -> ArrayCache:
        cache = self.cache(kind, key)
        jobs = {video.frames.key: video for video in videos if not cache.holds(video.frames.key)}
        if not jobs:
            return cache
        total = sum(len(steps(video)) for video in jobs.values())

        def compute(video: FilmedVideo) -> np.ndarray:
            array = _gathered(video.name, batches(video), advance)
            logger.debug("Encoded %s: %s of %d frames", video.name, kind, len(array))
            return array

        with progress.task(title, total, "frames") as advance:
            cache.fill(jobs, compute)
        return cache


def _arithmetic() -> str:
    """What else a feature's last digits depend on. Some GPUs round float32 to TF32."""
    if get_device() != "cuda":
        return get_device()
    settings = (torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision())
    return f"cuda{digest([torch.cuda.get_device_capability(), settings])[:6]}"


def _read(video: FilmedVideo, steps: range) -> Iterator[np.ndarray]:
    """Yield cached frames. One thread's JPEGs would not feed a GPU."""

    def read(start: int) -> list[np.ndarray]:
        return [video.frames.read(step) for step in steps[start : start + JPEGS_A_JOB]]

    with ThreadPoolExecutor(JPEG_READERS) as pool:
        jobs = (pool.submit(read, start) for start in range(0, len(steps), JPEGS_A_JOB))
        for job in ahead(jobs, 2 * JPEG_READERS):
            yield from job.result()


def _gathered(name: str, batches: Iterable[Tensor], advance: Callable[[int], object]) -> np.ndarray:
    parts = []
    for batch in batches:
        if not batch.isfinite().all():
            raise DivergedError(f"the encoder gives non-finite features for {name}")
        parts.append(batch.cpu())
        advance(len(batch))
    return torch.cat(parts).numpy()
