from types import SimpleNamespace

import numpy as np
import pytest

from selfright.vehicle.action import Reason
from selfright.vehicle.drivers.packed import blank_sample
from selfright.vehicle.monitors.arbitration import WATCHES, Form, start
from selfright.vehicle.recovery import giving_up
from selfright.vehicle.sampling.sample import AUTOMATIC, PILOTED
from selfright.vehicle.twin import Twin

COPTER, ROVER = Twin(is_copter=np.True_), Twin(is_rover=np.True_)
CARRIED_OFF = [(100, 0, 4 * second) for second in range(30)]  # north of the target, north, east


def reason(twin, fault, form, track, mode=AUTOMATIC):
    """`track` has the target's distance to the north, and the vehicle's place."""
    state, verdict = giving_up.start(), start()
    verdict = verdict._replace(form=form * (np.arange(len(WATCHES)) == WATCHES.index(fault)))
    evidence = SimpleNamespace(verdict=verdict, under_way=np.True_)
    for target_m, *place in track:
        places = {"position": np.array([*place, 0.0]), "position_target": np.array([target_m, 0.0, 0.0])}
        state = giving_up.step(twin, state, blank_sample()._replace(mode=mode, **places), evidence, np.False_)
    return Reason(int(state.reason))


def test_a_copter_that_has_lost_a_motor_and_is_carried_off_is_told_to_land():
    assert reason(COPTER, "motor", 1, CARRIED_OFF) == Reason.MOTOR_LOST


@pytest.mark.parametrize(
    ("form", "track", "mode"),
    [
        (0, CARRIED_OFF, AUTOMATIC),
        (1, CARRIED_OFF, PILOTED),
        (1, [(100, 5 * second, 15) for second in range(20)], AUTOMATIC),
        (1, [(100, 100, 0)] * 3 + [(400, 100 + second, 0) for second in range(5)], AUTOMATIC),
    ],
    ids=["no fault", "by hand", "still on its way", "next waypoint"],
)
def test_else_it_flies_on(form, track, mode):
    assert reason(COPTER, "motor", form, track, mode) == Reason.NONE


def test_a_frozen_imu_stops_a_rover_that_strays_but_lands_no_copter():
    assert reason(ROVER, "gyro", Form.FROZEN, CARRIED_OFF) == Reason.GYRO_FROZEN
    assert reason(COPTER, "gyro", Form.FROZEN, CARRIED_OFF) == Reason.NONE
