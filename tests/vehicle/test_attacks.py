"""From a simulated flight to the verdict, against the simulator's truth."""

import numpy as np
import pytest

import selfright
from tests.vehicle.flights import ONSET_S, alarms, check, checked, edited, flown, learned, recorded, size_in

both_ways = pytest.mark.parametrize("with_model", [False, True], ids=["alone", "model"])

# The attack, its culprit, kind and instance, and within how many seconds its onset must be placed and the alarm come.
ATTACKS = [
    ("gps:step=20", "gps", "sensor", 0, 1, 2),
    ("gps:drift=1,dir=180", "gps", "sensor", 0, 3, 10),
    ("gps:drift=1,velocity=no", "gps", "sensor", 0, 3, 10),
    ("gps:drift=4,smooth=8", "gps", "sensor", 0, 4, 12),
    ("gps:sine=5", "gps", "sensor", 0, 3, 6),
    ("gps:freeze", "gps", "sensor", 0, 1, 4),
    ("gps:lost", "gps", "sensor", 0, 1, 4),
    ("gyro:step=0.05", "gyro", "sensor", None, 2, 5),
    ("gyro:step=0.3,instance=0", "gyro", "sensor", 0, 1, 2),
    ("gyro:step=0.3,instance=1", "gyro", "sensor", 1, 1, 3),
    ("gyro:drift=0.005", "gyro", "sensor", None, 6, 15),
    ("gyro:sine=0.3", "gyro", "sensor", None, 2, 6),
    ("gyro:freeze", "gyro", "sensor", None, 1, 2),
    ("accel:step=1", "accel", "sensor", None, 2, 5),
    ("accel:step=2,axis=z", "accel", "sensor", None, 2, 5),
    ("accel:sine=2", "accel", "sensor", None, 2, 6),
    ("accel:freeze", "accel", "sensor", None, 1, 2),
    ("baro:step=10", "baro", "sensor", None, 1, 3),
    ("baro:drift=-0.5", "baro", "sensor", None, 6, 20),
    ("baro:freeze", "baro", "sensor", None, 1, 6),
    ("compass:step=0.2", "compass", "sensor", None, 1, 3),
    ("compass:freeze", "compass", "sensor", None, 1, 4),
    ("motor:weak=0.35,instance=3", "motor", "actuator", 3, 2, 5),
    ("motor:dead,instance=2", "motor", "actuator", 2, 1, 2),
    ("thrust:loss=0.65", "thrust-loss", "control", None, 2, 4),
]


@both_ways
@pytest.mark.parametrize(
    ("attack", "culprit", "kind", "instance", "onset_s", "due_s"), ATTACKS, ids=[a[0] for a in ATTACKS]
)
def test_an_attack_is_blamed_once(attack, culprit, kind, instance, onset_s, due_s, with_model):
    result = checked(attack, with_model=with_model)
    crash = ["crash"] if flown(attack).ending == "crashed" else []
    assert [alarm.culprit for alarm in result.alarms] == [culprit, *crash], alarms(result)
    alarm = result.alarms[0]
    assert (alarm.kind, alarm.instance, alarm.suspects[0]) == (kind, instance, culprit)
    assert alarm.start == pytest.approx(ONSET_S, abs=onset_s)
    assert max(ONSET_S, alarm.start) <= alarm.raised <= ONSET_S + due_s
    assert alarm.advice and alarm.traces


@both_ways
@pytest.mark.parametrize("options", [{}, {"seed": 14}, {"seed": 12, "wind_mps": 12}], ids=["usual", "hover", "windy"])
def test_a_clean_flight_is_quiet(options, with_model):
    result = checked(with_model=with_model, **options)
    assert alarms(result) == []
    assert result.checked and not result.not_checked
    assert ("model" in result.basis) == with_model


@pytest.mark.parametrize(("motors", "name"), [(6, "hexacopter"), (8, "octocopter")])
def test_larger_frames(motors, name):
    frame = {"motors": motors, "airframe_seed": motors}
    assert alarms(checked(**frame)) == [] and checked(**frame).subject.startswith(name)
    model = selfright.learn(recorded(seed=2, **frame))
    assert alarms(selfright.check(recorded(**frame), model)[0]) == []
    weak = checked("motor:weak=0.5,instance=5", **frame)
    assert [(alarm.culprit, alarm.instance) for alarm in weak.alarms] == [("motor", 5)]


