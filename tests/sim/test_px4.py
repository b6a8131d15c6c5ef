from functools import partial

import jax
import numpy as np
import pytest
from pymavlink import mavutil
from scipy.spatial.transform import Rotation

from selfright.core.errors import InputError
from selfright.core.rotation import from_euler
from selfright.sim import simulate
from selfright.sim.autopilot import px4
from selfright.sim.autopilot.arducopter import Demand
from selfright.sim.body.airframe import draw_airframe
from selfright.sim.parameters import DEFAULTS, Parameters
from selfright.trials import to_recording

STOCK = Parameters(np.array(list(DEFAULTS.values())))
SHORT = {"autopilot": "px4", "mission": "polygon", "length_m": 100}


def test_px4_flies_its_mission_and_a_wild_gain_shakes_it(flown):
    healthy, shaken = flown(**SHORT), flown("param:MC_ROLLRATE_P=1.2,at=20", **SHORT)
    assert healthy.ending == "finished"
    assert healthy.miss_m < 3
    roll_rates = [each.samples.truth.rate_radps[1200:1600, 0].std() for each in (healthy, shaken)]
    assert roll_rates[0] < 0.3 < 0.8 < roll_rates[1]


def test_its_log_is_px4s_to_pymavlink_and_to_the_reader(flown, tmp_path):
    flight = flown("param:MC_ROLLRATE_P=1.2,at=20", **SHORT)
    flight.write_tlog(path := tmp_path / "px4.tlog")
    log = mavutil.mavlink_connection(str(path))
    beats = [log.recv_match(type="HEARTBEAT") for _ in range(10)]
    log.close()
    assert {beat.autopilot for beat in beats} == {mavutil.mavlink.MAV_AUTOPILOT_PX4}
    recording = to_recording(flight)
    assert (recording.autopilot, [mode.text for mode in recording.modes]) == ("px4", ["POSCTL", "MISSION"])
    assert (recording.parameters["PWM_MAIN_FUNC4"], recording.parameters["MC_ROLL_P"]) == (104, 6.5)
    assert not any(name.startswith("ATC_") for name in recording.parameters)
    assert [(change.name, round(change.time_s)) for change in recording.parameter_changes] == [("MC_ROLLRATE_P", 20)]


def test_the_attitude_error_is_that_of_the_weighted_quaternion():
    now, wanted = np.array([0.2, -0.1, 0.3]), np.array([0.1, 0.15, 1.0])
    q, qd = (Rotation.from_matrix(from_euler(angles)) for angles in (now, wanted))
    tilted = Rotation.align_vectors([qd.apply([0, 0, 1])], [q.apply([0, 0, 1])])[0] * q
    mixed = tilted * Rotation.from_rotvec(0.4 * (tilted.inv() * qd).as_rotvec())
    expected = 2 * (q.inv() * mixed).as_quat(canonical=True)[:3] * [6.5, 6.5, 2.8 / 0.4]
    control = jax.jit(partial(px4.hold_attitude, STOCK))(px4.idle(wanted[2]), Demand(wanted, 0.5), from_euler(now))
    np.testing.assert_allclose(control.rate_target_radps, expected, atol=1e-4)


def test_the_allocator_gives_up_thrust_for_roll_but_never_adds_any():
    allocate = partial(jax.jit(px4.allocate), draw_airframe(np.random.default_rng(0), 4))
    thrust, shortfall = allocate(np.array([0.2, 0, 0]), 0.95)
    np.testing.assert_allclose(np.sort(thrust[:4]), [1 - 0.2 * 2**0.5] * 2 + [1] * 2, atol=1e-5)
    np.testing.assert_allclose(shortfall, 0, atol=1e-5)
    thrust, shortfall = allocate(np.array([0.5, 0, 0]), 0.1)
    np.testing.assert_allclose(np.sort(thrust[:4]), [0, 0, 0.2, 0.2], atol=1e-5)
    assert shortfall[0] == pytest.approx(0.5 - 0.1 * 2**0.5, abs=1e-5)


@pytest.mark.parametrize(
    ("autopilot", "name", "value", "speed_mps"),
    [("ardupilot", "WPNAV_SPEED", 1000, 10), ("ardupilot", "WPNAV_SPEED", 200, 2), ("px4", "MPC_XY_CRUISE", 8, 8)],
)
def test_a_change_of_speed_in_flight_is_flown(flown, autopilot, name, value, speed_mps):
    flight = flown(f"param:{name}={value},at=25", autopilot=autopilot, mission="line", length_m=300, speed_mps=5)
    assert np.linalg.norm(flight.samples.truth.velocity_mps[35 * 50]) == pytest.approx(speed_mps, rel=0.1)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"autopilot": "inav"}, "no autopilot 'inav'"),
        ({"build": "huge"}, "no build 'huge'"),
        ({"vehicle": "rover", "autopilot": "px4"}, "with ArduPilot"),
        ({"autopilot": "px4", "attacks": ["param:ANGLE_MAX=10"]}, "a PX4 copter has no ANGLE_MAX"),
        ({"parameters": {"MC_ROLL_P": 3}}, "a copter has no MC_ROLL_P"),
        ({"parameters": {"ANGLE_MAX": np.nan}}, "cannot be nan"),
    ],
)
def test_what_cannot_be_flown_is_refused(choices, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**choices)
