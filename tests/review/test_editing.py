import csv
import random
import shutil
from itertools import pairwise

from playwright.sync_api import expect

from mmreswvl.annotations.approved import read_approvals
from mmreswvl.onboarding.study import Study
from tests.review.conftest import PHASES, approve, blocks, go_to, init, open_case, press, serving
from tests.video.clips import write_clip

OPEN, CUT, CLOSE = PHASES
OUT = "out of body"
THIRDS = [(OPEN, 0, 20), (CUT, 20, 40), (CLOSE, 40, 60)]


def label_in_thirds(page):
    press(page, "Home 1 Shift+ArrowRight Shift+ArrowRight 2 Shift+ArrowRight Shift+ArrowRight 3")
    expect(page.locator("#saving")).to_have_text("Saved")


def test_every_edit_by_keyboard(page, address):
    open_case(page, address, "<i>two")
    label_in_thirds(page)
    assert blocks(page) == THIRDS
    assert page.locator("b, i").count() == 0
    edits = [
        (17, "2", [(OPEN, 0, 17), (CUT, 17, 40), THIRDS[2]]),
        (23, "2", [(OPEN, 0, 23), (CUT, 23, 40), THIRDS[2]]),
        (33, "b", [THIRDS[0], (CUT, 20, 33), (CLOSE, 33, 60)]),
        (21, ", , .", [(OPEN, 0, 19), (CUT, 19, 40), THIRDS[2]]),
        (30, "s", [THIRDS[0], (CUT, 20, 30), (CUT, 30, 40), THIRDS[2]]),
        (30, "m", [(OPEN, 0, 40), THIRDS[2]]),
        (30, "Shift+M", [THIRDS[0], (CLOSE, 20, 60)]),
        (10, "Shift+Digit3", [(CLOSE, 0, 20), *THIRDS[1:]]),
        (30, "Delete", [THIRDS[0], THIRDS[2]]),
        (50, "o ArrowRight 3", [*THIRDS[:2], (CLOSE, 40, 50), (OUT, 50, 51), (CLOSE, 51, 60)]),
        (10, "9", THIRDS),
    ]
    for second, keys, expected in edits:
        go_to(page, second)
        press(page, keys)
        assert blocks(page) == expected, keys
        while blocks(page) != THIRDS:
            assert page.is_enabled("#undo")
            press(page, "Control+z")
    press(page, "Control+Shift+Z")
    assert blocks(page)[-1] == (OUT, 50, 60)
    press(page, "Home ArrowDown ArrowDown ArrowUp")
    assert page.inner_text("#time") == "00:00:20"


def test_any_edits_stay_in_order_are_saved_and_can_be_undone(page, address):
    open_case(page, address, "one")
    keys = "1 2 3 o s m Shift+M b , . Delete Shift+Digit2 ArrowUp ArrowLeft End Home"
    keys += " Shift+ArrowRight Shift+ArrowLeft ArrowRight" * 3
    press(page, " ".join(random.Random(0).choices(keys.split(), k=60)))
    edited = blocks(page)
    times = [0, *(time for _, *both in edited for time in both), 60]
    assert len(edited) > 1 and all(a <= b for a, b in pairwise(times))
    press(page, "z " * 30)
    assert (blocks(page), page.inner_text("#state")) == ([], "No labels")
    press(page, "Shift+Z " * 30)
    expect(page.locator("#saving")).to_have_text("Saved")
    page.reload()
    page.wait_for_selector(".block")
    assert blocks(page) == edited


def test_boundaries_lie_on_the_steps_of_a_higher_rate(page, tmp_path):
    write_clip(tmp_path / "videos" / "a.mp4", 40, rate=12)
    with serving(study := init(tmp_path, "--phases", "x", "y", "--sample-rate", "3")) as address:
        open_case(page, address, "a")
        press(page, "1 ArrowRight 2 . Home ArrowDown")
        assert page.inner_text("#time") == "00:00:00.67"
        approve(page)
    assert Study(study).scan().data.load("a", 3).labels.tolist() == [0] * 2 + [1] * 8


