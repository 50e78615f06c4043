import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from mmreswvl.errors import InputError
from mmreswvl.video import Recording, sample_frames, shrink
from mmreswvl.video.reader import VideoReader
from tests.video.clips import ENCODERS, decode_all, draw, numbers_in, on_screen, write_clip

NTSC = Fraction(30000, 1001)
CONTAINERS = ["mp4", "mkv", "avi", "ts"]


def pairs(codecs):
    """AVI cannot hold HEVC."""
    return [(a, b) for a in codecs for b in CONTAINERS if not ("hevc" in a and b == "avi")]


def check(path, ticks, rate, rates=(1,)):
    everything = decode_all(path)
    for fps in rates:
        frames = list(sample_frames(path, fps))
        expected = on_screen(ticks, rate, fps)
        assert numbers_in(frames) == expected
        np.testing.assert_array_equal(frames, [everything[number] for number in expected])


@pytest.mark.parametrize(("codec", "container"), pairs(ENCODERS))
def test_every_codec_and_container_gives_the_pixels_of_a_plain_reading(tmp_path, codec, container):
    path = write_clip(tmp_path / f"a.{container}", 110, codec=codec)
    check(path, 110, 25, rates=(0.5, 1, 3, 25))
    assert Recording("a", (path,)).duration_s() == pytest.approx(4.4)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mpg", "mpeg2"), ("a.h264", "h264"), ("a.flv", "h264")]
)
def test_other_containers(tmp_path, name, codec):
    check(write_clip(tmp_path / name, 110, codec=codec), 110, 25)


def test_a_sound_file_is_read_without_a_warning(tmp_path):
    # In a process of its own, since pytest has its own warning filters.
    code = "import sys, mmreswvl.video as v; print(len(list(v.sample_frames(sys.argv[1]))))"
    arguments = [sys.executable, "-c", code, write_clip(tmp_path / "a.mp4", 50)]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("2\n", "")


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("rate", [NTSC, 30, 50, Fraction(1, 2)], ids=str)
def test_rates(tmp_path, rate, container):
    count = round(4 * rate) + (rate == NTSC)
    check(write_clip(tmp_path / f"a.{container}", count, rate), count, rate, rates=(1, 2))


@pytest.mark.parametrize("seed", range(24))
def test_variable_rates_holes_and_a_late_start(tmp_path, seed):
    rng = np.random.default_rng(seed)
    steps = rng.choice([1, 2, 5, 90], 60, p=[0.6, 0.25, 0.12, 0.03])
    ticks = np.cumsum([rng.integers(0, 500), *steps, *[1] * 10]).tolist()
    codec = ["h264", "h264-no-b", "h264-open", "hevc-open"][seed % 4]
    path = write_clip(tmp_path / f"a.{['mp4', 'mkv', 'ts'][seed % 3]}", ticks, codec=codec)
    check(path, ticks, 25, rates=(1, 2))


@pytest.mark.parametrize("codec", ["h264", "h264-no-b"])
def test_a_hole_in_an_avi(tmp_path, codec):
    ticks = [*range(40), *range(110, 160)]
    check(write_clip(tmp_path / "a.avi", ticks, codec=codec), ticks, 25)


def test_a_single_frame(tmp_path):
    check(write_clip(tmp_path / "a.mp4", 1), 1, 25)


def test_frames_that_an_edit_list_cuts_are_not_shown(tmp_path):
    path = write_clip(tmp_path / "a.mp4", range(-17, 60))
    assert numbers_in(sample_frames(path)) == [17, 42, 67]


@pytest.mark.parametrize("codec", ["h264", "h264-open", "hevc-open", "mpeg2"])
def test_a_capture_that_starts_inside_a_gop(tmp_path, codec):
    path = write_clip(tmp_path / "a.ts", 160, codec=codec)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 188 // 7 * 188 :])
    numbers = numbers_in(sample_frames(path))
    assert 0 < numbers[0] <= 40
    assert numbers == list(range(numbers[0], 160, 25))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_the_rotation_tag_is_applied(tmp_path, degrees, mirrored):
    path = write_clip(tmp_path / "a.mp4", 2, rotation=(degrees, mirrored))
    expected = np.rot90(decode_all(path)[0], degrees // 90)
    np.testing.assert_array_equal(next(sample_frames(path)), expected[:, :: -1 if mirrored else 1])


@pytest.mark.parametrize("codec", ["h264-no-b", "h264", "hevc-open", "mpeg2"])
def test_needless_frames_are_not_decoded(tmp_path, monkeypatch, codec):
    path = write_clip(tmp_path / "a.mp4", 250, codec=codec)
    decoded = []
    decode = VideoReader.decode

    def counting(*args, **kwargs):
        decoded.extend(frames := decode(*args, **kwargs))
        return frames

    monkeypatch.setattr(VideoReader, "decode", counting)
    assert len(list(sample_frames(path))) == 10
    assert 10 <= len(decoded) < 125


def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path):
    clip, path = write_clip(tmp_path / "silent.mkv", 50), tmp_path / "a.mkv"
    with av.open(str(clip)) as source, av.open(str(path), "w") as video:
        picture = video.add_stream_from_template(source.streams.video[0])
        sound = video.add_stream("pcm_s16le", 8000, layout="mono")
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = picture
            video.mux(packet)
        for second in range(9):
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), layout="mono")
            samples.sample_rate, samples.pts = 8000, 8000 * second
            video.mux(sound.encode(samples))
    assert numbers_in(sample_frames(path)) == [0, 25]


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", {"live": "1"}), ("a.mp4", {"movflags": "frag_keyframe+empty_moov"})],
)
def test_a_file_written_as_a_stream(tmp_path, name, options):
    check(write_clip(tmp_path / name, 160, **options), 160, 25)


