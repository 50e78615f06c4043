"""Either side of `evaluate`."""

import numpy as np
import pytest

from mmreswvl.annotations import BENCHMARKS, TableOptions, read_label_set
from mmreswvl.evaluation.matching import read_matched
from mmreswvl.reports import write_predictions
from tests.annotations.fixtures import PHASES, read, refusal, spelled, write, write_rows

CHOLEC80, AUTOLAPARO = BENCHMARKS["cholec80"], BENCHMARKS["autolaparo"]
SECONDS = np.repeat([0, 1, 6, 2], 3)
FRAMES = np.repeat(SECONDS, 25)
NAMES = np.array(CHOLEC80.phases)


def read_as(benchmark, path, **options):
    return read_label_set(path, benchmark.phases, benchmark, TableOptions(**options))


@pytest.mark.parametrize("name", ["video07-phase.txt", "Video7_pred.csv", "07.txt"])
@pytest.mark.parametrize(
    ("phases", "frames", "header"),
    [
        (NAMES[FRAMES], None, "Frame\tPhase\n"),
        (FRAMES, None, ""),
        (NAMES[SECONDS], None, "Frame\tPhase\n"),
        (SECONDS, range(0, 300, 25), ""),
        (SECONDS + 1, range(1, 300, 25), ""),
        (SECONDS, range(1, 13), "frame\tprediction\n"),
        (SECONDS * 1.0, np.arange(0.0, 300, 25).tolist(), ""),
    ],
)
def test_every_form_of_predictions_gives_the_same_seconds(tmp_path, name, phases, frames, header):
    write_rows(tmp_path / "phase_annotations" / "video07-phase.txt", NAMES[FRAMES])
    write_rows(tmp_path / "method" / name, phases, frames, header)
    methods = {"ours": tmp_path / "method"}
    matched = read_matched(tmp_path, methods, CHOLEC80.phases, CHOLEC80, TableOptions())
    assert matched.labels["video07"].tolist() == SECONDS.tolist()
    assert matched.methods["ours"]["video07"].tolist() == SECONDS.tolist()


@pytest.mark.parametrize("repeats", [1, 25])
def test_a_benchmarks_rows_are_frames_only_if_too_many_for_seconds(tmp_path, repeats):
    seconds = np.repeat([0, 1], 370)
    write_rows(tmp_path / "video01.txt", np.repeat(seconds, repeats), header="")
    assert read_as(CHOLEC80, tmp_path)["video01"].labels.tolist() == seconds.tolist()


def test_other_data_must_state_its_rate(tmp_path):
    write_rows(tmp_path / "v.txt", "AAABBB")
    assert "give --fps" in refusal(read, tmp_path)
    assert read(tmp_path, fps=3) == {"v": "AB"}


def test_a_single_row_is_one_second_and_not_a_whole_video(tmp_path):
    write(tmp_path / "v.csv", "time_s,phase\n0,A")
    assert spelled(read_label_set(tmp_path, PHASES)["v"].lasting(3)) == "A.."


def test_missing_rows_are_unlabelled_and_logged(tmp_path, caplog):
    write_rows(tmp_path / "v.txt", "AAABB", [0, 25, 50, 125, 150])
    assert read(tmp_path) == {"v": "AAA..BB"}
    assert "v.txt, line 5: rows are missing" in caplog.text


def test_numbering_is_judged_from_all_files_and_never_guessed(tmp_path):
    write_rows(tmp_path / "v.txt", [1, 2], [0, 25])
    assert "from 0 or from 1" in refusal(read, tmp_path)
    assert read(tmp_path, first_phase=0) == {"v": "BC"}
    write_rows(tmp_path / "w.txt", [3, 3], [0, 25])
    assert read(tmp_path) == {"v": "AB", "w": "CC"}
    write_rows(tmp_path / "x.txt", [0, 0], [0, 25])
    assert "w.txt, line 2: phase 3 is out of range" in refusal(read, tmp_path)


def test_autolaparos_own_files_count_from_1(tmp_path):
    write_rows(tmp_path / "labels" / "label_15.txt", [2, 2, 3], [1, 2, 3])
    for path in (tmp_path, tmp_path / "labels"):
        assert spelled(read_as(AUTOLAPARO, path)["15"].labels) == "BBC"
    write_rows(tmp_path / "method" / "15.txt", [2, 2, 3], [1, 2, 3])
    assert "from 0 or from 1" in refusal(read_as, AUTOLAPARO, tmp_path / "method")


def test_our_predictions_read_back_with_names_that_look_like_formulas(tmp_path):
    phases = ["=SUM(A1)", "-1", "a, b"]
    write_predictions(tmp_path / "predictions", {"case 1": np.array([0, 0, 1, 2])}, phases)
    write(tmp_path / "scores.json", "{}")
    write(tmp_path / "summary.csv", "method,accuracy\n")
    assert read(tmp_path, phases) == {"case 1": "AABC"}


def test_the_outputs_of_predict(tmp_path):
    write(tmp_path / "v" / "seconds.csv", "time_s,phase,Start,End\n0,Start,.9,.1\n1,End,.2,.8\n")
    write(tmp_path / "v" / "segments.csv", "video,phase,start_s,end_s\nv,Start,0,1\nv,End,1,2\n")
    for path in (tmp_path, tmp_path / "v", tmp_path / "v" / "segments.csv"):
        assert read(path, ["Start", "End"]) == {"v": "AB"}


def test_labels_are_not_mistaken_for_the_predictions_below_them(tmp_path):
    write(tmp_path / "v.csv", "time_s,phase\n0,A\n1,A\n")
    write(tmp_path / "predictions" / "v.csv", "time_s,phase\n0,B\n1,B\n")
    assert read(tmp_path) == {"v": "AA"}


def test_column_options_and_spellings_of_one_side_do_not_break_the_other(tmp_path):
    options = TableOptions(video_column="Fall", phase_column="Schritt")
    table = write(tmp_path / "t.csv", "Fall,Schritt,start_s,end_s\nCase01.mp4,A,0,2\n")
    write(tmp_path / "method" / "case1.csv", "time_s,phase\n0,A\n1,B\n")
    matched = read_matched(table, {"ours": tmp_path / "method"}, PHASES, None, options)
    assert list(matched.methods["ours"]) == ["Case01"]


def test_every_bad_file_of_a_folder_is_listed(tmp_path):
    for name in ("v.txt", "v_pred.txt", "v-timestamp.txt", "._v.txt"):
        write_rows(tmp_path / name, "AB", [0, 25])
    write(tmp_path / "w.txt", "")
    message = refusal(read, tmp_path)
    assert message.startswith("2 problems")
    assert "v is in both" in message
    assert "w.txt: is empty" in message


def test_a_real_file_in_the_format_of_m2cai16(real_data):
    benchmark = BENCHMARKS["m2cai16"]
    [(name, video)] = read_as(benchmark, real_data / "m2cai16").items()
    expected = [line.split()[1] for line in video.path.read_text().splitlines()[1::25]]
    assert name == "workflow_video_02"
    assert [benchmark.phases[label] for label in video.labels] == expected
