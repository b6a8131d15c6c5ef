from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

import selfright
from selfright.core.inputs.recording import Hardware, Recording, Series
from selfright.core.signals import COLUMNS, motor_columns
from selfright.formats.flight import identity
from selfright.formats.flight.records import Records, Tables
from selfright.formats.mavlink import packets
from selfright.vehicle.findings.vitals import airframe, with_vitals
from tests.report import results


def hovering(outputs, shake_mps2, rate_hz=100):
    time_s = np.arange(1, 60, 1 / rate_hz)
    still, shake = np.zeros((len(time_s), 3)), shake_mps2 * (-1) ** np.arange(len(time_s))
    values = {"gyro": still, "attitude": still + np.array([0.3, 0, 0]), "armed": still[:, :1] + 1}
    values["accel"] = still + shake[:, None] * [0, 0, 1]
    signals = {name: {0: Series(time_s, each, COLUMNS[name])} for name, each in values.items()}
    signals["motors"] = {0: Series(time_s, np.tile(outputs, (len(time_s), 1)), motor_columns([1, 2, 3, 4]))}
    flight = selfright.samples(Recording("log", signals, "copter", booted_s=1e9))
    return with_vitals(results.clean(active_s=((10.0, 50.0),)), flight)


def test_vitals_of_a_known_hover():
    weak, strong = 0.35 * 0.5 + 0.65 * 0.25, 0.35 * 0.6 + 0.65 * 0.36
    mean = (3 * weak + strong) / 4
    result = hovering([0.5, 0.6, 0.5, 0.5], 2.0)
    expected = {"hover_thrust": mean * np.cos(0.3), "motor_imbalance": (strong - weak) / mean, "vibration_mps2": 2.0}
    assert result.vitals == pytest.approx(expected, rel=0.02)
    assert result.flown_s == 1e9 + 10


def test_what_a_log_cannot_show_is_left_out():
    assert hovering([0.0] * 4, 2.0, rate_hz=4).vitals == {}


def test_airframes_go_by_serial_number_and_else_by_what_there_is():
    def key(hardware=(), **parameters):
        found = airframe(replace(Recording("log", {}, "copter", parameters=parameters), hardware=Hardware(*hardware)))
        return found and found.key

    assert key(("fmuv3", "0A"), SYSID_THISMAV=1) == key(("CubeBlack", "0A", 2)) != key(("fmuv3", "0B"))
    assert key(SYSID_THISMAV=2.0) == key(("", "", 2)) != key(SYSID_THISMAV=3)
    assert key(MAV_SYS_ID=1, CAL_GYRO0_ID=7) != key(MAV_SYS_ID=1, CAL_GYRO0_ID=8)
    assert key() is None
    assert identity.hardware("SITL", "0" * 36).serial == identity.hardware("SITL", "unknown").serial == ""


def test_px4_telemetry_names_the_board_as_its_onboard_log_does():
    from pymavlink.dialects.v20 import ardupilotmega as mavlink

    uuid = "000100000000383938303138510C00430026"
    sent = mavlink.MAVLink_autopilot_version_message(0, 0, 0, 0, 0, *[[0] * 8] * 3, 0, 0, 0, bytes.fromhex(uuid))
    rows = np.frombuffer(sent.pack(mavlink.MAVLink(None))[10:-2], packets.layout("AUTOPILOT_VERSION")[1])
    tables = Tables(AUTOPILOT_VERSION=Records.untimed(rows, np.arange(1)))
    assert identity.of_telemetry(tables, [], "px4").serial == uuid


def test_a_clock_that_was_never_set_dates_nothing():
    time_s = np.arange(5.0)
    assert identity.booted_s((time_s, time_s), (time_s, time_s + 2e9)) == 2e9
    assert identity.booted_s((time_s, time_s + 946_684_800), (time_s, time_s * np.nan)) is None


def test_an_ardupilot_log_is_dated_as_pymavlink_dates_it(shared):
    from pymavlink.DFReader import DFReader_binary

    path = shared / "data/flight-logs/quiver/00000092.BIN"
    (recording,) = selfright.read(path)
    with DFReader_binary(str(path)) as log:
        assert recording.booted_s == pytest.approx(log.clock.timebase, abs=1)
    assert recording.hardware == ("Pixhawk6X", "003E00263033510B35303731", None)


def test_a_px4_log_is_named_and_dated_as_pyulog_reads_it(shared):
    from pyulog import ULog

    path = shared / "data/flight-logs/px4/motor_failure.ulg"
    (recording,), log = selfright.read(path), ULog(str(path), ["vehicle_gps_position"])
    gps = log.data_list[0].data
    assert recording.booted_s == pytest.approx(1e-6 * (gps["time_utc_usec"][-1] - gps["timestamp"][-1]), abs=1)
    assert recording.hardware[:2] == (log.msg_info_dict["ver_hw"], log.msg_info_dict["sys_uuid"].upper())


def test_a_telemetry_log_is_dated_and_gives_its_system(shared):
    path = shared / "data/flight-logs/tlog/fs-batt.log"
    (recording,) = selfright.read(path)
    received = datetime.fromtimestamp(int.from_bytes(path.read_bytes()[:8]) * 1e-6, UTC)
    assert recording.booted_s + recording.span_s[0] == pytest.approx(received.timestamp(), abs=60)
    assert recording.hardware == ("PX4v2", "003900213432470931323533", 1)
