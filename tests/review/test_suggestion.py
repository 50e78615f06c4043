from itertools import pairwise

import numpy as np
import pytest

from mmreswvl.inference.timeline import Timeline
from mmreswvl.review.suggestion import suggest

PHASES = ("a", "b", "c")


@pytest.mark.parametrize(("seed", "rate"), [(0, 1), (1, 1), (2, 5), (3, 0.5)])
def test_flickers_go_and_a_short_phase_stays(seed, rate):
    random = np.random.default_rng(seed)
    labels = np.repeat([0, 1, 2], (np.array([900, 60, 840]) * rate).astype(int))
    for second in random.integers(0, 1800, 70):
        labels[int(second * rate) : int((second + 3) * rate)] = random.integers(3)
    timeline = Timeline(0.1 + 0.7 * np.eye(3)[labels], PHASES, rate)
    assert len(timeline.segments) > 50
    segments = suggest(timeline)["segments"]
    assert [label for label, _, _ in segments] == list(PHASES)
    assert [end for _, _, end in segments] == pytest.approx([900, 960, 1800], abs=10)
    assert all(before[2] == after[1] for before, after in pairwise(segments))


def test_what_was_overruled_or_not_seen_is_marked():
    steps = np.arange(2000)
    probabilities = np.eye(3)[np.where((steps >= 100) & (steps < 120), 1, 0)]
    probabilities[700] = 0.4, 0.3, 0.3
    missing, unfamiliar = (steps >= 500) & (steps < 600), steps >= 1900
    probabilities[missing] = np.nan
    found = suggest(Timeline(probabilities, PHASES, 1, missing, unfamiliar))
    assert found["segments"] == [("a", 0, 2000)]
    marks = [("doubtful", 100, 120), ("unfamiliar", 1900, 2000), ("missing", 500, 600)]
    assert (found["marks"], found["doubt"]) == (marks, 121 / 1900)
