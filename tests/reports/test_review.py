import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmreswvl.inference.timeline import Timeline
from mmreswvl.reports import write_timeline
from mmreswvl.video import Recording
from tests.video.clips import CASES, bars_in, write_clip

PHASES = ("=cut", "</script><b>a & b</b>\n\n-->", "close")
ROWS = [[0.9, 0.1, 0], [0.2, 0.5, 0.3], [0, 0.8, 0.2], [0, 0, 1]]
TIMELINE = Timeline(np.repeat(np.float32(ROWS), [3, 2, 2, 3], axis=0), PHASES)


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def open_review(page, folder, parts, mode="online"):
    page.goto(write_timeline(folder / "out", Recording("case", parts), TIMELINE, mode).as_uri())


def wait_for_video(page, name, time_s):
    page.wait_for_function(
        """([name, time]) => {
            const video = document.querySelector("video");
            return decodeURIComponent(video.currentSrc).endsWith(name) && video.readyState > 1
                && !video.seeking && Math.abs(video.currentTime - time) < 0.01;
        }""",
        arg=[name, time_s],
    )


def test_tables_and_subtitles(tmp_path):
    write_timeline(tmp_path, Recording("+case", (tmp_path,)), TIMELINE, "offline")
    seconds = read(tmp_path / "seconds.csv")
    assert seconds[:2] == [
        ["time_s", "phase", "'=cut", *PHASES[1:]],
        ["0", "'=cut", "0.9", "0.1", "0.0"],
    ]
    assert len(seconds) == 11
    assert read(tmp_path / "segments.csv") == [
        ["video", "phase", "start_s", "end_s"],
        ["'+case", "'=cut", "0", "3"],
        ["'+case", PHASES[1], "3", "7"],
        ["'+case", "close", "7", "10"],
    ]
    assert read(tmp_path / "durations.csv")[2] == ["'+case", PHASES[1], "4", "offline"]
    assert (tmp_path / "phases.vtt").read_text().split("\n\n") == [
        "WEBVTT",
        "NOTE offline",
        "00:00:00.000 --> 00:00:03.000\n=cut",
        "00:00:03.000 --> 00:00:07.000\n&lt;/script&gt;&lt;b&gt;a &amp; b&lt;/b&gt; --&gt;",
        "00:00:07.000 --> 00:00:10.000\nclose\n",
    ]


def test_clicks_move_the_video_across_its_parts(tmp_path, page):
    first, second = tmp_path / "a #1 ü%.mp4", tmp_path / "b.mp4"
    write_clip(first, 23, rate=5)
    write_clip(second, 27, rate=5)
    open_review(page, tmp_path, (first, second), "offline")
    wait_for_video(page, first.name, 0)
    assert page.inner_text("#mode") == "Offline"
    assert page.locator("b, img").count() == 0

    page.click("#segments button >> text=close")
    wait_for_video(page, second.name, 7 - 4.6)
    assert (page.inner_text("#time"), page.inner_text("#phase")) == ("00:00:07", "close")

    page.click("#next-doubt")
    wait_for_video(page, first.name, 3)
    assert page.inner_text("#certainty") == "50 %, doubtful"
    assert page.get_attribute("#track .doubtful", "style") == "left: 30%; right: 50%;"

    page.click(
        "#track", position={"x": 0.45 * page.locator("#track").bounding_box()["width"], "y": 9}
    )
    wait_for_video(page, first.name, 4)
    page.evaluate("Object.assign(document.querySelector('video'), {playbackRate: 4}).play()")
    page.wait_for_selector("#phase:text('close')")


def test_a_moved_video_can_be_chosen_and_a_wrong_one_is_noticed(tmp_path, page):
    video = write_clip(tmp_path / "a.mp4", 10, rate=1)
    report = write_timeline(tmp_path / "far/away", Recording("a", (video,)), TIMELINE, "online")
    assert tmp_path.name not in report.read_text()
    page.goto(report.rename(tmp_path / "report.html").as_uri())
    assert "has moved" in page.wait_for_selector("#problem").inner_text()
    page.click("#segments button >> text=close")

    page.set_input_files("#picker", write_clip(tmp_path / "other.mp4", 20, rate=1))
    page.wait_for_selector("#problem:text('lasts 00:00:20, but the a.mp4 that was judged')")
    page.set_input_files("#picker", video)
    wait_for_video(page, "", 7)
    assert page.is_hidden("#problem")


