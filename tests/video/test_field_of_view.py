import av
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont

from mmreswvl.errors import InputError
from mmreswvl.video.crop import VIEW_SIZE, Cropper
from mmreswvl.video.field_of_view import FieldOfView

WHOLE = (0, 0, 512, 512)
ROUND = (170, 30, 440, 490)
SMALLER = (210, 90, 400, 430)
BLACK = np.zeros((512, 512, 3), np.uint8)
ROWS, COLUMNS = np.mgrid[:512, :512] + 0.5


def radius(box):
    """Each pixel's distance from the box's centre, where the inscribed ellipse is at 1."""
    left, top, right, bottom = box
    across = (2 * COLUMNS - left - right) / (right - left)
    down = (2 * ROWS - top - bottom) / (bottom - top)
    return np.hypot(across, down)


def draw(box, shape="round", border=0, noise=0, text=False, seed=0):
    random = np.random.default_rng(seed)
    patches = random.integers((70, 10, 10), (255, 120, 110), (9, 9, 3), np.uint8)
    tissue = np.array(Image.fromarray(patches).resize((512, 512), Image.Resampling.BILINEAR))
    left, top, right, bottom = box
    inside = (left < COLUMNS) & (right > COLUMNS) & (top < ROWS) & (bottom > ROWS)
    if shape == "round":
        inside = radius(box) < 1
    image = Image.fromarray(np.where(inside[..., None], tissue, np.uint8(border)))
    if text:
        pen = ImageDraw.Draw(image)
        for row in range(150, 400, 40):
            words = f"ID {random.integers(10**5)}"
            pen.text((left - 4, row), words, "white", ImageFont.load_default(34), "ra")
        pen.rectangle((left - 120, 20, left - 4, 120), "cyan")
    if noise:
        return (np.array(image) + random.normal(0, noise, BLACK.shape)).clip(0, 255).astype("u1")
    return np.array(image)


def dim(frame, gain):
    return (frame * np.clip(gain, 0, 1)[..., None]).astype(np.uint8)


def boxes(frames, **settings):
    """The crop after each frame, in pixels."""
    follower = Cropper(**settings).follow()
    found = []
    for frame in frames:
        follower(frame)
        found.append(follower.box)
    return np.array(found) * VIEW_SIZE


def near(found, box, pixels=3):
    return np.abs(found - np.clip(box, 0, 512)).max() <= pixels


def shrink(frame):
    picture = av.VideoFrame.from_ndarray(frame, format="rgb24")
    return picture.to_ndarray(width=512, height=512, interpolation="AREA", threads=1)


@pytest.mark.parametrize("shape", ["round", "rectangular"])
@pytest.mark.parametrize(("border", "noise"), [(0, 0), (0, 6), (16, 3), (40, 0), (40, 6)])
def test_the_first_frame_is_cropped_to_the_picture(shape, border, noise):
    random = np.random.default_rng(border + noise)
    for seed in range(4):
        box = random.integers((125, 0, 420, 400), (200, 90, 513, 513))
        frame = draw(box, shape, border, noise, text=True, seed=seed)
        assert near(boxes([frame]), box, 4), box


@pytest.mark.parametrize("panel", [np.s_[:, :160], np.s_[150:400, 10:160], np.s_[:24]])
def test_a_large_panel_beside_the_picture_is_left_out(panel):
    frame = draw(ROUND)
    unlit = BLACK.copy()
    frame[panel] = unlit[panel] = 200
    assert near(boxes([frame, unlit, unlit, unlit, frame], sample_rate=0.1), ROUND)
    assert near(boxes([unlit] * 5 + [frame] * 5, sample_rate=0.1)[-1], ROUND)


def test_a_round_picture_may_be_cut_off_at_top_and_bottom():
    box = (130, -90, 490, 602)
    assert near(boxes([draw(box, text=True)]), box)


@pytest.mark.parametrize("crop", [True, False])
def test_a_picture_that_fills_the_frame_is_halved(crop):
    frame = np.random.default_rng(0).integers(30, 256, BLACK.shape, np.uint8)
    frame[40:200, 300:480] = 0
    expected = (frame.reshape(256, 2, 256, 2, 3).sum((1, 3)) + 2) // 4
    assert np.array_equal(Cropper(crop).follow()(frame), expected)


