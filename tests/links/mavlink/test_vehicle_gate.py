"""The vehicle's gate, its allow list and its journal. `test_gate_mutants.py` runs these on altered copies."""

import json
import math
import os
from unittest import mock

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.core.errors import InputError
from selfright.links.mavlink import gate, ledger, rules

OFFSET = "INS_GYROFFS_X"


class Bench:
    """A gate, with the vehicle that it writes to. Nothing is echoed unless a test does it."""

    carries = True

    def __init__(self, folder, allowed=("gps", "imu", "land", "repair", "offsets", "takeover"), **values):
        self.values = {OFFSET: 0.25, "GPS_PRIMARY": 0, "INS_USE": 1, "ARMING_CHECK": 1} | values
        self.sent, self.path, self.ledger = [], folder / "state" / "selfright" / "journal.jsonl", ledger.Ledger()
        self.ledger.open(self.path)
        self.gate = gate.Gate(self, self, self.ledger, map(rules.Lever, allowed))
        self.now = gate.Situation(10.0, 0.0, 50, fits=True, by_hand=False, baseline=True)
        self.after(0)

    def transmit(self, message):
        self.sent.append(message)
        self.journal_when_sent = self.journal()
        return self.carries

    def nearest(self, name, value):
        return round(value, 3)

    def write_message(self, name, value):
        return name, value

    def read_message(self, name):
        return name

    def after(self, seconds, **changes):
        self.now = self.now._replace(time_s=self.now.time_s + seconds, **changes)
        self.gate.advance(self.now)

    def write(self, value, name=OFFSET, lever="offsets"):
        return self.gate.write(rules.Lever(lever), name, value, "why").name

    def feed(self, lever, message, after_s=1):
        self.after(after_s)
        return self.gate.feed(rules.Lever(lever), message).name

    def echo(self, value, name=OFFSET):
        self.values[name] = value
        return self.gate.hear(name, value)

    def hold(self, value):
        assert self.write(value) == "SENT" and self.echo(value)
        self.after(1)
        self.sent.clear()

    def journal(self):
        lines = self.path.read_text().strip().splitlines() if self.path.is_file() else []
        return [{key: value for key, value in json.loads(line).items() if key != "time"} for line in lines]

    def break_disk(self):
        self.ledger.path = self.path.parent.parent.parent


def command(number):
    return mavlink.MAVLink_command_long_message(1, 1, number, 0, 1, 9, 0, 0, 0, 0, 0)


def fix(**fields):
    names = mavlink.MAVLink_gps_input_message.fieldnames
    return mavlink.MAVLink_gps_input_message(**dict.fromkeys(names, 0) | {"gps_id": 1} | fields)


def odometry(**fields):
    return mavlink.MAVLink_odometry_message(**dict.fromkeys(mavlink.MAVLink_odometry_message.fieldnames, 0) | fields)


def setpoint(roll_deg=0, pitch_deg=0, thrust=0.5, length=1):
    (a, c), (b, d) = (function(np.radians([roll_deg, pitch_deg]) / 2) for function in (np.cos, np.sin))
    q = length * np.array([a * c, b * c, a * d, -b * d])
    return mavlink.MAVLink_set_attitude_target_message(0, 1, 1, 7, q.tolist(), 0, 0, 0, thrust)


def test_of_all_messages_and_commands_only_questions_pass_unasked(tmp_path):
    bench = Bench(tmp_path, allowed=())
    messages = [kind.__new__(kind) for kind in mavlink.mavlink_map.values() if kind.msgname != "COMMAND_LONG"]
    for message in messages:
        message._type = message.msgname
    passed = [each for each in [*messages, *map(command, mavlink.enums["MAV_CMD"])] if bench.gate.ask(each)]
    assert list(map(id, passed)) == list(map(id, bench.sent))
    assert {each.command if each.get_type() == "COMMAND_LONG" else each.get_type() for each in passed} == {
        *("HEARTBEAT", "STATUSTEXT", "TIMESYNC", "REQUEST_DATA_STREAM", "PARAM_REQUEST_LIST", "PARAM_REQUEST_READ"),
        mavlink.MAV_CMD_SET_MESSAGE_INTERVAL,
        mavlink.MAV_CMD_REQUEST_MESSAGE,
        mavlink.MAV_CMD_REQUEST_AUTOPILOT_CAPABILITIES,
    }


