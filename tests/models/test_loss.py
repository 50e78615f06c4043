import pytest
import torch
from torch.nn import functional as F

from mmreswvl.errors import InputError
from mmreswvl.models import MedianFrequencyLoss


def test_classes_weigh_the_median_count_over_their_own():
    logits, labels = torch.randn(6, 5), torch.tensor([0, 1, 2, 3, 4, 1])
    weights = torch.tensor([2, 1, 0.25, 1, 1])[labels]  # The last two have no samples.
    each = -logits.log_softmax(1)[range(6), labels]
    loss = MedianFrequencyLoss([10, 20, 80, 0])
    torch.testing.assert_close(loss(logits, labels), (weights * each).sum() / weights.sum())
    torch.testing.assert_close(loss(logits, F.one_hot(labels)), loss(logits, labels))


def test_unlabelled_and_excluded_seconds_do_not_count():
    logits, loss = torch.randn(4, 3), MedianFrequencyLoss([1, 2, 3])
    expected = loss(logits[:2], torch.tensor([0, 2]))
    torch.testing.assert_close(loss(logits, torch.tensor([0, 2, -1, -2])), expected)


def test_more_classes_than_logits_is_an_error():
    with pytest.raises(InputError, match="4 classes"):
        MedianFrequencyLoss([1, 2, 3, 4])(torch.randn(1, 3), torch.tensor([0]))