def test_nothing_is_cropped_unless_asked():
    assert near(boxes([draw(ROUND)], crop=False), WHOLE, 0)


def test_the_crop_is_resized_bilinearly():
    frame = draw((100, 50, 431, 250), "rectangular")
    frame[50:250:3, 100:431:2] = 255
    crop = torch.tensor(frame[50:250, 100:431]).permute(2, 0, 1)[None].float()
    expected = torch.nn.functional.interpolate(crop, 256, mode="bilinear")[0].permute(1, 2, 0)
    assert np.abs(Cropper().follow()(frame) - expected.numpy()).max() < 1.5


def test_a_dark_start_waits_for_the_picture():
    only_text = dim(draw(ROUND, text=True), ROUND[0] > COLUMNS)
    found = boxes([BLACK, only_text, only_text, draw(ROUND, text=True)])
    assert near(found[:3], WHOLE, 0)
    assert near(found[3], ROUND)


def test_a_half_lit_start_widens_at_once():
    frame = draw(ROUND)
    assert near(boxes([dim(frame, (COLUMNS - 260) / 100), frame])[1], ROUND)


def test_changing_text_and_noise_leave_the_crop_still():
    found = boxes(draw(ROUND, noise=5, text=True, seed=seed) for seed in range(15))
    assert near(found, ROUND)
    assert near(found[3:], found[3], 0)