def test_nothing_is_written_without_consent(tmp_path):
    silent, careful = Bench(tmp_path, allowed=()), Bench(tmp_path, allowed=rules.FAIL_SAFE)
    assert silent.write(0.5) == silent.feed("gps", fix()) == silent.feed("land", command(176)) == "READ_ONLY"
    assert careful.write(0.5) == careful.feed("takeover", setpoint()) == "NOT_ALLOWED"
    assert not silent.sent and not careful.sent and not silent.path.exists()
    assert careful.write(1, "GPS_PRIMARY", "gps") == "SENT"


def test_a_new_gate_lets_nothing_through(tmp_path):
    bench = Bench(tmp_path)
    for fields in ({}, {"fits": True}, {"fits": True, "delay_s": 0}, {"fits": True, "delay_s": 0, "imu_hz": 50}):
        bench.gate.advance(gate.Situation(**fields))
        assert bench.gate.refusal(rules.Lever.TAKEOVER)
    bench.gate.advance(gate.Situation(delay_s=0, imu_hz=50, fits=True))
    assert bench.write(0.5) == "NO_BASELINE"
    bench.gate.advance(gate.Situation(delay_s=0, imu_hz=50, baseline=True))
    assert bench.write(0.5) == "UNPROVEN"
    assert gate.Gate(bench, bench, bench.ledger, rules.Lever).refusal(rules.Lever.LAND)


def test_each_lever_needs_a_fit_fresh_data_and_a_quick_link(tmp_path):
    bench = Bench(tmp_path)

    def refusals(**changes):
        bench.gate.advance(bench.now._replace(**changes))
        return {str(lever): refusal.name for lever in rules.Lever if (refusal := bench.gate.refusal(lever))}

    assert refusals() == refusals(delay_s=0.3, imu_hz=18) == {}
    assert set(refusals(fits=False)) == {"gps", "imu", "repair", "offsets", "takeover"}
    assert refusals(baseline=False) == dict.fromkeys(("gps", "imu", "offsets", "takeover"), "NO_BASELINE")
    assert refusals(delay_s=0.31) == {"offsets": "STALE", "takeover": "STALE"}
    assert len(refusals(delay_s=3.1)) == len(refusals(delay_s=math.nan)) == len(rules.Lever)
    assert refusals(imu_hz=17) == {"offsets": "SLOW_LINK", "takeover": "SLOW_LINK"}
    assert set(refusals(imu_hz=4)) == {"gps", "imu", "offsets", "takeover"}
    assert refusals(by_hand=True) == {"land": "BY_HAND", "takeover": "BY_HAND"}
    bench.after(1, delay_s=9)
    assert bench.write(0.5) == bench.feed("gps", fix()) == "STALE" and not bench.sent


def test_only_listed_parameters_within_bounds_are_written(tmp_path):
    bench = Bench(tmp_path)
    assert (
        bench.write(0, "ARMING_CHECK") == bench.write(0, "INS_USE") == bench.write(0, "INS_GYROFFS_Y") == "NOT_LISTED"
    )
    assert {bench.write(value) for value in (1.46, -0.96, math.nan, math.inf)} == {"OUT_OF_BOUNDS"}
    assert bench.write(0, "GPS_PRIMARY", "gps") == bench.write(2, "GPS_PRIMARY", "gps") == "OUT_OF_BOUNDS"
    assert not bench.sent
    bench.hold(1.45)
    assert bench.write(1.5) == "OUT_OF_BOUNDS"  # from the original, so that small steps lead no further
    assert bench.write(-0.95) == "SENT"
    assert not rules.Write("any", 0, reach=math.inf).within_bounds(math.inf, 0)
    gain = rules.Write("any", 0, span=(1, 2))
    assert [gain.within_bounds(value, 0) for value in (0.9, 1, 2, 2.1)] == [False, True, True, False]


