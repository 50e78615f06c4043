"""A streaming ONNX graph: (frame, state) to (probabilities, next_state)."""

import json
import logging
import math
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mmreswvl.errors import InputError
from mmreswvl.files import atomic_write
from mmreswvl.inference.precisions import agreement
from mmreswvl.inference.predictor import PhasePredictor
from mmreswvl.video import find_recordings

TOLERANCE = 1e-4
CHECKED_STEPS = 24
INT8_STEPS = 900  # Of each video.


class _Step(nn.Module):
    """One step, with the states of the head and of the crop packed into one vector."""

    def __init__(self, predictor: PhasePredictor) -> None:
        super().__init__()
        self.encoder, self.head = predictor.stored_encoder.folded(), predictor.head
        self.field_of_view = predictor.view.field_of_view()
        self.shapes = self.head.state_shapes()
        self.sizes = [math.prod(shape) for shape in self.shapes]
        self.state_size = sum(self.sizes)
        if self.field_of_view:
            self.state_size += self.field_of_view.state_size

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        of_head, of_view = state[: sum(self.sizes)], []
        if self.field_of_view:
            frame, view_state = self.field_of_view(frame, state[sum(self.sizes) :])
            of_view.append(view_state)
        parts = zip(of_head.split(self.sizes), self.shapes, strict=True)
        unpacked = tuple(part.reshape(1, *shape) for part, shape in parts)
        logits, following = self.head.step(self.encoder.encode(frame[None]), unpacked)
        return logits[0].softmax(-1), torch.cat([part.flatten() for part in (*following, *of_view)])


def export_onnx(model: Path, out: Path, int8_videos: Sequence[Path] = ()) -> str:
    """Write the graph if it agrees with PyTorch, and return a sentence on how well.

    With `int8_videos`, the encoder is quantised, calibrated on them, and compared on them.
    """
    if missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if not find_spec(name)]:
        raise InputError(f"export needs more packages: pip install {' '.join(missing)}")
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: the name of the graph must end in .onnx")
    predictor = PhasePredictor.from_checkpoint(model, "cpu")
    size = predictor.view.source_size
    videos = []
    for recording in find_recordings(int8_videos):
        steps = islice(recording.steps(predictor.fps, size), INT8_STEPS)
        videos.append([frame for frame in steps if frame is not None])
    graph = _trace(predictor)

    frames = _test_pictures(size)
    difference = np.abs(_run(graph, frames) - predictor.predict_frames(frames).probabilities).max()
    if not difference <= TOLERANCE:
        raise InputError(
            f"ONNX Runtime and PyTorch differ by {difference:.1e} in probability, more than "
            f"{TOLERANCE}; {out} was not written"
        )
    verdict = f"Its probabilities are within {difference:.1e} of PyTorch's."
    if videos:
        from mmreswvl.inference.int8 import quantise

        frames = [frame for video in videos for frame in video]
        graph = quantise(graph, frames)
        exact = np.concatenate([predictor.predict_frames(video).probabilities for video in videos])
        share = agreement(exact, np.concatenate([_run(graph, video) for video in videos]))
        seconds = len(frames) / predictor.fps
        verdict = f"int8 agrees with float32 on {share:.1f} % of the {seconds:g} s given."
    with atomic_write(out) as partial:
        partial.write_bytes(graph)
    return verdict


def _trace(predictor: PhasePredictor) -> bytes:
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    step = _Step(predictor).eval()
    size = predictor.view.source_size
    frame = torch.zeros(size, size, 3, dtype=torch.uint8)
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # They concern torch's own internals.
        program = torch.onnx.export(
            step,
            (frame, torch.zeros(step.state_size)),
            input_names=["frame", "state"],
            output_names=["probabilities", "next_state"],
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # The exporter notes a stack trace, with this machine's paths, on every node.
    ClearMetadataAndDocStringPass()(program.model)
    program.model.metadata_props.update(
        phases=json.dumps(predictor.phases), fps=f"{predictor.fps:g}"
    )
    return program.model_proto.SerializeToString()


def _test_pictures(size: int) -> list[np.ndarray]:
    """Coloured squares, with a black border on two sides for a crop to find."""
    patches = np.random.default_rng(0).integers(0, 256, (CHECKED_STEPS, 8, 8, 3), np.uint8)
    patches[:, :, :2] = patches[:, :, -1:] = 0
    return list(patches.repeat(size // 8, 1).repeat(size // 8, 2))


def _run(graph: bytes, frames: Sequence[np.ndarray]) -> np.ndarray:
    import onnxruntime

    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    state = np.zeros(session.get_inputs()[1].shape, np.float32)
    found = []
    for frame in frames:
        probabilities, state = session.run(None, {"frame": frame, "state": state})
        found.append(probabilities)
    return np.array(found)
