"""The score page in a browser, against the files that `evaluate` writes beside it."""

import csv
import json
import re

import numpy as np
import pytest
from scipy import stats

from mmreswvl.cli import main
from mmreswvl.evaluation import score
from mmreswvl.reports import write_predictions, write_report
from tests.evaluation.sequences import runs

PHASES = ["Open", "Cut", "Sew", "Never seen"]
METHODS = ["ours", "theirs"]
RATE = 2
SHOWN_ROWS = """table => [...table.rows].filter(row => row.checkVisibility()).map(
    row => [...row.cells].filter(cell => cell.checkVisibility()).map(cell => cell.innerText))"""


@pytest.fixture(scope="module", autouse=True)
def without_pictures():
    with pytest.MonkeyPatch.context() as patch:
        for drawing in ("draw_ribbons", "draw_confusions"):
            patch.setattr(f"mmreswvl.reports.report.{drawing}", lambda *_: None)
        yield


@pytest.fixture(scope="module")
def sides():
    rng = np.random.default_rng(0)
    labels = {f"case{n}": np.arange(3).repeat(rng.integers(10, 150, 3)) for n in range(1, 13)}
    found = {"labels": labels}
    for method in METHODS:
        found[method] = {video: steps.copy() for video, steps in labels.items()}
        for steps in found[method].values():
            for start in rng.integers(len(steps), size=8):
                steps[start : start + rng.integers(1, 30)] = rng.integers(4)
    return found


@pytest.fixture(scope="module")
def out(tmp_path_factory, sides):
    folder = tmp_path_factory.mktemp("scored")
    for side, videos in sides.items():
        write_predictions(folder / side, videos, PHASES, RATE)
    options = ["--sample-rate", str(RATE), "--out", str(folder / "out"), "--phases", *PHASES]
    assert main(["evaluate", *(str(folder / side) for side in sides), *options]) == 0
    return folder / "out"


@pytest.fixture(scope="module")
def scores(out):
    return json.loads((out / "scores.json").read_text())["methods"]


@pytest.fixture(scope="module")
def laptop(browser):
    tab = browser.new_page(viewport={"width": 1366, "height": 768}, has_touch=True)
    yield tab
    tab.close()


@pytest.fixture
def tab(laptop, out):
    laptop.goto((out / "report.html").as_uri())
    return laptop


def table(tab, selector):
    """What the reader sees, by each row's first cell and each column's heading."""
    header, *rows = tab.locator(selector).first.evaluate(SHOWN_ROWS)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def figure(cell):
    return None if cell == "n/a" else float(cell.split()[0])


def seconds(clock):
    minutes, rest = clock.split(":")
    return 60 * int(minutes) + float(rest)


def test_the_first_screen_says_how_good_the_first_method_is(tab, scores):
    first = scores["ours"]
    assert tab.inner_text("h1").split()[1] == f"{first['accuracy']['mean']:.1f}"
    assert "12 videos" in tab.inner_text(".material") and not tab.locator("#offline").count()
    box = tab.locator("#summary").bounding_box()
    assert box["y"] + box["height"] < 768

    spread, weakest, durations, segments = tab.locator(".findings strong").all_inner_texts()
    accuracies = [video["accuracy"] for video in first["per_video"].values()]
    assert spread == f"{min(accuracies):.1f} to {max(accuracies):.1f} %"
    interval = stats.ttest_1samp(accuracies, 0).confidence_interval()
    assert "from {:.0f} to {:.0f} %".format(*interval) in tab.inner_text("#few")
    assert weakest == PHASES[np.argmin([first["per_phase"][p]["recall"] for p in PHASES[:3]])]
    assert durations == f"Off by {first['duration_error_s']['mean_absolute']:.1f} s"
    assert figure(segments) == pytest.approx(first["segments_per_video"], abs=0.051)
    for method, row in table(tab, "#methods").items():
        result = scores[method]
        means = [result["accuracy"], result["absent_phases_skipped"]["jaccard"]]
        expected = [*(block["mean"] for block in means), result["edit"]]
        shown = [figure(row[column]) for column in ("Accuracy", "Jaccard", "Edit")]
        assert shown == pytest.approx(expected, abs=0.051)


@pytest.mark.parametrize("method", METHODS)
def test_the_chosen_methods_figures_are_those_of_scores_json(tab, scores, method):
    def check(row, expected, error_s):
        for column in row.keys() & {"Accuracy", "Precision", "Recall", "Jaccard", "F1", "Edit"}:
            assert figure(row[column]) == pytest.approx(expected[column.lower()], abs=0.0051)
        assert figure(row["Duration error (s)"]) == pytest.approx(error_s, abs=0.051)

    tab.select_option("#shown", label=method)
    result = scores[method]
    videos, phases = table(tab, "#videos table"), table(tab, "#phases table")
    for name, expected in result["per_video"].items():
        check(videos[name], expected, expected["duration_error_s"])
    for name, expected in result["per_phase"].items():
        check(phases[name], expected, expected["duration_error_s"]["mean_absolute"])
        late_s = expected["transition_error_s"]["mean_absolute"]
        assert figure(phases[name]["Transition error (s)"]) == pytest.approx(late_s, abs=0.051)

    _, *rows = tab.locator(".matrices table:visible").evaluate(SHOWN_ROWS)
    for phase, counts in enumerate(np.array(result["confusion_matrix"])[:3]):
        _, *shares, mistake = rows[phase]
        assert [int(n or 0) for n in shares] == pytest.approx(100 * counts / counts.sum(), abs=0.5)
        assert mistake == PHASES[np.where(np.arange(4) == phase, 0, counts).argmax()]


