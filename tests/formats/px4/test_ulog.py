import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymavlink.quaternion import QuaternionBase
from pyulog import ULog

from selfright.formats.flight.records import Records
from selfright.formats.px4 import sensors, ulog
from selfright.vehicle.parameters.ownership import autotuned_from_s
from tests.formats.builders import Ulog

PX4 = "data/flight-logs/px4/"


@pytest.mark.parametrize("name", ["motor_failure.ulg", "ekf_failure.ulg.xz", "sample_appended_multiple.ulg.xz"])
def test_everything_equals_pyulogs(read, unpacked, name):
    path = unpacked(PX4 + name)
    expected, (run,) = ULog(str(path)), read(path)
    tables = ulog.contents(name, path.read_bytes(), lambda topic: True).tables
    assert len(tables) == len(expected.data_list)
    for topic in expected.data_list:
        table = tables[f"{topic.name}.{topic.multi_id}".removesuffix(".0")]
        for field, values in topic.data.items():
            if "." not in field and not field.startswith("_padding"):
                assert_array_equal(table.rows[field].astype(values.dtype), values, err_msg=f"{topic.name} {field}")
    combined, attitude = expected.get_dataset("sensor_combined").data, expected.get_dataset("vehicle_attitude").data
    gyro = max(run.signals["gyro"].values(), key=len)
    assert_allclose(gyro.time_s, combined["timestamp"] / 1e6, rtol=1e-12)
    assert_array_equal(gyro["y_radps"], combined["gyro_rad[1]"])
    last = QuaternionBase([float(attitude[f"q[{i}]"][-1]) for i in range(4)])
    assert_allclose(run.first("attitude").values[-1], last.euler, atol=1e-5)
    assert run.parameters == expected.initial_parameters
    assert [m.text for m in run.messages] == [" ".join(m.message.split()) for m in expected.logged_messages]


def test_the_fast_stream_is_the_selected_imu(read, shared):
    (run,) = read(shared / PX4 / "ekf_failure.ulg.xz")  # selected long before the log began; changed at its very end
    for signal in ("gyro", "accel"):
        assert {instance: len(series) for instance, series in run.signals[signal].items()} == {0: 15843, 1: 159}


def test_a_raw_compass_is_calibrated_as_px4_does_it(read, unpacked):
    path = unpacked(PX4 + "ekf_failure.ulg.xz")
    (run,) = read(path)
    raw = ulog.contents("", path.read_bytes(), lambda topic: True).tables["sensor_mag"]
    ours, theirs = sensors._calibrated(raw, dict(run.parameters)), run.first("compass")
    assert len(theirs) > len(raw)
    for axis in range(3):
        expected_gauss = np.interp(raw["timestamp"] / 1e6, theirs.time_s, theirs.values[:, axis]) * 1e4
        assert np.median(np.abs(ours[:, axis] - expected_gauss)) < 0.03


def test_a_compass_in_px4s_oddest_mounting_is_turned_as_px4_turns_it():
    rows = np.array([(7, 1.0, 0.0, 0.0)], [("device_id", "u4"), ("x", "f4"), ("y", "f4"), ("z", "f4")])
    plain = {f"CAL_MAG0_{axis}{kind}": float(kind == "SCALE") for axis in "XYZ" for kind in ("SCALE", "ODIAG", "OFF")}
    turned = sensors._calibrated(Records.untimed(rows, np.arange(1)), plain | {"CAL_MAG0_ID": 7, "CAL_MAG0_ROT": 38})
    assert np.degrees(np.arctan2(turned[0, 1], turned[0, 0])) % 360 == pytest.approx(293)


def test_an_autotune_is_told_by_its_topic(read):
    log = Ulog(autotune_attitude_control_status="uint8_t state").fly(1, 2)
    for second, state in enumerate([0, 1, 2, 11, 0], 2):
        log.add("autotune_attitude_control_status", second, "B", state).fly(second, second + 1)
    assert autotuned_from_s(read(log.binary())[0]) == 3


def test_a_hard_faults_dump_is_noticed(read):
    log, key = Ulog().fly(1, 5), b"char[4] hardfault_plain"
    assert not read(log.binary())[0].hard_fault
    (run,) = read(log._add("M", bytes([0, len(key)]) + key + b"dump").binary())
    assert run.hard_fault and run.onboard


def test_motors_are_found_in_another_bank(read, shared):
    (run,) = read(shared / PX4 / "motor_failure.ulg")
    assert run.first("motors").columns == ("motor_1", "motor_2", "motor_3", "motor_4")
    assert 0.3 < np.median(run.first("motors").values) < 0.6


