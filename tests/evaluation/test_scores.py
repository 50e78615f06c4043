import json
import statistics
from functools import cache
from itertools import groupby

import numpy as np
import pytest
from sklearn import metrics

from mmreswvl.errors import InputError
from mmreswvl.evaluation import score, strict_scores
from tests.evaluation.sequences import names, random_videos, runs

SHAPES = [(7, 3), (7, 1), (1, 2), (1, 1), (2, 4), (12, 2)]


def stdev(values):
    return statistics.stdev(values) if len(values) > 1 else None


def sklearn_cells(labels, predictions, skip_absent):
    """{metric: {(video, phase): percent}} without the cells that are left out."""
    cells = {"precision": {}, "recall": {}, "jaccard": {}}
    for video, truth in labels.items():
        guess = predictions[video]
        phases = np.unique(truth) if skip_absent else np.union1d(truth, guess)
        precision, recall, _, _ = metrics.precision_recall_fscore_support(
            truth, guess, labels=phases, zero_division=np.nan
        )
        jaccard = metrics.jaccard_score(truth, guess, labels=phases, average=None)
        for table, values in zip(cells.values(), (precision, recall, jaccard), strict=True):
            defined = ~np.isnan(values)
            keys = [(video, phase) for phase in phases[defined]]
            table.update(zip(keys, 100 * values[defined], strict=True))
    return cells


def group_means(cells, axis):
    groups = {}
    for key, value in cells.items():
        groups.setdefault(key[axis], []).append(value)
    return {name: statistics.mean(values) for name, values in groups.items()}


