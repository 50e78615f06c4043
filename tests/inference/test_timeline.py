import numpy as np
import pytest

from mmreswvl.errors import InputError
from mmreswvl.inference.timeline import Segment, Timeline


def test_segments_and_durations():
    timeline = Timeline(np.eye(3)[[2, 2, 0, 2]], ("a", "b", "c"))
    assert timeline.labels.tolist() == [2, 2, 0, 2]
    assert timeline.segments == [Segment("c", 0, 2), Segment("a", 2, 3), Segment("c", 3, 4)]
    assert timeline.durations_s == {"a": 1, "b": 0, "c": 3}


@pytest.mark.parametrize("shape", [(0, 2), (4, 3), (2,)])
def test_probabilities_must_fit_the_phases(shape):
    with pytest.raises(InputError, match="shape"):
        Timeline(np.zeros(shape), ("a", "b"))


def test_times_are_whole_and_nothing_is_flagged_by_default():
    timeline = Timeline(np.eye(2), ("a", "b"))
    assert repr([timeline.times_s.tolist(), timeline.durations_s]) == "[[0, 1], {'a': 1, 'b': 1}]"
    assert timeline.missing.tolist() == timeline.unfamiliar.tolist() == [False, False]


def test_missing_steps_belong_to_no_phase_at_any_rate():
    timeline = Timeline(np.eye(2)[[0, 0, 0, 1, 1]], ("a", "b"), 2.5, missing=[0, 1, 0, 0, 0])
    assert timeline.labels.tolist() == [0, -1, 0, 1, 1]
    assert timeline.times_s.tolist() == [0, 0.4, 0.8, 1.2, 1.6]
    assert timeline.segments == [Segment("a", 0, 0.4), Segment("a", 0.8, 1.2), Segment("b", 1.2, 2)]
    assert timeline.durations_s == {"a": 0.8, "b": 0.8}


def test_flags_must_fit_the_steps():
    with pytest.raises(InputError, match="unfamiliar takes one entry for each of 2 steps"):
        Timeline(np.eye(2), ("a", "b"), unfamiliar=[True])
