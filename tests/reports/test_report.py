import io

import numpy as np
import pytest
from PIL import Image, ImageColor

from mmreswvl.evaluation import score
from mmreswvl.reports import draw_ribbons, summary_table, write_report
from mmreswvl.reports.palette import colour_of
from tests.evaluation.sequences import names, runs

PHASES = ["<img src=x>", r"$\broken{$", "_切開"]
LABELS = {"good": runs((0, 10), (1, 10), (2, 20)), "<b>bad</b>": runs((-1, 5), (0, 10), (2, 10))}
METHODS = {
    "<script>": {"good": LABELS["good"], "<b>bad</b>": runs((0, 25))},
    "\x1b[2Jnew": {"good": runs((0, 20), (2, 20)), "<b>bad</b>": runs((1, 15), (2, 10))},
}
SCORES = {method: score(LABELS, each, PHASES) for method, each in METHODS.items()}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("report"), LABELS, METHODS, SCORES, PHASES)


def test_pictures_and_tables_lie_beside_the_page(report):
    for picture in ("ribbons", "confusion"):
        assert report.with_name(f"{picture}.pdf").read_bytes().startswith(b"%PDF")
        assert report.with_name(f"{picture}.png").read_bytes().startswith(b"\x89PNG")
    table = report.with_name("summary.md").read_text(encoding="utf-8")
    assert "75.00 ± 35.36" in table and "strict" in table and "2 videos: good" in table


def test_the_page_shows_names_as_text_and_the_worst_video_first(report, page):
    page.goto(report.as_uri())
    assert page.locator("img, b").count() == 0 and page.locator("script").count() == 1
    assert page.locator(".video h3").all_inner_texts() == ["<b>bad</b>", "good"]
    assert page.locator(".legend > span").all_inner_texts() == [*PHASES, "unlabelled"]
    assert page.locator("#tables td").all_inner_texts()[:2] == ["<script>", "75.00 ± 35.36"]
    page.locator(".tracks").first.hover()
    assert "<script>\n<img src=x>" in page.inner_text(".reading")
    assert page.locator("img, b").count() == 0

    ribbon = page.locator(".tracks").last.locator("svg").first.screenshot()
    pixels = np.asarray(Image.open(io.BytesIO(ribbon)).convert("RGB"))[5]
    shares = [(pixels == ImageColor.getrgb(colour_of(phase))).all(-1).mean() for phase in range(3)]
    assert shares == pytest.approx([0.25, 0.25, 0.5], abs=0.005)


def test_a_runs_page_has_the_figures_of_its_scores_json(trained, page):
    scores = trained.scores()
    page.goto((trained.work_dir / "report.html").as_uri())
    methods = [scores, *(scores[key] for key in ("stage1", "online_prior", "elapsed_time"))]
    accuracies = page.locator("#methods td:nth-child(2)").all_inner_texts()
    assert accuracies == [f"{method['accuracy']['mean']:.1f}" for method in methods]
    assert not page.locator("#offline").count()
    stages = zip(page.locator(".stage").all(), scores["training"]["stages"], strict=True)
    for shown, stage in stages:
        history = stage["history"]
        assert f"Epoch {history['kept_epoch']} of {len(history['epochs'])}" in shown.inner_text()
        losses = map(float, shown.locator("td:nth-child(3)").all_text_contents())
        assert list(losses) == pytest.approx([row["loss"] for row in history["epochs"]], 1e-3)

    page.goto((trained.work_dir / "offline/report.html").as_uri())
    assert f"{scores['offline_prior']['accuracy']['mean']:.1f}" in page.inner_text("h1")
    assert page.is_visible("#offline")


def test_pictures_mark_offline_results_and_show_some_of_many_videos(tmp_path, monkeypatch):
    drawn = []
    for drawing in ("draw_ribbons", "draw_confusions"):
        monkeypatch.setattr(
            f"mmreswvl.reports.report.{drawing}", lambda *given: drawn.append(given)
        )
    labels = {str(right): runs((0, 100)) for right in range(79)}
    guesses = {video: runs((0, int(video)), (1, 100 - int(video))) for video in labels}
    scores = score(labels, guesses, PHASES) | {"offline_videos": ["3"]}
    write_report(tmp_path, labels, {"Ours": guesses}, {"Ours": scores}, PHASES)
    (_, ribbons, *_, caption), (_, matrices, *_) = drawn
    assert list(ribbons) == list(labels)[::2] and "40 of 79 videos" in caption
    assert list(ribbons["0"]) == ["Labels", *matrices] == ["Labels", "Ours (offline)"]
    assert "Ours (offline)" in (tmp_path / "summary.csv").read_text(encoding="utf-8")


def test_the_terminal_gets_no_control_characters():
    text = summary_table(SCORES)
    assert "\x1b" not in text and "75.00 ± 35.36" in text


def test_a_ribbon_gives_each_phase_and_gap_its_own_colour_and_width(tmp_path):
    seconds = dict(zip(range(-2, 16), range(10, 28), strict=True))
    draw_ribbons([tmp_path / "r.png"], {"case": {"Labels": runs(*seconds.items())}}, names(16))
    pixels = np.asarray(Image.open(tmp_path / "r.png").convert("RGB"))
    colours = [ImageColor.getrgb(colour_of(label)) for label in seconds]
    counts = np.array([(pixels == colour).all(-1).sum(1) for colour in colours])
    widths = counts[:, counts.min(0).argmax()]
    expected = np.array(list(seconds.values()))
    assert len(set(colours)) == len(colours)
    assert widths / widths.sum() == pytest.approx(expected / expected.sum(), abs=0.002)
