import math
from dataclasses import replace
from functools import cache
from tempfile import NamedTemporaryFile

import numpy as np
import pytest
from pymavlink.dialects.v20 import development

import selfright
from selfright import InputError
from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle import watcher
from selfright.live.vehicle.watcher import open_watcher
from selfright.sim.served.vehicle import ServedVehicle
from tests.live.vehicle.rig import Rig, free_port, messages_in, packed
from tests.report.results import finding
from tests.vehicle.flights import flown, learned


@cache
def logged(*attacks):
    with NamedTemporaryFile(suffix=".tlog") as file:
        flown(*attacks).write_tlog(file.name)
        return messages_in(file.name)


def until(seconds, messages):
    stop = next(n for n, each in enumerate(messages) if getattr(each, "time_boot_ms", 0) > 1000 * seconds)
    return messages[:stop]


def gist(findings):
    return [(each.id, each.culprit, each.start, each.raised, each.end, each.message) for each in findings]


def assert_check_agrees(rig, tlog):
    (result,) = selfright.check(tlog, learned())
    assert gist(result.alarms) == gist(rig.alarms)


@pytest.mark.parametrize(("attack", "culprit"), [("gps:step=30,at=20", "gps"), ("gyro:step=0.1,at=20", "gyro")])
def test_it_acts_and_is_not_fooled_by_its_own_doing(attack, culprit, tmp_path):
    rig, vehicle = Rig(learned(), Lever, tmp_path / "live.tlog"), ServedVehicle("copter", attacks=[attack], seed=11)
    rig.fly(vehicle, until=lambda: vehicle.time_s > 32)
    assert vehicle.changed and rig.acts[0].sent
    assert rig.watcher.status().health[culprit] >= 1
    assert not rig.watcher.leave()
    rig.send([], lasts_s=5)
    assert rig.watcher.leave()
    rig.close()
    assert [(alarm.culprit, alarm.end > 31) for alarm in rig.alarms] == [(culprit, True)]
    assert rig.watcher.status().counters["faults"] == 0, rig.warnings
    assert any(each.get_type() == "STATUSTEXT" and culprit in each.text.lower() for each in rig.answers)
    assert_check_agrees(rig, tmp_path / "live.tlog")


def test_a_reboot_a_lost_link_and_absurd_values_are_no_alarm(journals):
    rig, messages = Rig(learned()), until(20, logged())
    rig.replay(messages)
    assert rig.watcher.session.detector.fits
    attitude = next(each for each in reversed(messages) if each.get_type() == "ATTITUDE")
    rig.send([packed(attitude, time_boot_ms=20_020, roll=math.nan, yaw=math.inf), packed(attitude, time_boot_ms=7)])
    rig.watcher.session.tell(finding(severity="note", kind="config", start=19, raised=19, end=None))
    rig.send([], lasts_s=4)
    assert (rig.watcher.status().connected, rig.watcher.status().state) == (False, "the link is lost")
    rig.replay(until(8, messages))
    status = rig.watcher.status()
    rig.close()
    assert (status.connected, status.counters["reboots"], status.counters["faults"]) == (True, 1, 0)
    assert sorted((each.kind, each.severity, each.end is None) for each in rig.findings) == [
        (kind, "note", standing) for kind in ("config", "link") for standing in (False, True)
    ]
    asked = {"HEARTBEAT", "TIMESYNC", "COMMAND_LONG", "REQUEST_DATA_STREAM", "PARAM_REQUEST_READ", "PARAM_REQUEST_LIST"}
    assert {each.get_type() for each in rig.answers} <= {*asked, "STATUSTEXT"}
    assert not journals.exists()


def test_a_clock_that_races_cannot_hold_the_watch(monkeypatch):
    monkeypatch.setattr(watcher, "LONGEST_BATCH_S", 0)
    rig, first = Rig(learned()), {each.get_type(): each for each in until(2, logged())}
    for start in (1, 1001):
        racing = [packed(first["ATTITUDE"], time_boot_ms=900 * count) for count in range(start, start + 999)]
        rig.send([packed(first["HEARTBEAT"]), *racing])
    counters = rig.watcher.status().counters
    rig.close()
    assert counters["shed"] > 1900 and 0 < counters["ticks"] < 400
    assert len(rig.warnings) == 1 and "flooded" in rig.warnings[0]


