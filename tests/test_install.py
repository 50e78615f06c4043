"""Each way to install, in a new environment and away from the checkout: `make test-install`.

These install what is committed. They need python3.10 and python3.13 on PATH, about 6 GB at a time,
and the network. MMACTION2_SOURCE may name a checkout of MMAction2; otherwise its sdist is used.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.runs import ROOT, Project

pytestmark = pytest.mark.install


class Environment:
    def __init__(self, python, folder):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
        self.variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        self.variables["PATH"] = f"{self.bin}{os.pathsep}{os.environ['PATH']}"

    def run(self, program, *arguments, status=0):
        run = subprocess.run(
            [self.bin / program, *map(str, arguments)],
            cwd=self.folder,
            env=self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert status is None or run.returncode == status, run.stdout[-5000:]
        return run.stdout

    def demo(self):
        if "libGL" in self.run("python", "-c", "import cv2", status=None):
            headless = ["--force-reinstall", "--no-deps", "opencv-contrib-python-headless"]
            self.run("pip", "install", *headless)
        self.run("mmreswvl", "demo", "--cfg-options", "stage1.train_cfg.max_epochs=1")
        scores = json.loads((self.folder / "work_dirs/demo/scores.json").read_text())
        assert scores["accuracy"]["mean"] > 40


@pytest.fixture
def environment(tmp_path):
    yield lambda python: Environment(python, tmp_path)
    shutil.rmtree(tmp_path / "venv", ignore_errors=True)


@pytest.fixture
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    return folder


def test_a_wheel_on_python_3_10(environment, clone):
    new = environment("python3.10")
    new.run("pip", "wheel", "--no-deps", "--wheel-dir", "wheels", clone)
    shutil.rmtree(clone)
    new.run("pip", "install", *new.folder.glob("wheels/*.whl"))
    new.demo()


def test_a_git_url_on_python_3_13_beside_transformers(environment, clone):
    new = environment("python3.13")
    new.run("pip", "install", f"git+{clone.as_uri()}", "transformers>=5")
    new.demo()


def test_mim_then_mmaction2_from_source(environment, clone, cholec80, tiny_clip):
    new = environment(sys.executable)
    (new.folder / "no_wheels").mkdir()
    new.variables["MMCV_BASE_URL"] = (new.folder / "no_wheels").as_uri()
    # mim needs torch, and takes the libraries that setuptools bundles for installed ones.
    first = ["openmim", "torch", "torchvision", "mmengine", "importlib_metadata", "setuptools<81"]
    new.run("pip", "install", *first)
    # mim adds the full mmcv. Built in isolation it sees no torch, and so compiles nothing.
    (constraints := new.folder / "constraints.txt").write_text("setuptools<81\n")
    new.variables |= dict.fromkeys(["PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"], str(constraints))
    new.run("mim", "install", "--use-pep517", clone)
    shutil.rmtree(clone)
    new.demo()

    project = Project(new.folder, cholec80, tiny_clip)
    config = ["mmreswvl", "reswvl_o_cholec80.py"]
    new.run("mim", "train", *config, *project.arguments())
    tested = project.arguments(work_dir="tested")
    new.run("mim", "test", *config, "--checkpoint", project.model, *tested)
    assert project.scores(new.folder / "tested") == project.scores()
    assert "mmaction2" in new.run("mim", "list")

    source = os.environ.get("MMACTION2_SOURCE")
    if source is None:
        sdist = ["--no-deps", "--no-binary=mmaction2", "--no-build-isolation", "mmaction2==1.2.0"]
        new.run("pip", "install", "wheel")
        new.run("pip", "download", *sdist)
        shutil.unpack_archive(next(new.folder.glob("mmaction2-*.tar.gz")), new.folder / "source")
        source = next((new.folder / "source").iterdir())
    new.run("pip", "install", "--no-deps", "--no-build-isolation", "--editable", source)
    assert str(source) in new.run("python", "-c", "import mmaction; print(mmaction.__file__)")
    new.demo()

    new.run("pip", "install", "--no-deps", "mmcv-lite==2.2.0")
    message = new.run("mmreswvl", "demo", status=1)
    assert "mmcv-lite>=2.0.1,<2.2" in message and "Traceback" not in message


def test_the_lowest_versions_that_we_declare(environment, clone):
    requirements = (clone / "pyproject.toml").read_text().partition("dependencies = [")[2]
    floors = re.findall(r'"([\w-]+)>=([\d.]+)', requirements.partition("]")[0])
    assert {"torch", "open_clip_torch", "filelock"} <= dict(floors).keys()
    new = environment("python3.10")
    new.run("pip", "install", clone, *(f"{name}=={version}" for name, version in floors))
    new.demo()
    new.run("mmreswvl", "demo", "--recipe", "dinov2", "--work-dir", "dinov2")
    video = "dinov2/synthetic_cholec80/videos/video07.mp4"
    new.run("mmreswvl", "predict", "dinov2/model.pth", video, "--out", "results", "--offline")
