import json
import os
import shutil
from pathlib import Path

import open_clip
import pytest
import torch

from tests.runs import TINY_CLIP, Project, write_dataset


@pytest.fixture(scope="session")
def real_data():
    """The folder of real operations, labels and predictions, which the licence keeps out of git."""
    folder = os.environ.get("MMRESWVL_DATA")
    if not folder:
        pytest.skip("MMRESWVL_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def mmaction_scope():
    from mmengine.registry import init_default_scope

    init_default_scope("mmaction")


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    """A small random CLIP: the backbone's `arch` and `pretrained`, as files."""
    folder = tmp_path_factory.mktemp("clip")
    torch.manual_seed(0)
    clip = open_clip.CLIP(**TINY_CLIP, init_logit_scale=3.0)
    for module in clip.modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # As built, half of them output zeros.
            module.weight.data.uniform_(0.5, 1.5)
            module.running_mean.normal_(0, 0.1)
    (folder / "tiny.json").write_text(json.dumps(TINY_CLIP))
    torch.save(clip.state_dict(), folder / "tiny.pt")
    return {"arch": str(folder / "tiny.json"), "pretrained": str(folder / "tiny.pt")}


@pytest.fixture(scope="session")
def cholec80(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("cholec80"), "cholec80", range(1, 8))


@pytest.fixture
def project(tmp_path, cholec80, tiny_clip, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, cholec80, tiny_clip)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, cholec80, tiny_clip):
    """A finished run, for tests that only read it."""
    project = Project(tmp_path_factory.mktemp("trained"), cholec80, tiny_clip)
    assert project.train() == 0
    return project


@pytest.fixture
def copied(trained, project):
    """The finished run and its data, as on another disk."""
    shutil.copytree(trained.work_dir, project.work_dir)
    project.data_root = shutil.copytree(project.data_root, project.folder / "data")
    project.logged()
    return project