@pytest.mark.filterwarnings("ignore::UserWarning:sklearn", "error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(18))
def test_strict_scores_equal_scikit_learn(seed):
    num_phases, count = SHAPES[seed % len(SHAPES)]
    labels, predictions = random_videos(seed, num_phases, count)
    result = score(labels, predictions, names(num_phases))

    accuracies = [100 * metrics.accuracy_score(labels[v], predictions[v]) for v in labels]
    assert result["accuracy"] == pytest.approx(
        {"mean": statistics.mean(accuracies), "std_over_videos": stdev(accuracies)}
    )
    for absent in ("scored", "skipped"):
        block = result[f"absent_phases_{absent}"]
        tables = sklearn_cells(labels, predictions, absent == "skipped")
        for metric, cells in tables.items():
            of_videos, of_phases = (list(group_means(cells, axis).values()) for axis in (0, 1))
            assert block[metric] == pytest.approx(
                {
                    "mean": statistics.mean(cells.values()),
                    "mean_of_phase_means": statistics.mean(of_phases),
                    "std_over_phases": stdev(of_phases),
                    "std_over_videos": stdev(of_videos),
                }
            )
        means = [block["precision"]["mean"], block["recall"]["mean"]]
        assert block["f1"] == pytest.approx(statistics.harmonic_mean(means))
    for metric, cells in tables.items():
        for phase, name in enumerate(names(num_phases)):
            expected = group_means(cells, 1).get(phase)
            assert result["per_phase"][name][metric] == pytest.approx(expected)
            for video, row in result["per_video"].items():
                assert row[metric] == pytest.approx(group_means(cells, 0).get(video))
                assert row["phases"][name][metric] == pytest.approx(cells.get((video, phase)))
    pooled = [np.concatenate(list(side.values())) for side in (labels, predictions)]
    confusion = metrics.confusion_matrix(*pooled, labels=range(num_phases))
    assert result["confusion_matrix"] == confusion.tolist()
    assert strict_scores(labels, predictions, num_phases).items() <= result.items()
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def segments_of(sequence):
    groups = groupby(range(len(sequence)), sequence.__getitem__)
    return [(phase, set(seconds)) for phase, seconds in groups]


@cache
def levenshtein(a, b):
    if not a or not b:
        return len(a) + len(b)
    replaced = levenshtein(a[1:], b[1:]) + (a[0] != b[0])
    return min(replaced, levenshtein(a[1:], b) + 1, levenshtein(a, b[1:]) + 1)


@pytest.mark.parametrize("seed", range(20))
def test_segment_scores_follow_their_definitions(seed):
    labels, predictions = random_videos(seed, 4, 3)
    result = score(labels, predictions, names(4))
    pairs = [(segments_of(labels[v]), segments_of(predictions[v])) for v in labels]

    orders = [[tuple(phase for phase, _ in side) for side in pair] for pair in pairs]
    edits = [100 * (1 - levenshtein(a, b) / max(len(a), len(b))) for a, b in orders]
    assert result["edit"] == pytest.approx(statistics.mean(edits))
    for k in (10, 25, 50):
        taken = set()
        for video, (true, predicted) in enumerate(pairs):
            for phase, ours in predicted:
                ious = [(p == phase) * len(ours & its) / len(ours | its) for p, its in true]
                if max(ious) >= k / 100:
                    taken.add((video, np.argmax(ious)))
        ratios = [len(taken) / sum(len(pair[side]) for pair in pairs) for side in (0, 1)]
        expected = 100 * statistics.harmonic_mean(ratios)
        assert result[f"segment_f1_at_{k}"] == pytest.approx(expected)


def relaxed_step_by_step(truth, guess, dataset):
    """One video's relaxed scores, by the script's own steps on the differences."""
    difference = guess - truth
    for phase, seconds in segments_of(truth):
        number = phase + (dataset == "cholec80")  # as Cholec80 counts, from 1
        run = difference[min(seconds) : max(seconds) + 1]
        opening, closing = run[:10], run[-10:]
        opening[np.isin(opening, [-1, -2] if number >= 6 else [-1])] = 0
        opening[np.isin(closing, [1, 2] if number >= 4 else [1])] = 0
    cells = {"precision": [], "recall": [], "jaccard": []}
    for phase in np.unique(truth):
        either = (truth == phase) | (guess == phase)
        hits = np.sum(difference[either] == 0)
        for values, whole in zip(
            cells.values(), (guess == phase, truth == phase, either), strict=True
        ):
            if hits or whole.any():
                values.append(100 if hits > whole.sum() else 100 * hits / whole.sum())
    means = {metric: np.mean(values) if values else None for metric, values in cells.items()}
    return {"accuracy": 100 * np.mean(difference == 0), **means}


@pytest.mark.parametrize(("dataset", "num_phases"), [("cholec80", 7), ("m2cai16", 8)])
def test_relaxed_scores_follow_the_script(dataset, num_phases):
    for seed in range(60):
        labels, predictions = random_videos(seed, num_phases, 1)
        result = score(labels, predictions, names(num_phases), dataset)
        expected = relaxed_step_by_step(labels["v0"], predictions["v0"], dataset)
        assert result["relaxed_legacy"] == pytest.approx(expected)


def test_relaxed_scores_keep_the_scripts_fault():
    labels = {"v": runs((0, 50), (1, 50))}
    late, early = {"v": runs((0, 55), (1, 45))}, {"v": runs((0, 45), (1, 55))}
    assert score(labels, late, names(7), "cholec80")["relaxed_legacy"]["accuracy"] == 100
    assert score(labels, early, names(7), "cholec80")["relaxed_legacy"]["accuracy"] == 95
    assert score(labels, late, names(7), "autolaparo")["relaxed_legacy"] is None


def test_durations_and_transitions_in_seconds():
    labels = {"v": runs((0, 20), (1, 30), (2, 30), (3, 20))}
    predictions = {"v": runs((0, 5), (1, 1), (0, 18), (1, 20), (2, 56))}
    result = score(labels, predictions, names(5))
    video = result["per_video"]["v"]
    assert [row["duration_error_s"] for row in video["phases"].values()] == [3, -9, 26, -20, None]
    assert [(each["time_s"], each["error_s"]) for each in video["transitions"]] == [
        (20, 4),
        (50, -6),
        (80, None),
    ]
    assert result["duration_error_s"]["mean_absolute"] == 14.5
    assert result["transition_error_s"] == {
        "mean_absolute": 5,
        "median_absolute": 5,
        "mean_signed": -1,
        "transitions": 3,
        "missed": 1,
    }
    assert result["per_phase"]["p2"]["transition_error_s"]["mean_signed"] == -6


def test_seconds_without_a_label_count_nowhere_but_keep_the_time():
    labels = {"v": runs((-1, 10), (0, 20), (-2, 7), (0, 5), (1, 20))}
    predictions = {"v": runs((1, 10), (0, 20), (1, 7), (0, 5), (1, 20))}
    result = score(labels, predictions, names(2))
    assert result["accuracy"]["mean"] == result["edit"] == result["segment_f1_at_50"] == 100
    assert result["per_video"]["v"]["transitions"] == [{"phase": "p1", "time_s": 42, "error_s": 0}]
    assert result["per_video"]["v"]["scored_s"] == 45


def test_a_method_that_is_never_right_scores_zero():
    result = score({"v": runs((0, 9))}, {"v": runs((1, 9))}, names(2))
    skipped = result["absent_phases_skipped"]
    assert skipped["precision"]["mean"] is None
    assert skipped["f1"] == skipped["jaccard"]["mean"] == result["edit"] == 0


def test_every_misfit_is_named():
    ones = np.ones(5, int)
    labels = {"a": ones, "b": ones, "c": -ones, "d": ones, "e": ones}
    predictions = {"b": ones[1:], "c": ones, "d": 2 * ones, "e": -ones, "f": ones}
    with pytest.raises(InputError) as raised:
        score(labels, predictions, names(2))
    assert [problem[0] for problem in raised.value.problems] == list("abcdef")
    with pytest.raises(InputError, match="no video"):
        score({}, {}, names(2))
