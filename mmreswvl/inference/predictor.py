"""A trained model, ready for recordings and live feeds."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mmreswvl.errors import InputError
from mmreswvl.inference.encoding import encode_frames
from mmreswvl.inference.prior import WorkflowPrior
from mmreswvl.inference.timeline import Timeline
from mmreswvl.memory import reuse_freed_memory
from mmreswvl.models.model_file import ModelFile
from mmreswvl.video import Recording, shrink

Source = str | PathLike[str] | Sequence[str | PathLike[str]] | Recording


def _ignore(seconds: int) -> None:
    """The default `progress`."""


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The percentage of seconds in which two (T, P) arrays of probabilities pick the same phase."""
    return 100 * float(np.mean(first.argmax(1) == second.argmax(1)))


@dataclass(frozen=True)
class Moment:
    """What the model says about one second."""

    time_s: int
    phase: str
    probabilities: np.ndarray


class PhasePredictor:
    """Recognises phases with nothing but a `model.pth`. Build it with `from_checkpoint`."""

    def __init__(self, stored: ModelFile, device: str | torch.device) -> None:
        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"the device {device!r} cannot be used: {error}") from error
        reuse_freed_memory()
        model = stored.build().to(device)
        self.phases = tuple(stored.phases)
        self.fps = stored.fps
        self.prior = WorkflowPrior.from_dict(stored.prior)
        self.encoder = model.encoder.folded()
        self.head = model.cls_head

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

    def probabilities(
        self, frames: Iterable[np.ndarray], progress: Callable[[int], object] = _ignore
    ) -> np.ndarray:
        """Take one shrunk frame a second from an operation's start; return (T, P)."""
        stream = self.stream()
        chunks = []
        for features in encode_frames(self.encoder, frames):
            chunks.append(stream.classify(features))
            progress(len(features))
        return np.concatenate(chunks)

    def predict(
        self,
        source: Source,
        prior: bool = False,
        offline: bool = False,
        progress: Callable[[int], object] = _ignore,
    ) -> Timeline:
        """Give every second of a recording its phase, from the past only unless `offline`.

        Args:
            source: A video, a folder of frames, or a case's several files in order.
            prior: Correct each second by the workflow prior, from the past only.
            offline: Correct by the workflow prior over the whole recording, the future included.
            progress: Called with the number of seconds done since its last call.
        """
        probabilities = self.probabilities(_as_recording(source).frames(), progress)
        if offline:
            probabilities = self.prior.smooth(probabilities)
        elif prior:
            probabilities = self.prior.filter(probabilities)
        return Timeline(probabilities, self.phases)

    def stream(self, prior: bool = False) -> "PhaseStream":
        """Start following one operation. Streams share the model and nothing else."""
        return PhaseStream(self, prior)


class PhaseStream:
    """One operation as it happens. Give it one frame a second; its state has a fixed size."""

    def __init__(self, predictor: PhasePredictor, prior: bool) -> None:
        self.predictor = predictor
        self.time_s = 0
        self.state = predictor.head.init_state()
        self.prior_state = predictor.prior.init_state() if prior else None

    def step(self, frame: np.ndarray) -> Moment:
        """Take the next second's RGB uint8 frame (H, W, 3), of any size."""
        return self.catch_up([frame])[0]

    @torch.no_grad()
    def catch_up(self, frames: Sequence[np.ndarray]) -> list[Moment]:
        """Take several seconds at once, which is quicker than one by one."""
        batch = torch.from_numpy(np.stack([shrink(np.asarray(frame)) for frame in frames]))
        moments = []
        for scores in self.classify(self.predictor.encoder.encode(batch)):
            if self.prior_state is not None:
                scores, self.prior_state = self.predictor.prior.step(scores, self.prior_state)
            moments.append(Moment(self.time_s, self.predictor.phases[scores.argmax()], scores))
            self.time_s += 1
        return moments

    @torch.no_grad()
    def classify(self, features: Tensor) -> np.ndarray:
        """Advance the temporal head by features (n, D), giving probabilities (n, P)."""
        logits, self.state = self.predictor.head.extend(features[None], self.state)
        probabilities = logits[0].softmax(-1).cpu().numpy()
        if not np.isfinite(probabilities).all():
            raise InputError("the model gives non-finite probabilities; its weights are damaged")
        return probabilities.copy()  # A view would keep torch's allocation alive for each batch.


def _as_recording(source: Source) -> Recording:
    if isinstance(source, Recording):
        return source
    parts = tuple(map(Path, [source] if isinstance(source, str | PathLike) else source))
    if not parts:
        raise InputError("there is no file to predict from")
    return Recording(parts[0].stem, parts)
