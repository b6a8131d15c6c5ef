"""Logs that lack something: a signal, a stretch of time, or part of the file."""

import struct
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import selfright
from selfright import ParameterChange
from tests.vehicle.flights import alarms, check, checked, cut_out, edited, flown, recorded, without

both_ways = pytest.mark.parametrize("with_model", [False, True], ids=["alone", "model"])
INERTIAL = {"gyro", "accelerometer", "GPS velocity", "oscillation"}
LOST_WITH = {
    "gps": {"GPS position", "GPS velocity"},
    "gyro": INERTIAL,
    "accel": INERTIAL,
    "compass": {"compass"},
    "baro": {"barometer"},
    "attitude": {"crash"},
    "motors": {"motors"},
    "attitude_target": {"oscillation"},
    **{signal: {"course"} for signal in ("position", "velocity", "position_target")},
}
SPARE = ("battery", "armed", "landed", "rate_target", "throttle")


@both_ways
@pytest.mark.parametrize("signal", [*LOST_WITH, *SPARE])
def test_a_missing_signal_costs_only_the_checks_that_need_it(signal, with_model):
    assert signal in recorded().signals
    result = check(without(recorded(), signal), with_model)
    assert alarms(result) == []
    assert result.checked and set(result.checked) | result.not_checked.keys() >= set(checked().checked)
    if signal in SPARE:
        assert not result.not_checked
    else:
        assert LOST_WITH[signal] <= result.not_checked.keys() - set(result.checked)
        assert all(result.not_checked.values())


@both_ways
@pytest.mark.parametrize(
    "kept", [{"battery"}, {"armed", "motors"}, {"baro"}, set()], ids=lambda names: "+".join(sorted(names))
)
def test_a_log_with_nothing_to_check_says_so(kept, with_model):
    result = check(without(recorded(), *recorded().signals.keys() - kept), with_model)
    assert (result.checked, alarms(result)) == ((), [])
    assert result.not_checked.keys() >= set(checked().checked)


def test_never_having_a_fix_is_a_note():
    def no_fix(_, values):
        values[:, :6], values[:, 6:8] = np.nan, 0
        return values

    result = check(edited(recorded(), "gps", no_fix))
    assert [(each.severity, each.culprit) for each in result.findings] == [("note", "gps")]
    assert "GPS position" in result.not_checked


@both_ways
@pytest.mark.parametrize(("at_s", "hole_s"), [(22, 0.3), (58.3, 0.8), (22, 1.5), (58.3, 2.5), (22, 8), (58.3, 30)])
def test_a_hole_in_flight_is_no_fault(at_s, hole_s, with_model):
    assert alarms(check(cut_out(recorded(), at_s, at_s + hole_s), with_model)) == []


@cache
def quiver(shared, number):
    return selfright.read(next(shared.glob(f"data/flight-logs/quiver/{number:08}.BIN*")))[0]


@pytest.mark.parametrize(
    ("number", "signal", "at_s", "hole_s"),
    [
        (92, None, 614.4, 0.6),  # the last readings are held
        (92, None, 617.6, 1.0),
        (111, None, 530.1, 1.5),  # they run out
        (92, None, 616.6, 4.0),  # it starts afresh, and the attitude comes a tick after the IMU
        (92, "gyro", 611.4, 4.0),
        (117, "motors", 1482.5, 12.0),
    ],
)
def test_a_hole_in_a_real_manoeuvre_is_no_fault(shared, number, signal, at_s, hole_s):
    whole = quiver(shared, number)
    cut = cut_out(whole, at_s, at_s + hole_s)
    kept = replace(whole, signals={**whole.signals, signal: cut.signals[signal]}) if signal else cut
    assert alarms(check(kept)) == []


def test_a_lying_gyro_is_found_between_short_holes():
    recording = recorded("gyro:step=0.2")
    for at_s in np.arange(21, 60, 4):
        recording = cut_out(recording, at_s, at_s + 0.4)
    assert check(recording).alarms[0].culprit == "gyro"


def test_a_heading_that_is_never_commanded_leaves_the_yaw_torque_sound():
    steady = edited(recorded(), "attitude_target", lambda _, values: values * [1, 1, 0])
    assert selfright.learn(steady).twin.copter.torque_radps2[2] > 0


def test_a_fault_after_a_hole_is_still_found():
    assert [alarm.culprit for alarm in check(cut_out(recorded("gps:step=20"), 25, 35)).alarms] == ["gps"]


