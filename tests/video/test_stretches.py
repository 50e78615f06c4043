"""Decoding stretches at once gives what a single pass gives, and leaves no thread behind."""

import functools
import itertools
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from mmreswvl.errors import InputError
from mmreswvl.video import Recording, playback, sample_frames, stretches, threads
from mmreswvl.video.reader import VideoReader
from tests.video.clips import ENCODERS, decode_all, numbers_in, positions, write_clip

FRAMES = 160
KINDS = [
    (codec, container)
    for codec in ENCODERS
    for container in ("mp4", "mkv", "ts", "avi")
    if not ("hevc" in codec and container == "avi")
]
UNSPLIT = {("h264-open", "avi"), ("mpeg2", "avi"), ("mpeg4", "avi")}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")

    @functools.cache
    def make(codec, container):
        options = {"movflags": "faststart"} if container == "mp4" else {}
        return write_clip(folder / f"{codec}.{container}", FRAMES, codec=codec, **options)

    return make


@pytest.fixture(autouse=True)
def workers(monkeypatch):
    """Cut at every fit keyframe, as if on four cores, and list the threads that are started."""
    started = []

    def start(work):
        started.append(threads.Worker(work))
        return started[-1]

    monkeypatch.setattr(stretches, "MIN_PACKETS", 1)
    monkeypatch.setattr(playback, "Worker", start)
    monkeypatch.setattr(threads, "usable_cores", lambda: 4)
    threads.cores.start_afresh()
    yield started
    assert_ended(started)
    threads.cores.start_afresh()


def assert_ended(workers):
    for worker in workers:
        worker.join(30)
        assert not worker.is_alive()


def outcome(paths, rate, caplog):
    """All that a reader gets: pixels, gaps, the error and the warnings."""
    caplog.clear()
    found = []
    try:
        for step in Recording("a", tuple(paths)).steps(rate, 16):
            found.append(None if step is None else step.tobytes())
    except InputError as error:
        found.append(str(error))
    return found, caplog.messages


def check_against_one_pass(paths, rate, caplog):
    at_once = outcome(paths, rate, caplog)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(playback.Playback, "in_stretches", playback.Playback.in_one_pass)
        assert at_once == outcome(paths, rate, caplog)
    return at_once[0]


def remux(target, sources, change=lambda packet, number: None):
    """Copy the packets of clips one after the other, under the first one's header."""
    with av.open(str(target), "w") as video:
        stream, number = None, 0
        for part, path in enumerate(sources):
            with av.open(str(path)) as source:
                stream = stream or video.add_stream_from_template(source.streams.video[0])
                for packet in filter(lambda packet: packet.size, source.demux()):
                    shift = int(part * FRAMES / (25 * packet.time_base))
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet = change(packet, number) or packet
                    packet.stream, number = stream, number + 1
                    video.mux(packet)
    return target


@pytest.mark.parametrize(("codec", "container"), KINDS)
def test_stretches_give_the_frames_of_a_plain_reading(clip, workers, codec, container):
    path = clip(codec, container)
    frames = decode_all(path)
    assert np.array_equal(list(sample_frames(path, 25)), frames)
    assert (len(workers) > 2) != (codec == "h264-refresh" or (codec, container) in UNSPLIT)
    assert np.array_equal(list(sample_frames(path, Fraction(25, 7))), frames[::7])


@pytest.mark.parametrize(
    ("name", "encoder", "options"),
    [
        ("a.webm", "libvpx", {"deadline": "realtime"}),
        ("a.webm", "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8"}),
        ("a.avi", "mpeg4", {}),
        ("a.avi", "mjpeg", {"strict": "unofficial", "color_range": "pc"}),
        ("a.mpg", "mpeg2video", {"bf": "2"}),
    ],
)
def test_other_codecs(tmp_path, monkeypatch, workers, name, encoder, options):
    monkeypatch.setitem(ENCODERS, "other", (encoder, {"g": "12", **options}))
    path = write_clip(tmp_path / name, 80, codec="other")
    assert np.array_equal(list(sample_frames(path, 25)), decode_all(path))
    assert len(workers) > 2


@pytest.mark.parametrize("seed", range(40))
def test_damage_is_reported_as_in_a_single_pass(tmp_path, clip, caplog, seed):
    rng = np.random.default_rng(seed)
    sound = clip(*KINDS[rng.integers(len(KINDS))])
    data, places = sound.read_bytes(), positions(sound)
    at = int(rng.integers(places[1], places[-1]))
    lost = at - at % 188
    path = tmp_path / sound.name
    path.write_bytes(
        [
            data[:at] + bytes(512) + data[at + 512 :],
            data[:lost] + data[lost + 188 :] if sound.suffix == ".ts" else data[:at],
            data[:at],
            data[:at] + rng.bytes(8) + data[at + 8 :],
        ][seed % 4]
    )
    check_against_one_pass([path], int(rng.choice([1, 5, 25])), caplog)


def test_damage_that_is_told_late_spares_the_next_stretch(tmp_path, clip, caplog):
    """A single pass has passed the next keyframe by then, and gives up that GOP too."""
    sound = clip("h264-interlaced", "mp4")
    data, at = sound.read_bytes(), positions(sound)[71] + 6
    (tmp_path / "a.mp4").write_bytes(data[:at] + b"\xff" * 8 + data[at + 8 :])
    found, expected = (outcome([path], 25, caplog)[0] for path in (tmp_path / "a.mp4", sound))
    assert None in found[60:72] and found[72:] == expected[72:]


