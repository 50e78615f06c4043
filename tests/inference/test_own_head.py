"""The manual's example of a user's own head."""

import subprocess
import sys

import pytest
import torch

from mmreswvl import PhasePredictor
from mmreswvl.cli import main
from mmreswvl.errors import InputError
from tests.runs import ROOT

EXAMPLES = ROOT / "examples"


def test_it_trains_and_then_predicts_and_exports_in_a_new_process(project):
    assert project.train("stage1=None", config=str(EXAMPLES / "gru_config.py")) == 0
    video = project.data_root / "videos" / "video05.mp4"
    predict = ["predict", str(project.model), str(video), "--out", "results"]
    export = ["export", str(project.model), "model.onnx", "--import", str(EXAMPLES / "gru_head.py")]
    program = f"from mmreswvl.cli import main; print(main({predict}), main({export}))"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.endswith("1 0\n"), run.stderr
    assert "'GRUHead'" in run.stderr and "--import MODULE" in run.stderr
    assert main([*predict, "--import", str(EXAMPLES / "gru_head.py")]) == 0


@pytest.mark.parametrize("part", [{"type": "this"}, {"type": "this.s"}, {"_scope_": "this"}])
def test_a_model_file_imports_nothing(trained, tmp_path, part):
    content = torch.load(trained.model)
    content["architecture"]["cls_head"].update(part)
    torch.save(content, tmp_path / "model.pth")
    with pytest.raises(InputError, match="--import"):
        PhasePredictor.from_checkpoint(tmp_path / "model.pth")
    assert "this" not in sys.modules
