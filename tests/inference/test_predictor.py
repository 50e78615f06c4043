import csv
import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading

import numpy as np
import onnxruntime
import pytest
import torch

from mmreswvl import PhasePredictor, sample_frames
from mmreswvl.cli import main
from mmreswvl.errors import InputError
from mmreswvl.inference import precisions
from mmreswvl.models.model_file import ModelFile
from mmreswvl.video import shrink
from tests.runs import CONFIG, PHASES, ROOT, Project
from tests.video.clips import write_clip

HEADS = {
    "CausalTCNHead": ["model.cls_head.num_layers=4", "model.cls_head.elapsed_time=True"],
    "LSTMHead": [],
    "CausalTransformerHead": ["model.cls_head.num_layers=3", "model.cls_head.window=8"],
}


@pytest.fixture(scope="module", params=HEADS)
def model(request, tmp_path_factory, cholec80, tiny_clip):
    project = Project(tmp_path_factory.mktemp(request.param), cholec80, tiny_clip)
    head = [f"model.cls_head.type={request.param}", *HEADS[request.param]]
    assert project.train("stage1=None", "optim_wrapper.optimizer.lr=1e-2", *head) == 0
    return project.model


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Over twice as long as those heads' receptive fields."""
    return write_clip(tmp_path_factory.mktemp("video") / "case.mp4", 70 * 5, rate=5)


def column(path, name):
    with path.open(newline="", encoding="utf-8") as file:
        return [row[name] for row in csv.DictReader(file)]


def run_example(graph, video):
    example = [sys.executable, ROOT / "examples" / "onnx_stream.py", graph, video]
    printed = subprocess.run(example, capture_output=True, text=True, check=True).stdout
    return printed.split()[1::2]


def test_streams_equal_the_whole_pass_and_are_independent(model, video):
    predictor = PhasePredictor.from_checkpoint(model, "cpu")
    plain, with_prior, other = predictor.stream(), predictor.stream(prior=True), predictor.stream()
    moments, filtered = [], []
    for frame in sample_frames(video):
        moments.append(plain.step(frame))
        other.step(255 - frame)
        filtered.append(with_prior.step(frame).probabilities)
    whole = predictor.predict(video).probabilities
    np.testing.assert_allclose([each.probabilities for each in moments], whole, atol=1e-4)
    np.testing.assert_allclose(filtered, predictor.predict(video, True).probabilities, atol=1e-4)
    assert [(m.time_s, m.phase) for m in moments] == [
        *enumerate(PHASES[p] for p in whole.argmax(1))
    ]


def test_onnx_equals_the_whole_pass(model, video, tmp_path):
    graph = tmp_path / "model.onnx"
    assert main(["export", str(model), str(graph)]) == 0
    frames = np.stack([shrink(frame) for frame in sample_frames(video)])
    with torch.no_grad():
        whole = ModelFile.load(model).build()([torch.from_numpy(frames)])[0].softmax(-1).numpy()

    session = onnxruntime.InferenceSession(graph)
    state = np.zeros(session.get_inputs()[1].shape, np.float32)
    for frame, expected in zip(frames, whole, strict=True):
        found, state = session.run(None, {"frame": frame, "state": state})
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert session.get_modelmeta().custom_metadata_map["fps"] == "1"
    assert b"site-packages" not in graph.read_bytes()

    assert run_example(graph, video) == [PHASES[p] for p in whole.argmax(1)]


def test_a_graph_that_disagrees_is_not_written(trained, tmp_path, monkeypatch, capsys):
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "run", lambda *args: [part + 0.01 for part in run(*args)]
    )
    assert main(["export", str(trained.model), str(tmp_path / "model.onnx")]) == 1
    assert "differ by" in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "folder"), [([], "predictions"), (["--offline"], "predictions_offline_prior")]
)
def test_what_was_tested_is_what_is_served(trained, tmp_path, flags, folder):
    videos = [trained.data_root / "videos" / f"video0{number}.mp4" for number in (5, 6, 7)]
    assert (
        main(["predict", str(trained.model), *map(str, videos), "--out", str(tmp_path), *flags])
        == 0
    )
    for name in (video.stem for video in videos):
        tested = column(trained.work_dir / folder / f"{name}.csv", "phase")
        assert column(tmp_path / name / "seconds.csv", "phase") == tested


def test_one_bad_file_is_named_and_the_others_finish(trained, video, tmp_path, capsys):
    (tmp_path / "a.mp4").write_bytes(b"not a video")
    for part in (1, 2):
        shutil.copy(video, tmp_path / f"z_part{part}.mp4")
    files = [str(tmp_path / name) for name in ("a.mp4", "b.mp4", "z_part2.mp4", "z_part1.mp4")]
    assert main(["predict", str(trained.model), *files, "--out", str(tmp_path / "out")]) == 1
    error = capsys.readouterr().err
    assert "a.mp4" in error and "b.mp4" in error
    assert [path.parent.name for path in tmp_path.glob("out/*/seconds.csv")] == ["z"]
    assert len(column(tmp_path / "out" / "z" / "seconds.csv", "time_s")) == 140


