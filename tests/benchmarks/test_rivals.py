"""The rivals stay quiet on a flight that did not calibrate them, and notice what they should."""

import jax
import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.recovery.rivals import METHODS, invariants
from benchmarks.recovery.rivals.by_attack import LESSONS
from selfright.core.chunks import replay
from selfright.vehicle.sampling.from_log import to_flight
from tests.vehicle.flights import ONSET_S, recorded

ATTACKS = {"ci": "motor:dead", "savior": "gps:step=40", "srr": "gps:step=40"}


@pytest.mark.parametrize("name", METHODS)
def test_quiet_when_clean_and_prompt_under_attack(name):
    calibrate, start, step = METHODS[name]
    params = calibrate([recorded(seed=seed) for seed in range(1, LESSONS + 1)])
    assert not replay(step, params, start(), to_flight(recorded()).samples).alarm.any()
    samples = to_flight(recorded(ATTACKS[name])).samples
    actions = replay(step, params, start(), samples)
    assert ONSET_S <= samples.time_s[actions.alarm][0] < ONSET_S + 3
    assert all(np.isfinite(part).all() for part in jax.tree.leaves(actions))


def test_a_known_transfer_function_is_identified():
    u, system = np.random.default_rng(0).normal(size=2000), ([-0.5, 0.2, 0.1], np.poly([0.7, 0.4, -0.2]))
    numerator, denominator = invariants.identify(u, lfilter(*system, u))
    np.testing.assert_allclose(lfilter(numerator, [1, *denominator], u), lfilter(*system, u), atol=0.01)
