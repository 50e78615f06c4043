import json
from dataclasses import replace

import numpy as np
import pytest

from mmreswvl import WorkflowPrior
from mmreswvl.annotations import BENCHMARKS, read_label_set
from mmreswvl.errors import InputError
from mmreswvl.evaluation import find_runs, score
from tests.evaluation.sequences import runs

ONE_HOT = np.eye(4)


def operations(rng, count):
    return [
        np.repeat(range(4), rng.integers([20, 80, 30, 20], [40, 160, 60, 40])) for _ in range(count)
    ]


def with_mistakes(rng, truth, soft):
    guess = truth.copy()
    for start in rng.integers(len(truth), size=12):
        guess[start : start + rng.integers(1, 8)] = rng.integers(4)
    noise = rng.dirichlet(np.ones(4), len(truth))
    return (0.4 * ONE_HOT[guess] + 0.6 * noise).astype(np.float32) if soft else ONE_HOT[guess]


@pytest.fixture(scope="module")
def fitted():
    return WorkflowPrior.fit(operations(np.random.default_rng(0), 12), num_phases=4)


@pytest.fixture(scope="module", params=["one-hot", "soft"])
def tuned(request, fitted):
    """A tuned prior, and a model's output and the labels for videos that it has not seen."""
    rng = np.random.default_rng(1)
    truths = operations(rng, 8)
    outputs = [with_mistakes(rng, truth, request.param == "soft") for truth in truths]
    return fitted.tune(outputs[:4], truths[:4]), outputs[4:], truths[4:]


def test_it_corrects_new_videos(tuned):
    prior, outputs, truths = tuned

    def accuracy_and_segments(correct):
        guesses = np.concatenate([correct(output).argmax(1) for output in outputs])
        return np.mean(guesses == np.concatenate(truths)), len(find_runs(guesses).values)

    raw, online, offline = map(accuracy_and_segments, (np.asarray, prior.filter, prior.smooth))
    assert raw[0] < online[0] < offline[0]
    assert offline[0] > 0.95
    assert max(online[1], offline[1]) < raw[1] / 2


def test_filter_never_sees_the_future_and_equals_stepping(tuned):
    prior, (output, *_), _ = tuned
    whole = prior.filter(output)
    np.testing.assert_allclose(whole.sum(1), 1, rtol=1e-5)
    for second in (1, 30, 100):
        other_future = np.concatenate([output[:second], output[::-1]])
        np.testing.assert_allclose(prior.filter(other_future)[:second], whole[:second], atol=1e-12)
    state = first = prior.init_state()
    for probabilities, expected in zip(output, whole, strict=True):
        stepped, state = prior.step(probabilities, state)
        np.testing.assert_allclose(stepped, expected, atol=1e-6)
    assert state.shape == first.shape
    np.testing.assert_array_equal(first, prior.init_state())


def test_an_order_never_seen_stays_possible(tuned):
    prior = tuned[0]
    backwards = runs((3, 150), (1, 150), (0, 150), (2, 150))
    for correct in (prior.smooth, prior.filter):
        assert correct(ONE_HOT[backwards]).argmax(1)[100::150].tolist() == [3, 1, 0, 2]


def test_a_phase_never_seen_stays_possible():
    prior = WorkflowPrior.fit([runs((0, 50), (1, 50))], num_phases=4)
    truth = runs((0, 50), (3, 100), (1, 50))
    assert np.mean(prior.smooth(ONE_HOT[truth]).argmax(1) == truth) > 0.98
    assert np.mean(prior.filter(ONE_HOT[truth]).argmax(1) == truth) > 0.9


def test_without_evidence_it_tells_the_usual_course():
    prior = WorkflowPrior.fit([runs((2, 100), (0, 300), (1, 100))] * 5, num_phases=3)
    phases, starts, _ = find_runs(prior.filter(np.full((700, 3), 1 / 3)).argmax(1))
    assert phases.tolist() == [2, 0, 1]
    assert starts[1:] == pytest.approx([100, 400], rel=0.15)


