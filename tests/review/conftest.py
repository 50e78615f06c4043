import threading
from contextlib import contextmanager

import pytest
from waitress import wasyncore

from mmreswvl.cli import main
from mmreswvl.onboarding.study import Study
from mmreswvl.review.desk import Desk
from mmreswvl.review.predicting import ModelOptions
from mmreswvl.review.server import make_server
from tests.reports.conftest import browser as browser
from tests.video.clips import write_clip

PHASES = ["open", "<b>cut</b> & 'tie'", "close"]


@pytest.fixture
def tabs(browser):
    """They fail their test on a script's error, or a request for anything but the app."""
    context = browser.new_context(viewport={"width": 1366, "height": 660})
    faults, allowed = [], ("http://127.0.0.1:", "blob:", "data:", "file:")
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda it: it.url.startswith(allowed) or faults.append(it.url))
    yield context
    context.close()
    assert not faults


@pytest.fixture
def page(tabs):
    return tabs.new_page()


def init(folder, *arguments):
    """A study of the recordings in `folder`/videos."""
    assert main(["init", str(folder / "videos"), *arguments, "--out", str(folder / "study")]) == 0
    return folder / "study"


@contextmanager
def serving(study):
    """The app's address."""
    desk = Desk(Study(study), ModelOptions())
    server, address = make_server(desk, 0)
    desk.watcher.start()
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield address
    finally:
        desk.watcher.close()
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
        thread.join()


@pytest.fixture
def study(tmp_path):
    """Two unlabelled recordings of a minute."""
    for name in ("one", "<i>two"):
        write_clip(tmp_path / "videos" / f"{name}.mp4", 60, rate=1)
    return init(tmp_path, "--phases", *PHASES)


@pytest.fixture
def address(study):
    with serving(study) as address:
        yield address


def open_case(page, address, name):
    page.goto(address)
    page.locator(".case").filter(has=page.get_by_text(name, exact=True)).click()
    page.wait_for_selector("#timeline .ticks span")


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def go_to(page, second):
    press(page, "Home" + " Shift+ArrowRight" * (second // 10) + " ArrowRight" * (second % 10))


def blocks(page):
    """The timeline's (label, start, end)."""
    found = []
    for title in page.eval_on_selector_all(".block", "all => all.map(block => block.title)"):
        label, times = title.rsplit(": ", 1)
        clocks = [time.split(":") for time in times.split(" to ")]
        found.append((label, *(3600 * int(h) + 60 * int(m) + float(s) for h, m, s in clocks)))
    return found


def approve(page, by="A. Surgeon"):
    press(page, "a")
    page.fill("#approver", by)
    press(page, "Enter")
    page.wait_for_selector("#overview")
