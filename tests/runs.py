"""Tiny datasets in the benchmarks' layouts, and the commands that train on them."""

import json
import re
import runpy
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import av
import mmaction
import numpy as np
import torch

from mmreswvl.cli import main
from tests.video.clips import HEIGHT, WIDTH, draw

ROOT = Path(__file__).parents[1]
CONFIG = str(ROOT / "configs" / "reswvl_o_cholec80.py")
TINY_CLIP = {
    "embed_dim": 32,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 64, "layers": [1, 1, 1, 1], "width": 8},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 2},
}
PHASES = [
    "Preparation",
    "CalotTriangleDissection",
    "ClippingCutting",
    "GallbladderDissection",
    "GallbladderPackaging",
    "CleaningCoagulation",
    "GallbladderRetraction",
]
_COLOURS = np.array([[255 * (n >> bit & 1) for bit in range(3)] for n in range(8)], np.uint8)
# The dinov2 recipe's encoder, with two narrow random blocks.
TINY_VIT = {"pretrained": False, "embed_dim": 24, "depth": 2, "num_heads": 2, "init_values": 0.5}


def frame_phases(number, num_phases=7):
    """The phase of each frame of a video; the changes fall between whole seconds too."""
    lengths = np.random.default_rng(number).integers(30, 70, num_phases)
    return np.repeat(np.arange(num_phases), lengths)


def write_video(path, phases):
    """Each frame shows its number above and its phase, as a colour, below."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", 25, options={"preset": "superfast", "threads": "1"})
        stream.height, stream.width = HEIGHT, WIDTH
        for number, phase in enumerate(phases):
            picture = draw(number)
            picture[24:] = _COLOURS[phase]
            frame = av.VideoFrame.from_ndarray(picture).reformat(format="yuv420p", threads=1)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def write_dataset(root, layout, numbers):
    for number in numbers:
        phases = frame_phases(number, 8 if layout == "m2cai16" else 7)
        if layout == "cholec80":
            video = f"videos/video{number:02d}.mp4"
            labels = f"phase_annotations/video{number:02d}-phase.txt"
            rows = enumerate(PHASES[phase] for phase in phases)
        elif layout == "autolaparo":
            video, labels = f"videos/{number:02d}.mp4", f"labels/label_{number:02d}.txt"
            rows = enumerate(phases[::25] + 1, 1)
        else:
            stem = f"train_dataset/workflow_video_{number:02d}"
            video, labels = f"{stem}.mp4", f"{stem}.txt"
            rows = enumerate(["TrocarPlacement", *PHASES][phase] for phase in phases)
        write_video(root / video, phases)
        (root / labels).parent.mkdir(exist_ok=True)
        (root / labels).write_text("Frame\tPhase\n" + "".join(f"{a}\t{b}\n" for a, b in rows))
    return root


def run_stock_script(name, *arguments):
    """Run MMAction2's own tools/NAME.py."""
    script = Path(mmaction.__file__).parent / ".mim" / "tools" / f"{name}.py"
    with mock.patch.object(sys, "argv", [str(script), *map(str, arguments)]):
        runpy.run_path(str(script), run_name="__main__")


@contextmanager
def without_ornaments():
    """Skip the figure files and the config's layout, which take half of a tiny run's time.

    The `trained` run has them all.
    """
    with (
        mock.patch("mmreswvl.reports.report.draw_ribbons"),
        mock.patch("mmreswvl.reports.report.draw_confusions"),
        mock.patch("mmengine.config.config.FormatCode", lambda text, **_: (text, False)),
    ):
        yield


def snapshot(folder):
    """Every file's content, but for logs."""
    files = (path for path in folder.rglob("*") if path.is_file())
    kept = (path for path in files if not re.search(r"\d{8}_\d{6}|\.caches|\.log$", str(path)))
    return {path.relative_to(folder): path.read_bytes() for path in kept}


def new_in_logs(folder, sizes):
    """What our logs and mmengine's hold beyond their `sizes`, which are then brought up to date."""
    text = ""
    for path in sorted(folder.rglob("*.log")):
        content = path.read_text("utf-8")
        text += content[sizes.get(path, 0) :]
        sizes[path] = len(content)
    return text


def same_weights(first, second):
    first, second = (torch.load(p, weights_only=True)["state_dict"] for p in (first, second))
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


@dataclass
class Project:
    """A user's folder, with a dataset and a tiny CLIP."""

    folder: Path
    data_root: Path
    clip: dict
    _log_sizes: dict = field(default_factory=dict)

    @property
    def work_dir(self):
        return self.folder / "run"

    @property
    def model(self):
        return self.work_dir / "model.pth"

    def scores(self, work_dir=None):
        return json.loads(((work_dir or self.work_dir) / "scores.json").read_text())

    def logged(self):
        """What the log files in the folder have gained since the last call."""
        return new_in_logs(self.folder, self._log_sizes)

    def options(self, two_stages=True):
        """Settings that fit a shipped config to this project and make it quick."""
        options = [f"data_root={self.data_root}", f"cache_dir={self.folder / 'cache'}"]
        options += ["splits.train=[1,2,3]", "splits.val=[4]", "splits.test=[5,6,7]"]
        options += [f"model.backbone.{key}={value}" for key, value in self.clip.items()]
        options += ["model.data_preprocessor.size=64"]
        first = ["train_cfg.max_epochs=2", "optim_wrapper.optimizer.lr=1e-3"]
        first += [f"{split}_dataloader.num_workers=0" for split in ("train", "val", "test")]
        if not two_stages:
            return options + first
        second = ["train_cfg.max_epochs=3", "model.cls_head.channels=16"]
        return options + [f"stage1.{option}" for option in first] + second

    def arguments(self, *options, two_stages=True, work_dir=None):
        work_dir = str(work_dir or self.work_dir)
        return ["--work-dir", work_dir, "--cfg-options", *self.options(two_stages), *options]

    def train(self, *options, flags=(), config=CONFIG, **where):
        return main(["train", config, "--seed", "0", *flags, *self.arguments(*options, **where)])

    def test(self, checkpoint, *options, config=CONFIG, **where):
        return main(["test", config, str(checkpoint), *self.arguments(*options, **where)])
