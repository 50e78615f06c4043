"""Tools' and datasets' files: random timelines read back, and damage gives a clear error."""

import csv
import io
import itertools
import json
import random
import re
import tracemalloc
from contextlib import suppress

import pytest

from mmreswvl.annotations import OwnData, TableOptions, files, read_label_set
from mmreswvl.errors import InputError
from tests.annotations import writers
from tests.annotations.fixtures import read, refusal, spelled, write, write_frames, write_workbook
from tests.annotations.writers import FPS, NOTATIONS, WRITERS
from tests.video.clips import write_clip

PHASES = ("Öffnen", "Cut & clip", "準備")
ROWS = [("A", 25, 50), ("B", 50, 100)]


def timeline(seed, phases=PHASES):
    rng, rows, end = random.Random(seed), [], 0
    for _ in range(rng.randrange(1, 9)):
        start = end + rng.choice([0, 0, rng.randrange(2, 60)])
        end = start + rng.randrange(2, 90)
        rows.append((rng.choice(phases), start, end))
    return rows


def assert_reads_back(folder, rows, written, phases=PHASES):
    name, content, options = written
    write(folder / name, content)
    found = read_label_set(folder, phases, None, TableOptions(**options), sample_rate=FPS)
    expected = [-1] * rows[-1][2]
    for label, start, end in rows:
        expected[start:end] = [phases.index(label)] * (end - start)
    assert {video: each.labels.tolist() for video, each in found.items()} == {"op1": expected}


@pytest.mark.parametrize("writer", WRITERS)
def test_random_timelines_read_back_to_the_frame(tmp_path, writer):
    for seed in range(12):
        assert_reads_back(tmp_path, timeline(seed), writer(timeline(seed)))


@pytest.mark.parametrize(
    "writer", [writers.via_csv, writers.label_studio_csv, writers.boris_tabular]
)
def test_an_export_that_a_spreadsheet_saved_again(tmp_path, writer):
    name, content, options = writer(timeline(1))
    saved = io.StringIO()
    rows = [
        [re.sub(r"^(\d+)\.", r"\1,", c) for c in row] for row in csv.reader(content.splitlines())
    ]
    csv.writer(saved, delimiter=";").writerows([["\ufeffChecked"], *rows, ["", ""]])
    assert_reads_back(tmp_path, timeline(1), (name, saved.getvalue(), options))


def test_cataract101_reads_back(tmp_path):
    write(tmp_path / "phases.csv", writers.lines([("Phase", "Meaning"), *enumerate("ABC", 1)], ";"))
    write(tmp_path / "videos.csv", "VideoID;Frames;FPS;Surgeon\n1;1000;25;2\n")
    for seed in range(12):
        starts = sorted(random.Random(seed).sample(range(999), 6))
        rows = list(zip("ABCBAC", starts, [*starts[1:], 1000], strict=True))
        cells = [(1, start, "ABC".index(label) + 1) for label, start, _ in rows]
        write(tmp_path / "annotations.csv", "VideoID;FrameNo;Phase\n" + writers.lines(cells, ";"))
        labels = read_label_set(tmp_path, "ABC", sample_rate=FPS)["case_1"].labels
        assert spelled(labels) == "." * starts[0] + "".join(x * (b - a) for x, a, b in rows)


@pytest.mark.parametrize("phases", [PHASES, ("1", "2", "3")])
def test_every_choice_of_elans_columns(tmp_path, phases):
    subsets = [subset for n in (1, 2, 3) for subset in itertools.combinations(NOTATIONS, n)]
    choices = itertools.product(subsets, (True, False), (True, False))
    for seed, choice in enumerate(choices):
        rows = timeline(seed, phases)
        assert_reads_back(tmp_path, rows, writers.elan_export(rows, *choice), phases)


