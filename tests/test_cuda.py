"""All that runs on a GPU: `MMRESWVL_GPU=1 pytest`. conftest.py says why the rest does not."""

import os

import numpy as np
import pytest
import torch
from mmengine.optim import AmpOptimWrapper, OptimWrapper

from mmreswvl import PhasePredictor
from mmreswvl.video import Recording
from tests.engine.steps import RECIPES, batch, eventful_training, recognizer, with_graphs
from tests.runs import TINY_VIT, Project, same_weights

pytestmark = pytest.mark.skipif(
    os.environ.get("MMRESWVL_GPU") != "1", reason="with a GPU, run MMRESWVL_GPU=1 pytest"
)
PRECISIONS = {
    "float32": (OptimWrapper, {}),
    "float16": (AmpOptimWrapper, {"loss_scale": {"init_scale": 16.0}}),
    "bfloat16": (AmpOptimWrapper, {"dtype": "bfloat16"}),
}


@pytest.fixture(autouse=True)
def repeatable_convolutions(monkeypatch):
    assert torch.cuda.is_available()
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


@pytest.fixture
def replays(monkeypatch):
    """An entry for each replay, so that no test passes on the eager path alone."""
    seen, replay = [], torch.cuda.CUDAGraph.replay

    def counted(graph):
        seen.append(id(graph))
        replay(graph)

    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", counted)
    return seen


@pytest.mark.parametrize("accumulated", [1, 2])
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("recipe", RECIPES)
def test_graphs_give_the_eager_losses_and_weights(replays, recipe, precision, accumulated):
    if precision == "bfloat16" and not torch.cuda.is_bf16_supported():
        pytest.skip("this GPU has no bfloat16")
    wrapper, options = PRECISIONS[precision]
    eager, replayed = (
        eventful_training(model, wrapper, accumulative_counts=accumulated, **options)
        for model in (recognizer(recipe, "cuda"), with_graphs(recognizer(recipe, "cuda")))
    )
    assert len(replays) == 6
    torch.testing.assert_close(replayed, eager, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("graphed", [False, True])
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_on_a_pinned_uint8_batch_never_waits_for_the_gpu(recipe, graphed):
    model = with_graphs(recognizer(recipe, "cuda")) if graphed else recognizer(recipe, "cuda")
    optimiser = AmpOptimWrapper(optimizer=torch.optim.AdamW(model.parameters(), fused=True))
    pinned = {**batch(0), "inputs": batch(0)["inputs"].pin_memory()}
    model.train_step(pinned, optimiser)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = model.train_step(pinned, optimiser)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses["loss"].isfinite()


def stage1_weights(work_dir):
    return torch.load(work_dir / "stage1" / "last.pth", map_location="cpu")["state_dict"]


def test_a_resumed_run_on_graphs_equals_an_eager_one(project, replays):
    # The worker and the thread that pins memory are busy during the capture. AdamW would make
    # whole steps of the noise in gradients near 0.
    options = ["stage1.train_dataloader.num_workers=1", "stage1.optim_wrapper.optimizer.type=SGD"]
    for graphed in (False, True):
        folder, settings = (
            project.folder / str(graphed),
            [*options, f"stage1.cuda_graphs={graphed}"],
        )
        assert project.train(*settings, work_dir=folder) == 0
        longer = [*settings, "stage1.train_cfg.max_epochs=3"]
        assert project.train(*longer, flags=["--resume"], work_dir=folder) == 0
    assert len(replays) == 2 * 2 * 3  # Both passes of two whole batches in three epochs.
    eager, replayed = (stage1_weights(project.folder / name) for name in ("False", "True"))
    torch.testing.assert_close(replayed, eager, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("recipe", ["reswvl_o", "reswvl_plus", "conventional", "dinov2"])
def test_each_recipe_gives_a_model_that_a_cpu_runs_alike(project, replays, recipe, quick):
    backbones = {
        "conventional": {"type": "timm.resnet10t", "pretrained": False},
        "dinov2": TINY_VIT,
    }
    project = Project(project.folder, project.data_root, backbones.get(recipe, project.clip))
    options = [f"stage1.cuda_graphs={quick}"]
    if recipe == "dinov2":
        options += ["model.tuned_blocks=1", "model.data_preprocessor.size=56"]
    flags = ["--amp"] if quick else []
    assert project.train(*options, flags=flags, config=f"{recipe}_cholec80") == 0
    assert bool(replays) == quick
    video = project.data_root / "videos" / "video05.mp4"
    cpu, gpu = (PhasePredictor.from_checkpoint(project.model, name) for name in ("cpu", "cuda"))
    expected = cpu.predict(video).probabilities
    for predictor in (gpu, gpu.reduced("float16")):
        np.testing.assert_allclose(predictor.predict(video).probabilities, expected, atol=0.05)


def test_a_frozen_encoder_trains_and_a_finished_run_stays_as_it_is(project):
    assert project.train("stage1=None") == 0
    first = project.folder / "first.pth"
    first.write_bytes(project.model.read_bytes())
    assert project.train("stage1=None") == 0
    assert same_weights(project.model, first)
    assert project.test(project.model, "stage1=None") == 0


def test_streams_and_features_agree_with_a_cpus(trained):
    video = trained.data_root / "videos" / "video05.mp4"
    cpu, gpu = (PhasePredictor.from_checkpoint(trained.model, name) for name in ("cpu", "cuda"))
    expected, found = cpu.features(video), gpu.features(video)
    # A GPU's float32 convolutions round their inputs to 10 bits.
    assert np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)
    stream = gpu.stream()
    frames = Recording("case", (video,)).steps(gpu.fps, gpu.view.source_size)
    streamed = [stream.step(frame).probabilities for frame in frames]
    np.testing.assert_allclose(streamed, cpu.predict(video).probabilities, atol=0.05)
