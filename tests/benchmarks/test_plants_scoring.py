import numpy as np
import pytest

from benchmarks.plants import peers
from benchmarks.plants.scoring import batadal_score, f1, false_alarms


def test_scores_by_hand():
    truth, alarm = (np.array(list(text)) == "x" for text in ("..xxxxx...", "....xxx.x."))
    assert f1(alarm, truth) == pytest.approx(6 / 9)
    assert false_alarms(alarm, truth) == 1
    assert batadal_score(alarm, truth) == pytest.approx((0.5 + (0.6 + 0.8) / 2) / 2)
    assert batadal_score(np.ones(10, bool), truth) == 0.75


def test_geco_finds_a_planted_product():
    x = np.random.default_rng(0).normal(size=(300, 5))
    for row in range(299):
        x[row + 1, 0] = 0.5 * x[row, 0] + 2 * x[row, 1] * x[row, 3] * x[row, 4] + 1
    product, inputs, weights = peers._geco_equations(x)[0]
    assert (product, inputs.tolist()) == (True, [1, 3, 4])
    assert weights == pytest.approx([1, 0.5, 2])
