"""A trained model, ready for recordings and live feeds."""

import copy
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mmreswvl.errors import InputError
from mmreswvl.inference.encoding import each_in_batches
from mmreswvl.inference.familiarity import Familiarity
from mmreswvl.inference.precisions import REDUCED, has_passed, quick_precisions
from mmreswvl.inference.readout import Readout
from mmreswvl.inference.timeline import Timeline
from mmreswvl.models.model_file import ModelFile
from mmreswvl.steps import exact_rate, seconds_of
from mmreswvl.video import Recording, shrink

Source = str | PathLike[str] | Sequence[str | PathLike[str]] | Recording
Progress = Callable[[int], object]


def _ignore(steps: int) -> None:
    """The default `progress`."""


@dataclass(frozen=True)
class Moment:
    """What the model says about one step. A `missing` one had no picture, and has no phase."""

    time_s: float
    phase: str | None
    probabilities: np.ndarray
    unfamiliar: bool
    missing: bool


class PhasePredictor:
    """Recognises phases with nothing but a `model.pth`. Build it with `from_checkpoint`."""

    def __init__(self, stored: ModelFile, device: str | torch.device) -> None:
        try:
            self.device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"the device {device!r} cannot be used: {error}") from error
        if "backbone" not in stored.architecture:
            raise InputError(
                "this model was trained on a features_dir, so it has no encoder for video; "
                "run it on such features with `mmreswvl test`"
            )
        model = stored.build()
        self.phases = tuple(stored.phases)
        self.view, self.fps = stored.view, stored.fps
        self.readout = Readout.from_dicts(stored.prior, stored.readout)
        self.prior = self.readout.prior
        self.familiarity = Familiarity(**stored.familiarity) if stored.familiarity else None
        self.trials, self.int8_weights = stored.precision_trials, stored.int8_weights
        self.stored_encoder, self.precision = model.encoder, "float32"
        self.encoder = model.encoder.served(self.device)
        self.head = model.cls_head.to(device)
        self.reversed_head = stored.build_reversed_head(self.head)

    @classmethod
    def from_checkpoint(
        cls, path: str | PathLike[str], device: str | torch.device | None = None
    ) -> "PhasePredictor":
        """Load a `model.pth`; by default onto a GPU if there is one."""
        default = "cuda" if torch.cuda.is_available() else "cpu"
        return cls(ModelFile.load(Path(path)), device or default)

    def reduced(self, precision: str) -> "PhasePredictor":
        """Return a quicker predictor whose encoder runs in "int8", "bfloat16" or "float16".

        It may pick other phases.
        """
        if precision not in REDUCED:
            raise InputError(f"precision is {precision!r}; choose one of {', '.join(REDUCED)}")
        if precision == "int8" and precision not in quick_precisions(self.device.type):
            raise InputError("int8 runs on x86 CPUs with AVX2 only")
        if precision == "int8" and not self.int8_weights:
            raise InputError(
                "this model is not made for int8, which needs a transformer as the encoder, and "
                "a model.pth from this version's `train`"
            )
        predictor = copy.copy(self)
        predictor.precision = precision
        predictor.encoder = self.stored_encoder.served(self.device, precision, self.int8_weights)
        return predictor

    def quickest(self) -> "PhasePredictor":
        """Return the quickest precision that kept this model's phases on its held-out video."""
        for precision in quick_precisions(self.device.type):
            if has_passed(self.trials, precision):
                return self.reduced(precision)
        return self

    def predict(
        self,
        source: Source,
        prior: bool = False,
        offline: bool = False,
        progress: Progress = _ignore,
    ) -> Timeline:
        """Give every step of a recording its phase, from the past only unless `offline`.

        Args:
            source: A video, a folder of frames, or a case's several files in order.
            prior: Correct each step by the workflow prior, from the past only.
            offline: Judge each step from the whole recording, the future included.
            progress: Called with the number of steps done since its last call.
        """
        return self.predict_frames(self._frames(source), prior, offline, progress)

    def predict_frames(
        self,
        frames: Iterable[np.ndarray | None],
        prior: bool = False,
        offline: bool = False,
        progress: Progress = _ignore,
    ) -> Timeline:
        """The same from each step's frame, shrunk to `view.source_size`, or None."""
        with closing(self._described([frames])) as described:
            return self._timeline(*next(described), prior, offline, progress)

    def predict_each(
        self, sources: Iterable[Source], prior: bool = False, offline: bool = False
    ) -> Generator[Callable[[Progress], Timeline], None, None]:
        """Yield a function for each source that finishes its `predict`; call it before the next.

        Decoding and encoding run on into the next source meanwhile.
        """
        with closing(self._described(map(self._frames, sources))) as described:
            for batches, missing in described:
                yield partial(self._timeline, batches, missing, prior, offline)

    def _timeline(
        self,
        batches: Iterable[Tensor],
        missing: list[bool],
        prior: bool,
        offline: bool,
        progress: Progress = _ignore,
    ) -> Timeline:
        stream = self.stream()
        chunks, unfamiliar, kept = [], [], []
        for rows in batches:
            probabilities, flags = stream.classify(rows)
            chunks.append(probabilities)
            unfamiliar += flags
            if offline and self.reversed_head:
                kept.append(rows[:, : self.head.in_channels].clone())
            progress(len(rows))
        probabilities = np.concatenate(chunks)
        if offline:
            reversed = None
            if self.reversed_head:
                reversed = self.reversed_head.probabilities(torch.cat(kept), backwards=True)
            probabilities = self.readout.offline(probabilities, reversed)
        elif prior:
            probabilities = self.readout.with_prior(probabilities)
        seen = np.array(unfamiliar) & ~np.array(missing)
        return Timeline(probabilities, self.phases, self.fps, missing, seen)

    def features(self, source: Source, progress: Progress = _ignore) -> np.ndarray:
        """What the temporal head is given of a recording: float32 (T, D)."""
        chunks = []
        with closing(self._described([self._frames(source)])) as described:
            batches, _ = next(described)
            for rows in batches:
                chunks.append(rows[:, : self.head.in_channels].cpu().numpy().copy())
                progress(len(rows))
        return np.concatenate(chunks)

    def stream(self, prior: bool = False) -> "PhaseStream":
        """Start following one operation. Streams share the model and nothing else."""
        return PhaseStream(self, prior)

    def _frames(self, source: Source) -> Iterator[np.ndarray | None]:
        yield from _as_recording(source).steps(self.fps, self.view.source_size)

    def _described(
        self, recordings: Iterable[Iterable[np.ndarray | None]]
    ) -> Generator[tuple[Iterator[Tensor], list[bool]], None, None]:
        """Yield each one's rows in batches, and the list that notes its steps without a picture."""
        missing: deque[list[bool]] = deque()

        def pixels(frames: Iterable[np.ndarray | None], flags: list[bool]) -> Iterator[np.ndarray]:
            for picture in map(self.view.follow(), frames):
                flags.append(picture.missing)
                yield picture.pixels

        def sequences() -> Iterator[Iterator[np.ndarray]]:
            for frames in recordings:
                missing.append([])
                yield pixels(frames, missing[-1])

        on_cpu = self.device.type == "cpu"
        with closing(each_in_batches(self.encoder.describe, sequences(), on_cpu)) as outputs:
            for batches in outputs:
                yield batches, missing.popleft()


