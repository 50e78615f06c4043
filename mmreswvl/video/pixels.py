"""From a decoded frame to the pixels that the models see."""

from numbers import Integral
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from mmreswvl.errors import InputError

FRAME_SIZE = 256
MIN_SIZE, MAX_SIZE = 8, 4096


def shrink(frame: np.ndarray, size: int = FRAME_SIZE) -> np.ndarray:
    """Resize an RGB uint8 frame of any shape to (size, size, 3) with an area filter."""
    check_size(size)
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
        raise InputError(f"a frame must be RGB uint8 (H, W, 3), not {frame.dtype} {frame.shape}")
    if frame.shape[:2] == (size, size):
        return frame
    picture = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(frame), format="rgb24")
    return picture.to_ndarray(width=size, height=size, interpolation="AREA", threads=1)


def check_size(size: int) -> None:
    if not isinstance(size, Integral) or not MIN_SIZE <= size <= MAX_SIZE:
        raise InputError(f"size must be {MIN_SIZE} to {MAX_SIZE} whole pixels, not {size!r}")


def read_image(path: Path) -> np.ndarray:
    """Read an image file as RGB uint8 (H, W, 3)."""
    try:
        with Image.open(path) as image:
            return np.array(image.convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image ({error})") from error


class Display:
    """Turns the frames of one video into RGB arrays, rotated as a player would show them."""

    def __init__(self, first: av.VideoFrame) -> None:
        self._reformatter = VideoReformatter()
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._steps = (-1 if down < 0 else 1, -1 if across < 0 else 1)

    def show(self, frame: av.VideoFrame) -> np.ndarray:
        pixels = self._reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
        if self._transposed:
            pixels = pixels.swapaxes(0, 1)
        return np.array(pixels[:: self._steps[0], :: self._steps[1]], order="C")