def test_each_video_lists_the_longest_of_its_differences(tab, out):
    with (out / "differences.csv").open() as file:
        differences = [row for row in csv.DictReader(file) if row["method"] == "ours"]
    differences.sort(key=lambda row: float(row["start_s"]) - float(row["end_s"]))
    texts = tab.locator(".video").all_inner_texts()
    assert len(texts) == 12
    for text in texts:
        errors = re.findall(r"(\S+) to (\S+) (.+) taken for (.+), for", text)
        assert [(seconds(start), seconds(end), *phases) for start, end, *phases in errors] == [
            (float(row["start_s"]), float(row["end_s"]), row["labelled"], row["other"])
            for row in differences
            if row["video"] == text.split()[0]
        ][:3]


def test_tables_sort_by_key_and_by_touch_and_lead_to_the_ribbons(tab, scores):
    lengths = sorted(video["scored_s"] for video in scores["ours"]["per_video"].values())
    for expected in (lengths, lengths[::-1]):
        tab.locator("#videos").get_by_role("button", name="Scored").press("Enter")
        rows = table(tab, "#videos table").values()
        assert [figure(row["Scored (s)"]) for row in rows] == expected
    for _ in range(2):
        tab.locator("#phases").get_by_role("button", name="Recall").tap()
        assert list(table(tab, "#phases table"))[-1] == "Never seen"
    tab.locator("#videos th").first.tap()
    assert list(table(tab, "#videos table")) == [f"case{n}" for n in range(1, 13)]

    tab.get_by_role("link", name="case7", exact=True).click()
    assert tab.inner_text(".video:target h3") == "case7"


def test_a_ribbon_tells_time_and_phase_to_mouse_finger_and_keys(tab, sides):
    def step_read():
        time, *rows = tab.inner_text(".reading").splitlines()
        step = round(seconds(time) * RATE)
        assert rows[1::2] == [PHASES[videos[name][step]] for videos in sides.values()]
        return step

    video = tab.locator(".video").first
    name, tracks = video.locator("h3").inner_text(), video.locator(".tracks")
    steps, box = len(sides["labels"][name]), tracks.bounding_box()
    for tick in video.locator(".ticks span").all()[1::2]:
        share = (tick.bounding_box()["x"] - box["x"]) / box["width"]
        assert share * steps == pytest.approx(seconds(tick.inner_text()) * RATE, abs=0.5)
    for act, share in ((tracks.hover, 0.3), (tracks.tap, 0.8)):
        act(position={"x": share * box["width"], "y": 5})
        assert step_read() == pytest.approx(share * steps, abs=1.5)
    for key, step in (("End", steps - 1), ("Shift+ArrowLeft", steps - 2), ("Home", 0)):
        tracks.press(key)
        assert step_read() == step

    error = video.locator(".errors button").first
    error.press("Enter")
    start, _, end = error.inner_text().split()[:3]
    marked = tab.locator(".marked").bounding_box()
    edges = np.array([marked["x"], marked["x"] + marked["width"]]) - box["x"]
    expected = [seconds(start), seconds(end)]
    assert edges / box["width"] * steps / RATE == pytest.approx(expected, abs=0.3)


def test_a_runs_page_draws_its_training_and_warns(page, tmp_path):
    def stage(title, fold, losses, scores, kept):
        rows = zip(range(1, 5), losses, scores, strict=False)
        history = {
            "epochs": [dict(zip(("epoch", "loss", "score"), row, strict=True)) for row in rows],
            "score_name": "phase/jaccard" if scores[-1] else None,
            **{"kept_epoch": kept, "seed": 17, "checkpoint": "best.pth"},
        }
        return {"title": title, "fold": fold, "folder": "stage2", "history": history}

    stages = [
        {"title": "Image encoder", "fold": None, "folder": "stage1", "history": None},
        stage("Temporal model", None, [2, 1, 0.5, 0.4], [None, 70, None, 61], kept=2),
        stage("Temporal model", 1, [1.5], [None], kept=1),
    ]
    training = {"recipe": "<i>mine", "cases": {"train": ["<i>a", "b"]}, "stages": stages}
    videos = {"c": runs((0, 5), (1, 5))}
    result = score(videos, videos, PHASES) | {"explanation": "<i>Why"}
    result["protocol"] += "; offline, from the whole recording"
    path = write_report(tmp_path, videos, {"Whole": videos}, {"Whole": result}, PHASES, training)
    page.goto(path.as_uri())

    assert page.is_visible("#offline") and page.is_visible("#few")
    text = page.inner_text("main")
    for said in ("<i>Why", "<i>mine", "Seed\n17", "2 cases: <i>a, b", "kept no history"):
        assert said in text
    assert "Epoch 2 of 4 was kept" in text and "Jaccard 70.0" in text and "stage2/best.pth" in text
    for chart, value in zip(page.locator(".chart").all(), (1, 70), strict=True):
        dot = chart.locator(".model circle")
        for axis, ticks, expected in (("x", "text[dy='18']", 2), ("y", "text[dx]", value)):
            marks = chart.locator(ticks).evaluate_all(
                f"all => all.map(t => [t.{axis}.baseVal[0].valueInSpecifiedUnits, +t.textContent])"
            )
            place = float(dot.get_attribute(f"c{axis}").rstrip("%"))
            assert np.interp(place, *np.transpose(sorted(marks))) == pytest.approx(expected, 0.01)
