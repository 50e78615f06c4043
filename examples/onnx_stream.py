"""python onnx_stream.py MODEL.onnx VIDEO: print each step's phase, without PyTorch."""

import json
import sys
from fractions import Fraction

import av
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
metadata = session.get_modelmeta().custom_metadata_map
phases, fps = json.loads(metadata["phases"]), Fraction(metadata["fps"])
size = session.get_inputs()[0].shape[0]
state = np.zeros(session.get_inputs()[1].shape, np.float32)
frames = av.open(sys.argv[2]).decode(video=0)
first = shown = next(frames)
step = 0
for frame in frames:
    while (frame.pts - first.pts) * frame.time_base > step / fps:  # `shown` is on screen then
        if shown.colorspace == 2 and (shown.width >= 1280 or shown.height >= 720):
            shown.colorspace = 1  # Players take untagged HD for BT.709.
        image = shown.reformat(format="rgb24").reformat(size, size, interpolation="AREA")
        probabilities, state = session.run(None, {"frame": image.to_ndarray(), "state": state})
        print(f"{float(step / fps):g}", phases[probabilities.argmax()])
        step += 1
    shown = frame