class PhaseStream:
    """One operation as it happens. Give it `predictor.fps` frames a second; its state has a fixed
    size."""

    def __init__(self, predictor: PhasePredictor, prior: bool) -> None:
        self.predictor = predictor
        self.steps = 0
        self.show = predictor.view.follow()
        self.state = predictor.head.init_state()
        self.prior_state = predictor.prior.init_state() if prior else None

    @property
    def time_s(self) -> float:
        """The time of the next step."""
        return seconds_of(self.steps, exact_rate(self.predictor.fps))

    def step(self, frame: np.ndarray | None) -> Moment:
        """Take the next step's RGB uint8 frame (H, W, 3), of any size, or None if there is none."""
        return self.catch_up([frame])[0]

    @torch.no_grad()
    def catch_up(self, frames: Sequence[np.ndarray | None]) -> list[Moment]:
        """Take several steps at once, which is quicker than one by one."""
        predictor, size = self.predictor, self.predictor.view.source_size
        shrunk = [None if frame is None else shrink(np.asarray(frame), size) for frame in frames]
        pictures = list(map(self.show, shrunk))
        batch = torch.from_numpy(np.stack([picture.pixels for picture in pictures]))
        judged = self.classify(predictor.encoder.describe(batch))
        moments = []
        for (_, missing), scores, unfamiliar in zip(pictures, *judged, strict=True):
            if self.prior_state is not None:
                scores, self.prior_state = predictor.readout.step(scores, self.prior_state)
            phase = None if missing else predictor.phases[scores.argmax()]
            moments.append(Moment(self.time_s, phase, scores, unfamiliar and not missing, missing))
            self.steps += 1
        return moments

    @torch.no_grad()
    def classify(self, rows: Tensor) -> tuple[np.ndarray, list[bool]]:
        """Advance by the encoder's rows; give probabilities (n, P) and which are unfamiliar."""
        head, familiarity = self.predictor.head, self.predictor.familiarity
        logits, self.state = head.extend(rows[None, :, : head.in_channels], self.state)
        probabilities = logits[0].softmax(-1).cpu().numpy()
        if not np.isfinite(probabilities).all():
            raise InputError("the model gives non-finite probabilities; its weights are damaged")
        unfamiliar = [False] * len(rows)
        if familiarity:
            unfamiliar = familiarity.is_unfamiliar(rows[:, -head.in_channels :]).tolist()
        # A view would keep torch's allocation alive for each batch.
        return probabilities.copy(), unfamiliar


def _as_recording(source: Source) -> Recording:
    if isinstance(source, Recording):
        return source
    parts = tuple(map(Path, [source] if isinstance(source, str | PathLike) else source))
    if not parts:
        raise InputError("there is no file to predict from")
    return Recording(parts[0].stem, parts)
