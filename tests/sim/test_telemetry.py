"""The tlog, as pymavlink reads it."""

import lzma
from collections import defaultdict

import numpy as np
import pymap3d
import pytest
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from selfright.sim import simulate
from selfright.sim.mavlink.packets import messages, pack_tlog
from selfright.sim.mavlink.telemetry import HOME

ATTACKS = ("param:ATC_RAT_YAW_P=0.25,at=50,for=10", "gps:lost,at=70,for=2")


def read(path):
    log, found = mavutil.mavlink_connection(str(path)), defaultdict(list)
    while message := log.recv_msg():
        found[message.get_type()].append(message)
    log.close()
    return dict(found)


def table(found, kind, names):
    return np.array([[getattr(message, name) for name in names.split()] for message in found[kind]], float)


@pytest.fixture(scope="module")
def flight(flown):
    return flown(*ATTACKS, motors=6)


@pytest.fixture(scope="module")
def path(flight, tmp_path_factory):
    path = tmp_path_factory.mktemp("sim") / "flight.tlog"
    flight.write_tlog(path)
    return path


@pytest.fixture(scope="module")
def found(path):
    return read(path)


def test_bulk_packets_equal_pymavlinks_own():
    cases = [
        ("attitude_target", (7, 0, [1, 0, 0.5, 0], 0.25, 0, 0, 0)),
        ("param_value", (b"SIXTEEN_LETTERS_", 1.5, 9, 3, 2)),
        ("statustext", (6, b"Arming motors", 0, 0)),
        ("extended_sys_state", (0, 0)),
    ]
    for name, values in cases:
        expected = getattr(mavlink, f"MAVLink_{name}_message")(*values)
        packed = pack_tlog([messages(name, [5], **dict(zip(expected.fieldnames, values, strict=True)))], 100)
        assert packed == (105).to_bytes(8, "big") + expected.pack(mavlink.MAVLink(None, 1, 1))


def test_every_byte_is_a_good_packet(found, path):
    assert "BAD_DATA" not in found
    assert sum(8 + len(message.get_msgbuf()) for kind in found.values() for message in kind) == path.stat().st_size


def test_the_same_seed_gives_the_same_bytes(path, tmp_path):
    simulate(attacks=ATTACKS, seed=1, motors=6).write_tlog(tmp_path / "again.tlog")
    assert (tmp_path / "again.tlog").read_bytes() == path.read_bytes()


def test_rates_and_units_are_those_of_real_firmware(found, shared, tmp_path):
    (tmp_path / "real.tlog").write_bytes(lzma.decompress((shared / "sitl/copter-08.tlog.xz").read_bytes()))
    real = read(tmp_path / "real.tlog")
    assert set(found) <= set(real)
    for kind in found:
        if len(real[kind]) > 100 and kind not in ("PARAM_VALUE", "POSITION_TARGET_GLOBAL_INT"):
            rates = [len(log[kind]) / len(log["ATTITUDE"]) for log in (found, real)]
            assert rates[0] == pytest.approx(rates[1], rel=0.06), kind
    alike = {  # both fly a polygon at 15 m from the same field
        "RAW_IMU": "zacc zmag",
        "SCALED_IMU2": "zacc zmag",
        "SCALED_PRESSURE": "press_abs",
        "SCALED_PRESSURE2": "press_abs",
        "GPS_RAW_INT": "lat lon alt vel",
        "GLOBAL_POSITION_INT": "lat lon alt relative_alt",
        "POSITION_TARGET_GLOBAL_INT": "lat_int lon_int alt type_mask",
        "SERVO_OUTPUT_RAW": "servo1_raw",
        "ATTITUDE_TARGET": "thrust",
        "VFR_HUD": "groundspeed throttle alt",
        "SIM_STATE": "lat lat_int alt zacc",
    }
    for kind, names in alike.items():
        np.testing.assert_allclose(*(np.median(table(log, kind, names), axis=0) for log in (found, real)), rtol=0.3)


def test_positions_and_attitudes_are_those_of_the_flight(found, flight):
    for kind, names, scale, tolerance_m in [
        ("SIM_STATE", "lat_int lon_int alt", 1, 0.03),
        ("GLOBAL_POSITION_INT", "lat lon alt", 1e3, 6),
    ]:
        place = pymap3d.geodetic2ned(*(table(found, kind, names) / [1e7, 1e7, scale]).T, *HOME)
        np.testing.assert_allclose(np.transpose(place), flight.position_m[::5], atol=tolerance_m)
    truth = Rotation.from_euler("xyz", flight.attitude_rad)
    for turns, every, tolerance_rad in [
        (Rotation.from_quat(table(found, "SIM_STATE", "q2 q3 q4 q1")), 5, 1e-5),
        (Rotation.from_euler("xyz", table(found, "ATTITUDE", "roll pitch yaw")), 1, 0.1),
        (Rotation.from_quat(np.roll([target.q for target in found["ATTITUDE_TARGET"]], -1, axis=1)), 2, 0.1),
    ]:
        assert np.median((turns.inv() * truth[::every]).magnitude()) < tolerance_rad
    gyro = table(found, "RAW_IMU", "xgyro ygyro zgyro") / 1000
    np.testing.assert_allclose(gyro, flight.samples.telemetry.readings.gyro_radps[:, 0], atol=6e-4)


def test_the_gps_repeats_fixes_and_reports_their_loss(found):
    time_us, fix, speed, course = table(found, "GPS_RAW_INT", "time_usec fix_type vel cog").T
    assert len(set(time_us)) == pytest.approx(len(time_us) / 2, rel=0.02)
    np.testing.assert_array_equal(fix < 3, (time_us >= 70e6) & (time_us < 72e6))
    north_east = speed[:, None] / 100 * np.transpose([f(np.radians(course / 100)) for f in (np.cos, np.sin)])
    assert np.median(np.abs(north_east - table(found, "SIM_STATE", "vn ve"))) < 0.1


def test_it_says_what_it_is_and_what_happens(found):
    texts = [message.text for message in found["STATUSTEXT"]]
    assert texts[:3] == ["selfright simulator (not real firmware)", "Frame: HEXA/X", "Arming motors"]
    assert texts[-1] == "Disarming motors"
    states = [(mavutil.mode_string_v10(beat), bool(beat.base_mode & 128)) for beat in found["HEARTBEAT"]]
    assert list(dict.fromkeys(states)) == [("STABILIZE", False), ("AUTO", True), ("AUTO", False)]
    values = defaultdict(list)
    for message in found["PARAM_VALUE"]:
        values[message.param_id].append(round(message.param_value, 4))
    assert (values["FRAME_CLASS"], values["FRAME_TYPE"], values["SERVO6_FUNCTION"]) == ([2], [1], [38])
    assert {name: seen for name, seen in values.items() if len(seen) > 1} == {"ATC_RAT_YAW_P": [0.3, 0.25, 0.3]}
    assert [item.command for item in found["MISSION_ITEM_INT"]] == [16, 22, 16, 16, 16, 16, 16, 21]
