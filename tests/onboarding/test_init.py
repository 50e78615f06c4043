"""`mmreswvl init`, judged by what it prints and by what its config then loads."""

import csv
import datetime
import itertools
import json
import random
from pathlib import Path

import numpy as np
import pytest
from mmengine import Config
from PIL import Image

from mmreswvl.annotations import BENCHMARKS, Case, OwnData, load_splits, read_label_set
from mmreswvl.cli import main
from mmreswvl.onboarding.phases import look_alikes, usual_order
from mmreswvl.onboarding.splits import split_cases
from mmreswvl.video import Recording
from tests.annotations.fixtures import write, write_frames, write_rows

IN_ORDER = ["Access", "Resection", "Closure"]


def write_cases(folder, cases, **columns):
    """Each case's phases last 2 s each. `columns` give one more value a case."""
    rows = []
    for at, (name, phases) in enumerate(cases.items()):
        write_frames(folder / "videos" / name, 2 * len(phases))
        more = [values[at] for values in columns.values()]
        rows += [[name, phase, 2 * n, 2 * n + 2, *more] for n, phase in enumerate(phases)]
    with (folder / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["video", "phase", "start_s", "end_s", *columns], *rows[::-1]])


def alike(count, phases=IN_ORDER):
    return {f"case{number}": phases for number in range(1, count + 1)}


@pytest.fixture
def init(tmp_path, capsys, monkeypatch):
    """Run the command in `tmp_path`, and return its config (None on failure) and its output."""
    monkeypatch.chdir(tmp_path)

    def run(*flags):
        status = main(["init", "videos", "t.csv", "--out", "out", *flags])
        printed = capsys.readouterr()
        return (None, printed.err) if status else (Config.fromfile("out/config.py"), printed.out)

    return run


def labels_of(config):
    """What training gets from a config, by name."""
    phases = config.dataset.phases
    data = OwnData(Path(config.data_root), phases, config.dataset.annotations)
    used = [split for split, names in config.splits.items() if names]
    cases = itertools.chain(*load_splits(data, config.splits, used).values())
    return {case.name: [phases[n] if n >= 0 else n for n in case.labels] for case in cases}


def test_from_a_folder_and_a_table_to_a_config(tmp_path, init):
    write_cases(tmp_path, alike(5))
    config, printed = init()
    assert config.dataset.phases == IN_ORDER
    assert labels_of(config) == alike(5, np.repeat(IN_ORDER, 2).tolist())
    assert ([len(names) for names in config.splits.values()], config.folds) == ([5, 0, 0], 5)
    assert (config.recipe, config.field_of_view.crop) == ("dinov2", True)
    assert config.work_dir == str(tmp_path / "out" / "run")
    words = " ".join(printed.split())
    assert "case1 1 0:00:06 100.0 % 0 s" in words
    assert "Resection 10 33.3 % 5" in words
    assert "Warning" not in printed
    assert Image.open("out/labels.png").width > 500


def test_an_existing_config_is_replaced_only_when_asked(tmp_path, init):
    write_cases(tmp_path, alike(3))
    mine = write(tmp_path / "out" / "config.py", "# mine")
    assert "--force" in init()[1]
    assert mine.read_text() == "# mine"
    config, _ = init("--force", "--recipe", "clip_frozen")
    assert (config.recipe, config.field_of_view.crop) == ("clip_frozen", False)
    assert "stage1" not in config
    second = mine.read_text()
    assert "config.old2.py" in init("--force")[1]
    assert [Path(f"out/config.old{n}.py").read_text() for n in (1, 2)] == ["# mine", second]


@pytest.mark.parametrize(
    ("label", "flags", "stored"),
    [
        ("Out-of-body", [], False),
        ("OOB", ["--ignore", "oob"], False),
        ("out of bdy", ["--phases", *IN_ORDER], False),
        ("away", ["--rename", "away", "outside the patient"], False),
        ("out of body", ["--keep-out-of-body"], True),
        ("out of body", ["--phases", *IN_ORDER, "out_of_body"], True),
        ("Extracorporeal knot", [], True),
    ],
)
def test_out_of_body_is_excluded_unless_asked_for(tmp_path, init, label, flags, stored):
    write_cases(tmp_path, alike(3, [*IN_ORDER, label]))
    config, printed = init(*flags)
    assert (labels_of(config)["case1"][6:] != [-2, -2]) == stored
    assert ("Excluded: " not in printed) == stored == ("add --exclude" in printed)