def test_smoothing_equals_the_sum_over_every_path():
    prior = WorkflowPrior.fit([runs((0, 4), (1, 5))], num_phases=2)
    prior = replace(prior, offline=prior.offline._replace(weight=0.5, surprise=0.01))
    probabilities = np.random.default_rng(0).dirichlet([1, 1], 6)
    start, moves = np.array([0.95, 0.05]), np.array([[0.75, 0.25], [0, 1]]) + 0.01
    expected = np.zeros((6, 2))
    for path in map(list, np.ndindex(*[2] * 6)):
        evidence = (probabilities[range(6), path] + 0.005) ** 0.5
        expected[range(6), path] += (
            start[path[0]] * moves[path[:-1], path[1:]].prod() * evidence.prod()
        )
    np.testing.assert_allclose(prior.smooth(probabilities), expected / expected[0].sum())


def test_no_gain_on_validation_changes_nothing(fitted):
    rng = np.random.default_rng(2)
    truths = operations(rng, 2)
    output = with_mistakes(rng, truths[0], soft=True)
    for prior in (fitted.tune([ONE_HOT[truth] for truth in truths], truths), fitted.tune([], [])):
        np.testing.assert_array_equal(prior.smooth(output), output)
        np.testing.assert_array_equal(prior.filter(output), output)
        np.testing.assert_array_equal(prior.step(output[0], prior.init_state())[0], output[0])
        assert WorkflowPrior.from_dict(prior.to_dict()) == prior


def test_gaps_in_the_labels_are_passed_over():
    with_gaps = [runs((-1, 5), (0, 4), (-2, 9), (0, 6), (-1, 3), (1, 8)), runs((-1, 9))]
    assert WorkflowPrior.fit(with_gaps, 2) == WorkflowPrior.fit([runs((0, 10), (1, 8))], 2)


def test_it_survives_as_plain_values(tuned):
    prior = tuned[0]
    values = prior.to_dict()
    assert repr(json.loads(json.dumps(values))) == repr(values)
    assert WorkflowPrior.from_dict(values) == prior


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_any_labels_give_probabilities(seed):
    rng = np.random.default_rng(seed)
    num_phases = 1 + seed % 4
    labels = [np.r_[0, rng.integers(-2, num_phases, rng.integers(20))] for _ in range(3)]
    outputs = [np.eye(num_phases)[rng.integers(num_phases, size=len(each))] for each in labels]
    fitted = WorkflowPrior.fit(labels, num_phases)
    for prior in (fitted, fitted.tune(outputs, labels)):
        for result in (prior.smooth(outputs[0]), prior.filter(outputs[0])):
            assert result.min() >= 0
            np.testing.assert_allclose(result.sum(1), np.ones(len(outputs[0])))


def test_bad_input_is_named(fitted):
    with pytest.raises(InputError, match="4 probabilities"):
        fitted.smooth(np.eye(3))
    with pytest.raises(InputError, match="not logits"):
        fitted.filter(ONE_HOT - 0.5)
    with pytest.raises(InputError, match="as many"):
        fitted.tune([ONE_HOT], [runs((0, 3))])
    with pytest.raises(InputError, match="outside 0 to 3"):
        fitted.tune([ONE_HOT], [runs((4, 4))])
    with pytest.raises(InputError, match="outside 0 to 1"):
        WorkflowPrior.fit([runs((2, 3))], 2)
    with pytest.raises(InputError, match="labelled second"):
        WorkflowPrior.fit([runs((-1, 3))], 2)


def test_gains_on_a_published_models_predictions(real_data):
    cholec80 = BENCHMARKS["cholec80"]
    known, truths, guesses = (
        [
            video.labels
            for _, video in sorted(
                read_label_set(real_data / path, cholec80.phases, cholec80).items()
            )
        ]
        for path in ("phases/cholec80.csv", "predictions/labels", "predictions/tmrnet")
    )
    fitted, outputs = WorkflowPrior.fit(known[:32], 7), [np.eye(7)[guess] for guess in guesses]
    halves = fitted.tune(outputs[10:], truths[10:]), fitted.tune(outputs[:10], truths[:10])

    def figures(correct):
        corrected = {i: correct(halves[i // 10], each).argmax(1) for i, each in enumerate(outputs)}
        scores = score(dict(enumerate(truths)), corrected, cholec80.phases)
        jaccard = scores["absent_phases_skipped"]["jaccard"]["mean"]
        return scores["accuracy"]["mean"], jaccard, scores["segments_per_video"]

    raw, online, offline = map(
        figures, (lambda _, each: each, WorkflowPrior.filter, WorkflowPrior.smooth)
    )
    assert offline[0] >= raw[0] + 4 and offline[1] >= raw[1] + 6
    assert online[0] >= raw[0] and online[2] <= raw[2] / 3
