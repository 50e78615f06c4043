import functools
import math

import av
import numpy as np
import pytest

from mmreswvl.errors import InputError
from mmreswvl.video import Recording, missing, shrink
from tests.video.clips import ENCODERS, decode_all, number_in, on_screen, positions, write_clip

FRAMES = 200
KINDS = [
    (codec, container)
    for codec in ENCODERS
    for container in ("mp4", "mkv", "ts", "avi")
    if not ("hevc" in codec and container == "avi")
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A sound clip's bytes, the places of its packets, and its frames from a plain reading."""
    folder = tmp_path_factory.mktemp("sound")

    @functools.cache
    def make(codec, container):
        options = {"movflags": "faststart"} if container == "mp4" else {}
        path = write_clip(folder / f"{codec}.{container}", FRAMES, codec=codec, **options)
        return path.read_bytes(), positions(path), decode_all(path)

    return make


def shown(path, rate=1):
    steps = Recording("a", (path,)).steps(rate, size=96)
    return [None if step is None else number_in(step) for step in steps]


def write_wiped(path, data, start, end):
    path.write_bytes(data[:start] + bytes(end - start) + data[end:])
    return path


@pytest.mark.parametrize("seed", range(30))
def test_every_step_that_is_not_marked_has_the_right_frame(tmp_path, sound, seed):
    rng = np.random.default_rng(seed)
    codec, container = KINDS[rng.integers(len(KINDS))]
    data, places, frames = sound(codec, container)
    path, at = tmp_path / f"a.{container}", int(rng.integers(places[1], places[-40]))
    damage = rng.choice(["sector", "packet" if container == "ts" else "sector", "cut"])
    if damage == "sector":
        write_wiped(path, data, at, at + 512)
    elif damage == "packet":
        path.write_bytes(data[: at - at % 188] + data[at - at % 188 + 188 :])
    else:
        path.write_bytes(data[: max(at, places[30])])

    rate = int(rng.choice([1, 5, 25]))
    recording = Recording("a", (path,))
    steps = list(recording.steps(rate, 64))
    assert len(steps) == math.ceil(round(recording.duration_s() * rate, 6))
    if damage != "cut":
        assert len(steps) == FRAMES * rate // 25
        assert sum(step is None for step in steps) <= len(steps) * 0.4
    assert any(step is not None for step in steps)
    for step, frame in zip(steps, frames[:: 25 // rate], strict=False):
        assert step is None or np.array_equal(step, shrink(frame, 64))


@pytest.mark.parametrize("container", ["mp4", "mkv", "ts", "avi"])
@pytest.mark.parametrize("lost", [0, 50])
def test_a_lost_frame_spoils_its_gop_and_shifts_nothing(tmp_path, sound, container, lost, caplog):
    data, places, _ = sound("h264-no-b", container)
    if container in ("ts", "avi") and lost == 0:  # nothing else marks the start of these
        lost = 1
    header = 8 if container == "avi" else 0
    path = write_wiped(tmp_path / f"a.{container}", data, places[lost] - header, places[lost] + 60)
    numbers = shown(path, 5)
    assert numbers[math.ceil(lost / 5)] is None
    assert all(number in (None, 5 * step) for step, number in enumerate(numbers))
    assert numbers[-5:] == [175, 180, 185, 190, 195]
    assert f"a.{container}: " in caplog.text and "(damaged)" in caplog.text


@pytest.mark.parametrize("container", ["mp4", "mkv", "avi"])
def test_a_cut_file_keeps_its_stated_length(tmp_path, sound, container, caplog):
    data, places, _ = sound("h264-no-b", container)
    (tmp_path / f"a.{container}").write_bytes(data[: places[110] + 9])
    assert shown(tmp_path / f"a.{container}") == [0, 25, 50, 75, 100, None, None, None]
    assert "is cut off after 4 s of its stated 8 s" in caplog.text
    assert "3 s are missing: 00:00:05 to 00:00:08" in caplog.text


def test_a_stray_timestamp_does_not_move_the_time(tmp_path, sound):
    data, places, _ = sound("h264-no-b", "ts")
    at = data.index(b"\0\0\1\xe0", places[62]) + 10  # in its pts, the bit for 93 s
    (tmp_path / "a.ts").write_bytes(data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :])
    assert shown(tmp_path / "a.ts") == list(range(0, 200, 25))


def test_a_file_that_is_mostly_lost_is_refused_with_advice(tmp_path, sound, monkeypatch):
    monkeypatch.setattr(missing, "ALWAYS_TOLERATED_S", 1)
    data, places, _ = sound("h264-no-b", "mp4")
    with pytest.raises(InputError, match=r"75 % of it is lost, at 00:00:01 to 00:00:07.*ffmpeg"):
        shown(write_wiped(tmp_path / "a.mp4", data, places[20], places[160]))


@pytest.mark.parametrize("lost", [0, 20])
def test_an_avi_whose_times_are_unknown_is_refused(tmp_path, sound, lost):
    data, places, _ = sound("h264-no-b", "avi")
    if lost:
        data = data[: places[-1]]
    with pytest.raises(InputError, match=r"times after the damage are unknown.*ffmpeg"):
        shown(write_wiped(tmp_path / "a.avi", data, places[lost] - 8, places[lost] + 9))


def test_an_mp4_without_its_index_is_refused_with_advice(tmp_path):
    path = write_clip(tmp_path / "a.mp4", 50)
    path.write_bytes(path.read_bytes()[: positions(path)[-1]])
    with pytest.raises(InputError, match="lacks its index"):
        shown(path)


@pytest.mark.parametrize("container", ["mp4", "mkv", "ts", "avi"])
@pytest.mark.parametrize("codec", ["h264", "h264-no-b"])
def test_a_hole_in_a_steady_rate_is_missing(tmp_path, codec, container):
    path = write_clip(tmp_path / f"a.{container}", [*range(42), *range(150, 190)], codec=codec)
    assert shown(path) == [0, 25, None, None, None, None, 42, 67]


@pytest.mark.parametrize("container", ["mp4", "mkv", "ts"])
def test_a_time_lapse_has_no_holes(tmp_path, container):
    path = write_clip(tmp_path / f"a.{container}", 15, "1/5", "h264-no-b")
    assert shown(path)[:70] == on_screen(15, "1/5")[:70]


def test_a_still_screen_is_no_hole(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as video:
        stream = video.add_stream("libx264", 25, width=64, height=64)
        for grey, tick in enumerate([*range(40), *range(240, 280)]):
            frame = av.VideoFrame.from_ndarray(np.full((64, 64, 3), 2 * grey, np.uint8))
            frame.pts = tick
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    greys = [step.mean() for step in Recording("a", (tmp_path / "a.mp4",)).steps()]
    assert greys == pytest.approx([0, 50, *[78] * 8, 100, 150], abs=3)


@pytest.mark.parametrize("seed", range(5))
def test_frames_that_the_wmv_demuxer_drops_are_missing(tmp_path, monkeypatch, seed):
    monkeypatch.setitem(ENCODERS, "wmv", ("wmv2", {"g": "20"}))
    path = write_clip(tmp_path / "a.wmv", FRAMES, codec="wmv")
    at = int(np.random.default_rng(seed).integers(positions(path)[20], positions(path)[-60]))
    numbers = shown(write_wiped(path, path.read_bytes(), at, at + 512), 25)
    assert len(numbers) == FRAMES and 0 < numbers.count(None) < FRAMES / 2
    assert all(number in (None, step) for step, number in enumerate(numbers))