def test_a_sample_rate_and_ranges_reach_the_config(tmp_path, init):
    write_cases(tmp_path, alike(5))
    config, printed = init("--sample-rate", "0.5", "--train", "1-3")
    assert (config.sample_rate, config.splits.train) == (0.5, ["case1", "case2", "case3"])
    assert "case1 1 0:00:06 100.0 % 0 s" in " ".join(printed.split())
    assert "Resection 10 33.3 % 5" in " ".join(printed.split())
    assert init("--force")[0].sample_rate == 1
    assert "has one a second" in init("--force", "--sample-rate", "5")[1]


def test_many_cases_get_a_drawn_split_and_no_folds(tmp_path, init):
    write_cases(tmp_path, alike(15))
    config, _ = init("--recipe", "reswvl_i")
    assert [len(names) for names in config.splits.values()] == [9, 3, 3]
    assert (config.folds, config.stage1.train_cfg.max_epochs) == (None, 50)


def test_the_preview_is_private_cropped_and_blanked(tmp_path, init):
    write_cases(tmp_path, alike(2))
    frame = np.zeros((180, 320, 3), np.uint8)
    frame[:, 120:300] = 200, 90, 70
    for path in (tmp_path / "videos").rglob("*.png"):
        Image.fromarray(frame).save(path)
    config, printed = init("--blank", "0.6", "0.4", "0.7", "0.6")
    assert config.field_of_view.blank == [[0.6, 0.4, 0.7, 0.6]] and "view.png" in printed
    path = Path("out/cache/view.png")
    picture = np.array(Image.open(path))[-256:, :256]
    assert not picture[128, 128].any() and not path.stat().st_mode & 0o077
    np.testing.assert_allclose(picture[[8, 128, -8], [8, 8, -8]], [[200, 90, 70]] * 3, atol=3)
    assert "from 0 to 1" in init("--force", "--blank", "10", "10", "200", "40")[1]


def test_users_text_stays_text_in_the_config(tmp_path, init):
    phases = ["{{ fileDirname }}", "{{$HOME:x}} \\n", 'it\'s "$\\frac$"', "縫合"]
    cases = dict.fromkeys(["{{fileBasename}}", "O'Neil, #2", "b" * 120], phases)
    write_cases(tmp_path, cases)
    config, _ = init("--rename", "縫合", "{{_base_.x}}")
    expected = np.repeat([*phases[:3], "{{_base_.x}}"], 2).tolist()
    assert labels_of(config) == dict.fromkeys(cases, expected)


def test_warnings_lead_to_flags_that_reach_the_config(tmp_path, init):
    write_cases(tmp_path, alike(3) | {"odd": ["Access", "Resecton", "out of body", "Closure"]})
    write_frames(tmp_path / "videos" / "spare", 2)
    with (tmp_path / "t.csv").open("a") as file:
        file.write("lost,Access,0,2\n")
    printed = init()[1]
    assert "add --rename Resecton Resection" in printed
    assert "labels but no video: lost" in printed
    assert "a video but no labels: spare" in printed
    config, _ = init("--force", "--rename", "Resecton", "Resection", "--exclude", "out_of_body")
    assert config.dataset.phases == IN_ORDER
    assert labels_of(config)["odd"][2:] == ["Resection"] * 2 + [-2] * 3 + ["Closure"]


def test_a_misspelling_of_an_excluded_label_is_pointed_out(tmp_path, init):
    write_cases(tmp_path, alike(3) | {"odd": ["Access", "Cleaning lens", "Cleaning lense"]})
    assert "add --exclude 'Cleaning lense'" in init("--exclude", "Cleaning lens")[1]


def test_the_tables_own_split_and_flags_that_override_it(tmp_path, init):
    write_cases(tmp_path, alike(4), Split=["Test", "train", "Validation", "train"])
    assert init()[0].splits == {"train": ["case2", "case4"], "val": ["case3"], "test": ["case1"]}
    splits = init("--force", "--test", "case2.mp4", "3")[0].splits
    assert splits.test == ["case2", "case3"]
    assert sorted(splits.train + splits.val) == ["case1", "case4"]


def test_a_patient_stays_in_one_split(tmp_path, init):
    write_cases(tmp_path, alike(6), MRN=list("abcabc"))
    assert init("--patient-column", "MRN")[0].folds == 3
    splits = init("--force", "--patient-column", "MRN", "--val", "1", "4")[0].splits
    assert sorted(splits.values()) == [["case1", "case4"], ["case2", "case5"], ["case3", "case6"]]
    printed = init("--force", "--patient-column", "MRN", "--val", "1", "--test", "4")[1]
    assert "patient a is in two splits" in printed


