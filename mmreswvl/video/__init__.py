"""Frames from recordings: sampling by timestamp, the frame cache and live feeds."""

from mmreswvl.video.cache import FrameCache
from mmreswvl.video.cache_entry import CachedFrames
from mmreswvl.video.discovery import find_recordings
from mmreswvl.video.live import LiveFeed, LiveFrame, follow
from mmreswvl.video.pixels import FRAME_SIZE, shrink
from mmreswvl.video.recording import Recording
from mmreswvl.video.sampling import sample_frames

__all__ = [
    "FRAME_SIZE",
    "CachedFrames",
    "FrameCache",
    "LiveFeed",
    "LiveFrame",
    "Recording",
    "find_recordings",
    "follow",
    "sample_frames",
    "shrink",
]
