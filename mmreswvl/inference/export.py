"""A streaming ONNX graph: (frame, state) to (probabilities, next_state)."""

import json
import logging
import math
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mmreswvl.errors import InputError
from mmreswvl.files import atomic_write
from mmreswvl.inference.predictor import PhasePredictor
from mmreswvl.video import FRAME_SIZE

TOLERANCE = 1e-4
CHECKED_STEPS = 24


class _Step(nn.Module):
    """One second, with the head's state packed into one vector."""

    def __init__(self, predictor: PhasePredictor) -> None:
        super().__init__()
        self.encoder, self.head = predictor.encoder, predictor.head
        self.shapes = self.head.state_shapes()
        self.sizes = [math.prod(shape) for shape in self.shapes]

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        parts = zip(state.split(self.sizes), self.shapes, strict=True)
        unpacked = tuple(part.reshape(1, *shape) for part, shape in parts)
        logits, following = self.head.step(self.encoder.encode(frame[None]), unpacked)
        return logits[0].softmax(-1), torch.cat([part.flatten() for part in following])


def export_onnx(model: Path, out: Path) -> float:
    """Write the graph if it agrees with PyTorch; return the largest difference in probability."""
    if missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if not find_spec(name)]:
        raise InputError(f"export needs more packages: pip install {' '.join(missing)}")
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: the name of the graph must end in .onnx")
    predictor = PhasePredictor.from_checkpoint(model, "cpu")
    graph = _trace(predictor)
    difference = _largest_difference(predictor, graph)
    if not difference <= TOLERANCE:
        raise InputError(
            f"ONNX Runtime and PyTorch differ by {difference:.1e} in probability, more than "
            f"{TOLERANCE}; {out} was not written"
        )
    with atomic_write(out) as partial:
        partial.write_bytes(graph)
    return difference


def _trace(predictor: PhasePredictor) -> bytes:
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    step = _Step(predictor).eval()
    frame = torch.zeros(FRAME_SIZE, FRAME_SIZE, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # They concern torch's own internals.
        program = torch.onnx.export(
            step,
            (frame, torch.zeros(sum(step.sizes))),
            input_names=["frame", "state"],
            output_names=["probabilities", "next_state"],
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # The exporter notes a stack trace, with this machine's paths, on every node.
    ClearMetadataAndDocStringPass()(program.model)
    program.model.metadata_props.update(phases=json.dumps(predictor.phases), fps=str(predictor.fps))
    return program.model_proto.SerializeToString()


def _largest_difference(predictor: PhasePredictor, graph: bytes) -> float:
    import onnxruntime

    patches = np.random.default_rng(0).integers(0, 256, (CHECKED_STEPS, 8, 8, 3), np.uint8)
    frames = patches.repeat(FRAME_SIZE // 8, 1).repeat(FRAME_SIZE // 8, 2)
    expected = [moment.probabilities for moment in predictor.stream().catch_up(list(frames))]
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    state = np.zeros(session.get_inputs()[1].shape, np.float32)
    found = []
    for frame in frames:
        probabilities, state = session.run(None, {"frame": frame, "state": state})
        found.append(probabilities)
    return float(np.abs(np.array(found) - expected).max())
