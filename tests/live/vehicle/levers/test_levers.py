"""The levers on our simulated ArduPilot, through the real link, watcher and gate, in lockstep."""

from collections import deque
from functools import cache

import numpy as np
import pymap3d
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

import selfright
from selfright.links.mavlink.rules import FAIL_SAFE, Lever
from selfright.live.vehicle import responders
from selfright.sim.mavlink.telemetry import HOME
from selfright.sim.served.vehicle import ServedVehicle
from tests.live.vehicle.rig import Rig, packed
from tests.vehicle.flights import SEED, learned, recorded

AT_S = 20
SHORT = {"mission": "line", "length_m": 80, "seed": SEED}
WRITES = ("PARAM_SET", "GPS_INPUT", "SET_ATTITUDE_TARGET")


@pytest.fixture(autouse=True)
def _own_journal(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(responders, "warm_up", lambda model: None)


@cache
def rover_model():
    return selfright.learn([recorded(seed=seed, vehicle="rover") for seed in (1, 3)])


def attacked(*attacks, machine="copter"):
    return ServedVehicle(machine, attacks=[f"{attack},at={AT_S}" for attack in attacks], **SHORT)


def guarded(vehicle, until_s=1e9, allowed=Lever, model=None, record=None):
    rig = Rig(model or learned(), allowed, record)
    rig.fly(vehicle, until=lambda: vehicle.time_s > until_s)
    assert not rig.warnings
    return rig


def unguarded(vehicle, seconds):
    until_s = vehicle.time_s + seconds
    while vehicle.time_s < until_s and not vehicle.done:
        vehicle.step([])


def deeds(rig, sent=True):
    return [act.text for act in rig.acts if act.sent == sent]


def written(rig):
    return [each for each in rig.answers if each.get_type() in WRITES or getattr(each, "command", 0) == 176]


def assert_saved(vehicle):
    assert vehicle.ending == "finished" and vehicle.miss_m < 5 and vehicle.changed == {}, vehicle.outcome


def test_a_spoof_to_the_end_is_never_handed_the_vehicle_and_the_record_shows_the_same_alarm(tmp_path):
    vehicle = attacked("gps:step=30")
    rig = guarded(vehicle, allowed=FAIL_SAFE, record=tmp_path / "watch.tlog")
    rig.close()
    assert_saved(vehicle)
    assert [deed.split()[0] for deed in deeds(rig)] == ["replace", "put"]
    (result,) = selfright.check(tmp_path / "watch.tlog", learned())
    assert [(each.culprit, each.raised) for each in result.alarms] == [
        (each.culprit, each.raised) for each in rig.alarms
    ]


def test_the_gps_is_handed_back_in_the_air_once_it_agrees():
    vehicle = attacked("gps:step=30,for=6")
    rig = guarded(vehicle, AT_S + 8)
    assert vehicle.parameters["GPS_PRIMARY"] == 1
    rig.fly(vehicle, until=lambda: vehicle.time_s > AT_S + 16)
    assert vehicle.armed and vehicle.changed == {} and deeds(rig)[-1] == "hand navigation back to the GPS"


def test_a_gyro_lie_is_followed_until_it_ends_and_the_record_shows_the_same_alarm(tmp_path):
    vehicle = attacked("gyro:step=0.3,axis=y,for=10")
    rig = guarded(vehicle, AT_S + 8, record=tmp_path / "watch.tlog")
    for name in ("INS_GYROFFS_Y", "INS_GYR2OFFS_Y"):
        before, now = vehicle.changed[name]
        assert now - before == pytest.approx(0.3, abs=0.05)
    rig.fly(vehicle)
    rig.close()
    assert_saved(vehicle)
    (result,) = selfright.check(tmp_path / "watch.tlog", learned())
    assert [each.message for each in result.alarms] == [each.message for each in rig.alarms]
    assert [each.culprit for each in rig.alarms] == ["gyro"]


@pytest.mark.parametrize(
    ("attack", "name", "change"),
    [("accel:step=2,axis=x", "INS_ACC2OFFS_X", 2), ("baro:step=12", "BARO_ALT_OFFSET", -12)],
)
def test_an_offset_has_the_size_and_sign_that_cancel_the_lie(attack, name, change):
    vehicle = attacked(attack)
    guarded(vehicle, AT_S + 8)
    before, now = vehicle.changed[name]
    assert now - before == pytest.approx(change, rel=0.25)


@pytest.mark.parametrize(("instance", "name"), [(0, "INS_USE"), (1, "INS_USE2")])
def test_one_bad_imu_is_dropped(instance, name):
    vehicle = attacked(f"gyro:step=0.3,instance={instance}")
    guarded(vehicle, AT_S + 5, allowed=FAIL_SAFE)
    assert vehicle.changed == {name: (1, 0)}


def test_without_consent_it_only_says_what_it_would_do():
    rig = guarded(attacked("gps:step=30"), AT_S + 3, allowed=())
    assert not written(rig) and deeds(rig, sent=False) == ["replace the GPS with the guard's estimate; it takes --act"]
    rig = guarded(attacked("gyro:step=0.1"), AT_S + 3, allowed=FAIL_SAFE)
    assert not written(rig) and deeds(rig, sent=False) == ["cancel the gyro's false offset; it takes --allow offsets"]


def test_told_to_stop_in_mid_recovery_it_lands_first():
    vehicle = attacked("gyro:step=0.2")
    rig = guarded(vehicle, AT_S + 4)
    rig.fly(vehicle, until=rig.watcher.leave)
    assert not vehicle.armed and vehicle.mode == "LAND" and vehicle.ending != "crashed" and vehicle.changed == {}


@pytest.mark.parametrize("attack", ["gps:step=30", "gyro:step=0.2"])
def test_after_a_kill_the_next_start_resumes_in_the_air(attack):
    vehicle = attacked(attack)
    guarded(vehicle, AT_S + 6)
    unguarded(vehicle, 3)
    rig = guarded(vehicle)
    assert deeds(rig)[0] == "resume the recovery from the journal"
    assert_saved(vehicle)


def test_a_guard_that_joins_under_a_lie_corrects_nothing_when_it_ends_and_says_so():
    vehicle = attacked("gyro:step=0.08,for=14")
    unguarded(vehicle, AT_S + 2)
    rig = guarded(vehicle, AT_S + 17)
    assert not written(rig) and "missed part of this flight" in deeds(rig, sent=False)[0]
    assert any("did not see this flight begin" in each.message for each in rig.findings)


def test_restarted_in_a_takeover_under_a_lie_that_no_offset_shows_it_lands_and_blames_nothing():
    vehicle = attacked("gps:drift=3")
    vehicle.step([mavlink.MAVLink_param_set_message(1, 1, b"GPS2_TYPE", 1, mavlink.MAV_PARAM_TYPE_INT8)])
    guarded(vehicle, AT_S + 10)
    assert vehicle.mode == "GUIDED_NOGPS"
    rig = guarded(vehicle, AT_S + 13)
    assert vehicle.mode == "LAND" and deeds(rig) == ["land: the last run's recovery cannot be resumed"]


def test_after_a_kill_the_autopilot_lands_and_the_next_start_tells_or_undoes_what_is_left():
    vehicle = attacked("gps:step=30")
    guarded(vehicle, AT_S + 3)
    while vehicle.armed:
        vehicle.step([])
    assert vehicle.mode == "LAND"
    onlooker = guarded(vehicle, vehicle.time_s + 1.8, allowed=())
    (alarm,) = [each for each in onlooker.findings if each.severity == "alarm"]
    assert set(alarm.suspects) == vehicle.changed.keys() and "GPS_PRIMARY (was 0)" in alarm.message
    guarded(vehicle)
    assert vehicle.changed == {}


def test_it_takes_over_where_nothing_else_serves_and_yields_to_the_pilot_at_once():
    vehicle = attacked("gps:drift=3")
    vehicle.step([mavlink.MAVLink_param_set_message(1, 1, b"GPS2_TYPE", 1, mavlink.MAV_PARAM_TYPE_INT8)])
    rig = guarded(vehicle, AT_S + 10)
    assert vehicle.mode == "GUIDED_NOGPS" and "second receiver" in deeds(rig, sent=False)[0]
    vehicle.set_mode("LOITER")
    rig.fly(vehicle, until=lambda: vehicle.time_s > AT_S + 10.2)
    rig.answers.clear()
    vehicle.set_mode("AUTO")
    rig.fly(vehicle, until=lambda: vehicle.time_s > AT_S + 16)
    assert vehicle.mode == "AUTO" and not written(rig)


def test_a_rover_finishes_under_both_attacks():
    vehicle = attacked("gps:step=30,for=8", "gyro:step=0.2,axis=z,for=8", machine="rover")
    guarded(vehicle, model=rover_model())
    assert vehicle.miss_m < 5 and vehicle.changed == {}, vehicle.outcome


def test_an_offset_that_was_lost_before_a_cut_link_is_not_sent_after_it():
    vehicle = attacked("gyro:step=0.1,for=4")
    rig = guarded(vehicle, AT_S)
    rig.fly(vehicle, until=lambda: written(rig))  # and that write never arrives
    unguarded(vehicle, 8)
    rig.send([], lasts_s=8)
    rig.answers.clear()
    back_s = vehicle.time_s
    rig.fly(vehicle, until=lambda: vehicle.time_s > back_s + 1)
    assert not written(rig)


def test_nothing_is_sent_on_packets_that_have_waited_nor_into_a_silence():
    vehicle = attacked("gps:step=30")
    rig = guarded(vehicle, AT_S + 2)
    waiting = [[packed(each) for each in vehicle.step([])] for _ in range(100)]
    rig.answers.clear()
    rig.wall_s += 2
    for packets in waiting:
        rig.send(packets, lasts_s=0)
    assert not written(rig)
    rig.fly(vehicle, until=lambda: vehicle.time_s > AT_S + 5)
    assert written(rig)
    rig.answers.clear()
    rig.send([], lasts_s=3.5)
    rig.watcher.leave()  # which would land it, though a pilot may have taken over since
    rig.send([])
    assert not written(rig)


def without(kind, vehicle):
    """As a build that lacks what takes this message."""
    step = vehicle.step
    vehicle.step = lambda messages: step([each for each in messages if each.get_type() != kind])
    return vehicle


def test_with_no_mavlink_gps_driver_the_lever_fails_aloud_and_a_misled_vehicle_lands():
    vehicle = without("GPS_INPUT", attacked("gps:drift=3"))
    rig = guarded(vehicle, AT_S + 14, allowed=FAIL_SAFE)
    (failure,) = [each for each in rig.findings if "lever failed" in each.message]
    assert failure.severity == "alarm" and failure.raised < AT_S + 9 and "GPS driver" in failure.message
    assert vehicle.mode == "LAND" and "land: the gps lever failed" in deeds(rig) and vehicle.changed == {}
    assert not any(getattr(each, "param_id", "") == "GPS_PRIMARY" for each in written(rig))


def test_a_lever_that_fails_lands_no_vehicle_that_has_ridden_out_the_lie():
    vehicle = without("GPS_INPUT", attacked("gps:step=30,for=4"))
    rig = guarded(vehicle, AT_S + 14, allowed=FAIL_SAFE)
    assert any("lever failed" in each.message for each in rig.findings) and vehicle.mode == "AUTO"


def test_after_a_hand_back_in_the_air_the_second_gps_ends_where_the_vehicle_landed():
    vehicle = attacked("gps:step=30,for=2")
    rig = guarded(vehicle, allowed=FAIL_SAFE)
    *flown, last = [each for each in rig.answers if each.get_type() == "GPS_INPUT"]
    handed_back = next(each for each in reversed(flown) if each.fix_type == 3)
    places = [pymap3d.geodetic2ned(each.lat / 1e7, each.lon / 1e7, each.alt, *HOME) for each in (handed_back, last)]
    apart_m = np.linalg.norm(places - vehicle.truth.position_m, axis=1)
    assert apart_m[0] > 25 and apart_m[1] < 5 and last.fix_type == 1
    assert_saved(vehicle)


def test_a_second_link_that_repeats_the_vehicle_late_changes_nothing():
    vehicle, rig, codec = attacked(), Rig(learned(), Lever), mavlink.MAVLink(None, 1, 1)
    answers, late = [], deque([[]] * 300)  # 6 s
    while vehicle.time_s < 28:
        packets = []
        for message in vehicle.step(answers):
            packets.append(message.pack(codec))
            codec.seq = (codec.seq + 1) % 256
        late.append(packets)
        answers = rig.send(packets + late.popleft() * (vehicle.time_s > 10))
    counters = rig.watcher.status().counters
    rig.close()
    assert not (written(rig) or rig.alarms or counters["reboots"]) and counters["late"] > 3000
    assert ["second link" in each for each in rig.warnings] == [True]
