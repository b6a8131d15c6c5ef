import numpy as np
import pytest

from selfright.core.errors import InputError
from selfright.sim.attack.attacks import parse_attack
from selfright.sim.attack.faults import schedule


def gps_lie(spec):
    return schedule([parse_attack(spec)], np.zeros(1), 3000).gps.offset[:, 0]


def test_bursts_repeat_from_their_own_start():
    east_m = gps_lie("gps:drift=2,at=10,for=5,every=20")[:, 1]
    assert east_m[[9 * 50, 12 * 50, 16 * 50, 32 * 50, 36 * 50, 54 * 50]] == pytest.approx([0, 4, 0, 4, 0, 8])


def test_a_smooth_drag_is_coherent_and_has_no_jump():
    east_m, east_mps = gps_lie("gps:drift=2,at=10,smooth=8")[:, [1, 4]].T
    np.testing.assert_allclose(np.gradient(east_m, 0.02), east_mps, atol=1e-3)
    assert np.abs(np.diff(east_mps, 2)).max() < 1e-4
    assert (east_mps[18 * 50], east_m[18 * 50]) == pytest.approx((2, 8))


@pytest.mark.parametrize("spec", ["gps:every=10", "gps:for=10,every=10", "gps:step,smooth=3"])
def test_options_that_would_do_nothing_are_refused(spec):
    with pytest.raises(InputError, match=r"every=|smooth goes with drift"):
        parse_attack(spec)
