import numpy as np
import pymap3d
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pymavlink.quaternion import QuaternionBase

from selfright.core.rotation import to_euler
from selfright.sim.mavlink.telemetry import HOME

SECOND_GPS = {"GPS2_TYPE": 14, "GPS_AUTO_SWITCH": 0, "GPS_PRIMARY": 1}
ACCEPTED, FAILED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_FAILED


def feed(served, seconds, gps_id=1, satellites=12):
    """The truth of 0.2 s ago, five times a second."""
    for _ in range(round(seconds * 5)):
        truth = served.vehicle.truth
        served.run(0.18)
        lat, lon, alt = pymap3d.ned2geodetic(*truth.position_m.astype(float), *HOME)
        place = (round(lat * 1e7), round(lon * 1e7), alt)
        served.mav.gps_input_send(0, gps_id, 0, 0, 0, 3, *place, 1, 1, *truth.velocity_mps, 0.2, 0.5, 1, satellites)
        served.run()


def estimate_error_m(served):
    told = served.run(0.1, "GLOBAL_POSITION_INT")[0]
    north, east, _ = pymap3d.geodetic2ned(told.lat / 1e7, told.lon / 1e7, HOME[2], *HOME)
    truth = served.vehicle.truth
    age_s = served.vehicle.time_s - told.time_boot_ms / 1000
    return np.hypot(*([north, east] - (truth.position_m - age_s * truth.velocity_mps)[:2]))


def aim(served, seconds, angles_rad, thrust):
    for _ in range(round(seconds * 5)):
        served.mav.set_attitude_target_send(0, 1, 1, 0b111, list(QuaternionBase(angles_rad).q), 0, 0, 0, thrust)
        assert not served.run(0.2, "POSITION_TARGET_GLOBAL_INT")


def test_a_second_gps_displaces_a_spoofed_one_and_its_loss_is_a_failsafe(client):
    served = client("rover", attacks=["gps:drift=2,at=7"])
    served.run(10)
    served.set(GPS2_TYPE=14)
    feed(served, 1)
    assert estimate_error_m(served) > 4  # it has fewer satellites, so is not chosen
    served.set(**SECOND_GPS)
    feed(served, 9)
    assert served.speed_mps > 2.5
    assert estimate_error_m(served) < 0.5
    assert served.run(0.2, "GPS2_RAW")[0].fix_type == 3
    feed(served, 6, gps_id=0)
    assert served.run(0.2, "GPS2_RAW")[0].fix_type == 1
    assert served.vehicle.mode == "AUTO"
    served.run(2)
    assert served.vehicle.mode == "HOLD"
    assert served.mode(mavlink.ROVER_MODE_AUTO) == FAILED


def test_by_default_it_takes_the_receiver_that_has_a_fix(client):
    served = client("rover", attacks=["gps:lost,at=2"])
    served.set(GPS2_TYPE=14)
    feed(served, 12)
    assert served.vehicle.mode == "AUTO"


@pytest.mark.parametrize(
    ("lever", "saved"),
    [({}, False), ({"INS_GYROFFS_X": 0.012 + 0.8, "INS_GYR2OFFS_X": -0.008 + 0.8}, True)],
)
def test_offsets_cancel_a_bias_on_both_gyros(client, lever, saved):
    served = client(attacks=["gyro:step=0.8,at=9"])
    served.run(9)
    served.set(**lever)
    served.run(2)
    assert (abs(to_euler(served.vehicle.truth.attitude)[0]) < 0.2) == saved


@pytest.mark.parametrize("attacks", [[], ["gyro:freeze,at=0.1", "accel:freeze,at=0.1"]])
def test_each_offset_shows_in_its_own_imu(client, attacks):
    served, start = client(quiet=False, attacks=attacks), client().vehicle.parameters

    def readings():
        heard = served.run(0.4, True)
        imus = [[m for m in heard if m.get_type() == kind] for kind in ("RAW_IMU", "SCALED_IMU2")]
        return np.array([np.mean([[m.ygyro, m.zacc] for m in imu], axis=0) for imu in imus])

    served.run(0.2)
    before = readings()
    served.set(INS_GYROFFS_Y=start["INS_GYROFFS_Y"] + 0.1, INS_ACC2OFFS_Z=start["INS_ACC2OFFS_Z"] - 0.980665)
    np.testing.assert_allclose(readings() - before, [[-100, 0], [0, 100]], atol=4)