def test_editing_by_mouse_and_playing(page, address):
    open_case(page, address, "one")
    ribbon = page.locator(".blocks").bounding_box()

    def place(second):
        return ribbon["x"] + ribbon["width"] * second / 60, ribbon["y"] + 10

    for second, phase in [(0, OPEN), (20, CUT), (40, CLOSE)]:
        page.mouse.click(*place(second + 0.5))
        page.get_by_label(f"{phase} starts here").click()
    page.mouse.click(*place(20.1))
    assert blocks(page) == THIRDS
    page.mouse.move(*place(40))
    page.mouse.down()
    page.mouse.move(*place(30), steps=3)
    page.wait_for_selector("#screen[data-time='30']")
    page.mouse.up()
    page.mouse.click(*place(5.5))
    page.select_option("#relabel", label=CLOSE)
    assert blocks(page) == [(CLOSE, 0, 20), (CUT, 20, 30), (CLOSE, 30, 60)]
    page.click(".phase .name >> text=close")
    assert page.inner_text("#time") == "00:00:30"

    page.select_option("#speed", "32")
    page.click("#play")
    expect(page.locator("#time")).to_have_text("00:00:59")
    expect(page.locator("#play")).to_have_text("Play")


def test_two_tabs_cannot_overwrite_each_other(tabs, page, address):
    other = tabs.new_page()
    other.route("**/status", lambda route: None)  # it hears no news, like a tab that sleeps
    open_case(other, address, "one")
    open_case(page, address, "one")
    label_in_thirds(page)
    press(other, "3")
    expect(other.locator("#alarm")).to_contain_text("NOT saved. This case was changed in another")
    other.click("#reload")
    expect(other.locator(".block")).to_have_count(3)
    assert blocks(other) == THIRDS
    press(other, "Shift+M")
    expect(page.locator("#alarm")).to_contain_text("changed in another tab")


def test_a_failed_save_is_plain_and_is_tried_again(page, address, study):
    open_case(page, address, "one")
    (obstacle := study / "review" / "drafts" / ".lock").mkdir(parents=True)
    press(page, "1")
    expect(page.locator("#alarm")).to_contain_text("NOT saved")
    press(page, "Escape 2")
    obstacle.rmdir()
    expect(page.locator("#saving")).to_have_text("Saved")
    assert page.is_hidden("#alarm")
    page.reload()
    page.wait_for_selector(".block")
    assert blocks(page) == [(OPEN, 0, 60)]


def test_an_approval_holds_until_it_is_replaced_or_withdrawn(page, address, study):
    open_case(page, address, "one")
    label_in_thirds(page)
    press(page, "Home ArrowRight s")
    assert not read_approvals(study / "approved")
    approve(page, "<b>Dr Ü</b>")
    expect(page.locator(".case", has_text="one")).to_contain_text("Approved00:01:00<b>Dr Ü</b>, ")
    with (study / "approved" / "one.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(row["phase"], int(row["start_s"]), int(row["end_s"])) for row in rows] == THIRDS
    assert (rows[0]["approved_by"], rows[0]["began_as"]) == ("<b>Dr Ü</b>", "nothing")

    open_case(page, address, "one")
    press(page, "Shift+M")
    expect(page.locator("#saving")).to_have_text("Saved")
    assert read_approvals(study / "approved")["one"].segments == THIRDS
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#withdraw")
    expect(page.locator("#origin")).to_have_text("Not yet approved.")
    assert not read_approvals(study / "approved")
    assert blocks(page) == [(CUT, 0, 40), THIRDS[2]]


def test_new_recordings_appear_and_a_bad_one_stops_no_other(page, address, study):
    page.goto(address)
    videos = study.parent / "videos"
    (videos / "broken.mp4").write_text("no video")
    shutil.copy(videos / "one.mp4", videos / "three.mp4")
    slowly = {"timeout": 40_000}
    expect(page.locator(".case", has_text="three")).to_contain_text("00:01:00", **slowly)
    expect(page.locator(".case", has_text="broken")).to_contain_text("cannot be read", **slowly)


def test_the_users_table_is_only_read_and_what_it_excludes_is_not_shown(page, tmp_path):
    rows = ["video,phase,start_s,end_s"]
    for name in "ab":
        write_clip(tmp_path / "videos" / f"{name}.mp4", 30, rate=1)
        rows += [f"{name},open,0,10", f"{name},out of body,10,15", f"{name},close,15,30"]
    (table := tmp_path / "table.csv").write_text(text := "\n".join(rows))
    with serving(study := init(tmp_path, str(table))) as address:
        open_case(page, address, "a")
        go_to(page, 12)
        press(page, "Shift+Digit1")
        expect(page.locator("#absent")).to_contain_text("excludes")
        assert page.is_hidden("#picture")
        go_to(page, 25)
        press(page, "o ArrowRight")
        page.wait_for_selector("#screen[data-time='26'] #picture")
        approve(page)
    approval = read_approvals(study / "approved")["a"]
    assert approval.segments == [("open", 0, 15), ("close", 15, 25), (OUT, 25, 30)]
    assert (approval.began_as, table.read_text()) == ("labels", text)
