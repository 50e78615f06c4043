"""From unlabelled recordings to a second model, through the command and a browser."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

from mmreswvl.annotations import EXCLUDED, UNLABELLED
from mmreswvl.cli import main
from mmreswvl.datasets import SurgicalPhaseDataset
from tests.engine.test_few_cases import QUICK
from tests.review.conftest import approve, blocks, go_to, init, open_case, press, serving
from tests.video.clips import write_clip

PHASES = ["open", "cut", "close"]
SLOWLY = {"timeout": 180_000}


@contextmanager
def reviewing(study):
    """The address of `mmreswvl review`, which is killed afterwards."""
    command = [sys.executable, "-m", "mmreswvl", "review", str(study)]
    opener = {**os.environ, "BROWSER": "true"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=opener) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def train(study, monkeypatch):
    """Train, and return the labels that the datasets served, by case."""
    served, load = {}, SurgicalPhaseDataset.load_data_list

    def spy(dataset):
        items = load(dataset)
        if dataset.unit == "video":
            served.update({item["video_id"]: item["label"].tolist() for item in items})
        return items

    with monkeypatch.context() as patch:
        patch.setattr(SurgicalPhaseDataset, "load_data_list", spy)
        options = [*QUICK, "train_cfg.max_epochs=2", "stage1.train_cfg.max_epochs=1"]
        assert main(["train", str(study / "config.py"), "--cfg-options", *options]) == 0
    return served


def steps_of(segments):
    numbers = {phase: number for number, phase in enumerate(PHASES)}
    return [numbers[label] for label, start, end in segments for _ in range(int(end - start))]


def test_the_whole_loop(page, tmp_path, monkeypatch):
    for name in "abcde":
        write_clip(tmp_path / "videos" / f"{name}.mp4", 20, rate=1, first_number=ord(name))
    study = init(tmp_path, "--phases", *PHASES)
    with serving(study) as address:
        for name, starts in {"a": (0, 5, 12), "b": (2, 8, 15)}.items():
            open_case(page, address, name)
            for key, second in zip("123", starts, strict=True):
                go_to(page, second)
                press(page, key)
            approve(page)
    labels = {"a": [0] * 5 + [1] * 7 + [2] * 8, "b": [UNLABELLED] * 2 + [0] * 6 + [1] * 7 + [2] * 5}
    assert train(study, monkeypatch) == labels
    first_model = (study / "run" / "model.pth").read_bytes()

    with reviewing(study) as address:
        page.goto((study / "review" / "open.html").as_uri())  # what the browser is given
        page.wait_for_url(address)
        open_case(page, address, "c")
        expect(page.locator("#origin")).to_contain_text("from the whole recording", **SLOWLY)
        expect(page.locator(".block").first).to_be_visible()
        suggested = steps_of(blocks(page))
        other = (suggested[0] + 1) % 3
        press(page, f"Home ArrowRight s Home Shift+Digit{other + 1} End o")
        approve(page)
        labels["c"] = [other, *suggested[1:19], EXCLUDED]

        expect(page.locator(".chip.predicted")).to_have_count(2, **SLOWLY)
        doubts = [int(text.split()[0]) for text in page.locator(".remark").all_inner_texts()[:2]]
        assert doubts == sorted(doubts, reverse=True)
        open_case(page, address, "d")
        press(page, "End o")
        expect(page.locator("#saving")).to_have_text("Saved")
        draft = blocks(page)
    expect(page.locator("#alarm")).to_contain_text("does not answer")

    assert train(study, monkeypatch) == labels  # neither the draft of d nor the prediction of e
    assert [path.read_bytes() for path in study.glob("run/previous/*/model.pth")] == [first_model]
    accuracy = json.loads((study / "run" / "scores.json").read_text())["accuracy"]["mean"]
    with serving(study) as address:
        page.goto(address)
        expect(page.locator("#cases")).to_contain_text("earlier model")
        first, second = (page.locator("#rounds tbody tr").nth(number) for number in (0, 1))
        expect(second).to_contain_text(f"3 cases{accuracy:.1f} %")
        expect(second).to_contain_text("of 1 began as predictions")
        expect(first).not_to_contain_text("began as predictions")
        expect(page.locator("#cases")).not_to_contain_text("earlier model", **SLOWLY)
        (tmp_path / "videos" / "e.mp4").write_text("another file")
        expect(page.locator(".chip.predicted")).to_have_count(0)
        open_case(page, address, "d")
        assert blocks(page) == draft
        assert page.inner_text("#origin").startswith("Began as the model's suggestion")
