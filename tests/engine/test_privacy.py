"""What the caches hold, who can read it, and what happens when they are damaged."""

import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmreswvl import PhasePredictor
from mmreswvl.cli import main
from tests.runs import same_weights

FROZEN = ["stage1=None", "train_cfg.max_epochs=1"]


@pytest.fixture
def study(project):
    """Four cases, of which the last is in no split. Their seconds 5 and 6 show a face."""
    rows = ["video,phase,start_s,end_s"]
    Path("videos").mkdir()
    for number in (1, 2, 3, 4):
        shutil.copy(project.data_root / "videos" / f"video0{number}.mp4", f"videos/c{number}.mp4")
        rows += [f"c{number},{row}" for row in ("open,0,5", "face,5,6", "close,6,9")]
    Path("table.csv").write_text("\n".join(rows))
    flags = ["--ignore", "face", "--recipe", "clip_frozen", "--train", "1", "4", "--val", "2"]
    assert main(["init", "videos", "table.csv", "--out", "study", *flags]) == 0
    quick = [option for option in project.options() if option.startswith("model")]

    def run(*options, command=("train", "study/config.py")):
        return main([*command, "--cfg-options", *quick, *FROZEN, *options])

    return run


def faces_in(folder):
    return [path for path in folder.rglob("img_00006.jpg") if np.any(Image.open(path))]


def test_a_later_exclusion_empties_every_cache_even_if_the_run_is_refused(project, study, capsys):
    assert study() == 0
    assert study("cache_dir=elsewhere") == 0
    assert study("cache_dir=work_dirs/cache", command=("prepare", "study/config.py")) == 0
    legacy = project.folder / "study/cache/frames" / ("0" * 20)
    shutil.copytree(faces_in(project.folder)[0].parent, legacy, ignore=lambda *_: ["manifest.json"])
    assert len(faces_in(project.folder)) == 3 + 3 + 4 + 1 and list(project.folder.rglob("*.npy"))
    Path("videos").rename("moved")

    hidden = ["dataset.annotations.exclude=[face]", "data_root=moved", "splits.train=[c1]"]
    assert study(*hidden) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert not faces_in(project.folder) and not list(project.folder.rglob("*.npy"))
    assert not list(project.folder.rglob("view.png"))

    assert study(*hidden, "overwrite=True") == 0
    assert "Extracted" in project.logged()
    assert study(*hidden) == 0
    assert "Extracted" not in project.logged()  # What hides enough is kept.
    assert not faces_in(project.folder)


def test_a_misspelt_exclusion_stops_the_run(project, study, capsys):
    assert study("dataset.annotations.exclude=[fase]") == 1
    assert re.search(r"'fase'.*face", capsys.readouterr().err) and not faces_in(project.folder)


def test_a_later_blank_reaches_every_cached_frame(project, study):
    prepare = ("prepare", "study/config.py")
    assert study(command=prepare) == 0
    assert study("field_of_view.blank=[[0,0.5,1,1]]", "splits.train=[c1]", command=prepare) == 0
    images = [np.array(Image.open(path)) for path in project.folder.rglob("img_*.jpg")]
    assert images and not any(image[128:].any() for image in images)
    assert any(image.any() for image in images)


def test_the_test_sees_what_predict_sees_and_stores_nothing_of_it(project, study):
    assert study("dataset.annotations.exclude=[face]") == 0
    test = ("test", "study/config.py", "study/run/model.pth", "--dump", "dump.pkl")
    assert study("dataset.annotations.exclude=[face]", command=test) == 0
    (sample,) = pickle.loads(Path("dump.pkl").read_bytes())
    predictor = PhasePredictor.from_checkpoint("study/run/model.pth")
    served = predictor.predict("videos/c3.mp4").probabilities
    np.testing.assert_allclose(sample["pred_score"], served, atol=1e-5)

    face = predictor.features("videos/c3.mp4")[5]
    stored = [np.load(path) for path in project.folder.rglob("*.npy")]
    assert len(stored) == 3 and not any(np.allclose(rows[5], face, atol=1e-6) for rows in stored)


def test_only_its_owner_can_read_a_cache(trained):
    cache = trained.folder / "cache"
    paths = [cache, *cache.rglob("*")]
    assert {".jpg", ".npy"} <= {path.suffix for path in paths}
    assert not [path for path in paths if path.stat().st_mode & 0o077]


def test_damaged_cache_entries_are_rebuilt(trained, project):
    shutil.copytree(trained.folder / "cache", cache := project.folder / "cache")
    entries = sorted(path.parent for path in cache.glob("frames/*/img_00001.jpg"))
    (entries[0] / "img_00003.jpg").unlink()
    (entries[1] / "img_00003.jpg").write_bytes(b"")
    (image := entries[2] / "img_00003.jpg").write_bytes(bytes(image.stat().st_size))
    (entries[3] / "manifest.json").write_text("{")
    arrays = sorted(cache.rglob("*.npy"))
    arrays[0].write_bytes(arrays[0].read_bytes()[:200])
    arrays[-1].write_bytes(arrays[-1].read_bytes()[:-64] + bytes(64))

    assert project.train() == 0
    output = project.logged()
    assert (output.count("Extracted "), output.count("Encoded ")) == (4, 2)
    assert same_weights(project.model, trained.model) and project.scores() == trained.scores()
