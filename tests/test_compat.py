import ctypes
import os
import platform
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from mmaction.registry import OPTIM_WRAPPERS
from mmengine import Config
from mmengine.logging import HistoryBuffer
from mmengine.runner.checkpoint import CheckpointLoader

from mmreswvl import PhasePredictor
from mmreswvl.cli import COMMANDS, main
from mmreswvl.engine import machine
from mmreswvl.errors import InputError
from mmreswvl.models import CLIPImageEncoder
from tests.runs import CONFIG, ROOT, TINY_CLIP, run_stock_script

NO_LIBGL = "raise ImportError('libGL.so.1: cannot open shared object file')"


def message_of(arguments, **environment):
    command = [sys.executable, ROOT / "tools" / "train.py", CONFIG, *arguments]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 1 and "Traceback" not in run.stderr
    return run.stderr


@pytest.mark.parametrize(
    ("module", "source", "remedy"),
    [
        ("cv2", NO_LIBGL, "opencv-contrib-python-headless"),
        ("mmcv", "__version__ = '2.2.0'", "mmcv-lite>=2.0.1,<2.2"),
    ],
)
def test_a_broken_library_gets_its_remedy(tmp_path, module, source, remedy):
    (tmp_path / f"{module}.py").write_text(source)
    assert remedy in message_of([], PYTHONPATH=str(tmp_path))


def test_no_network_for_the_weights_gets_its_remedy(project):
    project.clip = {}
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(project.folder / "empty")}
    assert "model.backbone.pretrained=FILE" in message_of(project.arguments(), **offline)


class ReachesForGlobals:
    def __reduce__(self):
        return getattr, (HistoryBuffer, "__init__")


def test_safe_loading_stays_on(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    path = str(tmp_path / "unsafe.pth")
    torch.save({"state_dict": {}, "meta": ReachesForGlobals()}, path)
    with pytest.raises(InputError, match="unsafe"):
        CheckpointLoader.load_checkpoint(path)
    torch.save({"state_dict": {}, "meta": os.getcwd}, path)
    with pytest.raises(InputError, match="unsafe to load"):
        PhasePredictor.from_checkpoint(path)
    with pytest.raises(InputError, match="not a readable file"):
        CLIPImageEncoder(TINY_CLIP, path).init_weights()
    with pytest.raises(Exception, match="Weights only load failed"):
        CheckpointLoader.load_checkpoint(path)


def test_help_loads_no_heavy_library_and_importing_the_package_registers_its_parts():
    program = f"""
import contextlib, sys
from mmreswvl.cli import main
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert not {{"torch", "mmengine", "pandas", "numpy", "av"}} & sys.modules.keys()
from mmaction.apis import init_recognizer
from mmaction import registry
assert registry.MODELS.get("LSTMHead") and registry.METRICS.get("VideoPhaseMetric")
assert registry.RUNNERS.get("TwoStageRunner") and registry.DATASETS.get("Cholec80Dataset")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("usage:") == len(COMMANDS)


def test_only_our_commands_set_the_allocator(trained, project, monkeypatch):
    calls, load = [], ctypes.CDLL
    libc = SimpleNamespace(mallopt=lambda *arguments: calls.append(arguments))
    monkeypatch.setattr(ctypes, "CDLL", lambda name, **k: load(name, **k) if name else libc)
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    video = trained.data_root / "videos" / "video05.mp4"
    PhasePredictor.from_checkpoint(trained.model).predict(video)
    run_stock_script("train", CONFIG, *project.arguments("stage1=None", "train_cfg.max_epochs=1"))
    assert not calls
    assert main(["predict", str(trained.model), str(video), "--out", "results"]) == 0
    assert bool(calls) == (platform.libc_ver()[0] == "glibc")


def test_each_mpi_rank_gets_its_own_gpu(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")  # As MMAction2's scripts leave it.
    monkeypatch.setenv("OMPI_COMM_WORLD_LOCAL_RANK", "3")
    monkeypatch.setattr(machine, "init_dist", lambda *args, **options: None)
    machine.join_process_group("mpi")
    assert os.environ["LOCAL_RANK"] == "3"  # mmengine's wrap_model takes the GPU from this.


def test_amp_reaches_apples_gpu(monkeypatch):
    monkeypatch.setattr(machine, "get_device", lambda: "mps")
    monkeypatch.setattr(torch, "autocast", autocast := mock.MagicMock())
    cfg = Config({"optim_wrapper": {"type": "AmpOptimWrapper", "loss_scale": "dynamic"}})
    machine.fit_to_machine(cfg)
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.AdamW(model.parameters())
    with OPTIM_WRAPPERS.build({**cfg.optim_wrapper, "optimizer": optimizer}).optim_context(model):
        autocast.assert_called_once_with("mps", torch.bfloat16)