@pytest.mark.parametrize(
    ("fields", "packing", "values"),
    [
        ("int32_t lat;int32_t lon;int32_t alt", "3i", (473977420, 85455940, 488000)),
        ("double latitude_deg;double longitude_deg;double altitude_msl_m", "3d", (47.397742, 8.545594, 488.0)),
    ],
)
def test_both_gps_layouts_give_one_position(read, fields, packing, values):
    log = Ulog(sensor_gps=f"{fields};uint8_t fix_type").fly(1, 2).add("sensor_gps", 2, f"{packing}B", *values, 3)
    gps = read(log.add("sensor_gps", 2.2, f"{packing}B", *values, 8).binary())[0].first("gps")
    assert_allclose(gps.values[:, :3], [(47.397742, 8.545594, 488), [np.nan] * 3], rtol=1e-12)
    assert list(gps["fix"]) == [3, 1]


@pytest.mark.parametrize("topic", ["sensor_gps", "sensor_gnss"])
def test_an_unknown_gps_layout_is_reported(read, topic):
    (run,) = read(Ulog(**{topic: "double latitude"}).fly(1, 2).add(topic, 2, "d", 47.4).binary())
    assert "gps" not in run.signals and topic in run.defects[0].text


def test_parameters_messages_and_truth(read):
    log = Ulog({"MC_ROLL_P": 6.5, "SIH_MASS": 1.0}, vehicle_attitude_groundtruth="float[4] q").fly(1, 5)
    log.parameter("MC_ROLL_P", 2.0).parameter("SIH_MASS", 2.0).say(5, 4, "Low battery\t").say(5, 6, "Landing")
    (run,) = read(log.add("vehicle_attitude_groundtruth", 5, "4f", 1, 0, 0, 0).fly(5, 9).binary())
    assert run.parameter_changes == (pytest.approx((4.95, "MC_ROLL_P", 6.5, 2.0), abs=0.05),)
    assert run.messages == ((5, "Low battery", True), (5, "Landing", False))
    assert run.signals.keys() == {"gyro", "accel"}


def test_thrust_is_turned_into_output(read):
    log = Ulog({"THR_MDL_FAC": 0.5, "CA_ROTOR_COUNT": 6}, actuator_motors="float[12] control").fly(1, 2)
    (run,) = read(log.add("actuator_motors", 2, "12f", 0, 0.375, 1, 1, 1, *[np.nan] * 7).binary())
    assert_allclose(run.first("motors").values, [[0, 0.5, 1, 1, 1, 0]])


def test_text_after_damage_does_not_pass_for_a_message(read):
    log = Ulog().fly(1, 200)
    log.messages.insert(100, b"\xff\xff 0 Idle Task")  # reads as an 8 kB message with the key "le Task"
    (run,) = read(log.binary())
    assert (len(run.first("gyro")), len(run.defects)) == (1990, 1)


@pytest.mark.parametrize("selected", [False, True], ids=["sensor_gnss", "vehicle_gnss"])
def test_the_gnss_topics(read, selected):
    log = Ulog(
        sensor_gnss="double latitude;double longitude;double altitude_msl;float speed_accuracy;float eph;"
        "float vel_north;float vel_east;float vel_down;uint8_t fix_type;bool vel_ned_valid;uint8_t satellites_used;"
        "uint8_t[1] _padding0",
        vehicle_gnss="sensor_gnss receiver;uint8_t selected_instance",
    ).fly(1, 2)
    values = (47.397742, 8.545594, 488, 0.25, 0.75, 1, 2, -3, 3, 1, 17)
    if selected:
        log.add("vehicle_gnss", 2, "Q3d5f3BxB", 2_000_000, *values, 0)
    else:
        log.add("sensor_gnss", 2, "3d5f3B", *values)
    (run,) = read(log.binary())
    assert_allclose(run.first("gps").values, [(47.397742, 8.545594, 488, 1, 2, -3, 3, 17, 0.75, 0.25)], rtol=1e-12)
    assert run.defects == ()


@pytest.mark.parametrize(("states", "expected"), [([1, 1, 3, 0], [1, 1, 3, 0]), ([0, 0, 0, 0], None)])
def test_a_receivers_word_on_spoofing(read, states, expected):
    log = Ulog(sensor_gps="int32_t lat;int32_t lon;int32_t alt;uint8_t fix_type;uint8_t spoofing_state")
    for second, state in enumerate(states, 1):
        log.fly(second, second + 1).add("sensor_gps", second + 1, "3i2B", 473977420, 85455940, 488000, 3, state)
    spoofing = read(log.binary())[0].first("spoofing")
    assert (spoofing and list(spoofing["state"])) == expected
