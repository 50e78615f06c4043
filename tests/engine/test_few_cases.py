"""The dinov2 recipe on a tiny transformer: folds, rates, the crop, and models that travel."""

import csv
import json
import pickle
import re
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from mmaction.apis import inference_recognizer, init_recognizer

from mmreswvl import PhasePredictor, sample_frames
from mmreswvl.cli import main
from mmreswvl.datasets.video_transforms import LoadFeatures
from mmreswvl.engine import precision_trial
from mmreswvl.inference import precisions
from mmreswvl.models import FrameEncoder
from mmreswvl.models.int8_layers import Int8Linear, can_run_int8
from mmreswvl.models.model_file import ModelFile
from mmreswvl.video import shrink
from tests.runs import PHASES, TINY_VIT, frame_phases, new_in_logs, same_weights, without_ornaments

RATE = 2
QUICK = [f"model.backbone.{key}={value}" for key, value in TINY_VIT.items()]
QUICK += ["model.data_preprocessor.size=56", "model.tuned_blocks=1", "model.cls_head.channels=16"]
QUICK += ["model.cls_head.num_layers=3", "train_cfg.max_epochs=6", "stage1.train_cfg.max_epochs=2"]
QUICK += ["optim_wrapper.optimizer.lr=2e-2", "stage1.optim_wrapper.optimizer.lr=1e-3"]
QUICK += ["default_hooks.checkpoint.interval=6"]
CASES = [f"video0{number}" for number in (1, 2, 3, 4)]


class Study:
    """Four cases of three patients, from `init` on."""

    def __init__(self, folder, cholec80):
        self.folder, self.config = folder, str(folder / "study" / "config.py")
        self.model = folder / "study" / "run" / "model.pth"
        (folder / "videos").mkdir()
        rows = ["video,patient,phase,start_frame,end_frame"]
        for number, (name, patient) in enumerate(zip(CASES, "abca", strict=True), 1):
            shutil.copy(cholec80 / "videos" / f"{name}.mp4", folder / "videos")
            edges = np.searchsorted(frame_phases(number), range(8))
            rows += [
                f"{name},{patient},{p},{edges[n]},{edges[n + 1]}" for n, p in enumerate(PHASES)
            ]
        (folder / "table.csv").write_text("\n".join(rows))
        places = [str(folder / name) for name in ("videos", "table.csv", "study")]
        flags = ["--fps", "25", "--sample-rate", str(RATE), "--blank", "0", "0", "0.1", "0.1"]
        assert main(["init", *places[:2], "--out", places[2], *flags]) == 0

    def run(self, command, *arguments, options=(), quick=QUICK):
        return main([command, self.config, *map(str, arguments), "--cfg-options", *quick, *options])


@pytest.fixture(scope="module")
def study(tmp_path_factory, cholec80):
    study = Study(tmp_path_factory.mktemp("few"), cholec80)
    study.frames_encoded, tokens = 0, FrameEncoder.tokens

    def counted(encoder, frames):
        study.frames_encoded += len(frames)
        return tokens(encoder, frames)

    with pytest.MonkeyPatch.context() as patch, without_ornaments():
        patch.setattr(FrameEncoder, "tokens", counted)
        assert study.run("train", "--seed", 0) == 0
    return study


