"""`train` and `test`, from the command line to the files that they leave."""

import json
import re
import shutil

import numpy as np
import pytest
import torch
from mmengine import Config

from mmreswvl.cli import main
from mmreswvl.engine.plan import plan
from mmreswvl.video import Recording
from tests.runs import ROOT, Project, frame_phases, same_weights, write_dataset, write_video

STAGE1 = str(ROOT / "configs" / "stage1" / "reswvl_o_cholec80_stage1.py")
PAPER = [
    (method, dataset)
    for method in ("reswvl_o", "reswvl_i", "conventional")
    for dataset in ("cholec80", "autolaparo", "m2cai16")
]


def logged(work_dir, key):
    lines = next(work_dir.glob("*/vis_data/scalars.json")).read_text().splitlines()
    return [row[key] for row in map(json.loads, lines) if key in row]


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    names = ("cholec80", "autolaparo", "m2cai16")
    return {name: write_dataset(tmp_path_factory.mktemp(name), name, [1, 2, 3]) for name in names}


@pytest.mark.parametrize(("method", "dataset"), PAPER)
def test_the_papers_configs_train_both_stages(tmp_path, layouts, tiny_clip, method, dataset):
    conventional = method == "conventional"
    backbone = {"type": "timm.resnet10t", "pretrained": False} if conventional else tiny_clip
    project = Project(tmp_path, layouts[dataset], backbone)
    options = ["splits.train=[1]", "splits.val=[2]", "splits.test=[3]", "train_cfg.max_epochs=1"]
    options += ["stage1.train_cfg.max_epochs=1", "stage1.train_dataloader.num_workers=1"]
    assert project.train(*options, config=f"{method}_{dataset}") == 0

    for stage in ("stage1", "stage2"):
        state = torch.load(project.work_dir / stage / "last.pth", weights_only=True)["optimizer"]
        assert all(each["step"] >= 1 for each in state["state"].values()) and state["state"]
    assert len(project.scores()["stage1"]["phases"]) == (8 if dataset == "m2cai16" else 7)


@pytest.mark.parametrize(("method", "dataset"), PAPER)
def test_the_papers_configs_have_its_settings(method, dataset):
    second = Config.fromfile(ROOT / "configs" / f"{method}_{dataset}.py")
    first = plan(second).stage1
    sizes = {"cholec80": [32, 8, 40], "autolaparo": [10, 4, 7], "m2cai16": [20, 7, 14]}
    assert [len(second.splits[split]) for split in ("train", "val", "test")] == sizes[dataset]
    assert (first.train_cfg.max_epochs, second.train_cfg.max_epochs) == (50, 25)
    prompts = {"reswvl_o": "ordinal", "reswvl_i": "independent", "conventional": None}
    assert first.model.cls_head.get("prompt") == prompts[method]
    alone = Config.fromfile(ROOT / "configs" / "stage1" / f"{method}_{dataset}_stage1.py")
    assert alone.model.backbone == first.model.backbone and alone.splits == second.splits


@pytest.mark.parametrize("dataset", ["cholec80", "autolaparo", "m2cai16"])
def test_the_plus_configs_train(tmp_path, layouts, tiny_clip, dataset):
    project = Project(tmp_path, layouts[dataset], tiny_clip)
    options = ["splits.train=[1]", "splits.val=[2]", "splits.test=[3]"]
    assert project.train(*options, config=f"reswvl_plus_{dataset}") == 0
    assert min(logged(project.work_dir / "stage2", "loss_smooth")) > 0


def test_the_pipeline_learns(project, capsys):
    options = ["stage1.train_cfg.max_epochs=12", "stage1.train_dataloader.batch_size=8"]
    options += ["train_cfg.max_epochs=15", "optim_wrapper.optimizer.lr=1e-2"]
    assert project.train(*options, "train_dataloader.batch_size=2") == 0
    scores = project.scores()
    assert scores["accuracy"]["mean"] > 70 and scores["stage1"]["accuracy"]["mean"] > 50
    assert f"right {scores['accuracy']['mean']:.0f} % of the time" in capsys.readouterr().out


