"""Gaps, nesting, overlaps and exclusion, against readings that go second by second."""

import csv
import math
import random

import pytest

from mmreswvl.annotations import BENCHMARKS, EXCLUDED, UNLABELLED, TableOptions, read_label_set
from tests.annotations.fixtures import PHASES, read, refusal, spelled, write


def table(folder, *rows):
    return write(folder / "v.csv", "\n".join(["phase,start_s,end_s", *rows]))


@pytest.mark.parametrize(
    ("rows", "options", "labels"),
    [
        (["A,0,2", "B,2,4"], {}, "AABB"),
        (["A,0,6", "B,1,5", "C,2,3"], {}, "ABCBBA"),
        (["A,0,4", "B,0,2"], {}, "BBAA"),
        (["A,0,2.4", "B,1.5,4"], {}, "AABB"),
        (["A,0,3", "A,1,5"], {}, "AAAAA"),
        (["A,0,4", "B,2,6"], {"overlap": "later"}, "AABBBB"),
        (["A,0,4", "B,2,6"], {"overlap": "earlier"}, "AAAABB"),
        (["A,0,4", "B,2,6"], {"overlap": "unlabelled"}, "AA..BB"),
        (["A,0,5", "B,1,7", "C,2,3"], {"overlap": "unlabelled"}, "A.C..BB"),
        (["A,0,3", "bleeding,1,5"], {"ignore": ["Bleeding"]}, "AAA.."),
        (["A,0,9", "out,2.5,5.5", "B,3,4"], {"exclude": ["out"]}, "AAxxxxxAA"),
        (["A,0,5", "out,2.2,2.4"], {"exclude": ["out"]}, "AAxxA"),
        (["A,0,2", "out,2,3"], {"exclude": ["out"], "ignore": ["out"]}, "AAxx"),
        (["A,0,2", "Bee,2,3"], {"rename": {"bee": "B"}}, "AAB"),
    ],
)
def test_rules(tmp_path, rows, options, labels):
    assert read(table(tmp_path, *rows), **options) == {"v": labels}


@pytest.mark.parametrize("second_row", ["B,3,6", "B,0,4"])
def test_any_other_overlap_is_reported_with_its_rows(tmp_path, second_row):
    message = refusal(read, table(tmp_path, "A,0,4", "C,7,8", second_row))
    assert "lines 2 and 4: 'A' and 'B' overlap" in message
    assert "--overlap" in message


def test_a_heap_of_overlaps_is_refused(tmp_path):
    assert "lack a video column" in refusal(read, table(tmp_path, *["A,0,9"] * 5000))


def slow_label(rows, time, unit):
    """The label at a time, from (phase, start, end) rows that count `unit` to the second."""
    if any(phase == "out_of_body" and a - unit < time < b + unit for phase, a, b in rows):
        return EXCLUDED
    holding = [(a, -b, phase) for phase, a, b in rows if a <= time < b and phase != "severe_index"]
    return max(holding)[2] if holding else UNLABELLED


def named(labels, phases):
    return [phases[label] if label >= 0 else label for label in labels.tolist()]


@pytest.mark.parametrize("seed", range(20))
def test_random_tables_equal_the_slow_reading(tmp_path, seed):
    rng = random.Random(seed)
    rows = []
    for start in rng.sample(range(200), 10):
        label = rng.choice([*PHASES, *PHASES, "out_of_body", "severe_index"])
        rows.append((label, start, start + rng.randrange(60)))
    path = table(tmp_path, *(f"{phase},{a / 4},{b / 4}" for phase, a, b in rows))
    labels = read(path, overlap="later", exclude="out_of_body", ignore="severe_index")["v"]
    slow = [slow_label(rows, 4 * second, 4) for second in range(70)]
    assert labels.ljust(70, ".") == "".join(x if x in PHASES else spelled([x]) for x in slow)


def rows_by_video(path):
    videos = {}
    with path.open() as file:
        for video, phase, start, end in list(csv.reader(file))[1:]:
            videos.setdefault(video, []).append((phase, float(start), float(end)))
    return videos


def test_all_70_bypasses_equal_the_slow_reading(real_data):
    path = real_data / "phases" / "multibypass140_bern.csv"
    videos = rows_by_video(path)
    labels = {phase for rows in videos.values() for phase, _, _ in rows}
    phases = sorted(labels - {"out_of_body", "severe_index"})
    options = TableOptions(ignore=["severe_index"], exclude=["out_of_body"])
    found = read_label_set(path, phases, None, options)
    assert len(found) == len(videos) == 70
    for video, rows in videos.items():
        seconds = math.ceil(max(end for _, _, end in rows) / 1000) + 3
        slow = [slow_label(rows, 1000 * second, 1000) for second in range(seconds)]
        assert named(found[video].lasting(seconds), phases) == slow, video


@pytest.mark.parametrize(("name", "count"), [("cholec80", 80), ("autolaparo", 21)])
def test_the_benchmarks_interval_tables(real_data, name, count):
    path, benchmark = real_data / "phases" / f"{name}.csv", BENCHMARKS[name]
    found = read_label_set(path, benchmark.phases, benchmark)
    assert len(found) == count
    for video, rows in rows_by_video(path).items():
        expected = [phase for phase, start, end in rows for _ in range(int(end - start))]
        assert named(found[video].labels, benchmark.phases) == expected