def true_labels(number):
    phases = frame_phases(number)
    return phases[(np.arange(np.ceil(len(phases) * RATE / 25)) * 25 // RATE).astype(int)]


def read_scores(folder):
    return json.loads((folder / "scores.json").read_text())


def test_every_case_is_scored_once_without_its_patient_and_then_all_train(study):
    scores, card = read_scores(study.model.parent), ModelFile.load(study.model).card
    assert scores["folds"] == [["video01", "video04"], ["video02"], ["video03"]]
    steps = [len(true_labels(number)) for number in (1, 2, 3, 4)]
    assert study.frames_encoded == sum(steps)  # The untuned blocks ran once for four fits.
    assert (card["cases"], card["labelled_s"]) == (4, round(sum(steps) / RATE))
    for number, cases in enumerate([2, 3, 3], 1):
        meta = torch.load(study.model.parent / f"folds/{number}/stage2/last.pth")["meta"]
        assert meta["iter"] == 6 * cases

    right = []
    for number, name in enumerate(CASES, 1):
        with (study.model.parent / "predictions" / f"{name}.csv").open() as file:
            rows = list(csv.DictReader(file))
        assert [float(row["time_s"]) for row in rows] == list(np.arange(len(rows)) / RATE)
        right.append(np.mean([PHASES.index(row["phase"]) for row in rows] == true_labels(number)))
    assert card["held_out"]["online"]["accuracy"] == pytest.approx(100 * np.mean(right))
    assert np.mean(right) > 0.4


def test_only_the_last_blocks_change(study):
    first, second = (
        torch.load(study.model.parent / f"folds/{number}/stage1/last.pth")["state_dict"]
        for number in (1, 2)
    )
    moved = {key for key in first if not torch.equal(first[key], second[key])}
    assert {re.match(r"backbone\.(blocks\.\d|\w+)|cls_head", key)[0] for key in moved} == {
        "backbone.blocks.1",
        "backbone.norm",
        "cls_head",
    }


def test_info_tells_the_card_and_the_file_names_nobody(study, capsys):
    assert main(["info", str(study.model)]) == 0
    accuracy = read_scores(study.model.parent)["accuracy"]["mean"]
    printed = capsys.readouterr().out
    for fact in ("dinov2", "2 a second", "4 cases", "3-fold", f"accuracy {accuracy:.1f}"):
        assert fact in printed
    assert not re.search(rb"video0\d|pytest-|/tmp/", study.model.read_bytes())


def test_stepping_onnx_test_and_stock_inference_equal_predict(study, cholec80, tmp_path):
    video = study.folder / "videos" / "video04.mp4"
    predictor = PhasePredictor.from_checkpoint(study.model, "cpu")
    whole = predictor.predict(video)
    assert whole.times_s[:3].tolist() == [0, 0.5, 1]
    frames = list(sample_frames(video, RATE))

    stream, with_prior = predictor.stream(), predictor.stream(prior=True)
    moments = [stream.step(frame) for frame in frames]
    np.testing.assert_allclose([m.probabilities for m in moments], whole.probabilities, atol=1e-4)
    assert [(m.time_s, m.unfamiliar) for m in moments] == [
        *zip(whole.times_s, whole.unfamiliar, strict=True)
    ]
    filtered = [moment.probabilities for moment in with_prior.catch_up(frames)]
    np.testing.assert_allclose(filtered, predictor.predict(video, True).probabilities, atol=1e-4)

    assert main(["export", str(study.model), str(tmp_path / "model.onnx")]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    state = np.zeros(session.get_inputs()[1].shape, np.float32)
    for frame, expected in zip(frames, whole.probabilities, strict=True):
        found, state = session.run(None, {"frame": shrink(frame, 512), "state": state})
        np.testing.assert_allclose(found, expected, atol=1e-4)

    where = ["--work-dir", tmp_path, "--dump", tmp_path / "dump.pkl"]
    splits = ["splits.train=[1]", "splits.test=[4]"]
    assert study.run("test", study.model, *where, options=splits, quick=[]) == 0
    (sample,) = pickle.loads((tmp_path / "dump.pkl").read_bytes())
    np.testing.assert_allclose(sample["pred_score"], whole.probabilities, atol=1e-5)
    with (tmp_path / "predictions_offline_prior" / "video04.csv").open() as file:
        offline = [PHASES.index(row["phase"]) for row in csv.DictReader(file)]
    assert offline == predictor.predict(video, offline=True).labels.tolist()

    model = init_recognizer(study.model.with_name("resolved_config.py"), str(study.model), "cpu")
    found = inference_recognizer(model, str(video)).pred_score
    np.testing.assert_allclose(found, whole.probabilities, atol=1e-4)


def test_no_later_frame_changes_an_online_result_even_through_the_crop(study):
    predictor = PhasePredictor.from_checkpoint(study.model, "cpu")
    frames = [shrink(frame, 512) for frame in sample_frames(study.folder / "videos/video01.mp4", 2)]
    framed = np.zeros_like(frames[0])
    framed[100:400, 200:500] = 180
    changed = frames[:11] + [framed] * 200
    for options in ({}, {"prior": True}, {"offline": True}):
        first, second = (predictor.predict_frames(each, **options) for each in (frames, changed))
        alike = np.allclose(first.probabilities[:11], second.probabilities[:11], atol=1e-5)
        assert alike == ("offline" not in options)


def test_strange_and_missing_pictures_are_flagged(study):
    predictor = PhasePredictor.from_checkpoint(study.model, "cpu")
    frames = [shrink(frame, 512) for frame in sample_frames(study.folder / "videos/video02.mp4", 2)]
    frames[3] = np.zeros_like(frames[3])
    frames[3][np.arange(512) // 32 % 2 == 0] = 0, 255, 255
    frames[4] = None
    timeline = predictor.predict_frames(frames)
    assert timeline.unfamiliar[3] and timeline.unfamiliar.mean() < 0.15
    assert np.flatnonzero(timeline.missing).tolist() == [4]
    moments = predictor.stream().catch_up(frames)
    assert [(m.unfamiliar, m.missing, m.phase is None) for m in moments[2:5]] == [
        (False, False, False),
        (True, False, False),
        (False, True, True),
    ]


def test_crossvalidate_pairs_configs_and_seeds_and_goes_on(study, tmp_path, capsys):
    (other := tmp_path / "frozen.py").write_text(f"_base_ = {study.config!r}\nstage1 = None\n")
    quick = [option for option in QUICK if not option.startswith("stage1")]
    arguments = [other, "--folds", 2, "--seeds", 0, 1, "--work-dir", tmp_path / "cv"]
    options = ["reversed_head=False", "train_cfg.max_epochs=2"]
    assert study.run("crossvalidate", *arguments, options=options, quick=quick) == 0
    shutil.rmtree(tmp_path / "cv/frozen/seed1/folds/2")
    new_in_logs(tmp_path, sizes := {})
    assert study.run("crossvalidate", *arguments, options=options, quick=quick) == 0
    assert new_in_logs(tmp_path, sizes).count("Epoch(train) [1]") == 1

    with (tmp_path / "cv" / "table.csv").open(encoding="utf-8") as file:
        table = {row["Config"]: row for row in csv.DictReader(file)}
    means = {}
    for name in ("config", "frozen"):
        runs = [read_scores(tmp_path / "cv" / name / f"seed{seed}") for seed in (0, 1)]
        assert all(run["videos"] == CASES for run in runs)
        means[name] = np.mean([run["accuracy"]["mean"] for run in runs])
        assert float(table[name]["Accuracy"].split()[0]) == pytest.approx(means[name], abs=0.051)
    gain = float(table["frozen"]["Gain"].lstrip("'"))
    assert gain == pytest.approx(means["frozen"] - means["config"], abs=0.051)
    page = (tmp_path / "cv" / "report.html").read_text()
    assert "frozen, seed 1" in page and "Elapsed time alone" in page
    printed, best = capsys.readouterr(), max(means, key=means.get)
    assert f"The best, {best}, was right {means[best]:.0f} %" in printed.out
    assert "frozen, seed 1 · Fit 8 of 8 · Temporal model" in printed.err


@pytest.mark.parametrize("when", ["always", "never"])
def test_from_starts_at_a_models_weights_also_with_other_phases(study, tmp_path, when):
    options = ["folds=None", "optim_wrapper.optimizer.lr=0", "stage1.optim_wrapper.optimizer.lr=0"]
    options += [f"dataset.phases=[{','.join(PHASES[:0:-1])}]", "splits.val=[3]", "splits.train=[1]"]
    options += ["dataset.annotations.ignore=[Preparation]", f"stage1.token_cache.when={when}"]
    options += ["stage1.train_cfg.max_epochs=1", "train_cfg.max_epochs=1"]
    options += ["stage1.train_dataloader.num_workers=0", "stage1.val_dataloader.num_workers=0"]
    flags = ["--from", study.model, "--work-dir", tmp_path]
    assert study.run("train", *flags, options=options, quick=[]) == 0

    before, after = ModelFile.load(study.model), ModelFile.load(tmp_path / "model.pth")
    kept = [key for key in before.state_dict if re.search(r"backbone|\.layers\.|\.input\.", key)]
    assert all(torch.equal(before.state_dict[key], after.state_dict[key]) for key in kept)
    assert torch.equal(
        after.frame_classifier["weight"], before.frame_classifier["weight"][1:].flip(0)
    )
    assert len(after.phases) == 6 and after.card["encoder"] == before.card["encoder"]


def test_the_token_cache_is_bounded(study, tmp_path):
    options = ["folds=None", "splits.train=[1,2]", "splits.val=[3]", f"cache_dir={tmp_path}/cache"]
    options += ["stage1.token_cache.max_frames=25", "train_cfg.max_epochs=1", "reversed_head=False"]
    assert study.run("train", "--work-dir", tmp_path / "run", options=options) == 0
    assert 12 < sum(len(np.load(path)) for path in tmp_path.glob("cache/tokens/*/*.npy")) <= 25 + 3


def test_long_videos_train_on_a_sample_that_keeps_each_phases_own_pictures(
    study, tmp_path, monkeypatch
):
    options = ["folds=None", "splits.train=[1,2]", "splits.val=[3]", "reversed_head=False"]
    options += ["stage1.token_cache.frames_per_video=5", "stage1.train_dataloader.batch_size=1"]
    given, load = {}, LoadFeatures.transform

    def noted(self, results):
        given[results["video_id"]] = (loaded := load(self, results))["video"]
        return loaded

    monkeypatch.setattr(LoadFeatures, "transform", noted)
    assert study.run("train", "--work-dir", tmp_path, "--seed", 0, options=options) == 0
    assert torch.load(tmp_path / "stage1/last.pth")["meta"]["iter"] == 2 * (2 * 5)

    predictor = PhasePredictor.from_checkpoint(tmp_path / "model.pth")
    for number, hold in ((1, 4), (3, 1)):  # Validation keeps every frame.
        every = predictor.features(study.folder / "videos" / f"video0{number}.mp4")
        rows, labels = given[f"video0{number}"], true_labels(number)
        assert len(np.unique(rows, axis=0)) == len(labels[::hold])
        shown = labels[np.linalg.norm(rows[:, None] - every, axis=2).argmin(1)]
        has_a_sample = np.isin(labels, labels[::hold])
        assert np.array_equal(shown[has_a_sample], labels[has_a_sample])


@pytest.mark.skipif(not can_run_int8(), reason="int8 is for x86 CPUs")
@pytest.mark.parametrize("is_sound", [True, False])
def test_int8_is_the_default_only_where_it_kept_the_held_out_phases(
    study, tmp_path, monkeypatch, capsys, is_sound
):
    for module in (precisions, precision_trial):
        monkeypatch.setattr(module, "MIN_STEPS", 50)
    monkeypatch.setattr(precisions, "has_fast_bfloat16", lambda: False)
    # Its rounding could tip a close call, so here it differs by next to nothing, or by all.
    factor = 1 + 1e-3 if is_sound else -20
    monkeypatch.setattr(Int8Linear, "__init__", _keep_layer)
    monkeypatch.setattr(Int8Linear, "forward", lambda self, x: factor * self.exact(x))
    run = shutil.copytree(study.model.parent, tmp_path / "run")
    assert study.run("train", "--work-dir", run, options=[f"cache_dir={tmp_path / 'cache'}"]) == 0

    agreed, steps = ModelFile.load(run / "model.pth").precision_trials["int8"]
    everything = sum(len(true_labels(number)) for number in (1, 2, 3, 4))
    assert (agreed == steps == everything) if is_sound else (agreed < steps < everything)
    capsys.readouterr()
    assert main(["info", str(run / "model.pth")]) == 0
    assert f"int8 {'by default' if is_sound else 'only if asked'}" in capsys.readouterr().out

    def table(precision):
        paths = [run / "model.pth", study.folder / "videos/video01.mp4", "--out", tmp_path / "out"]
        assert main(["predict", *map(str, paths), *precision]) == 0
        return (tmp_path / "out/video01/seconds.csv").read_text()

    exact, quick = table(["--precision", "float32"]), table(["--precision", "int8"])
    assert "int8 agrees with float32 on" in capsys.readouterr().out
    assert exact != quick and table([]) == (quick if is_sound else exact)


def _keep_layer(self, layer, **rounded):
    torch.nn.Module.__init__(self)
    self.exact = layer


@pytest.mark.skipif(not can_run_int8(), reason="int8 is for x86 CPUs")
def test_a_stored_model_runs_in_int8_and_too_little_video_makes_it_no_default(study):
    exact, video = PhasePredictor.from_checkpoint(study.model), study.folder / "videos/video02.mp4"
    difference = exact.reduced("int8").features(video) - (features := exact.features(video))
    assert 0 < np.linalg.norm(difference) < 0.02 * np.linalg.norm(features)
    assert exact.quickest() is exact


def test_features_go_out_and_anyones_come_in(study, tmp_path, capsys):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs" / "features"
    assert (
        main(["features", str(study.model), str(study.folder / "videos"), "--out", str(ours)]) == 0
    )
    arrays = {name: np.load(ours / f"{name}.npy") for name in CASES}
    assert [array.shape for array in arrays.values()] == [
        (len(true_labels(number)), 48) for number in (1, 2, 3, 4)
    ]
    theirs.mkdir(parents=True)
    for name, array in arrays.items():
        np.save(theirs / f"{name}.npy", np.ascontiguousarray(array.T, np.float64))

    def train(folder, *options):
        quick = [option for option in QUICK if option.startswith(("model.cls", "train", "optim"))]
        settings = [f"features_dir={folder}", "data_root=None", "folds=None", "splits.train=[1,2]"]
        settings += ["splits.val=[3]", "splits.test=[4]", "reversed_head=False", *options]
        where = ["--seed", 0, "--work-dir", tmp_path / f"on_{folder.name}"]
        return study.run("train", *where, options=settings, quick=quick)

    assert train(ours) == train(theirs.parent) == 0
    assert same_weights(tmp_path / "on_ours/model.pth", tmp_path / "on_theirs/model.pth")
    assert read_scores(tmp_path / "on_ours")["accuracy"]["mean"] > 40

    assert train(ours, "sample_rate=1") == 1
    assert "set sample_rate=2" in capsys.readouterr().err
    np.save(theirs / "video01.npy", arrays["video01"][::2].T)
    np.save(theirs / "video02.npy", arrays["video02"][:, :40].T)
    (theirs / "video03.npy").write_bytes(b"no array")
    assert train(theirs) == 1
    error = capsys.readouterr().err
    for cause in ("sample_rate about 1", "width is 48", "video03.npy: is cut off"):
        assert cause in error
