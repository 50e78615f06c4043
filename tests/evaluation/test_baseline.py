import csv

import numpy as np

from mmreswvl.evaluation.baseline import guess_from_elapsed_time
from tests.evaluation.sequences import runs


def test_it_follows_most_cases_and_goes_on_past_their_end():
    usual, odd = runs((2, 100), (0, 100), (1, 100)), runs((3, 300))
    guess = guess_from_elapsed_time([usual, odd, usual], 1000, 4)
    assert guess[[0, 80, 120, 160, 230, 280]].tolist() == [2, 2, 0, 0, 1, 1]
    assert set(guess[300:]) == {1}


def test_steps_without_a_label_do_not_vote():
    late = runs((-1, 50), (2, 10), (-2, 200), (1, 40))
    guess = guess_from_elapsed_time([late, runs((-1, 500))], 400, 3)
    assert set(guess[:170]) == {2} and set(guess[260:]) == {1}


def test_a_guess_does_not_know_how_long_the_case_will_be():
    rng = np.random.default_rng(0)
    for _ in range(30):
        cases = [rng.integers(-2, 4, 8).repeat(rng.integers(1, 30, 8)) for _ in range(3)]
        whole, steps = guess_from_elapsed_time(cases, 400, 4), rng.integers(400)
        assert np.array_equal(guess_from_elapsed_time(cases, steps, 4), whole[:steps])


def test_it_beats_a_plain_vote_at_each_second_of_real_operations(real_data):
    cases, phases = {}, {}
    with (real_data / "phases/cholec80.csv").open() as file:
        for video, phase, start, end in list(csv.reader(file))[1:]:
            number = phases.setdefault(phase, len(phases))
            cases.setdefault(video, []).extend([number] * (int(end) - int(start)))
    labels = list(map(np.array, cases.values()))
    votes = np.zeros((max(map(len, labels)), 7))
    for case in labels[:40]:
        votes[np.arange(len(case)), case] += 1

    def accuracy(guess):
        return np.mean([(guess[: len(case)] == case).mean() for case in labels[40:]])

    assert accuracy(guess_from_elapsed_time(labels[:40], len(votes), 7)) > accuracy(votes.argmax(1))