def test_only_listed_messages_within_bounds_are_fed(tmp_path):
    bench = Bench(tmp_path)
    assert bench.feed("gps", setpoint()) == bench.feed("land", fix()) == "NOT_LISTED"
    bad = {
        "gps": [
            *(fix(**{name: math.nan}) for name in ("lat", "lon", "alt", "vn", "ve", "vd")),
            *(fix(lat=-900000001), fix(lon=1800000001), fix(alt=1e5), fix(vn=60), fix(gps_id=0)),
            *(odometry(**{name: math.nan}) for name in ("x", "y", "z", "vx", "vy", "vz")),
            *(odometry(x=1e5), odometry(vz=60)),
        ],
        "takeover": [
            *(setpoint(46), setpoint(0, -46), setpoint(34, 34), setpoint(180), setpoint(math.nan)),
            *(setpoint(thrust=-0.01), setpoint(thrust=1.01), setpoint(length=1.015), setpoint(length=0.985)),
        ],
        "land": [command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM), command(mavlink.MAV_CMD_DO_FLIGHTTERMINATION)],
    }
    assert {bench.feed(lever, each) for lever in bad for each in bad[lever]} == {"OUT_OF_BOUNDS"} and not bench.sent
    good = [
        *(("gps", each) for each in (fix(lat=900000000, lon=-1800000000, vn=59), odometry(x=9e4, vx=59))),
        *(("takeover", each) for each in (setpoint(44, thrust=0), setpoint(0, -44, thrust=1), setpoint(30, 30))),
    ]
    assert {bench.feed(*each) for each in good} == {"SENT"} and bench.sent == [each for _, each in good]
    assert not bench.journal()


def test_a_change_of_mode_is_journalled_first_and_paced(tmp_path):
    bench = Bench(tmp_path)
    assert bench.feed("land", command(176)) == "SENT"
    assert bench.journal_when_sent == [{"lever": "land", "message": command(176).to_dict()}]
    assert bench.feed("land", command(176), after_s=0.125) == "TOO_SOON"
    assert bench.feed("land", command(176), after_s=0.125) == "SENT"
    bench.break_disk()
    assert bench.feed("land", command(176)) == "NO_JOURNAL" and len(bench.sent) == 2


def test_a_write_is_on_disk_with_its_old_value_before_it_is_sent_and_then_read_back(tmp_path):
    bench = Bench(tmp_path)
    with mock.patch.object(os, "fsync", side_effect=lambda _: synced.append(bench.journal())):
        synced = []
        assert bench.write(0.5004) == "SENT"
        entry = {"lever": "offsets", "parameter": OFFSET, "old": 0.25, "new": 0.5, "reason": "why"}
        assert bench.journal_when_sent == [entry] and bench.sent == [(OFFSET, 0.5), OFFSET]
        assert not bench.gate.settled(OFFSET)
        assert bench.echo(0.5) and bench.gate.settled(OFFSET)
        assert bench.journal()[1:] == [{"parameter": OFFSET, "read_back": 0.5}]
        bench.after(1)
        bench.hold(0.6)
        bench.feed("land", command(176))
    assert synced == [[entry]]  # the later entries would only cost time
    assert bench.gate.original(OFFSET) == 0.25 and bench.gate.original("INS_USE") == 1


def test_nothing_is_written_that_cannot_be_journalled(tmp_path):
    bench = Bench(tmp_path)
    bench.break_disk()
    assert bench.write(0.5) == "NO_JOURNAL" and not bench.sent and not bench.ledger.held
    unopened = ledger.Ledger()
    assert not unopened.write(rules.Lever.GPS, "GPS_PRIMARY", 0, 1, "why")
    assert unopened.held == {} and unopened.memory == {}


def test_a_write_that_is_not_read_back_is_asked_after_but_never_repeated_unbidden(tmp_path):
    bench = Bench(tmp_path)
    bench.write(0.5)
    bench.sent.clear()
    assert bench.echo(0.25) and not bench.gate.settled(OFFSET)  # the old value, crossing our write
    for seconds, delay_s, reads in [(0.45, 0.1, 0), (0.1, 0.1, 1), (0.1, 0.1, 1), (1.5, math.inf, 2), (20, 0, 3)]:
        bench.after(seconds, delay_s=delay_s)
        assert bench.sent == [OFFSET] * reads
    assert bench.echo(0.25) and bench.gate.settled(OFFSET)  # it never arrived
    bench.after(5)
    assert bench.sent == [OFFSET] * 3


def test_a_second_try_has_the_newest_value_and_passes_every_check_again(tmp_path):
    bench = Bench(tmp_path)
    bench.write(0.5)
    bench.write(1, "GPS_PRIMARY", "gps")
    bench.after(0.2, delay_s=0.1)
    assert bench.write(0.6) == "TOO_SOON"
    bench.after(0.1, delay_s=0.31)
    assert bench.write(0.6) == "STALE"
    bench.after(0, delay_s=0.1)
    assert bench.write(0.6) == bench.write(1, "GPS_PRIMARY", "gps") == "SENT" and (OFFSET, 0.6) in bench.sent
    assert bench.echo(0.5) and bench.values[OFFSET] == 0.5 and not bench.gate.settled(OFFSET)  # it was only slow
    assert bench.echo(0.25) and bench.values[OFFSET] == 0.5
    assert bench.echo(0.6) and bench.gate.settled(OFFSET)