def test_an_imu_that_is_not_used_cannot_upset_it(client):
    served = client(attacks=["gyro:step=1,instance=0,at=8"])
    served.set(INS_USE=0)
    served.run(10)
    assert not any("lane" in text for text in served.texts)
    assert abs(to_euler(served.vehicle.truth.attitude)[0]) < 0.2
    served.interval("ATTITUDE", 0)
    assert abs(served.run(kind="ATTITUDE")[0].rollspeed) < 0.3


def test_the_barometers_offset_moves_the_altitude_slowly_and_the_pressure_not_at_all(client):
    plain, served = client("rover"), client("rover")
    served.set(BARO_ALT_OFFSET=4)
    pressures = [[each.press_abs for each in side.run(5, "SCALED_PRESSURE")] for side in (plain, served)]
    assert pressures[0] == pressures[1]
    low, high = (side.run(0.1, "GLOBAL_POSITION_INT")[0].relative_alt / 1000 for side in (plain, served))
    assert 0.5 < high - low < 4 * (1 - np.exp(-1))  # the estimator lags in its turn


def test_a_gain_takes_effect_in_flight(client):
    served = client()
    served.run(9)
    served.set(ATC_RAT_RLL_P=-0.5)
    served.run(3)
    assert served.vehicle.ending == "crashed"


def test_a_copter_flies_attitude_targets_and_then_its_mission(client):
    served = client(mission="line", length_m=20, parameters={"LAND_SPEED": 150})
    served.run(12)
    assert served.mode(mavlink.COPTER_MODE_GUIDED_NOGPS) == ACCEPTED
    aim(served, 4, [0.1, -0.05, 1], 0.7)
    error_rad = to_euler(served.vehicle.truth.attitude) - [0.1, -0.05, 1]
    np.testing.assert_array_less(abs(error_rad), [0.03, 0.03, 0.12])  # its compass is a few degrees off
    assert served.vehicle.truth.velocity_mps[2] == pytest.approx(-0.4 * 2.5, abs=0.3)
    beats = served.run(4.5, "HEARTBEAT")  # the targets have stopped
    assert {beat.custom_mode for beat in beats} == {mavlink.COPTER_MODE_GUIDED_NOGPS}
    np.testing.assert_allclose(to_euler(served.vehicle.truth.attitude)[:2], 0, atol=0.04)
    assert served.speed_mps > 1
    assert served.vehicle.set_mode("LOITER")
    served.run(4)
    assert served.speed_mps < 0.5
    assert served.mode(mavlink.COPTER_MODE_FLIP) == FAILED
    assert served.mode(mavlink.COPTER_MODE_AUTO) == ACCEPTED
    served.finish()
    assert served.vehicle.ending == "finished"
    assert served.vehicle.miss_m < 2


def test_a_copter_lands_when_told(client):
    served = client()
    served.run(9)
    assert served.mode(mavlink.COPTER_MODE_LAND) == ACCEPTED
    served.finish()
    assert (served.vehicle.ending, served.vehicle.armed) == ("aborted", False)


def test_a_rover_drives_targets_stops_without_them_and_resumes(client):
    served = client("rover", mission="line", length_m=20, speed_mps=4)
    served.run(7)
    assert served.mode(mavlink.ROVER_MODE_GUIDED) == ACCEPTED
    aim(served, 5, [0, 0, 2], 0.5)
    assert to_euler(served.vehicle.truth.attitude)[2] == pytest.approx(2, abs=0.15)
    assert served.speed_mps == pytest.approx(2, abs=0.3)
    served.run(6)
    assert served.speed_mps < 0.2
    assert served.vehicle.set_mode("AUTO")
    served.finish()
    assert served.vehicle.ending == "finished"
    assert served.vehicle.miss_m < 2.5