def test_test_and_evaluate_give_trains_figures(trained, project):
    assert project.test(trained.model) == 0
    assert project.scores() == trained.scores()
    assert (project.work_dir / "report.html").exists()

    sides = [str(trained.data_root), str(trained.work_dir / "predictions")]
    flags = ["--dataset", "cholec80", "--videos", "5", "6", "7", "--out", "scored"]
    assert main(["evaluate", *sides, *flags]) == 0
    again = project.scores(project.folder / "scored")
    assert again["absent_phases_skipped"] == trained.scores()["absent_phases_skipped"]


def test_stage1s_scores_and_encoder_are_those_of_its_best_epoch(trained, project):
    best = trained.work_dir / "stage1" / "best.pth"
    assert project.test(best, config=STAGE1, two_stages=False) == 0
    assert trained.scores()["stage1"].items() <= project.scores().items()
    assert project.scores()["checkpoint"]["file"] == "best.pth"

    first, final = torch.load(best), torch.load(trained.model)["state_dict"]
    assert first["meta"]["score"] == max(logged(best.parent, "phase/jaccard"))
    backbone = {k: v for k, v in first["state_dict"].items() if k.startswith("backbone")}
    assert backbone and all(torch.equal(final[f"encoder.{k}"], v) for k, v in backbone.items())


def test_class_weights_come_from_the_training_split_alone(trained, project):
    counts = np.bincount(np.concatenate([frame_phases(number)[::25] for number in (1, 2, 3)]))
    given = f"model.cls_head.loss_cls.class_counts={counts.tolist()}".replace(" ", "")
    assert project.train(given, f"stage1.{given}") == 0
    assert same_weights(project.model, trained.model)


def test_no_checkpoint_holds_a_path_or_a_case_name(trained):
    files = list(trained.work_dir.rglob("*.pth"))
    assert len(files) == 5
    for path in files:
        assert not re.search(rb"video0\d|pytest-|/tmp/|tiny\.|\.partial", path.read_bytes()), path


def test_a_finished_model_is_replaced_only_on_request(trained, project, capsys):
    project.work_dir.mkdir()
    shutil.copy(trained.model, project.model)
    for flags in ([], ["--resume"]):
        assert project.train(flags=flags) == 1
        assert "--overwrite" in capsys.readouterr().err
    assert project.train(flags=["--overwrite", "--seed", "1"]) == 0
    assert same_weights(project.work_dir / "model.previous.pth", trained.model)
    assert not same_weights(project.model, trained.model)


def test_another_encoder_or_preprocessing_gets_its_own_features(trained, project):
    given = f"stage1.checkpoint={trained.work_dir / 'stage1' / 'best.pth'}"
    frozen = ["stage1=None"]
    runs = [([given], 7), ([given], 0), (frozen, 7)]
    runs += [([*frozen, "model.data_preprocessor.mean=[0,0,0]"], 7)]
    for options, encoded in runs:
        assert project.train(*options, flags=["--overwrite"]) == 0
        assert project.logged().count("Encoded ") == encoded
    assert not (project.work_dir / "stage1").exists()
    assert (
        len(list(project.work_dir.glob("previous/*/model.pth"))) == 2
    )  # The second was the first.


def test_all_bad_input_is_listed_before_any_work(project, capsys):
    project.data_root = shutil.copytree(project.data_root, project.folder / "data")
    videos, labels = project.data_root / "videos", project.data_root / "phase_annotations"
    (videos / "video01.mp4").unlink()
    (videos / "video02.mp4").write_bytes(b"not a video")
    typo = labels / "video05-phase.txt"
    typo.write_text(typo.read_text().replace("3\tPreparation", "3\tPreperation", 1))
    write_video(videos / "video06.mp4", frame_phases(6)[:100])
    before = sorted(project.data_root.rglob("*"))

    assert project.train("splits.val=[]", "splits.test=[3,5,6]") == 1
    error = capsys.readouterr().err
    for cause in ("video01.mp4", "video02.mp4", "Preperation", "video06", "in both", "is empty"):
        assert cause in error
    assert not project.work_dir.exists() and sorted(project.data_root.rglob("*")) == before


