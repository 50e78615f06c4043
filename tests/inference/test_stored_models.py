"""Files in stored_models/ were written by released versions. Never write them again."""

import json

import numpy as np
import pytest

from mmreswvl import PhasePredictor
from tests.runs import PHASES, ROOT
from tests.video.clips import draw

FOLDER = ROOT / "tests" / "stored_models"


def answers(model):
    """The last three of 40 seconds: as the head gives them, and with the prior both ways."""
    predictor = PhasePredictor.from_checkpoint(model, "cpu")
    moments = predictor.stream().catch_up([draw(7 * second) for second in range(40)])
    plain = np.array([moment.probabilities for moment in moments])
    assert list(predictor.phases) == PHASES
    return np.array([plain, predictor.prior.filter(plain), predictor.prior.smooth(plain)])[:, -3:]


@pytest.mark.parametrize("name", ["format1_tcn", "format1_lstm", "format1_transformer"])
def test_a_released_model_still_gives_its_answers(name):
    expected = json.loads((FOLDER / "answers.json").read_text())[name]
    np.testing.assert_allclose(answers(FOLDER / f"{name}.pth"), expected, atol=2e-3)
