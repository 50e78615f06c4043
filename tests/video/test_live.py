import os
import socket
import struct
import sys
import threading
import time
import traceback
from contextlib import contextmanager
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from mmreswvl.errors import InputError
from mmreswvl.video import (
    Recording,
    arrivals,
    find_recordings,
    follow,
    live,
    sample_frames,
    sources,
)
from mmreswvl.video.packets import PacketReader
from tests.video.clips import CASES, bars_in, number_in, numbers_in, positions, write_clip


def in_background(work, *args):
    threading.Thread(target=work, args=args, daemon=True).start()


def shown(items):
    return [None if item.missing else number_in(item.frame) for item in items]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "feed")
    return tmp_path / "feed"


@contextmanager
def serve(data, then_wait=False):
    """Send data to the first client on loopback."""
    finished = threading.Event()

    def send():
        with server.accept()[0] as client:
            client.sendall(data)
            if then_wait:
                finished.wait(60)

    with socket.create_server(("127.0.0.1", 0)) as server:
        in_background(send)
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}"
        finished.set()


@pytest.mark.parametrize(
    ("name", "codec"), [("a.ts", "h264"), ("a.ts", "mpeg2"), ("a.mkv", "hevc"), ("a.h264", "h264")]
)
def test_a_pipe_gives_the_frames_of_the_file(tmp_path, fifo, name, codec):
    path = write_clip(tmp_path / name, 110, codec=codec)
    in_background(fifo.write_bytes, path.read_bytes())
    items = list(follow(fifo))
    assert [(item.second, number_in(item.frame)) for item in items] == [
        (s, 25 * s) for s in range(5)
    ]
    np.testing.assert_array_equal([i.frame for i in items], list(Recording("a", (path,)).frames()))


def test_the_last_frame_lasts_as_long_as_the_others(tmp_path, fifo):
    path = write_clip(tmp_path / "a.mkv", 3, "1/2", "h264-no-b")
    in_background(fifo.write_bytes, path.read_bytes())
    assert numbers_in(item.frame for item in follow(fifo)) == [0, 0, 1, 1, 2, 2]


def test_standard_input(tmp_path):
    saved = os.dup(0)
    try:
        with write_clip(tmp_path / "a.ts", 60).open("rb") as file:
            os.dup2(file.fileno(), 0)
            assert numbers_in(item.frame for item in follow("-")) == [0, 25, 50]
    finally:
        os.dup2(saved, 0)
        os.close(saved)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
def test_a_second_arrives_before_the_next_is_sent(tmp_path, fifo, name):
    path = write_clip(tmp_path / name, 100, codec="h264-no-b")
    with av.open(str(path)) as video:
        starts = [packet.pos for packet in video.demux()]
    with follow(fifo) as feed, fifo.open("wb", buffering=0) as pipe, path.open("rb") as file:
        for second in range(3):
            pipe.write(file.read(starts[25 * second + 15] - file.tell()))
            wait_until(lambda: feed.behind_s)
            assert [item.second for item in feed.take()] == [second]


def test_a_slow_consumer_loses_nothing_and_memory_is_bounded(tmp_path, fifo, monkeypatch):
    monkeypatch.setattr(live, "MAX_WAITING_BYTES", 8 * 256 * 256 * 3)
    in_background(fifo.write_bytes, write_clip(tmp_path / "a.ts", 60, 2).read_bytes())
    feed = follow(fifo)
    wait_until(lambda: feed.behind_s >= 8)
    time.sleep(0.1)
    assert feed.behind_s == 8
    batch = feed.take(5)
    assert len(batch) == 5
    assert numbers_in(item.frame for item in [*batch, *feed]) == list(range(0, 60, 2))
    assert feed.take() == []


def test_a_stream_goes_on_when_the_sender_restarts_its_clock(tmp_path):
    first = write_clip(tmp_path / "a.ts", 60).read_bytes()
    second = write_clip(tmp_path / "b.ts", 60, first_number=60).read_bytes()
    with serve(first + second) as url:
        assert numbers_in(item.frame for item in follow(url)) == [0, 25, 50, 75, 100]


