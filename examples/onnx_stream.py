"""python onnx_stream.py MODEL.onnx VIDEO: print each second's phase, without PyTorch."""

import json
import sys

import av
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
phases = json.loads(session.get_modelmeta().custom_metadata_map["phases"])
state = np.zeros(session.get_inputs()[1].shape, np.float32)
frames = av.open(sys.argv[2]).decode(video=0)
first = shown = next(frames)
second = 0
for frame in frames:
    while (frame.pts - first.pts) * frame.time_base > second:  # `shown` is on screen at `second`
        image = shown.reformat(format="rgb24").reformat(256, 256, interpolation="AREA").to_ndarray()
        probabilities, state = session.run(None, {"frame": image, "state": state})
        print(second, phases[probabilities.argmax()])
        second += 1
    shown = frame
