import numpy as np
import pytest

from selfright.vehicle.recovery import feed

STILL = np.zeros(3, np.float32)


def fed_after(seconds, position_m, velocity_mps, slack_m):
    state, estimate = feed.start(), np.float32([position_m, velocity_mps])
    for _ in range(10 * seconds):
        state = feed.step(state, estimate, STILL, True, slack_m)
    return np.asarray(state.motion)


def test_a_jump_of_the_estimate_is_closed_at_a_metre_a_second():
    assert fed_after(2, [8, 0, 0], STILL, slack_m=0)[0] == pytest.approx([2, 0, 0], abs=1e-4)


def test_a_landing_vehicle_is_not_sent_after_a_correction_that_is_within_the_slack():
    assert fed_after(2, [8, 0, 0], STILL, slack_m=20)[0] == pytest.approx(STILL, abs=1e-4)
    assert fed_after(5, [8, 0, 0], STILL, slack_m=6)[0, 0] == pytest.approx(2, abs=0.11)


def test_the_velocity_is_closed_whatever_the_slack():
    assert fed_after(2, STILL, [0, 1.5, 0], slack_m=20)[1] == pytest.approx([0, 1.5, 0], abs=1e-4)