@pytest.mark.parametrize(
    ("cases", "flags", "cause"),
    [
        (alike(1), [], "too few"),
        (alike(3, ["Access"]), [], "there must be 2 to 200 phases"),
        (alike(3), ["--exclude", "CLOSUR"], "has no label 'CLOSUR'; did you mean 'Closure'?"),
        (alike(3), ["--phases", "Access", "Closure"], "unknown phase 'Resection'"),
        (alike(3), ["--val", "1", "--test", "1"], "case1 is in both"),
        (alike(3), ["--out", "videos/out"], "never written to"),
        (
            {name: ["Access", name] for name in "abcdefghijklm"},
            [],
            "no case is left for validation",
        ),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, init, cases, flags, cause):
    write_cases(tmp_path, cases)
    assert cause in init(*flags)[1]
    assert not list(tmp_path.rglob("out"))


@pytest.mark.parametrize("seed", range(20))
def test_drawn_splits_train_on_every_phase_whatever_the_order_of_cases(seed):
    rng = random.Random(seed)
    cases = [
        Case(Recording(f"c{n}", ()), np.array([0, rng.randrange(6)]))
        for n in range(rng.randrange(13, 30))
    ]
    splits = split_cases(cases, {}, {}, seed)
    trained = [case.labels for case in cases if case.name in splits["train"]]
    assert set(np.concatenate(trained)) == {phase for case in cases for phase in case.labels}
    assert all(splits.values())
    assert sorted(itertools.chain(*splits.values())) == sorted(case.name for case in cases)
    assert split_cases(cases[::-1], {}, {}, seed) == {k: v[::-1] for k, v in splits.items()}


def test_parts_that_are_labelled_apart_stay_in_one_split():
    names = [f"{case}_part{part}" for case in "abc" for part in (1, 2)]
    cases = [Case(Recording(name, ()), np.array([0, 1])) for name in names]
    splits = split_cases(cases, {}, {"val": names[:2]}, 0)
    assert sorted(splits.values()) == [names[:2], names[2:4], names[4:]]


@pytest.mark.parametrize("name", ["cholec80", "autolaparo"])
def test_real_operations_get_the_papers_order(real_data, name):
    phases = BENCHMARKS[name].phases
    videos = read_label_set(real_data / "phases" / f"{name}.csv", phases)
    cases = [video.labels for video in videos.values()]
    assert usual_order(cases, len(phases)) == list(range(len(phases)))
    assert look_alikes(phases, cases) == []


def test_five_real_operations_get_the_labels_of_the_cholec80_layout(real_data, tmp_path, init):
    cholec80 = BENCHMARKS["cholec80"]
    names = ["OP Müller", "op_2026-03-02", "Fall 3", "chole D", "Case5"]
    lines = ["Gallenblasen;;;", "", "Video;Phase;Start;End"]
    for number, name in enumerate(names, start=1):
        with (real_data / "operations" / f"video0{number}.csv").open() as file:
            seconds = [cholec80.phases[int(row["Phase"])] for row in csv.DictReader(file)][::2]
        frames = tmp_path / "cholec80" / "frames" / f"video0{number}"
        write_frames(frames, len(seconds))
        label_file = frames.parents[1] / "phase_annotations" / f"{frames.name}-phase.txt"
        write_rows(label_file, np.repeat(seconds, 25))
        (tmp_path / "videos").mkdir(exist_ok=True)
        (tmp_path / "videos" / name).symlink_to(frames)
        end = datetime.timedelta()
        for phase, run in itertools.groupby(seconds):
            start, end = end, end + datetime.timedelta(seconds=len(list(run)))
            lines.append(f"{name}.mp4;{phase};{start};{end}")
    write(tmp_path / "t.csv", "\r\n".join(lines), "cp1252")

    config, _ = init()
    cases = load_splits(cholec80.at(tmp_path / "cholec80"), {"test": range(1, 6)}, ["test"])["test"]
    assert tuple(config.dataset.phases) == cholec80.phases
    assert labels_of(config) == {
        name: [cholec80.phases[label] for label in case.labels]
        for name, case in zip(names, cases, strict=True)
    }


def test_a_tools_files_say_what_was_assumed_and_keep_other_tiers_private(tmp_path, init):
    entries = [
        {"start": 2000 * n, "end": 2000 * n + 2000, "label_name": x} for n, x in enumerate("AB")
    ]
    content = {"steps": entries, "phases": [{"start": 0, "end": 500, "label_name": "out_of_body"}]}
    for number in (1, 2, 3):
        write_frames(tmp_path / "videos" / f"case_{number}", 4)
        write(tmp_path / "t.csv" / f"{number}.mp4.json", json.dumps(content))
    assert "--track" in init()[1]
    config, printed = init("--track", "steps")
    assert labels_of(config)["case_2"] == [-2, -2, "B", "B"]
    assert "Assumed: times are ms (--time-unit)" in printed
    assert "2 as case_2" in printed
