"""The number drawn in the picture on the page is that of the frame at the playhead."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.review.conftest import go_to, init, open_case, press, serving
from tests.video.clips import CASES, bars_in, draw, number_in, write_clip

CLIPS = {"avi": "mpeg4", "mpg": "mpeg2", "ts": "h264", "mkv": "hevc-open"}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    videos = tmp_path_factory.mktemp("kinds") / "videos"
    for suffix, codec in CLIPS.items():
        write_clip(videos / f"{suffix}.{suffix}", 625, codec=codec)
    write_clip(videos / "late.ts", range(15_000, 15_625))
    write_clip(videos / "parts_part1.mp4", 113)
    write_clip(videos / "parts_part2.avi", 512, codec="mpeg4", first_number=113)
    (videos / "frames1").mkdir()
    for second in range(25):
        Image.fromarray(draw(25 * second)).save(videos / "frames1" / f"{second:04d}.png")
    for name in ("starts_at_600", "sound_starts_first"):
        shutil.copy(CASES / f"{name}.mp4", videos)
    blank = ["--blank", "0", "0.5", "0.5", "1"]
    with serving(init(videos.parent, "--phases", "a", "b", *blank)) as address:
        yield address


def on_the_page(page, second):
    page.wait_for_selector(f"#screen[data-time='{second}'] #picture:not(.stale)")
    page.evaluate("document.querySelector('#picture').style.objectFit = 'fill'")
    page.evaluate("document.querySelector('#caption').hidden = true")
    shot = page.screenshot(clip=page.locator("#picture").bounding_box(), type="jpeg")
    return np.asarray(Image.open(io.BytesIO(shot)))


@pytest.mark.parametrize("name", [*CLIPS, "late", "parts", "frames1"])
def test_each_kind_of_recording(page, address, name):
    open_case(page, address, name)
    for keys, second in [("End", 24), ("Shift+ArrowLeft Shift+ArrowLeft", 4), ("ArrowRight", 5)]:
        press(page, keys)
        picture = on_the_page(page, second)
        assert number_in(picture) == 25 * second
    height, width = picture.shape[:2]
    bottom = picture[int(0.6 * height) : -10]
    assert bottom[:, 10 : int(0.4 * width)].max() < 16 < bottom[:, width // 2 :].mean()


@pytest.mark.parametrize("name", ["starts_at_600", "sound_starts_first"])
def test_a_picture_that_starts_late(page, address, name):
    open_case(page, address, name)
    page.wait_for_selector("#screen[data-time='0']")
    assert page.is_visible("#absent") == (name == "sound_starts_first")
    go_to(page, 5)
    assert bars_in(on_the_page(page, 5)) == 125