@pytest.mark.parametrize("writer", WRITERS)
def test_damage_gives_only_clear_errors_in_little_memory(tmp_path, writer):
    name, content, options = writer([("A", 2, 5), ("B", 5, 9)])
    pieces, rng = re.findall(r"\w+|\W", content), random.Random(name)
    odd = ["", "-1", "1e400", "9" * 30, "NaN", "null", "[]", "{}", "true", '"', "\n", "0", "x"]
    tracemalloc.start()
    try:
        for _ in range(20):
            damaged = list(pieces)
            damaged[rng.randrange(len(pieces))] = rng.choice([*odd, rng.choice(pieces)])
            with suppress(InputError):
                read(write(tmp_path / name, "".join(damaged)), **options)
        assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
    finally:
        tracemalloc.stop()


def own_data(folder, written, **more):
    name, content, options = written
    path = write(folder / "labels" / name, content)
    return OwnData(folder / "videos", "AB", {"path": path.parent, **options, **more})


def test_an_exclusion_on_another_tier_still_holds(tmp_path):
    write_frames(tmp_path / "videos" / "op1", 6)
    text = "tier,phase,start_s,end_s\nsteps,A,0,6\nnotes,face,1,2\ntools,Hook,0,3\n"
    data = own_data(tmp_path, ("op1.csv", text, {}), track="Steps", exclude="face")
    assert spelled(data.load("op1").labels) == "AxxAAA"
    assert "'steps', 'notes', 'tools'" in refusal(own_data, tmp_path, ("op1.csv", text, {}))


def test_files_with_different_tiers_are_not_mixed(tmp_path):
    content = writers.anvil(ROWS)[1]
    write(tmp_path / "a.anvil", content)
    write(tmp_path / "b.anvil", content.replace("op1", "op2").replace("stages", "tools"))
    assert "several tracks: 'stages/stage', 'tools/stage'" in refusal(read, tmp_path)
    assert read(tmp_path, track="stages") == {"op1": ".ABB"}
    assert list(read(tmp_path, track="*")) == ["op1", "op2"]
    assert "has no track 'steps'" in refusal(read, tmp_path, track="steps")


def test_one_rater_is_chosen(tmp_path):
    write(tmp_path / "op1_01.anvil", writers.anvil(ROWS)[1], "utf-16")
    write(tmp_path / "op1_02.anvil", writers.anvil([("C", 0, 50)])[1])
    assert "choose with --rater" in refusal(read, tmp_path)
    assert read(tmp_path, rater="*_02") == {"op1": "CC"}


def test_a_span_in_anvil_counts_elements_and_not_seconds(tmp_path):
    span = (
        '<track name="whole" type="span" ref="stages"><el index="0" start="0" end="1">'
        '<attribute name="phase">C</attribute></el></track></body>'
    )
    path = write(tmp_path / "x.anvil", writers.anvil(ROWS)[1].replace("</body>", span))
    assert read(path, track="whole") == {"op1": ".CCC"}


def test_boris_times_run_on_across_a_players_files(tmp_path):
    clips = [write_clip(tmp_path / "videos" / f"{name}.mp4", 10, rate=5) for name in "za"]
    case = own_data(tmp_path, writers.boris_project(ROWS, ["z.mp4", "a.mp4"])).load("Monday")
    assert (case.recording.parts, spelled(case.labels)) == (tuple(clips), ".ABB")


def test_boris_points_are_starts_only_where_there_are_no_states(tmp_path, caplog):
    text = "Observation id,Behavior,Behavior type,Time\nv,A,POINT,1\nv,B,POINT,3\nv,C,POINT,4\n"
    assert read(write(tmp_path / "x.csv", text)) == {"v": ".AAB"}
    assert read(write(tmp_path / "x.csv", text + "v,C,START,0\nv,C,STOP,2")) == {"v": "CC"}
    assert "3 point events" in caplog.text
    assert "never stops" in refusal(read, write(tmp_path / "x.csv", text + "v,C,START,0"))


def test_a_boris_export_as_a_workbook_with_the_old_flags(tmp_path):
    rows = [line.split("\t") for line in writers.boris_aggregated(ROWS)[1].splitlines()]
    path = write_workbook(tmp_path / "x.xlsx", events=rows)
    assert read(path, video_column="Observation id", phase_column="Behavior") == {"x": ".ABB"}