def test_a_first_try_that_is_told_after_the_second_is_no_override(tmp_path):
    bench = Bench(tmp_path)
    for value in (0.5, 0.6):
        bench.after(0.2)
        assert bench.write(value) == "SENT"
    assert bench.echo(0.6)
    for _ in range(2):
        assert bench.echo(0.5) and bench.values[OFFSET] == 0.6


def test_an_undo_is_tried_again_but_never_follows_a_write_that_is_still_on_its_way(tmp_path):
    bench = Bench(tmp_path)
    bench.write(0.5)
    bench.after(0.3, delay_s=0.1)
    assert not bench.gate.undo(OFFSET, "why") and (OFFSET, 0.25) not in bench.sent and bench.echo(0.5)
    for seconds, tries in [(0, 1), (0.2, 1), (0.1, 2)]:
        bench.after(seconds)
        assert not bench.gate.undo(OFFSET, "why") and bench.sent.count((OFFSET, 0.25)) == tries


def test_a_value_that_is_told_after_its_successor_is_no_override(tmp_path):
    bench = Bench(tmp_path)
    for value in (0.5, 0.75):
        bench.after(0.25)
        assert bench.write(value) == "SENT" and bench.echo(value)
    assert bench.echo(0.5) and bench.values[OFFSET] == 0.75 and not bench.gate.settled(OFFSET)
    bench.after(0.5)
    assert bench.sent[-3:] == [(OFFSET, 0.75), OFFSET, OFFSET] and bench.echo(0.75) and bench.gate.settled(OFFSET)
    assert not bench.gate.undo(OFFSET, "why") and bench.echo(0.5) and bench.values[OFFSET] == 0.75
    assert bench.echo(0.25) and bench.echo(0.75) and bench.gate.original(OFFSET) == 0.25
    assert bench.echo(0.25) and not bench.echo(0.25) and bench.gate.settled(OFFSET)


def test_writes_are_paced_one_by_one_and_all_together(tmp_path):
    names = [f"INS_{part}{number}OFFS_{axis}" for part in ("GYR", "ACC") for number in ("", 2, 3) for axis in "XYZ"]
    bench = Bench(tmp_path, **dict.fromkeys(names, 0))

    def burst(value):
        return sum(bench.write(value, name) == "SENT" and bench.echo(value, name) for name in names)

    assert burst(0.1) == 18 and burst(0.2) == 0
    bench.after(0.125)
    assert burst(0.2) == 4
    bench.after(0.125)
    assert burst(0.3) == 3
    assert not bench.gate.undo(names[0], "why") and bench.gate.settled(names[0])
    bench.after(0.0625)
    assert not bench.gate.undo(names[0], "why") and (names[0], 0) in bench.sent and bench.echo(0, names[0])
    bench.after(100)
    assert burst(0.4) == 18
    bench.after(0.125)
    assert burst(0.5) == 4
    bench.after(100)
    assert [bench.write(0.6, name) for name in names] == ["SENT"] * 18
    bench.sent.clear()
    bench.after(0.25)
    assert [bench.write(0.6, name) for name in names].count("SENT") == 7  # second tries count too


def test_an_undo_waits_for_nothing_but_consent_and_ends_when_read_back(tmp_path):
    bench = Bench(tmp_path)
    assert bench.gate.undo(OFFSET, "why") and not bench.sent
    bench.hold(0.5)
    silent = Bench(tmp_path, allowed=(), **{OFFSET: 0.5})
    assert not silent.gate.undo(OFFSET, "why") and not silent.sent
    unread = Bench(tmp_path)
    del unread.values[OFFSET]
    assert not unread.gate.undo(OFFSET, "why") and not unread.sent
    bench.after(1, delay_s=math.inf, fits=False, imu_hz=0, by_hand=True)
    assert not bench.gate.undo(OFFSET, "agrees") and not bench.gate.undo(OFFSET, "agrees")
    assert bench.sent == [(OFFSET, 0.25), OFFSET]
    assert bench.journal()[-1] == {"lever": "offsets", "parameter": OFFSET, "old": 0.5, "new": 0.25, "reason": "agrees"}
    bench.break_disk()
    assert bench.echo(0.25) and bench.gate.undo(OFFSET, "agrees")