@pytest.mark.parametrize(
    ("spoil", "seconds"),
    [
        pytest.param(lambda frame: BLACK, 300, id="black"),
        pytest.param(lambda frame: frame // 16, 300, id="dim"),
        pytest.param(lambda frame: dim(frame, 2 - 3 * radius(ROUND)), 300, id="lit centre"),
        pytest.param(lambda frame: frame // 3 + 30, 300, id="smoke"),
        pytest.param(lambda frame: dim(frame, radius(ROUND) < 0.5), 100, id="trocar"),
        pytest.param(lambda frame: dim(frame, COLUMNS > 280), 100, id="shadow"),
        pytest.param(lambda frame: BLACK + 255, 4, id="flash"),
    ],
)
def test_poor_scenes_do_not_move_the_crop(spoil, seconds):
    frame = draw(ROUND, text=True)
    found = boxes([frame] * 20 + [spoil(frame)] * (seconds // 4) + [frame], sample_rate=0.25)
    assert near(found, found[0], 0)
    assert near(found, ROUND)


@pytest.mark.parametrize("rate", [0.1, 1, 5])
def test_a_zoom_is_followed_in_seconds_at_any_rate(rate):
    large, small = draw(ROUND), draw(SMALLER)
    ten = round(10 * rate)
    found = boxes([large] * 2 * ten + [small] * 5 * ten + [large] * 2 * ten, sample_rate=rate)
    assert near(found[: 5 * ten], ROUND)
    assert near(found[5 * ten : 7 * ten + 1], SMALLER)
    assert near(found[8 * ten :], ROUND)


def test_a_picture_that_moves_is_followed():
    moved = (60, 30, 330, 490)
    found = boxes([draw(ROUND)] * 40 + [draw(moved)] * 20, sample_rate=0.5)
    assert near(found[-4:], moved)


def test_a_brief_menu_is_soon_forgotten():
    frame = draw(ROUND)
    found = boxes([frame] * 10 + [draw(WHOLE, "rectangular")] * 5 + [frame] * 10)
    assert near(found[14], WHOLE)
    assert near(found[-1], ROUND)


def test_followers_and_frames_are_independent():
    view = Cropper()
    frames = [draw(box) for box in (ROUND, SMALLER, WHOLE)]
    first, second = view.follow(), view.follow()
    picture = first(frames[0])
    first(frames[2])
    assert np.array_equal(second(frames[0]), picture)

    Cropper(blank=[(0, 0, 1, 1)]).follow()(frames[1])
    assert np.array_equal(frames[1], draw(SMALLER))


@pytest.mark.parametrize("size", [(120, 160), (250, 250), (480, 854), (1080, 1920)])
@pytest.mark.parametrize("crop", [True, False])
def test_nothing_of_a_blanked_area_gets_through(size, crop):
    height, width = size
    plain = np.full((height, width, 3), 120, np.uint8)
    named = plain.copy()
    top, bottom, left, right = height // 7, height // 3, width // 9, width // 2
    named[top:bottom, left:right] = (255, 0, 255)
    view = Cropper(crop, [(left / width, top / height, right / width, bottom / height)])
    picture = view.follow()(shrink(named))
    assert np.array_equal(picture, view.follow()(shrink(plain)))
    assert not picture[40:80, 32:124].any()
    assert picture[92:].all()


@pytest.mark.parametrize("area", [(0, 0.15, 1, 0.25), (0, 0.45, 1, 0.55), (0.4, 0, 0.45, 1)])
def test_a_blanked_strip_does_not_cut_the_picture(area):
    assert near(boxes([draw(ROUND, "rectangular")], blank=[area]), ROUND)


def test_a_blanked_area_in_a_grey_border_is_border():
    found = boxes([draw(ROUND, border=40)], blank=[(0, 0, 0.32, 1)])
    assert near(found, ROUND)


@pytest.mark.parametrize(
    "blank",
    [
        (0, 0, 0.5, 0.5),
        [(0, 0, 0.5)],
        [(0, 0, 200, 40)],
        [(0.5, 0, 0.5, 1)],
        [(0, -0.1, 1, 1)],
        [(0, 0, float("nan"), 1)],
        ["0011"],
        "0,0,1,1",
        None,
    ],
)
def test_a_bad_area_is_refused_with_the_form(blank):
    with pytest.raises(InputError, match=r"\(left, top, right, bottom\) as shares"):
        Cropper(blank=blank)


def test_bad_rates_and_frames_are_refused():
    with pytest.raises(InputError, match="sample rate"):
        Cropper(sample_rate=0)
    with pytest.raises(InputError, match=r"\(512, 512, 3\)"):
        Cropper().follow()(BLACK[:256])


@pytest.mark.parametrize("crop", [True, False])
def test_onnx_runtime_gives_the_same_bits(crop):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    view = FieldOfView(crop, blank=[(0.5, 0.1, 0.7, 0.2)], sample_rate=0.2).eval()
    state = torch.zeros(view.state_size)
    program = torch.onnx.export(
        view, (torch.tensor(BLACK), state), input_names=["frame", "state"], dynamo=True
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    scenes = [ROUND] * 3 + [SMALLER] * 9 + [WHOLE] * 3
    frames = [draw(box, border=20, noise=4, seed=seed) for seed, box in enumerate(scenes)]
    exported_state, crops, follower = state.numpy(), set(), view.cropper.follow()
    for frame in [BLACK, *frames]:
        picture, state = view(torch.tensor(frame), state)
        exported, exported_state = session.run(None, {"frame": frame, "state": exported_state})
        assert np.array_equal(exported, picture) and np.array_equal(exported, follower(frame))
        assert np.array_equal(exported_state, state)
        assert np.array_equal(exported_state, follower._state)
        crops.add(tuple(exported_state[:4]))
    assert len(crops) >= 3 if crop else len(crops) == 1


def test_a_real_operation_in_a_recorders_frame_looks_like_the_original(real_data, tmp_path):
    paths = sorted((real_data / "operations/video05").glob("*.jpg"), key=lambda p: int(p.stem))
    originals = [Image.open(path).convert("RGB") for path in paths[::12]]
    video = tmp_path / "framed.mp4"
    with av.open(video, "w") as container:
        stream = container.add_stream("libx264", 1, {"preset": "veryfast"}, width=640, height=360)
        for number, original in enumerate(originals):
            canvas = Image.new("RGB", (640, 360))
            canvas.paste(original.resize((400, 330)), (200, 20))
            font = ImageFont.load_default(30)
            ImageDraw.Draw(canvas).text((194, 160), f"Time {number}", "white", font, "ra")
            container.mux(stream.encode(av.VideoFrame.from_image(canvas)))
        container.mux(stream.encode())

    view = Cropper(sample_rate=0.25)
    plain, framed = view.follow(), view.follow()
    with av.open(video) as container:
        for original, frame in zip(originals, container.decode(video=0), strict=True):
            expected = plain(shrink(np.array(original))).astype(int)
            picture = framed(shrink(frame.to_ndarray(format="rgb24")))
            assert plain.box == pytest.approx((0, 0, 1, 1), abs=0.005)
            assert framed.box == pytest.approx(
                (200 / 640, 20 / 360, 600 / 640, 350 / 360), abs=0.01
            )
            assert np.abs(picture - expected).mean() < 7
