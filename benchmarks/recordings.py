"""Long recordings, made of short real clips without encoding them again."""

import subprocess
from pathlib import Path


def long_recording(clip_path: Path, target: Path, seconds: float) -> Path:
    """Repeat a clip's picture for `seconds`, in the container that `target`'s suffix names."""
    source = ["-stream_loop", "-1", "-i", f"file:{clip_path}"]
    output = ["-map", "0:v:0", "-c", "copy", "-t", str(seconds), f"file:{target}"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *source, *output], check=True)
    return target