def test_a_stream_goes_on_after_lost_data(tmp_path):
    data = write_clip(tmp_path / "a.ts", 150, codec="h264-no-b").read_bytes()
    with serve(data[: len(data) // 3] + data[len(data) // 2 :]) as url:
        items = list(follow(url))
    assert (items[-1].second, number_in(items[-1].frame)) == (5, 125)


def test_damage_in_a_stream_is_missing_up_to_the_next_keyframe(tmp_path, caplog):
    path = write_clip(tmp_path / "a.ts", 100, codec="h264-no-b")
    data, lost = path.read_bytes(), positions(path)[49]
    with serve(data[:lost] + data[lost + 188 :]) as url:
        assert shown(follow(url)) == [0, 25, None, 75]
    assert "missing from 00:00:02" in caplog.text and "back at 00:00:03" in caplog.text


@pytest.mark.parametrize("afterwards", ["backlog", "hole"])
def test_a_stalled_pipe_gives_missing_steps_and_keeps_its_time(
    tmp_path, fifo, monkeypatch, caplog, afterwards
):
    monkeypatch.setattr(arrivals, "STALL_S", 0.2)
    path = write_clip(tmp_path / "a.ts", 200, codec="h264-no-b")
    data, starts = path.read_bytes(), positions(path)
    with follow(fifo, sample_rate=5, size=96) as feed:
        with fifo.open("wb", buffering=0) as pipe:
            pipe.write(data[: starts[24]])
            before = [next(feed) for _ in range(7)]
            pipe.write(data[starts[24 if afterwards == "backlog" else 120] :])
        numbers = shown([*before, *feed])
    assert numbers[:7] == [0, 5, 10, 15, 20, None, None]
    assert numbers[25:] == list(range(125, 200, 5))
    assert "feed: it sends nothing; steps are missing from 00:00:01" in caplog.text


def test_a_source_that_only_paused_is_not_held_back(monkeypatch):
    now = 0
    monkeypatch.setattr(arrivals, "time", SimpleNamespace(monotonic=lambda: now))
    feed, passed = arrivals.Arrivals("camera", Fraction(1)), []
    pictures = iter(range(100))
    for now in np.arange(0, 30, 0.25):
        if now % 1 == 0 and not 5 <= now < 20:
            feed.heard(0.04)
            passed += feed.arrived(next(pictures))
        passed += feed.overdue()
    assert passed == [*range(5), *[None] * 15, *range(5, 15)]


@pytest.mark.parametrize("fault", ["silence", "reset"])
def test_a_stream_reconnects(tmp_path, monkeypatch, caplog, fault):
    monkeypatch.setattr(sources, "NETWORK_TIMEOUT_S", 0.5)
    monkeypatch.setattr(sources, "RETRY_S", 0.01)
    first = write_clip(tmp_path / "a.ts", 70, codec="h264-no-b").read_bytes()
    second = write_clip(tmp_path / "b.ts", 50, first_number=1000).read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        feed = follow(url.replace("//", "//user:secret@"))
        with server.accept()[0] as client:
            client.sendall(first)
            assert shown(next(feed) for _ in range(3)) == [0, 25, 50]
            if fault == "reset":
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.close()
            with server.accept()[0] as again:
                again.sendall(second)
        assert [number for number in shown(feed) if number] == [1000, 1025]
    assert f"{url}: " in caplog.text and "reconnecting" in caplog.text
    assert "secret" not in caplog.text


def test_a_stream_that_stays_away_is_an_error_after_its_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "NETWORK_TIMEOUT_S", 0.5)
    monkeypatch.setattr(sources, "MAX_OUTAGE_S", 0)
    with serve(write_clip(tmp_path / "a.ts", 70).read_bytes(), then_wait=True) as url:
        feed = follow(url)
        assert [next(feed).second for _ in range(3)] == [0, 1, 2]
        with pytest.raises(InputError, match=f"^{url}: sent nothing for.*gave up"):
            list(feed)


def test_a_feed_without_timestamps_is_timed_by_arrival(monkeypatch):
    now = 0

    def ten_a_second(reader):
        nonlocal now
        for number, piece in enumerate(PacketReader(reader)):
            now = max(0, number - 3) / 10  # the first four were read while the feed was opened
            yield piece

    monkeypatch.setattr(sources, "PacketReader", ten_a_second)
    monkeypatch.setattr(sources, "time", SimpleNamespace(monotonic=lambda: now))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        feed = follow(f"http://127.0.0.1:{server.getsockname()[1]}/video")
        with server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace\r\n\r\n")
            client.sendall((CASES / "camera_10fps.mjpg").read_bytes())
        assert [bars_in(item.frame) for item in feed] == [0, *range(22, 200, 25)]  # every tenth


def test_a_bad_source_is_named(tmp_path, fifo):
    in_background(fifo.write_bytes, b"no video")
    for source in (fifo, tmp_path / "missing"):
        with pytest.raises(InputError, match=f"{source.name}: cannot be read"):
            next(follow(source))


@pytest.mark.skipif(sys.platform != "linux", reason="V4L2 is Linux's")
def test_a_character_device_is_opened_as_a_camera():
    ends = os.openpty()
    try:
        with pytest.raises(InputError, match=r"cannot be read \(Inappropriate ioctl"):
            next(follow(os.ttyname(ends[1])))
    finally:
        for end in ends:
            os.close(end)


def test_a_feed_follows_the_rate_and_size_within_the_same_memory(tmp_path, fifo, monkeypatch):
    monkeypatch.setattr(live, "MAX_WAITING_BYTES", 10 * 96 * 96 * 3)
    in_background(fifo.write_bytes, write_clip(tmp_path / "a.ts", 100).read_bytes())
    feed = follow(fifo, sample_rate=5, size=96)
    wait_until(lambda: feed.behind_s >= 2)
    time.sleep(0.05)
    assert feed.behind_s == 2
    assert [(i.step, i.second, i.missing, i.frame.shape, number_in(i.frame)) for i in feed] == [
        (step, step / 5, False, (96, 96, 3), 5 * step) for step in range(20)
    ]


@pytest.mark.parametrize("scheme", ["http", "rtsp", "tcp"])
@pytest.mark.parametrize(
    "address",
    [
        "user:hunter2@{host}/video",
        "user:hunter2@hunter2@{host}",
        "127.0.0.1:hunter2/hunter2@{host}/video",
        "127.0.0.1:hunter2?hunter2#hunter2@{host}",
        "{host}/hunter2@{host}/video",
        "{host}/video?user=a&password=hunter2",
        "{host}?password=hunter2@hunter2",
        "{host}/user=a_password=hunter2_channel=1",
    ],
)
def test_a_password_shows_nowhere(scheme, address, caplog, capfd):
    caplog.set_level(1)
    av.logging.set_level(av.logging.TRACE)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"{scheme}://" + address.format(host=f"127.0.0.1:{closed.getsockname()[1]}")
        uses = [follow, sample_frames, lambda url: find_recordings([url])]
        try:
            for use in [*uses, lambda url: follow(f" {url}")]:
                with pytest.raises(InputError) as caught:
                    list(use(url))
                assert caught.value.__cause__ is None and caught.value.__context__ is None
                assert "hunter2" not in "".join(traceback.format_exception(caught.value))
        finally:
            av.logging.set_level(None)
    assert "hunter2" not in caplog.text + "".join(capfd.readouterr())
