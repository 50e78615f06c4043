import os
import subprocess
import sys

import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner.checkpoint import CheckpointLoader

from mmreswvl.errors import InputError
from tests.runs import CONFIG, ROOT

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


def test_safe_loading_stays_on(tmp_path):
    path = str(tmp_path / "unsafe.pth")
    torch.save({"state_dict": {}, "meta": ReachesForGlobals()}, path)
    with pytest.raises(InputError, match="unsafe"):
        CheckpointLoader.load_checkpoint(path)
    torch.save({"state_dict": {}, "meta": os.getcwd}, path)
    with pytest.raises(Exception, match="Weights only load failed"):
        CheckpointLoader.load_checkpoint(path)
