"""Each recording's length, and its pictures as JPEG. Pictures are held in memory only."""

import io
import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from PIL import Image

from mmreswvl import __version__
from mmreswvl.errors import InputError
from mmreswvl.review.records import Record, Records, recording_version
from mmreswvl.video import Recording
from mmreswvl.video.player import Player, first_picture
from mmreswvl.video.probe import Span
from mmreswvl.video.sampling import probe_parts

MAX_SIDE = 1280
JPEG_QUALITY = 88
REMEMBERED = 600  # pictures, of about 100 kB


class Lengths:
    """Measuring reads a ts or mpg file through, so what it finds is kept."""

    def __init__(self, folder: Path) -> None:
        self._records = Records(folder)
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._known: dict[str, Record] = {}

    def known(self, recording: Recording) -> Record:
        """`duration_s` or a `problem`; empty if the recording has not been measured as it is."""
        record = self._known.get(recording.name) or self._records.read(recording.name)
        self._known[recording.name] = record
        return record if record.get("version") == self._version(recording) else {}

    def measure(self, recording: Recording) -> Record:
        with self._locks[recording.name]:
            if record := self.known(recording):
                return record
            record = {"version": self._version(recording)}
            try:
                spans = [] if recording.is_frame_folder else probe_parts(recording.parts)
                record["spans"] = [{**vars(span), "tick_s": str(span.tick_s)} for span in spans]
                record["duration_s"] = recording.duration_s()
                self._records.write(recording.name, record)
            except (InputError, OSError) as error:
                record["problem"] = str(error)
            self._known[recording.name] = record
            return record

    def duration_s(self, recording: Recording) -> float:
        return self._readable(recording)["duration_s"]

    def spans(self, recording: Recording) -> list[Span]:
        spans = self._readable(recording)["spans"]
        return [Span(**{**span, "tick_s": Fraction(span["tick_s"])}) for span in spans]

    def _readable(self, recording: Recording) -> Record:
        record = self.measure(recording)
        if "duration_s" not in record:
            raise InputError(record["problem"])
        return record

    def _version(self, recording: Recording) -> str:
        return f"{__version__} {recording_version(recording)}"


class Pictures:
    """`blank` lists areas to black out, each (left, top, right, bottom) in shares of the frame."""

    def __init__(self, lengths: Lengths, blank: Sequence[Sequence[float]]) -> None:
        self._lengths, self._blank = lengths, blank
        self._lock = threading.Lock()
        self._playing: tuple[str, Player] | None = None
        self._remembered = lru_cache(REMEMBERED)(self._decode)

    def jpeg(self, recording: Recording, step: int, rate: Fraction) -> bytes | None:
        """The picture at step / rate seconds, or None if the recording has none there."""
        return self._remembered(recording, recording_version(recording), step, rate)

    def _decode(
        self, recording: Recording, version: str, step: int, rate: Fraction
    ) -> bytes | None:
        if step == 0:
            return self._encode(first_picture(recording))
        spans = self._lengths.spans(recording)
        key = f"{recording} {version}"
        with self._lock:
            if not self._playing or self._playing[0] != key:
                self._playing = key, Player(recording, spans)
            frame = self._playing[1].picture(step, rate)
        return self._encode(frame)

    def _encode(self, frame: np.ndarray | None) -> bytes | None:
        if frame is None:
            return None
        height, width = frame.shape[:2]
        for left, top, right, bottom in self._blank:
            rows = slice(math.floor(top * height), math.ceil(bottom * height))
            frame[rows, math.floor(left * width) : math.ceil(right * width)] = 0
        if (scale := MAX_SIDE / max(height, width)) < 1:
            frame = av.VideoFrame.from_numpy_buffer(frame, format="rgb24").to_ndarray(
                width=round(scale * width),
                height=round(scale * height),
                interpolation="AREA",
                threads=1,
            )
        file = io.BytesIO()
        Image.fromarray(frame).save(file, "JPEG", quality=JPEG_QUALITY)
        return file.getvalue()