def test_a_missing_folder_shows_the_layout(project, capsys):
    assert project.train("data_root=nowhere") == 1
    assert capsys.readouterr().err.count("phase_annotations/video01-phase.txt") == 1


def test_checkpoints_of_the_wrong_stage_or_architecture_are_errors(trained, project, capsys):
    first, second = (trained.work_dir / stage / "best.pth" for stage in ("stage1", "stage2"))
    attempts = [
        (lambda: project.test(first), "not a finished"),
        (lambda: project.test(second), "not a finished"),
        (lambda: project.test(trained.model, "model.cls_head.type=LSTMHead"), "architecture"),
        (lambda: project.test(trained.model, config="reswvl_o_autolaparo"), "phases"),
        (lambda: project.test(trained.model, config=STAGE1, two_stages=False), "another stage"),
        (lambda: project.train(f"stage1.checkpoint={second}"), "another stage"),
        (lambda: project.train(f"stage1.load_from={second}"), "another stage"),
        (lambda: project.train(f"stage1.checkpoint={first}", config="reswvl_i_cholec80"), "shape"),
    ]
    for attempt, cause in attempts:
        assert attempt() == 1
        assert cause in capsys.readouterr().err
    assert not (project.work_dir / "scores.json").exists()


@pytest.mark.parametrize("prefix", ["stage1.", ""])
def test_a_diverging_stage_stops_the_run(project, capsys, prefix):
    assert project.train(f"{prefix}optim_wrapper.optimizer.lr=1e30") == 1
    assert "not finite" in capsys.readouterr().err
    assert not project.model.exists()


def test_non_finite_features_stop_the_run_and_are_not_cached(project, capsys):
    assert project.train("stage1=None", "model.data_preprocessor.std=[0,0,0]") == 1
    assert "non-finite features" in capsys.readouterr().err
    assert not list(project.folder.rglob("*.npy"))


def test_prepare_extracts_what_train_needs(project):
    assert main(["prepare", "reswvl_o_cholec80", *project.arguments()]) == 0
    assert project.logged().count("Extracted ") == 7
    assert project.train() == 0
    assert "Extracted " not in project.logged()


def test_the_demo_runs_says_that_it_is_synthetic_and_can_be_repeated(project, capsys, monkeypatch):
    monkeypatch.setattr("mmreswvl.datasets.synthetic.WIDTH", 64)
    monkeypatch.setattr("mmreswvl.datasets.synthetic.HEIGHT", 48)
    work_dir = project.folder / "my demo, first"
    kept = [o for o in project.options() if o.startswith(("model.", "stage1.", "train_cfg"))]
    command = ["demo", "--work-dir", str(work_dir), "--cfg-options", *kept, "splits.train=1"]
    assert main([*command, "stage1.train_cfg.max_epochs=1"]) == 0
    assert "synthetic" in capsys.readouterr().out.splitlines()[-1]
    assert project.scores(work_dir)["videos"] == ["video06", "video07"]
    monkeypatch.setattr("mmreswvl.cli.demo.OPERATIONS", 1)  # The others are there.
    assert main([*command, "stage1=None"]) == 0


def test_no_video_is_decoded_twice_and_no_test_frame_is_stored(project, monkeypatch):
    decoded, steps = [], Recording.steps

    def noted(recording, *arguments):
        decoded.append(recording.name)
        return steps(recording, *arguments)

    monkeypatch.setattr(Recording, "steps", noted)
    options = ["stage1=None", "train_cfg.max_epochs=1", "field_of_view.blank=[[0,0,0.1,0.1]]"]
    assert project.train(*options) == 0
    assert project.test(project.model, *options) == 0
    assert sorted(decoded) == [f"video0{number}" for number in range(1, 8)]
    assert len(list(project.folder.glob("cache/frames/*/img_00001.jpg"))) == 4
