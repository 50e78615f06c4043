"""Mixed precision: overflows under a real loss scaler, and what a machine lacks."""

import itertools
from operator import itemgetter

import pytest
import torch
from mmengine import Config
from mmengine.model import BaseModel
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmengine.runner import Runner
from torch import nn

from mmreswvl.engine import machine
from mmreswvl.engine.configs import load_config
from mmreswvl.engine.hooks import DeferredRuntimeInfoHook
from mmreswvl.engine.plan import plan
from mmreswvl.errors import DivergedError

_names = itertools.count()


class HalfPrecisionModel(BaseModel):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.norm, self.last = nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1)

    def forward(self, inputs, mode):
        with torch.autocast("cpu", torch.float16):
            return {"loss": self.last(self.norm(self.first(inputs))).float().square().mean()}


class CPUAmpOptimWrapper(AmpOptimWrapper):
    """mmengine's, whose constructor insists on a GPU."""

    optim_context = OptimWrapper.optim_context

    def __init__(self, optimizer):
        OptimWrapper.__init__(self, optimizer)
        self.loss_scaler, self._scale_update_param = torch.amp.GradScaler("cpu", 2.0**10), None


class QuietRunner(Runner):
    def _log_env(self, env_cfg):
        pass


def train(folder, steps, wrapper=CPUAmpOptimWrapper, epochs=1, lr=0.01):
    """`steps` has a dot for each ordinary batch, and an x for each that float16 cannot hold."""
    generator = torch.Generator().manual_seed(0)
    batches = [
        {
            "inputs": torch.randn(8, 3, generator=generator)
            if step == "."
            else torch.full((8, 3), 1e6)
        }
        for step in steps
    ]
    model = HalfPrecisionModel()
    runner = QuietRunner(
        model,
        str(folder),
        train_dataloader=torch.utils.data.DataLoader(batches, collate_fn=itemgetter(0)),
        train_cfg={"by_epoch": True, "max_epochs": epochs},
        optim_wrapper=wrapper(torch.optim.AdamW(model.parameters(), lr, fused=True)),
        default_hooks={"runtime_info": DeferredRuntimeInfoHook(), "checkpoint": None},
        experiment_name=f"precision_{next(_names)}",
        default_scope="mmaction",
    )
    runner.train()
    return runner


@pytest.mark.parametrize("steps", ["x.....", "..xx...x", ".x" * 3 + "." * 3])
def test_a_batch_that_overflows_is_as_if_left_out(tmp_path, steps):
    runner, expected = train(tmp_path, steps), train(tmp_path, steps.replace("x", "")).model
    assert runner.optim_wrapper.loss_scaler.get_scale() == 2 ** (10 - steps.count("x"))
    assert runner.message_hub.get_scalar("train/loss").mean() < 10
    for name in ("last.weight", "norm.weight", "norm.running_mean", "norm.running_var"):
        found = runner.model.state_dict()[name]
        torch.testing.assert_close(found, expected.state_dict()[name], rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    "case",
    [
        {"steps": "." * 30, "lr": 1e6},
        {"steps": "..", "lr": 1e6, "epochs": 2},  # Shorter than the usual limit.
        {"steps": "." * 5 + "x" * 10 + "."},  # Across two readings of the losses.
        {"steps": ".x" * 11},  # They drive the scale below 1.
        {"steps": "..x..", "wrapper": OptimWrapper},
    ],
)
def test_divergence_stops_the_run(tmp_path, case):
    with pytest.raises(DivergedError, match="the loss is not finite") as stop:
        train(tmp_path, **case)
    assert ("--amp" in str(stop.value)) == ("wrapper" not in case)


@pytest.fixture
def said(monkeypatch):
    machine._say_once.cache_clear()
    lines = []
    monkeypatch.setattr(machine.logger, "warning", lines.append)
    yield lines
    machine._say_once.cache_clear()


@pytest.mark.parametrize(("is_fast", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_amp_takes_bfloat16_only_where_it_is_quick(monkeypatch, said, is_fast, dtype):
    monkeypatch.setattr(machine, "has_fast_bfloat16", lambda: is_fast)
    for _ in ("stage 1", "stage 2"):
        cfg = Config({"optim_wrapper": {"type": "AmpOptimWrapper", "loss_scale": "dynamic"}})
        machine.fit_to_machine(cfg)
    model = nn.Linear(1, 1)
    optimiser = torch.optim.AdamW(model.parameters())
    wrapper = machine.OPTIM_WRAPPERS.build({**cfg.optim_wrapper, "optimizer": optimiser})
    with wrapper.optim_context(model):
        assert model(torch.ones(1)).dtype == dtype
    assert ["float32" in line for line in said] == ([] if is_fast else [True])


def test_on_a_cpu_cuda_graphs_and_compile_are_a_line_each_and_change_nothing(said):
    options = {"stage1.cuda_graphs": True, "stage1.compile": True, "compile": {}}
    usual, asked = (plan(load_config("reswvl_o_cholec80", given)) for given in ({}, options))
    for cfg in (usual.stage1, usual.stage2, asked.stage1, asked.stage2):
        machine.fit_to_machine(cfg)
    assert asked.stage1.to_dict() == {**usual.stage1.to_dict(), "cuda_graphs": True}
    assert asked.stage2.to_dict() == usual.stage2.to_dict()
    assert sorted(line.split()[0] for line in said) == ["compile", "cuda_graphs"]
