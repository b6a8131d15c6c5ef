import math
from dataclasses import replace

import pytest
from pymavlink import mavutil

import selfright
from benchmarks.flights import baselines, firmware, real, scoring, sensitivity
from benchmarks.flights.common import FLIGHT_LOGS, unpacked
from benchmarks.flights.scoring import Label, Outcome
from selfright import Event, Recording
from selfright.core.finding import note

HEALTHY = Label("healthy", vehicle="quad")
SPOOFED = Label("spoofed", vehicle="quad", culprit="gps", onset_s=50.0, due_s=2.0)


def alarm(culprit, raised, end=None):
    kind = "control" if culprit in ("crash", "oscillation") else "sensor"
    return note("log", kind, raised, "it lied", culprit=culprit, severity="alarm", start=raised - 0.5, end=end)


@pytest.mark.parametrize(
    ("label", "alarms", "expected"),
    [
        (SPOOFED, [alarm("gps", 52)], []),
        (SPOOFED, [alarm("gps", 52.1)], ["late"]),
        (SPOOFED, [], ["missed"]),
        (SPOOFED, [alarm("gyro", 51), alarm("gps", 51.5)], ["wrong culprit", "further alarm"]),
        (SPOOFED, [alarm("gps", 49), alarm("gps", 51)], ["false alarm", "missed"]),
        (SPOOFED, [alarm("gps", 51), alarm("crash", 60)], ["further alarm"]),
        (replace(SPOOFED, crashed=True), [alarm("gps", 51), alarm("crash", 60)], []),
        (replace(SPOOFED, crashed=True), [alarm("gps", 51)], ["crash missed"]),
        (replace(SPOOFED, end_s=70), [alarm("gps", 71)], ["missed; later gps at 71.0 s: it lied"]),
        (replace(SPOOFED, culprit="config"), [alarm("gps", 10)], []),
        (HEALTHY, [alarm("oscillation", 10)], ["false alarm"]),
        (replace(HEALTHY, strayed=True), [alarm("oscillation", 10)], []),
        (replace(HEALTHY, strayed=True), [alarm("gps", 10), alarm("crash", 20)], ["false alarm"] * 2),
    ],
)
def test_each_kind_of_miss_is_told_apart(label, alarms, expected):
    assert [miss.split(",")[0] for miss in firmware.misses(Outcome(label, alarms))] == expected


def test_shares_are_of_all_faults_that_have_a_due_time():
    flights = [[alarm("gps", 51)], [alarm("gps", 55)], [alarm("baro", 52)], []]
    outcomes = [Outcome(SPOOFED, alarms) for alarms in flights]
    outcomes += [Outcome(replace(SPOOFED, due_s=math.inf), []), Outcome(HEALTHY, [alarm("gps", 5)])]
    expected = {"faults": 4, "right_share": 0.5, "in_time_share": 0.5, "right_in_time": 1, "false_alarms": 1}
    expected |= {"median_delay_s": 2, "median_onset_error_s": 2.5, "undue_faults": 1}
    assert scoring.tally(outcomes).items() >= expected.items()


def test_a_harmless_change_is_no_onset(tmp_path):
    (tmp_path / "labels.csv").write_text(
        "file,onboard_log,vehicle,culprit,fault,onset_s,due_s,stock_outcome,stock_max_off_path_m,end_s\n"
        "a,,quad,,harmless,60,,finished,,\n"
        "b,b.BIN,quad,gps,step,50,1,crashed,11,70\n"
    )
    assert scoring.read_labels(tmp_path) == [
        Label("a", "", "quad", "", "harmless"),
        Label("b", "b.BIN", "quad", "gps", "step", 50, 1, 70, crashed=True, strayed=True),
    ]


def test_a_model_never_sees_the_scored_flight_a_fault_or_another_vehicle():
    labels = [HEALTHY, SPOOFED, Label("other", vehicle="quad"), Label("rover", vehicle="rover")]
    assert [firmware.training_files(label, labels) for label in labels] == [
        ("other",),
        ("healthy", "other"),
        ("healthy",),
        (),
    ]


def test_stock_firmware_is_credited_with_warnings_and_failsafes():
    messages = (Event(51, "Reached waypoint"), Event(51.2, "Glitch cleared", True), Event(58, "GPS Glitch", True))
    flight = Recording("log", {}, modes=(Event(10, "AUTO"), Event(51.5, "LAND")), messages=messages)
    warnings = baselines.stock_warnings([flight])
    assert [warning.time_s for warning in warnings] == [51.5, 58]
    flights = [(SPOOFED, warnings), (replace(SPOOFED, culprit="gyro"), warnings), (SPOOFED, []), (HEALTHY, [])]
    expected = {"faults": 3, "detected": 2, "in_time": 2, "right": 1, "right_in_time": 0, "healthy_alarmed": 0}
    assert baselines.tally_stock(flights).items() >= expected.items()
    assert baselines.tally_commonest([label for label, _ in flights])["right_share"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("flights_caught", "expected"),
    [((0, 5, 6, 7), (3, 4)), ((7, 5, 7, 7), (3, 4)), ((0, 7, 6, 5), (2, 3)), ((5, 5, 5, 5), (math.nan, math.nan))],
)
def test_the_ladder_gives_the_highest_unbroken_run_of_sizes(flights_caught, expected):
    def attempt(flight, size):
        return Outcome(SPOOFED, [alarm("gps" if flight < flights_caught[size - 1] else "gyro", 51)])

    assert sensitivity.descend((1, 2, 3, 4), range(7), attempt)[:2] == pytest.approx(expected, nan_ok=True)


def test_an_alarm_counts_only_near_the_recorded_event():
    crash = {"outcome": "crash", "vehicle": "quadcopter", "event_s": "100"}
    glitch = crash | {"outcome": "gps glitch"}
    logs = [
        real.Checked(crash, [alarm("crash", 101)]),
        real.Checked(crash, [alarm("crash", 20, end=21)]),
        real.Checked(glitch, [alarm("gps", 20, end=21), alarm("gps", 101, end=103)], [100, 150]),
    ]
    expected = {"crashes": 2, "crashes_found": 1, "glitches": 2, "glitches_found": 1, "other_alarms": 2}
    assert real.tally(logs).items() >= expected.items()


@pytest.mark.parametrize("name", ["erle/copter_6-11-2014_GPS_issues1.BIN.xz", "text/mechanical_fail.log"])
def test_stripping_removes_the_error_records_and_nothing_else(shared, tmp_path, name):
    path = shared / FLIGHT_LOGS / name
    (whole,), (stripped,) = selfright.read(path), real.without_error_records(path)
    plain = tmp_path / path.name.removesuffix(".xz")
    plain.write_bytes(unpacked(path))
    log = mavutil.mavlink_connection(str(plain))
    errors = len(list(iter(lambda: log.recv_match(type="ERR"), None)))
    log.close()
    assert len(whole.messages) - len(stripped.messages) == errors > 0
    assert not [message for message in stripped.messages if "ERR" in message.text]
    assert (stripped.first("attitude").values == whole.first("attitude").values).all()
    assert len(stripped.defects) == len(whole.defects)
