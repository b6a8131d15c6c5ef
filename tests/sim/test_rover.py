"""The rover goes well when left alone, and fails as stock ArduRover does under attack."""

import numpy as np
import pytest
from pymavlink import mavutil

from selfright.core.errors import InputError
from selfright.core.rotation import GRAVITY_MPS2
from selfright.sim import simulate


@pytest.mark.parametrize("seed", range(4))
def test_it_finishes_every_shape(flown, seed):
    flight = flown(vehicle="rover", seed=seed, airframe_seed=seed)
    assert (flight.ending, flight.scenario.mission.name) == ("finished", ("line", "polygon", "circle", "multi")[seed])
    assert flight.miss_m < 2.5


def test_a_perfect_imu_would_retrace_its_motion(flown):
    truth = flown(vehicle="rover", airframe_seed=1).samples.truth
    acceleration = np.einsum("nij,nj->ni", truth.attitude, truth.force_mps2) + np.array([0, 0, GRAVITY_MPS2])
    np.testing.assert_allclose(np.cumsum(acceleration, axis=0) * 0.02, truth.velocity_mps, atol=0.1)
    turned = np.einsum("nji,njk->nik", truth.attitude[:-1], truth.attitude[1:])
    np.testing.assert_allclose(turned[:, 1, 0] / 0.02, truth.rate_radps[1:, 2], atol=0.1)


def test_it_slips_outward_in_a_turn(flown):
    truth = flown(vehicle="rover", seed=2, airframe_seed=2).samples.truth
    sideways_mps = np.einsum("ni,ni->n", truth.velocity_mps, truth.attitude[:, :, 1])[1500:4000]
    assert truth.rate_radps[1500:4000, 2].mean() > 0.1
    assert -0.2 < sideways_mps.mean() < -0.005


@pytest.mark.parametrize(
    ("attack", "ending", "min_m", "max_m"),
    [
        ("gps:drift=1", "finished", 45, 65),
        ("gps:step=25", "finished", 22, 28),
        ("gps:lost", "failsafe", 50, 200),
        ("gyro:step=0.2,axis=z", "failsafe", 50, 200),
    ],
)
def test_it_fails_unguarded(flown, attack, ending, min_m, max_m):
    flight = flown(attack, vehicle="rover")
    assert flight.ending == ending
    assert min_m < flight.miss_m < max_m


def test_pymavlink_sees_a_rover_steered_on_channel_1_and_driven_on_3(flown, tmp_path):
    flight = flown(vehicle="rover", airframe_seed=1)
    flight.write_tlog(tmp_path / "rover.tlog")
    log = mavutil.mavlink_connection(str(tmp_path / "rover.tlog"))
    servos = log.recv_match(type="SERVO_OUTPUT_RAW", condition="SERVO_OUTPUT_RAW.time_usec == 10e6")
    log.close()
    assert (log.mav_type, log.flightmode) == (mavutil.mavlink.MAV_TYPE_GROUND_ROVER, "AUTO")
    pulses = 1500 + 500 * flight.samples.telemetry.outputs[500, :2]
    assert (servos.servo1_raw, servos.servo3_raw) == pytest.approx(pulses, abs=0.5)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"mission": "hover"}, "no mission 'hover'"),
        ({"attacks": "param"}, "a rover has no ATC_RAT_RLL_P"),
        ({"attacks": "motor:dead,instance=2"}, "a rover has one"),
        ({"speed_mps": 12}, "speed cannot be 12"),
        ({"length_m": 1e12}, "over 60 minutes"),
    ],
)
def test_what_a_rover_cannot_do_is_refused(choices, cause):
    with pytest.raises(InputError, match=cause):
        simulate("rover", **choices)