def test_live_follows_a_pipe_and_says_when_it_catches_up(trained, tmp_path, capsys):
    clip, pipe = write_clip(tmp_path / "feed.ts", 60 * 5, rate=5), tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[clip.read_bytes()], daemon=True).start()
    assert main(["predict", str(trained.model), str(pipe), "--live"]) == 0
    output = capsys.readouterr()
    lines = [json.loads(line) for line in output.out.splitlines()]
    expected = PhasePredictor.from_checkpoint(trained.model).predict(clip).probabilities
    assert [line["time_s"] for line in lines] == list(range(60))
    found = [[line["probabilities"][phase] for phase in PHASES] for line in lines]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert "behind; catching up" in output.err


def test_live_answers_a_stream_url_before_it_ends(trained, tmp_path, monkeypatch):
    content = write_clip(tmp_path / "feed.ts", 20 * 25, codec="h264-no-b").read_bytes()
    answered, in_time, lines = threading.Event(), [], []
    monkeypatch.setattr("builtins.print", lambda line, **_: (lines.append(line), answered.set()))

    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as connection:
                connection.sendall(content[: len(content) // 2])
                in_time.append(answered.wait(60))
                connection.sendall(content[len(content) // 2 :])

        threading.Thread(target=serve, daemon=True).start()
        url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        assert main(["predict", str(trained.model), url, "--live"]) == 0
    assert in_time == [True] and sum(line.startswith("{") for line in lines) == 20


def test_a_cut_off_foreign_or_newer_file_is_named(trained, tmp_path):
    content, path = torch.load(trained.model, weights_only=True), tmp_path / "model.pth"
    faults = [
        (lambda: None, "no such file"),
        (lambda: path.write_bytes(trained.model.read_bytes()[:-500]), "cut off"),
        (lambda: path.write_text("a note"), "another kind of file"),
        (lambda: torch.save({"weight": torch.zeros(2)}, path), "not a checkpoint"),
        (lambda: torch.save({"state_dict": {}}, path), "not a finished mmreswvl model"),
        (lambda: torch.save({**content, "mmreswvl_format": 3}, path), "Upgrade"),
    ]
    for write, cause in faults:
        write()
        with pytest.raises(InputError, match=cause):
            PhasePredictor.from_checkpoint(path)


def test_a_reduced_precision_prints_its_true_agreement(
    trained, video, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(precisions, "has_fast_bfloat16", lambda: True)
    for name in ("float32", "bfloat16"):
        command = ["predict", str(trained.model), str(video), "--out", str(tmp_path / name)]
        assert main([*command, "--precision", name]) == 0
    exact, reduced = (tmp_path / name / "case" / "seconds.csv" for name in ("float32", "bfloat16"))
    assert exact.read_text() != reduced.read_text()
    share = 100 * np.mean(np.equal(column(exact, "phase"), column(reduced, "phase")))
    assert f"on {share:.1f} % of the first 70 s" in capsys.readouterr().out

    monkeypatch.setattr(precisions, "has_fast_bfloat16", lambda: False)
    assert main([*command, "--precision", "bfloat16"]) == 0
    assert exact.read_text() == reduced.read_text()
    assert "quicker in float32" in capsys.readouterr().err
    assert main([*command, "--precision", "int8"]) == 1
    assert "int8" in capsys.readouterr().err


def test_int8_prints_its_true_agreement(trained, video, tmp_path, capsys):
    graph = tmp_path / "int8.onnx"
    assert main(["export", str(trained.model), str(graph), "--int8", str(video)]) == 0
    assert b"QuantizeLinear" in graph.read_bytes()
    exact = PhasePredictor.from_checkpoint(trained.model).predict(video).probabilities.argmax(1)
    share = 100 * np.mean(np.equal(run_example(graph, video), [PHASES[p] for p in exact]))
    assert f"on {share:.1f} % of the 70 s" in capsys.readouterr().out


def test_test_and_predict_see_the_same_pixels(trained, project):
    command = ["test", CONFIG, str(trained.model), "--dump", "dump.pkl", *project.arguments()]
    assert main(command) == 0
    predictor = PhasePredictor.from_checkpoint(trained.model)
    for sample in pickle.loads((project.folder / "dump.pkl").read_bytes()):
        served = predictor.predict(project.data_root / "videos" / f"{sample['video_id']}.mp4")
        np.testing.assert_allclose(served.probabilities, sample["pred_score"], atol=1e-5)