def test_a_link_never_spells_out_the_absolute_path(tmp_path):
    video = (CASES / "starts_at_600.mp4").resolve()
    page = write_timeline(tmp_path, Recording("a", (video,)), TIMELINE, "online").read_text()
    assert video.name in page and video.parent.as_posix() not in page


def test_a_phase_leads_to_its_main_block_and_the_timeline_zooms(tmp_path, page):
    timeline = Timeline(np.eye(2)[np.repeat([0, 1, 0, 1], [100, 2, 498, 3000])], ("a", "b"))
    page.goto(write_timeline(tmp_path, Recording("a", (tmp_path,)), timeline, "online").as_uri())
    page.click("#durations button >> text=b")
    assert page.inner_text("#time") == "00:10:00"
    for _ in range(6):
        page.click("#zoom-in")
    assert {"00:10:00", "00:10:10"} <= set(page.locator(".ticks span").all_inner_texts())


@pytest.mark.parametrize(("name", "cause"), [("a.mpg", "cannot play a.mpg"), ("", "of frames")])
def test_without_a_player_the_page_says_why_and_still_works(tmp_path, page, name, cause):
    if name:
        write_clip(tmp_path / name, 25, codec="mpeg2")
    open_review(page, tmp_path, (tmp_path / name,))
    assert cause in page.wait_for_selector("#problem").inner_text()
    assert page.is_hidden("video")
    page.click("#durations button >> text=close")
    assert page.inner_text("#time") == "00:00:07"


def test_every_output_follows_the_rate_and_shows_the_flags(tmp_path, page):
    steps = np.arange(10)
    missing = (steps == 3) | (steps == 4)
    probabilities = np.where(missing[:, None], np.nan, TIMELINE.probabilities)
    timeline = Timeline(probabilities, ("a", "b", "c"), 4, missing, unfamiliar=steps > 7)
    recording = Recording("case", (write_clip(tmp_path / "a.mp4", 25, rate=10),))
    page.goto(write_timeline(tmp_path, recording, timeline, "online").as_uri())
    assert read(tmp_path / "seconds.csv")[3:5] == [
        ["0.5", "a", "0.9", "0.1", "0.0"],
        ["0.75", "", "", "", ""],
    ]
    assert read(tmp_path / "segments.csv")[2] == ["case", "b", "1.25", "1.75"]
    assert read(tmp_path / "durations.csv")[2] == ["case", "b", "0.5", "online"]
    assert read(tmp_path / "flags.csv") == [
        ["video", "flag", "start_s", "end_s"],
        ["case", "missing", "0.75", "1.25"],
        ["case", "unfamiliar", "2.0", "2.5"],
    ]
    assert "00:00:01.250 --> 00:00:01.750\nb" in (tmp_path / "phases.vtt").read_text()

    assert "missing 00:00:00.75 00:00:01.25" in " ".join(page.inner_text("#flags").split())
    assert page.is_disabled("#next-doubt")
    page.click("#flags button >> text=missing")
    wait_for_video(page, "a.mp4", 0.75)
    assert page.inner_text("#phase") == "No picture"
    page.click("#flags button >> text=unfamiliar")
    wait_for_video(page, "a.mp4", 2)
    assert (page.inner_text("#phase"), page.inner_text("#certainty")) == ("c", "100 %, unfamiliar")


@pytest.mark.parametrize(("name", "clock_s"), [("sound_starts_first", 0), ("starts_at_600", 600)])
def test_the_browser_shows_the_frame_that_was_judged(tmp_path, page, name, clock_s):
    recording = Recording(name, (Path(shutil.copy(CASES / f"{name}.mp4", tmp_path)),))
    timeline = Timeline(np.eye(2)[[0] * 5 + [1] * 3], ("a", "b"))
    page.goto(write_timeline(tmp_path, recording, timeline, "online").as_uri())
    page.click("#segments button >> text=b")
    wait_for_video(page, f"{name}.mp4", clock_s + 5)
    page.add_style_tag(content="video { object-fit: fill }")
    picture = Image.open(io.BytesIO(page.locator("video").screenshot())).convert("RGB")
    assert bars_in(np.asarray(picture)) == bars_in(list(recording.steps())[5]) == 125
    assert (page.inner_text("#time"), page.inner_text("#phase")) == ("00:00:05", "b")
    assert page.is_hidden("#problem")
