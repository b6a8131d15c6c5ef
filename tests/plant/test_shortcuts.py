"""What is done for many rows at once equals the plain way of doing it."""

import numpy as np
import pytest
from scipy.signal import lfilter

from selfright.plant.readings.pacing import Pace, Pacer
from selfright.plant.twin.control_limits import ewma
from selfright.plant.twin.replay import fingerprints


@pytest.mark.parametrize("rows", [1, 16, 17, 5000])
@pytest.mark.parametrize("decay", [0.6, 63 / 64])
def test_fading_is_a_first_order_filter(rows, decay):
    values = np.random.default_rng(0).normal(size=(3, rows))
    np.testing.assert_allclose(ewma(values, decay, 0.3), lfilter([0.3], [1, -decay], values), atol=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_a_pacer_takes_the_same_rows_however_they_are_cut_up(seed):
    random = np.random.default_rng(seed)
    usual, odd = random.choice([0.7, 0.75, 1, 1.3, 4], 300), random.choice([-5, 0, 0.2, 0.5, 0.6], 300)
    time_s = np.cumsum(np.where(random.random(300) < 0.1, odd, usual))

    def taken(size):
        pacer = Pacer(Pace(1, 1.5))
        parts = [(start, *pacer.take(time_s[start : start + size])) for start in range(0, 300, size)]
        return [(start + row, gap) for start, rows, gaps in parts for row, gap in zip(rows, gaps, strict=True)]

    assert taken(1) == taken(5) == taken(12)


@pytest.mark.parametrize("length", [8, 12, 24])
def test_runs_have_one_fingerprint_only_if_they_are_equal(length):
    values = np.random.default_rng(0).integers(0, 9, 200).astype(float)
    values[100:130] = values[:30]
    runs, prints = np.lib.stride_tricks.sliding_window_view(values, length), fingerprints(values, length)
    assert np.array_equal(prints[:, None] == prints, (runs[:, None] == runs).all(axis=-1))
