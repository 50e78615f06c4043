import csv
import json
import re
import shutil

import pytest

from mmreswvl.cli import main


def sweep(project, *arguments):
    quick = ["stage1.train_cfg.max_epochs=1", "train_cfg.max_epochs=1"]
    options = [] if "clip_frozen_cholec80" in arguments else quick
    where = project.arguments(*options, *([] if options else ["stage1=None"]))
    return main(["sweep", *arguments, *where])


def table(project):
    with (project.work_dir / "table.csv").open(encoding="utf-8") as file:
        return {row["Config"]: row for row in csv.DictReader(file)}


def test_sweep_picks_on_validation_survives_divergence_and_goes_on(project):
    configs = ["reswvl_o_cholec80", "reswvl_i_cholec80"]
    arguments = [
        *configs,
        "--stage1-rates",
        "1e-5",
        "1e30",
        "3e-3",
        "--stage2-rates",
        "1e-5",
        "1e-2",
    ]
    data = project.data_root
    project.data_root = shutil.copytree(data, project.folder / "data")
    (project.data_root / "videos" / "video07.mp4").unlink()
    assert sweep(project, *arguments) == 1  # Only once both searches are over.
    assert len(list(project.work_dir.rglob("model.pth"))) == 2
    project.logged()

    shutil.copy(data / "videos" / "video07.mp4", project.data_root / "videos")
    assert sweep(project, *arguments) == 0
    trained = re.findall(r"(reswvl_\w+)/seed0/(\S+): seed", project.logged())
    again = [trial for name, trial in trained if name == configs[0] and "test" not in trial]
    assert again == ["stage1_lr1e+30/stage1"]

    record = json.loads((project.work_dir / "sweep.json").read_text())
    assert len(list(project.work_dir.rglob("scores.json"))) == 2
    for name in configs:
        (trial,) = record[name]
        assert trial["stage1"]["scores"]["1e+30"] is None
        for search in (trial["stage1"], trial["stage2"]):
            scores = {float(rate): s for rate, s in search["scores"].items() if s is not None}
            assert search["rate"] == max(scores, key=scores.get)
        accuracy = project.scores(project.folder / trial["work_dir"])["accuracy"]["mean"]
        assert table(project)[name]["Accuracy"].startswith(f"{accuracy:.2f} ± ")
    assert all((project.work_dir / f"table.{kind}").exists() for kind in ("md", "tex"))


def test_later_seeds_repeat_the_winner_and_are_averaged(project):
    flags = ["--stage2-rates", "1e-5", "1e-2", "--seeds", "0", "1"]
    assert sweep(project, "clip_frozen_cholec80", *flags) == 0
    assert len(list(project.work_dir.glob("*/seed1/*"))) == 1
    runs = [project.scores(path.parent) for path in project.work_dir.rglob("scores.json")]
    shown = float(table(project)["clip_frozen_cholec80"]["Accuracy"].split()[0])
    assert shown == pytest.approx(sum(run["accuracy"]["mean"] for run in runs) / 2, abs=0.005)


def test_a_config_whose_every_rate_diverges_is_named(project, capsys):
    assert sweep(project, "reswvl_o_cholec80", "--stage1-rates", "1e30") == 1
    assert "every rate diverged" in capsys.readouterr().err
    assert table(project)["reswvl_o_cholec80"]["Accuracy"] == "diverged"