@both_ways
@pytest.mark.parametrize("cut", [{"until_s": 12}, {"until_s": 50}, {"from_s": 20}, {"from_s": 66}], ids=str)
def test_a_log_may_start_or_stop_in_the_air(cut, with_model):
    result = check(cut_out(recorded(), **cut), with_model)
    assert alarms(result) == [] and "GPS position" in result.checked


def test_only_a_deliberate_parameter_change_is_reported():
    changes = (
        ParameterChange(60.0, "ATC_RAT_RLL_P", 0.135, 0.405),
        ParameterChange(128.0, "MOT_THST_HOVER", 0.35, 0.33),
    )
    (note,) = check(replace(recorded(), parameter_changes=changes)).findings
    assert (note.severity, note.kind, note.suspects, note.start) == ("note", "config", ("ATC_RAT_RLL_P",), 60)


@pytest.fixture(scope="module")
def tlog(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "flight.tlog"
    flown("gps:step=20").write_tlog(path)
    return path.read_bytes()


def packets(content):
    """Each unsigned MAVLink 2 packet of a tlog, as its message number, its stamp and its bytes."""
    at = 0
    while at < len(content):
        end = at + 8 + 12 + content[at + 9]
        yield (
            int.from_bytes(content[at + 15 : at + 18], "little"),
            int.from_bytes(content[at : at + 8]),
            content[at + 8 : end],
        )
        at = end


def check_bytes(tmp_path, content):
    (tmp_path / "flight.tlog").write_bytes(content)
    return selfright.check(tmp_path / "flight.tlog")


def overwritten(content):
    middle = len(content) // 2
    return content[:middle] + np.random.default_rng(0).bytes(200) + content[middle + 200 :]


DAMAGE = {
    "cut": (lambda content: content[: len(content) * 3 // 4 + 1], "incomplete"),
    "overwritten": (overwritten, "damaged"),
    "zeros after": (lambda content: content + bytes(256), "incomplete"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_gets_its_verdict_and_a_note(tmp_path, tlog, damage):
    spoil, word = DAMAGE[damage]
    (result,) = check_bytes(tmp_path, spoil(tlog))
    assert [alarm.culprit for alarm in result.alarms] == ["gps"]
    assert [word in each.message for each in result.findings if each.severity == "note" and not each.culprit] == [True]
    assert any(each.culprit == "log-ends" for each in result.findings) == (damage == "cut")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["quiver/00000092.BIN", "px4/motor_failure.ulg"])
def test_damage_to_an_onboard_log_is_no_attack(tmp_path, shared, name, damage):
    spoil, word = DAMAGE[damage]
    (result,) = check_bytes(tmp_path, spoil((shared / "data/flight-logs" / name).read_bytes()))
    assert result.checked and [alarm.culprit for alarm in result.alarms] == ["log-ends"] * (damage == "cut")
    assert damage == "zeros after" or any(word in each.message for each in result.findings)


def test_a_reboot_gives_two_results_and_carries_nothing_over(tmp_path, tlog):
    flown().write_tlog(tmp_path / "clean.tlog")
    clean = packets((tmp_path / "clean.tlog").read_bytes())
    later = b"".join(struct.pack(">Q", stamp + 300 * 10**6) + packet for _, stamp, packet in clean)
    first, second = check_bytes(tmp_path, tlog + later)
    assert alarms(first) == alarms(checked("gps:step=20"))
    assert (second.findings, second.checked) == ((), checked().checked)


def test_the_simulators_truth_is_not_used(tmp_path, tlog):
    sim_state = 108
    imu_invalid = b"".join(
        struct.pack(">Q", stamp) + packet for kind, stamp, packet in packets(tlog) if kind != sim_state
    )
    assert len(imu_invalid) < len(tlog)
    (seeing,), (unseeing,) = check_bytes(tmp_path, tlog), check_bytes(tmp_path, imu_invalid)
    assert seeing.findings == unseeing.findings != ()
    np.testing.assert_allclose(seeing.estimated_track.position_m, unseeing.estimated_track.position_m, atol=0.01)


def test_an_alarm_counts_as_a_check_where_no_other_could_run():
    only_imu = without(recorded(), "attitude", "gps", "baro", "compass", "motors", "throttle")
    assert not check(only_imu).checked
    stuck = edited(only_imu, "accel", lambda time_s, values: np.where(time_s[:, None] > 45, [0, 0, -9.8], values))
    result = check(stuck)
    assert [alarm.culprit for alarm in result.alarms] == ["accel"]
    assert result.checked == ("accelerometer in part",)
