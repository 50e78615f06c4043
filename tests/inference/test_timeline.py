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
