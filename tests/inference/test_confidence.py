"""Calibration, the check for unfamiliar video, and the prior at other rates."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from mmreswvl import WorkflowPrior
from mmreswvl.inference.calibration import fit_temperature, soften
from mmreswvl.inference.familiarity import Familiarity


@pytest.mark.parametrize("temperature", [0.8, 1, 2.5, 6])
def test_the_temperature_that_made_a_model_overconfident_is_found(temperature):
    rng = np.random.default_rng(0)
    honest = softmax(rng.normal(0, 1.5, (3, 8000, 5)), -1)
    labels = (honest.cumsum(-1) < rng.random((3, 8000, 1))).sum(-1)
    labels[:, :500] = -1
    overconfident = softmax(np.log(honest) * temperature, -1)
    found = fit_temperature(list(overconfident), list(labels))
    assert found == pytest.approx(temperature, rel=0.05)
    assert (soften(overconfident, found).argmax(-1) == overconfident.argmax(-1)).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_new_patient_is_familiar_and_another_scene_is_not(seed):
    torch.manual_seed(seed)
    mixing, centre = torch.randn(6, 32), 3 * torch.randn(32)

    def patient():
        return centre + torch.randn(400, 6) @ mixing + 0.2 * torch.randn(32)

    familiarity = Familiarity.fit([patient() for _ in range(7)])
    assert familiarity.is_unfamiliar(patient()).float().mean() < 0.1
    assert familiarity.is_unfamiliar(patient()[:, torch.randperm(32)]).all()
    assert Familiarity.fit([patient()]) is None


def test_the_prior_says_the_same_in_seconds_at_any_rate():
    rng = np.random.default_rng(0)
    labels = [np.repeat(np.arange(4), rng.integers(60, 120, 4)) for _ in range(6)]
    noisy = softmax(2 * np.eye(4)[labels[0]] + rng.normal(0, 1.5, (len(labels[0]), 4)), -1)
    slow = WorkflowPrior.fit(labels, 4)
    fast = WorkflowPrior.fit([video.repeat(5) for video in labels], 4, sample_rate=5)
    assert fast.mean_durations_s == pytest.approx(slow.mean_durations_s)
    for direction in ("filter", "smooth"):
        found = getattr(fast, direction)(noisy.repeat(5, 0))[4::5]
        assert np.abs(found - getattr(slow, direction)(noisy)).mean() < 0.01
