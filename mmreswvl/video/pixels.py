"""From a decoded frame to the pixels that the models see."""

from numbers import Integral
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from mmreswvl.errors import InputError
from mmreswvl.video.reader import VideoFault

FRAME_SIZE = 256
MIN_SIZE, MAX_SIZE = 8, 4096
MAX_STILL_DIFFERENCE = 4  # of 255, on average

# Code points of ITU-T H.273.
_BT709, _UNSPECIFIED, _BT2020 = 1, 2, 9
_HDR_TRANSFERS = {16: "PQ, as in HDR10", 18: "HLG"}
# ITU-R BT.2407: linear BT.2020 to linear BT.709.
_NARROW_GAMUT = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_LIGHT_LEVELS = 2**14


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


def look_alike(first: av.VideoFrame, second: av.VideoFrame) -> bool:
    """Whether two frames differ no more than neighbours in a calm video do."""
    a, b = (
        frame.to_ndarray(width=64, height=64, format="rgb24", interpolation="AREA", threads=1)
        for frame in (first, second)
    )
    return bool(np.abs(a.astype(int) - b).mean() <= MAX_STILL_DIFFERENCE)


def refuse_hdr(frame: av.VideoFrame) -> None:
    """Players map HDR to a screen each in their own way, and unmapped it looks washed out."""
    if kind := _HDR_TRANSFERS.get(frame.color_trc):
        raise VideoFault(
            f"is HDR video ({kind}). Convert it first: ffmpeg -i FILE -vf "
            "zscale=t=linear,tonemap=hable,zscale=p=709:t=709:m=709,format=yuv420p sdr.mp4"
        )


def _narrow_gamut(pixels: np.ndarray) -> np.ndarray:
    """Take BT.2020 colours to those of an ordinary screen, through sRGB's curve as browsers do."""
    levels = np.linspace(0, 1, 256, dtype=np.float32)
    light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    light *= _LIGHT_LEVELS
    nearest_level = np.interp(np.arange(_LIGHT_LEVELS + 1), light, np.arange(256)).round()
    narrowed = light[pixels].reshape(-1, 3) @ _NARROW_GAMUT.T
    levels_out = nearest_level.astype(np.uint8).take(narrowed.astype(np.int32), mode="clip")
    return levels_out.reshape(pixels.shape)


class Display:
    """Turns the frames of one video into RGB arrays, turned and coloured as in a player."""

    def __init__(self, first: av.VideoFrame) -> None:
        refuse_hdr(first)
        self._to_rgb, self._to_bgra, self._shrinker = (VideoReformatter() for _ in range(3))
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._steps = (-1 if down < 0 else 1, -1 if across < 0 else 1)

    def show(self, frame: av.VideoFrame, size: int | None = None) -> np.ndarray:
        """The frame at its own size, or as `shrink` would give it at `size`."""
        if frame.colorspace == _UNSPECIFIED and (frame.width >= 1280 or frame.height >= 720):
            frame.colorspace = _BT709  # FFmpeg would take untagged HD for BT.601
        if size and self._has_shortcut(frame, size):
            wide = self._to_bgra.reformat(frame, format="bgra", threads=1)
            planes = self._shrinker.reformat(
                wide, size, size, "gbrp", interpolation="AREA", threads=1
            )
            return np.array(self._to_rgb.reformat(planes, format="rgb24", threads=1).to_ndarray())
        pixels = self._to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray()
        if frame.color_primaries == _BT2020:
            pixels = _narrow_gamut(pixels)
        if self._transposed:
            pixels = pixels.swapaxes(0, 1)
        pixels = pixels[:: self._steps[0], :: self._steps[1]]
        if size and pixels.shape[:2] != (size, size):
            return shrink(pixels, size)
        return np.array(pixels, order="C")

    def _has_shortcut(self, frame: av.VideoFrame, size: int) -> bool:
        """FFmpeg shrinks other layouts of RGB a third quicker, and here to the same pixels."""
        upright = not self._transposed and self._steps == (1, 1)
        plain = frame.format.name == "yuv420p" and frame.color_primaries != _BT2020
        # Where a row is made of only two others, RGB24 is rounded in a way of its own.
        three_rows = frame.height > 1.6 * size and frame.height != 2 * size
        return upright and plain and three_rows and frame.height % 2 == 0