def test_what_a_file_does_not_say_can_be_changed(tmp_path):
    def labels(written, **more):
        name, content, options = written
        return read(write(tmp_path / name, content), **options | more)

    name, content, _ = writers.elan(ROWS)
    late = name, content.replace('"video/mp4"', '"video/mp4" TIME_ORIGIN="2000"'), {}
    assert labels(late) == {"op1": "...ABB"}
    assert labels(late, ignore_offset=True) == {"op1": ".ABB"}
    assert labels(writers.jigsaws(ROWS), first_frame=0) == {"op1": "..ABB"}
    assert labels(writers.cvat_project([("A", 26, 51)]), first_frame=1) == {"op1": ".A"}
    assert list(labels(writers.label_studio_csv(ROWS), keep_upload_prefix=True)) == ["0123abcd-op1"]


BOMB = '<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><annotation>&y;</annotation>'


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("x.anvil", BOMB, {}, "declares XML entities"),
        ("x.eaf", "<ANNOTATION_DOCUMENT>", {}, "is not regular XML"),
        ("x.json", "[" * 100_000, {}, "nested too deeply"),
        ("x.json", json.dumps({"images": []}), {}, "is not a kind of file that is read"),
        ("x.pdf", "%PDF-1.7\n\0", {}, "is not a kind of file that is read"),
        ("x.srt", "1\n00:00:01,000 --> 00:00:02,000\nA", {}, "is not a kind of file that is read"),
        (*writers.via(ROWS)[:2], {"format": "cvat"}, "is in the format via, not cvat"),
        (*writers.label_studio(ROWS)[:2], {}, "24 unless it was set"),
        (*writers.cvat_tags(ROWS)[:2], {}, "give --fps"),
        ("v.txt", "1 30 A\n31 60 B\n61 B\n", {"fps": 30}, "line 3: is not a first frame"),
        ("v.txt", "A\nA\n\nA\nA\n", {"fps": 1}, "line 3: is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, name, content, options, cause):
    write_frames(tmp_path / "videos" / "op1", 1)
    message = refusal(own_data, tmp_path, (name, content, options), path=tmp_path / "labels" / name)
    assert cause in message
    assert name in message


@pytest.mark.parametrize("limit", ["MAX_DOCUMENT_BYTES", "MAX_NODES"])
@pytest.mark.parametrize("writer", [writers.via, writers.elan])
def test_documents_are_held_to_limits(tmp_path, monkeypatch, limit, writer):
    monkeypatch.setattr(files, limit, 3)
    name, content, _ = writer(ROWS)
    assert "the limit of" in refusal(read, write(tmp_path / name, content))


def test_a_folder_for_each_case(tmp_path, caplog):
    for case, file, label in [("op1", "labels.csv", "A"), ("op2", "final.csv", "B")]:
        write_clip(tmp_path / case / f"scope_{label}.mp4", 10, rate=5)
        write(tmp_path / case / file, f"phase,start_s,end_s\n{label},0,2\n")
    write(tmp_path / "op1" / "more.docx", "")
    write(tmp_path / "op1" / "camera.json", "{}")
    data = OwnData(tmp_path, "AB", {"path": tmp_path})
    found = {
        case.recording.parts[0].stem: spelled(case.labels) for case in map(data.load, data.tracks)
    }
    assert found == {"scope_A": "AA", "scope_B": "BB"}
    assert "more.docx" in caplog.text
    assert "camera.json" in caplog.text


def test_real_suturing_has_the_gesture_of_each_frame(real_data):
    folder = real_data / "suturing"
    data = OwnData(folder / "videos", None, {"path": folder / "transcriptions", "fps": 30})
    assert len(data.tracks) == 39
    for name in data.tracks:
        rows = [line.split() for line in (folder / f"transcriptions/{name}.txt").open()]
        frames = {n: label for a, b, label in rows for n in range(int(a), int(b) + 1)}
        found = [data.phases[n] if n >= 0 else None for n in data.load(name, 5).labels]
        assert found == [frames.get(6 * step + 1) for step in range(len(found))]
