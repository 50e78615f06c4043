import numpy as np
import pytest
from scipy import stats

from mmreswvl.errors import InputError
from mmreswvl.evaluation import compare, score
from tests.evaluation.sequences import runs


def with_accuracies(accuracies):
    predictions = {
        f"v{i}": runs((0, right), (1, 100 - right)) for i, right in enumerate(accuracies)
    }
    return score(dict.fromkeys(predictions, runs((0, 100))), predictions, ["a", "b"])


def compare_accuracies(old, new):
    return compare({"old": with_accuracies(old), "new": with_accuracies(new)})[0]


def test_a_small_steady_gain_shows_through_a_large_spread():
    old, gains = np.arange(10, 90, 10), np.arange(1, 9)
    pair = compare_accuracies(old, old + gains)
    assert (pair["method"], pair["baseline"], pair["metric"]) == ("new", "old", "accuracy")
    assert pair["difference"] == pytest.approx(4.5)
    assert pair["wilcoxon_p"] == pytest.approx(2 / 2**8)
    assert (pair["videos_better"], pair["videos_worse"]) == (8, 0)
    expected = stats.bootstrap([gains], np.mean, method="percentile", random_state=1)
    assert pair["interval_95"] == pytest.approx(list(expected.confidence_interval), abs=0.15)


@pytest.mark.filterwarnings("error")
def test_equal_methods_and_single_videos_claim_nothing():
    same = compare_accuracies([50, 70], [50, 70])
    assert (same["difference"], same["interval_95"], same["wilcoxon_p"]) == (0, [0, 0], 1)
    single = compare_accuracies([50], [70])
    assert (single["difference"], single["interval_95"], single["wilcoxon_p"]) == (20, None, None)


def test_methods_must_share_their_videos():
    with pytest.raises(InputError, match="different videos"):
        compare_accuracies([50, 60], [50])
