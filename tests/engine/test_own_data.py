"""A folder and a spreadsheet, through `init`, `train` and `predict`."""

import shutil

import numpy as np
from PIL import Image

from mmreswvl import sample_frames
from mmreswvl.cli import main
from mmreswvl.models.model_file import ModelFile
from tests.runs import frame_phases


def test_init_then_train_with_gaps_and_excluded_seconds(project):
    rows = ["Video;Phase;Start;End"]
    (videos := project.folder / "recordings").mkdir()
    for number in (1, 2, 3):
        name = f"Fall {number}ä"
        shutil.copy(project.data_root / "videos" / f"video0{number}.mp4", videos / f"{name}.mp4")
        rows += [f"{name};open;0:00:01;0:00:05", f"{name};face;0:00:05;0:00:06"]
        rows += [f"{name};<close>;0:00:08;0:00:11"]
    (project.folder / "table.csv").write_text("\n".join(rows), "utf-8")
    flags = ["--exclude", "face", "--recipe", "reswvl_o", "--val", "Fall 2ä"]
    assert main(["init", "recordings", "table.csv", "--out", "study", *flags]) == 0

    quick = [option for option in project.options() if option.startswith(("model", "stage1"))]
    assert (
        main(["train", "study/config.py", "--cfg-options", *quick, "train_cfg.max_epochs=2"]) == 0
    )
    scores = project.scores(project.folder / "study" / "run")
    assert scores["phases"] == ["open", "<close>"]
    ((name, video),) = scores["per_video"].items()
    assert video["scored_s"] == 4 + 3
    predicted = (project.folder / "study/run/predictions" / f"{name}.csv").read_text("utf-8")
    assert len(predicted.splitlines()) == 1 + len(frame_phases(int(name[5]))[::25])
    excluded = list((project.folder / "study" / "cache").rglob("img_00006.jpg"))
    assert len(excluded) == 2 and not any(np.any(Image.open(path)) for path in excluded)
    assert main(["predict", "study/run/model.pth", "recordings", "--out", "results"]) == 0


def test_seconds_without_a_picture_are_neither_learnt_nor_scored(project):
    shutil.copytree(project.data_root, "data")
    project.data_root = project.folder / "data"
    frames = project.data_root / "frames"
    for number in (1, 5):
        video = project.data_root / "videos" / f"video0{number}.mp4"
        (frames / video.stem).mkdir(parents=True)
        for second, frame in enumerate(sample_frames(video)):
            Image.fromarray(frame).save(frames / video.stem / f"{second + 1:06d}.png")
        (frames / video.stem / "000004.png").write_bytes(b"lost")
        video.unlink()
    assert project.train("stage1=None", "splits.train=[1]", "splits.test=[5]") == 0

    seconds = [len(frame_phases(number)[::25]) for number in (1, 5)]
    assert ModelFile.load(project.model).card["labelled_s"] == seconds[0] - 1
    scores = project.scores()
    assert scores["per_video"]["video05"]["scored_s"] == seconds[1] - 1
    assert scores["missing_s"] == {"video05": 1}
    assert "1 s of video05" in (project.work_dir / "report.html").read_text()