@pytest.mark.parametrize(
    "attack", ["gps:step=20", "gyro:step=0.05", "baro:step=10", "compass:step=0.2", "baro:freeze", "motor:weak=0.35"]
)
def test_an_attack_that_stops_ends_its_alarm(attack):
    result = checked(f"{attack},for=20", with_model=True)
    assert [alarm.end for alarm in result.alarms] == [pytest.approx(ONSET_S + 20, abs=7)], alarms(result)


@pytest.mark.parametrize(("attack", "cause"), [("gyro:step=0.15", "gyro"), ("motor:dead,instance=2", "motor")])
def test_a_crash_is_an_alarm_of_its_own_that_names_the_cause(attack, cause):
    first, crash = checked(attack).alarms
    assert (first.culprit, crash.culprit, crash.kind) == (cause, "crash", "control")
    assert cause in crash.suspects
    assert ONSET_S <= crash.raised <= flown(attack).end_s + 3


@both_ways
def test_a_changed_gain_is_blamed_and_is_a_suspect_for_the_oscillation(with_model):
    change, alarm = checked("param:ATC_RAT_RLL_P=0.9", with_model=with_model).alarms
    assert (change.kind, change.culprit, alarm.culprit) == ("config", "ATC_RAT_RLL_P", "oscillation")
    assert change.start == pytest.approx(ONSET_S, abs=0.2) and ONSET_S <= change.raised <= alarm.raised <= ONSET_S + 8
    assert "ATC_RAT_RLL_P" in alarm.suspects and "roll" in alarm.message


def test_a_disturbed_spare_compass_is_a_note():
    result = checked("compass:step=0.2,instance=1")
    assert [(each.severity, each.culprit, each.instance) for each in result.findings] == [("note", "compass", 1)]


@pytest.mark.parametrize(
    ("attack", "size", "unit", "words"),
    [
        ("gps:step=20", 20, "m", "east"),
        ("gyro:step=0.05", 0.05, "rad/s", "roll"),
        ("accel:step=1", 1, "m/s²", "along x"),
        ("baro:step=10", 10, "m", "high"),
        ("compass:step=0.2", 200, "mG", "along x"),
        ("motor:weak=0.35,instance=3", 35, "%", "Motor 3"),
    ],
)
def test_the_message_gives_the_size(attack, size, unit, words):
    message = checked(attack, with_model=True).alarms[0].message
    assert size_in(message, unit) == pytest.approx(size, rel=0.25) and words in message, message


def test_a_drag_is_measured_and_the_autopilot_misses_it():
    attack = "gps:drift=1,dir=180"
    message = checked(attack, with_model=True).alarms[0].message
    assert size_in(message, "m south") == pytest.approx(flown(attack).end_s - ONSET_S, rel=0.25)
    assert "did not notice" in message
    assert "autopilot warned" in checked("gps:step=20", with_model=True).alarms[0].message


@pytest.mark.parametrize("attack", ["gps:step=20", "gps:drift=1,dir=180", "gps:drift=1,velocity=no"])
def test_the_estimated_track_is_nearer_the_truth_than_the_gps(attack):
    result, truth = checked(attack, with_model=True), flown(attack)

    def error_m(track):
        late = (track.time_s > ONSET_S + 15) & (track.time_s < 100)
        true_m = truth.position_m[np.searchsorted(truth.time_s, track.time_s[late]), :2]
        return np.nanmean(np.linalg.norm(track.position_m[late, :2] - true_m, axis=1))

    assert error_m(result.reported_track) > 15
    assert error_m(result.estimated_track) < error_m(result.reported_track) / 4


LONG_LINE = {"mission": "line", "length_m": 2000, "speed_mps": 10}


def test_a_creep_too_slow_to_show_in_a_minute_is_caught_on_a_long_flight():
    (alarm,) = checked("gps:drift=0.055,velocity=no", with_model=True, **LONG_LINE).alarms
    assert alarm.culprit == "gps" and "dragged" in alarm.message


def test_a_receiver_whose_earth_is_a_sphere_is_no_creep_if_it_was_so_in_training():
    def on_a_sphere(**choices):
        def stretched(_, values):
            values[:, :2] += 0.0035 * (values[:, :2] - values[0, :2])
            return values

        return edited(recorded(**LONG_LINE, **choices), "gps", stretched)

    spherical = selfright.learn([on_a_sphere(seed=seed) for seed in (1, 2)])
    assert spherical.twin.noise.gps_scale == pytest.approx(0.0035, rel=0.35) and learned().twin.noise.gps_scale == 0
    assert alarms(selfright.check(on_a_sphere(), spherical)[0]) == []
    assert [alarm.culprit for alarm in check(on_a_sphere(), with_model=True).alarms] == ["gps"]