@pytest.mark.parametrize("seed", range(8))
def test_holes_variable_rates_and_parts(tmp_path, caplog, workers, seed):
    rng = np.random.default_rng(seed)
    steps = rng.choice([1, 2, 100], FRAMES, p=[0.94, 0.03, 0.03])
    codec = ["h264", "h264-no-b", "h264-open", "mpeg4"][seed % 4]
    path = tmp_path / f"a.{['mp4', 'mkv', 'ts'][seed % 3]}"
    write_clip(path, np.cumsum(steps).tolist(), Fraction(30000, 1001), codec)
    check_against_one_pass([path, path], float(rng.choice([0.5, 1, 7])), caplog)
    assert workers


def test_a_clock_that_restarts(tmp_path, clip):
    (tmp_path / "a.ts").write_bytes(clip("h264", "ts").read_bytes() * 2)
    assert numbers_in(sample_frames(tmp_path / "a.ts", 5)) == [*range(0, FRAMES, 5)] * 2


def test_a_fault_in_reading_comes_after_the_same_frames(clip, monkeypatch, caplog):
    path, demux = clip("h264-no-b", "mp4"), VideoReader.demux

    def failing(reader):
        yield from itertools.islice(demux(reader), 130)
        raise av.error.OSError(5, "Input/output error")

    Recording("a", (path,)).duration_s()
    monkeypatch.setattr(VideoReader, "demux", failing)
    *frames, error = check_against_one_pass([path], 5, caplog)
    assert len(frames) > 15 and "cannot be read (Input/output error)" in error


def test_settings_that_come_once_hold_for_later_keyframes(tmp_path, clip, monkeypatch):
    other = ("libx264", {"x264-params": "keyint=12:bframes=0:cabac=0"})
    monkeypatch.setitem(ENCODERS, "other", other)
    second = write_clip(tmp_path / "b.mp4", FRAMES, codec="other", first_number=FRAMES)
    with av.open(str(second)) as video:
        header = video.streams.video[0].codec_context.extradata
    end = 8 + int.from_bytes(header[6:8], "big")
    units = [header[8:end], header[end + 3 : end + 3 + header[end + 2]]]

    def add_settings(packet, number):
        if number != FRAMES:
            return None
        settings = b"".join(len(unit).to_bytes(4, "big") + unit for unit in units)
        longer = av.Packet(settings + bytes(packet))
        for name in ("pts", "dts", "time_base", "is_keyframe"):
            setattr(longer, name, getattr(packet, name))
        return longer

    path = remux(tmp_path / "a.mkv", [clip("h264-no-b", "mp4"), second], add_settings)
    assert numbers_in(sample_frames(path, 25)) == list(range(2 * FRAMES))


def test_a_container_that_calls_every_frame_a_keyframe(tmp_path, clip):
    def flag(packet, number):
        packet.is_keyframe = True

    path = remux(tmp_path / "a.mp4", [clip("mpeg4", "mp4")], flag)
    assert np.array_equal(list(sample_frames(path, 25)), decode_all(path))


def test_the_rest_is_one_pass_once_keyframes_are_too_far_apart(tmp_path, clip, monkeypatch):
    monkeypatch.setattr(stretches, "MAX_PACKETS", 30)
    parts = (clip(codec, "ts").read_bytes() for codec in ("h264-no-b", "h264-refresh"))
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert numbers_in(sample_frames(tmp_path / "a.ts", 5)) == [*range(0, FRAMES, 5)] * 2


def test_threads_wait_for_their_readers_and_share_the_cores(clip, workers, monkeypatch):
    monkeypatch.setattr(threads, "MAX_WAITING_BYTES", 1)
    readers = [sample_frames(clip("h264-no-b", "mp4"), 25) for _ in range(4)]
    for number, frames in enumerate(zip(*readers, strict=True)):
        assert numbers_in(frames) == [number] * 4
        assert max(worker._results.qsize() for worker in workers) <= 2  # a picture, and the end
        if number == 77:  # by now, the first has given up what it took while it was alone
            assert sum(worker._results.qsize() > 0 for worker in workers) <= 2 * len(readers)


@pytest.mark.parametrize("ending", ["dropped", "interrupted"])
def test_an_abandoned_reader_stops_its_threads(clip, workers, monkeypatch, ending):
    monkeypatch.setattr(threads, "MAX_WAITING_BYTES", 1)
    steps = Recording("a", (clip("h264-no-b", "mp4"),)).steps(25)
    next(steps)
    assert sum(worker.is_alive() for worker in workers) > 2
    if ending == "dropped":
        del steps
    else:
        with pytest.raises(KeyboardInterrupt):
            steps.throw(KeyboardInterrupt)
    assert_ended(workers)


def test_a_fork_and_an_exit_in_the_middle_do_not_hang(clip):
    program = f"""
import os
from mmreswvl.video import sample_frames, stretches, threads
stretches.MIN_PACKETS = threads.MAX_WAITING_BYTES = 1
path = {str(clip("h264-no-b", "mp4"))!r}
begun = sample_frames(path, 25)
next(begun)
if os.fork():
    os.wait()
else:
    print(len(list(sample_frames(path, 25))))
    try:
        list(begun)
    except RuntimeError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(b"160\nframes cannot be read on after a fork")
