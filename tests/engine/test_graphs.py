"""All that surrounds a CUDA graph, on a CPU. tests/test_cuda.py has the real ones."""

from types import SimpleNamespace

import pytest
import torch
from mmengine.optim import OptimWrapper

from mmreswvl.engine import graphs, machine, stage
from mmreswvl.engine.machine import BFloat16OptimWrapper
from mmreswvl.errors import InputError
from tests.engine.recorded_graphs import stand_in_for_cuda_graphs
from tests.engine.steps import RECIPES, batch, eventful_training, recognizer, with_graphs


@pytest.fixture
def recorded(monkeypatch):
    monkeypatch.setattr(graphs, "WARM_UP_STEPS", 1)
    return stand_in_for_cuda_graphs(monkeypatch)


@pytest.mark.parametrize(
    ("recipe", "wrapper", "accumulated"),
    [
        *((recipe, OptimWrapper, 1) for recipe in RECIPES),
        ("dinov2", OptimWrapper, 4),
        ("reswvl", BFloat16OptimWrapper, 1),
    ],
)
def test_replayed_steps_equal_eager_ones(recorded, recipe, wrapper, accumulated):
    eager, replayed = (
        eventful_training(model, wrapper, accumulative_counts=accumulated)
        for model in (recognizer(recipe), with_graphs(recognizer(recipe)))
    )
    assert [graph.replays for graph in recorded] == [3, 3]
    torch.testing.assert_close(replayed, eager, rtol=1e-5, atol=1e-6)


def test_layers_that_are_frozen_later_are_captured_again(recorded):
    found = []
    for model in (recognizer("conventional"), with_graphs(recognizer("conventional"))):
        wrapper = OptimWrapper(torch.optim.SGD(model.parameters(), lr=0.01))
        torch.manual_seed(1)
        model.train_step(batch(0), wrapper)
        model.backbone.layer1.requires_grad_(False).eval()
        model.train_step(batch(1), wrapper)
        found.append(model.state_dict())
    assert [graph.replays for graph in recorded] == [1, 1, 1, 1]
    torch.testing.assert_close(*found)


def test_a_failed_capture_names_its_cause_and_the_way_out(recorded):
    def read_a_value(module, inputs):
        inputs[0].sum().item()

    model = with_graphs(recognizer("dinov2"))
    model.cls_head.register_forward_pre_hook(read_a_value)
    with pytest.raises(InputError, match=r"stream is capturing.*stage1\.cuda_graphs=False"):
        model.train_step(batch(0), OptimWrapper(torch.optim.SGD(model.parameters())))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"distributed": True}, "several processes"),
        ({"cfg": {"activation_checkpointing": ["backbone"]}}, "activation_checkpointing"),
        ({"model": torch.nn.Identity()}, "Identity"),
    ],
)
def test_what_graphs_cannot_do_is_refused(change, cause):
    usual = {"model": recognizer("dinov2"), "distributed": False, "cfg": {}}
    with pytest.raises(InputError, match=cause):
        graphs.CudaGraphsHook().before_run(SimpleNamespace(**usual | change))


def test_a_stage_resumes_on_graphs_as_it_would_without(trained, copied, recorded, monkeypatch):
    def fit_as_to_a_gpu(cfg):
        cfg.train_dataloader.pin_memory = cfg.val_dataloader.pin_memory = False
        with monkeypatch.context() as patch:
            patch.setattr(machine, "get_device", lambda: "cuda")
            machine.fit_to_machine(cfg)

    def stop(*_):
        raise InputError("only stage 1 matters here")

    monkeypatch.setattr(stage, "fit_to_machine", fit_as_to_a_gpu)
    monkeypatch.setattr(stage.Stage, "result", stop)
    last, found = copied.work_dir / "stage1" / "last.pth", []
    for graphed in (False, True):
        last.write_bytes((trained.work_dir / "stage1" / "last.pth").read_bytes())
        options = ["stage1.train_cfg.max_epochs=3", f"stage1.cuda_graphs={graphed}"]
        copied.train(*options, flags=["--resume"])
        checkpoint = torch.load(last)
        assert checkpoint["meta"]["epoch"] == 3
        found.append(checkpoint["state_dict"])
    assert [graph.replays for graph in recorded] == [2, 2]  # The epoch's third batch is smaller.
    torch.testing.assert_close(*found)
