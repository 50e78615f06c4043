"""Quantising the convolutions of an exported graph."""

import logging
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from mmreswvl.errors import InputError

CALIBRATION_FRAMES = 64


class _Calibration(CalibrationDataReader):
    def __init__(self, frames: Sequence[np.ndarray], state: np.ndarray) -> None:
        chosen = frames[:: max(len(frames) // CALIBRATION_FRAMES, 1)]
        self.inputs = ({"frame": frame, "state": state} for frame in chosen)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.inputs, None)


def quantise(graph: bytes, frames: Sequence[np.ndarray]) -> bytes:
    """Return the graph with its encoder's convolutions in int8; pool and head stay in float32."""
    model = onnx.load_from_string(graph)
    nodes = list(model.graph.node)
    kernels = {tensor.name for tensor in model.graph.initializer if len(tensor.dims) == 4}
    convolutions = [i for i, n in enumerate(nodes) if n.op_type == "Conv" and n.input[1] in kernels]
    if len(convolutions) < 2:
        raise InputError("--int8 needs a convolutional encoder, such as RN50")
    # The last block ends with a sum and a ReLU after its last convolution.
    encoder = nodes[convolutions[0] : convolutions[-1] + 3]
    state = np.zeros(model.graph.input[1].type.tensor_type.shape.dim[0].dim_value, np.float32)
    # It logs advice to optimise the graph first, which the exporter has done.
    logging.getLogger().addFilter(lambda record: "pre-processing" not in record.getMessage())
    with TemporaryDirectory() as folder:
        source, target = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)
        quantize_static(
            source,
            target,
            _Calibration(frames, state),
            op_types_to_quantize=["Conv", "Add", "Relu", "AveragePool"],
            nodes_to_quantize=[node.name for node in encoder],
            per_channel=True,
            activation_type=QuantType.QUInt8,
        )
        return target.read_bytes()