def test_a_name_is_never_taken_for_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert numbers_in(sample_frames(write_clip(Path("op:10 é%d.mp4"), 30))) == [0, 25]


@pytest.mark.parametrize("container", ["mp4", "faststart.mp4", "mkv", "avi"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.3, 0.7])
def test_a_cut_off_file_is_refused_before_its_first_frame(tmp_path, container, kept):
    options = {"movflags": "faststart"} if "faststart" in container else {}
    path = write_clip(tmp_path / f"a.{container}", 200, codec="h264-no-b", **options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"a\.{container}: .*cut off"):
        next(sample_frames(path))


@pytest.mark.parametrize(("codec", "container"), pairs(["h264", "hevc-open", "mpeg2"]))
def test_a_wiped_stretch_is_an_error_after_right_frames_only(tmp_path, codec, container):
    path = write_clip(tmp_path / f"a.{container}", 200, codec=codec)
    sound = list(sample_frames(path))
    data = bytearray(path.read_bytes())
    start, length = len(data) * 2 // 5, len(data) // 5
    data[start : start + length] = bytes(length)
    path.write_bytes(data)
    with pytest.raises(InputError, match=rf"a\.{container}: is (damaged|cut off)"):
        for frame, expected in zip(sample_frames(path), sound, strict=False):
            np.testing.assert_array_equal(frame, expected)


@pytest.mark.parametrize("lengths", [(100, 100), (200, 50), (50, 200)])
def test_recordings_pasted_into_one_file_follow_one_another(tmp_path, lengths):
    path = tmp_path / "a.ts"
    starts = zip(lengths, (0, lengths[0]), strict=True)
    path.write_bytes(b"".join(write_clip(path, n, first_number=f).read_bytes() for n, f in starts))
    assert numbers_in(sample_frames(path)) == list(range(0, sum(lengths), 25))


def test_an_absurd_length_is_refused_before_the_first_frame(tmp_path):
    path = write_clip(tmp_path / "a.mkv", [0, 1, 25 * 3600 * 30], codec="h264-no-b")
    with pytest.raises(InputError, match=r"a\.mkv: lasts 30\.0 h.*limit is 24 h"):
        next(sample_frames(path))


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "text.mp4").write_text("phase,start\n")
    for name, cause in [("text.mp4", "no video"), ("x.mp4", "no such file"), ("", "not a video")]:
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            next(sample_frames(tmp_path / name))


@pytest.mark.parametrize("fps", [0, -1, float("nan"), float("inf")])
def test_a_senseless_rate_is_refused(fps):
    with pytest.raises(InputError, match="fps must be"):
        sample_frames("a.mp4", fps)


def test_a_real_clip_gives_the_pixels_of_a_plain_reading(real_data):
    path = real_data / "clips" / "cholec_a.mp4"
    with av.open(str(path)) as video:
        plain = [
            frame.to_ndarray(format="rgb24")
            for number, frame in enumerate(video.decode(video=0))
            if number % 25 == 0
        ]
    assert np.array_equal(list(sample_frames(path)), plain)


def test_shrink_takes_the_mean_of_each_area():
    frame = np.random.default_rng(0).integers(0, 256, (512, 384, 3), np.uint8)
    frame = frame.repeat(2, axis=1)  # as in any video, neighbours share their colour
    means = frame.reshape(256, 2, 256, 3, 3).mean(axis=(1, 3))
    assert np.abs(shrink(frame) - means).max() < 1.5


@pytest.mark.parametrize("shape", [(480, 854), (251, 333), (64, 96), (256, 300)])
def test_shrink_is_the_documented_line_of_pyav(shape):
    frame = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)[..., ::-1]
    line = av.VideoFrame.from_ndarray(frame).to_ndarray(width=256, height=256, interpolation="AREA")
    np.testing.assert_array_equal(shrink(frame), line)
    np.testing.assert_array_equal(shrink(line), line)


@pytest.mark.parametrize("seed", range(12))
def test_steps_are_the_shrunk_frames(tmp_path, seed):
    rng = np.random.default_rng(seed)
    height, width = (2 * rng.integers(20, 200, 2)).tolist()
    with av.open(str(tmp_path / "a.mp4"), "w") as video:
        stream = video.add_stream("libx264", 1, width=width, height=height)
        stream.pix_fmt = ["yuv420p", "yuv420p", "yuv420p", "yuv420p10le"][seed % 4]
        stream.set_display_rotation(90 if seed % 6 == 1 else 0)
        noise = rng.integers(0, 256, (height, width, 3), np.uint8)
        video.mux([*stream.encode(av.VideoFrame.from_ndarray(noise)), *stream.encode()])
    [frame] = sample_frames(tmp_path / "a.mp4")
    for size in (8, *(int(height / ratio) for ratio in (3, 2.1, 2, 1.875, 1.61, 1.5, 1)), 256):
        [step] = Recording("a", (tmp_path / "a.mp4",)).steps(size=size)
        np.testing.assert_array_equal(step, shrink(frame, size))


@pytest.mark.parametrize("frame", [draw(0) / 255, draw(0)[..., 0], draw(0).T, draw(0)[:0]])
def test_shrink_refuses_what_is_no_rgb_frame(frame):
    with pytest.raises(InputError, match="RGB uint8"):
        shrink(frame)


def test_a_tag_in_a_windows_code_page_does_no_harm(tmp_path):
    path = write_clip(tmp_path / "tagged.mp4", 50)
    assert b"VideoHandler" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert numbers_in(sample_frames(path)) == [0, 25]