def test_an_undo_of_a_write_that_never_arrived_ends(tmp_path):
    Bench(tmp_path).write(0.5)
    again = Bench(tmp_path)
    assert again.echo(0.25) and not again.gate.undo(OFFSET, "why")
    assert again.echo(0.25) and again.gate.undo(OFFSET, "why")


def test_whoever_else_writes_is_obeyed_until_the_flight_is_over(tmp_path):
    bench = Bench(tmp_path)
    assert not bench.echo(0.3) and bench.write(0.4) == "SENT"
    assert bench.echo(0.4) and bench.echo(0.4)
    bench.after(1.25)
    assert not bench.echo(0.3)  # an earlier value is no longer ours
    bench.after(1)
    assert bench.write(0.5) == "OVERRIDDEN" and bench.gate.undo(OFFSET, "why") and not Bench(tmp_path).ledger.held
    bench.gate.forget_overrides()
    assert bench.write(0.5) == "SENT" and not bench.echo(0.9)
    bench.after(1)
    assert bench.write(0.5) == "OVERRIDDEN" and bench.gate.settled(OFFSET)


def test_the_next_run_takes_up_what_a_killed_one_left(tmp_path):
    bench = Bench(tmp_path)
    bench.hold(0.5)
    bench.write(0.75)
    bench.ledger.remember(mode=3, lie=1)
    bench.ledger.remember(lie=2)
    with bench.path.open("ab") as file:
        file.write(b'\n[1]\n{"parameter": "X", "new": 1}\n{"time": "20\xff')
    bench.ledger.note(rules.Lever.LAND, {})
    bench.journal = list
    for value in (0.5, 0.75):  # the last write may or may not have arrived
        again = ledger.Ledger()
        again.open(bench.path)
        assert (
            again.memory == {"mode": 3, "lie": 2}
            and list(again.held) == [OFFSET]
            and again.held[OFFSET].original == 0.25
        )
        resumed = gate.Gate(bench, bench, again, rules.Lever)
        resumed.advance(bench.now._replace(fits=False))
        assert resumed.hear(OFFSET, value) and resumed.refusal(rules.Lever.OFFSETS)  # a journal vouches for no fit
    again.open(tmp_path / "another vehicle")
    assert not again.held and not again.memory
    with pytest.raises(InputError, match="journal cannot be read"):
        again.open(tmp_path)


def test_a_reboot_ends_the_waiting_and_the_pacing(tmp_path):
    bench = Bench(tmp_path)
    bench.write(0.5)
    bench.after(0)
    assert not bench.gate.settled(OFFSET)
    bench.after(-9)
    assert bench.gate.settled(OFFSET) and bench.echo(0.25) and bench.gate.settled(OFFSET)
    assert bench.write(0.6) == "SENT"


def test_a_repair_stays(tmp_path):
    bench = Bench(tmp_path)
    bench.ledger.write(rules.Lever.REPAIR, "ATC_RAT_RLL_P", 0.9, 0.1, "why")
    bench.ledger.confirm("ATC_RAT_RLL_P", 0.1)
    assert not bench.ledger.held and not Bench(tmp_path).ledger.held


def test_a_feed_that_the_link_cannot_carry_is_not_called_sent(tmp_path):
    bench = Bench(tmp_path)
    bench.carries = False
    assert bench.feed("gps", odometry()) == "UNSENT"


def test_px4s_own_calibration_on_top_of_our_offset_is_still_put_back(tmp_path):
    for case, (name, ours, told, kept) in enumerate(
        [
            ("CAL_ACC0_XOFF", 2.0, 2.08, True),
            ("CAL_ACC0_XOFF", 2.0, 1.7, True),
            ("CAL_GYRO1_ZOFF", -0.3, -0.32, True),
            ("CAL_ACC0_XOFF", 2.0, 2.5, False),  # more than it can learn
            ("CAL_ACC0_XOFF", 0.35, 0.18, False),  # nearer the original
            ("INS_ACCOFFS_X", 2.0, 2.08, False),
        ]
    ):
        bench = Bench(tmp_path / str(case), **{name: 0.05})
        assert bench.write(ours, name) == "SENT" and bench.echo(ours, name)
        bench.after(2)
        assert bench.echo(told, name) == kept
        restarted = Bench(tmp_path / str(case), **{name: told})
        assert restarted.gate.undo(name, "why") != kept and ((name, 0.05) in restarted.sent) == kept
        assert not kept or told in restarted.ledger.held[name].ours