def test_with_no_model_it_calibrates_and_then_finds_the_lie():
    rig = Rig(None)
    messages, early = until(50, logged("gps:step=30")), len(until(10, logged("gps:step=30")))
    rig.replay(messages[:early])
    assert rig.watcher.status().calibrating
    rig.replay(messages[early:])
    assert not rig.watcher.status().calibrating
    rig.close()
    assert [(alarm.culprit, round(alarm.start)) for alarm in rig.alarms] == [("gps", 45)]


def test_a_model_of_a_lighter_vehicle_never_fits():
    twin = learned().twin
    rig = Rig(replace(learned(), twin=twin._replace(copter=twin.copter._replace(hover=twin.copter.hover * 0.7))), Lever)
    rig.replay(until(22, logged()))
    assert not rig.watcher.session.gate.situation.fits
    rig.close()
    assert any("does not fit this flight" in each.message for each in rig.findings)
    assert not rig.alarms


def test_a_slow_radio_is_watched_with_a_note_of_what_is_left_out():
    rig, messages = Rig(learned()), until(20, logged())
    fast = ("RAW_IMU", "SCALED_IMU2", "ATTITUDE", "SERVO_OUTPUT_RAW")
    stamps_ms = [getattr(each, "time_boot_ms", getattr(each, "time_usec", 0) // 1000) for each in messages]
    rig.replay([m for m, ms in zip(messages, stamps_ms, strict=True) if m.get_type() not in fast or ms % 200 == 0])
    rig.close()
    assert "cannot check the gyro" in rig.findings[0].message
    assert not rig.alarms


def test_a_spoofing_flag_that_fades_clears_nothing(tmp_path):
    rig, messages = Rig(learned(), record=tmp_path / "live.tlog"), until(16, logged())
    codec = development.MAVLink(None, 1, 1)
    for part, state in zip(np.array_split(np.arange(len(messages)), 8), (1, 1, 1, 1, 2, 3, 0, 0), strict=True):
        rig.replay(messages[part[0] : part[-1] + 1])
        rig.send([codec.gnss_integrity_encode(0, 0, 0, 0, state, 0, 0, 0, 0, 0, 0, 0).pack(codec)])
    assert [(each.culprit, each.end) for each in rig.findings] == [("gps", None)]
    rig.close()
    assert rig.alarms[0].end == 16
    assert_check_agrees(rig, tmp_path / "live.tlog")


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"autopilot": 12}, "on px4"), ({"type": 10}, "is a rover"), ({"type": 13}, "is a hexacopter")],
)
def test_acting_is_refused_with_a_model_of_another_vehicle(change, cause):
    rig, heartbeat = Rig(learned(), Lever), next(each for each in logged() if each.get_type() == "HEARTBEAT")
    with pytest.raises(InputError, match=cause):
        rig.send([packed(heartbeat, system_status=3, **change)])
    rig.close()


def test_wrong_orders_are_refused_before_the_link_is_opened(journals):
    source, model = f"udp:127.0.0.1:{free_port()}", learned()
    piper = replace(model, pid_piper=model.pid_piper._replace(known=np.True_))
    for given, options, cause in [
        (None, {"act": True}, "needs a model"),
        (piper, {}, "pid-piper model cannot"),
        (model, {"allow": ["offsets"]}, "without --act"),
        (model, {"act": True, "allow": ["gps"]}, "give offsets or takeover"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_watcher(source, given, **options)
    assert open_watcher(source, replace(model, confix=model.confix._replace(known=np.True_)), act=True)
    journals.parent.write_text("a file in the way")
    with pytest.raises(InputError, match="keeps its journal"):
        open_watcher(source, model, act=True).start()
