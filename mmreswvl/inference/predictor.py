"""A trained model, ready for recordings and live feeds."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mmreswvl.errors import InputError
from mmreswvl.inference.encoding import in_batches
from mmreswvl.inference.familiarity import Familiarity
from mmreswvl.inference.readout import Readout
from mmreswvl.inference.timeline import Timeline
from mmreswvl.models.model_file import ModelFile
from mmreswvl.steps import exact_rate, seconds_of
from mmreswvl.video import Recording, shrink

Source = str | PathLike[str] | Sequence[str | PathLike[str]] | Recording
Progress = Callable[[int], object]


def _ignore(steps: int) -> None:
    """The default `progress`."""


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The percentage of steps in which two (T, P) arrays of probabilities pick the same phase."""
    return 100 * float(np.mean(first.argmax(1) == second.argmax(1)))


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
        self.encoder = model.encoder.folded().to(device)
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
        """Return a quicker predictor whose encoder runs in "bfloat16" or "float16".

        It may pick other phases; `agreement` tells how often.
        """
        if precision not in ("bfloat16", "float16"):
            raise InputError(f"precision is {precision!r}; choose 'bfloat16' or 'float16'")
        predictor = copy.copy(self)
        predictor.encoder = self.encoder.reduced(getattr(torch, precision))
        return predictor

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
        stream = self.stream()
        missing: list[bool] = []
        chunks, unfamiliar, kept = [], [], []
        for rows in self._describe(frames, missing):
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
        for rows in self._describe(self._frames(source), []):
            chunks.append(rows[:, : self.head.in_channels].cpu().numpy().copy())
            progress(len(rows))
        return np.concatenate(chunks)

    def stream(self, prior: bool = False) -> "PhaseStream":
        """Start following one operation. Streams share the model and nothing else."""
        return PhaseStream(self, prior)

    def _frames(self, source: Source) -> Iterator[np.ndarray | None]:
        return _as_recording(source).steps(self.fps, self.view.source_size)

    def _describe(
        self, frames: Iterable[np.ndarray | None], missing: list[bool]
    ) -> Iterator[Tensor]:
        """Yield the encoder's rows in batches, and note in `missing` which steps had no picture."""

        def pixels() -> Iterator[np.ndarray]:
            for picture in map(self.view.follow(), frames):
                missing.append(picture.missing)
                yield picture.pixels

        return in_batches(self.encoder.describe, pixels(), self.device.type == "cpu")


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
