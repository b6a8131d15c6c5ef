import cmath
import math
from types import SimpleNamespace

import numpy as np
import pytest

import selfright
from selfright.vehicle.checks.cross_track import CrossTrack
from selfright.vehicle.checks.interface import VehicleInfo
from selfright.vehicle.sampling.sample import PILOTED
from tests.vehicle.ticks import tick

FAR = 300 + 0j


def ticks_of(path, target, seconds=60, **options):
    """`path` and `target` are functions of the time."""
    times_s = (np.arange(10 * seconds) / 10).tolist()
    return [tick(t, path(t), (path(t + 0.01) - path(t)) * 100, target(t), **options) for t in times_s]


def found(ticks, autopilot="ardupilot", machine="copter"):
    course = CrossTrack(VehicleInfo("flight", autopilot, machine))
    findings = [finding for each in ticks for finding in course.step(*each, {})] + course.finish()
    return [finding for finding in findings if finding.end is not None]


def incidents(path, target=lambda t: FAR, kind=(), **options):
    return [finding.culprit for finding in found(ticks_of(path, target, **options), *kind)]


def drifting(t):
    return complex(5 * t, 0.5 * max(t - 20, 0))


def orbiting(t):
    return complex(5 * t) if t < 5 else 30 - 3.5 * cmath.exp(1j * (t - 5))


def test_a_slow_drift_from_the_line_is_timed_and_sized():
    (finding,) = found(ticks_of(drifting, lambda t: FAR, 40))
    assert (finding.kind, finding.culprit) == ("control", "trajectory-offset")
    assert (finding.start, finding.raised) == pytest.approx((28, 31), abs=0.3) and "10 m" in finding.message


def test_a_drift_from_a_moving_setpoint_is_an_offset_and_a_lag_behind_it_is_none():
    assert incidents(drifting, lambda t: complex(5 * t)) == ["trajectory-offset"]
    assert incidents(lambda t: complex(5 * t), lambda t: complex(5 * t + 12)) == []


def test_circling_a_waypoint_without_reaching_it_is_a_freeze():
    assert incidents(orbiting, lambda t: 30 + 0j) == ["freeze"]


def test_a_pilot_or_a_blamed_sensor_excuses_both():
    for path, target in ((drifting, FAR), (orbiting, 30 + 0j)):
        assert incidents(path, lambda t, at=target: at, mode=np.float32(PILOTED)) == []
        assert incidents(path, lambda t, at=target: at, blamed="gps") == []


def test_a_hold_is_no_freeze():
    def stopping(t):
        return complex(5 * min(t, 6))

    assert incidents(stopping, lambda t: 30 + 0j) == incidents(stopping, lambda t: 30 + 0j, ("px4",)) == []
    assert incidents(stopping) == []  # ArduPilot pauses a mission without leaving AUTO
    assert incidents(stopping, kind=("px4",)) == ["freeze"]
    assert incidents(stopping, kind=("ardupilot", "rover"), outputs=np.zeros(4)) == []
    assert incidents(stopping, kind=("ardupilot", "rover")) == ["freeze"]


@pytest.mark.parametrize("seed", range(10))
def test_a_spline_is_no_offset(seed):
    first, last = (cmath.rect(200, angle) for angle in np.random.default_rng(seed).uniform(-1.5, 1.5, 2))

    def spline(t):
        s = t / 60
        return (s**3 - 2 * s**2 + s) * first + (3 * s**2 - 2 * s**3) * FAR + (s**3 - s**2) * last

    assert incidents(spline) == []


def test_weaving_is_an_offset_though_the_leg_might_have_been_a_spline():
    assert incidents(lambda t: complex(4 * t, 8 * math.sin(t / 2))) == ["trajectory-offset"]


def test_a_corner_cut_early_and_a_waypoint_told_twice_are_no_offset():
    def target(t):
        return 50 + 0j if t < 8 else 50 + 200j if t < 8.3 else 50.05 + 200j

    def path(t):
        return complex(5 * t) if t < 8 else 40 + (10 + 200j) * (t - 8) / 52

    assert incidents(path, target, ("px4",)) == []


def test_a_whole_flight_at_once_gives_what_its_ticks_give():
    def stacked(items):
        if isinstance(items[0], SimpleNamespace):
            return SimpleNamespace(**{name: stacked([vars(each)[name] for each in items]) for name in vars(items[0])})
        return np.array(items)

    ticks = ticks_of(lambda t: drifting(t) if t < 35 else complex(5 * t), lambda t: FAR)
    assert found([tuple(map(stacked, zip(*ticks, strict=True)))]) == found(ticks) != []


@pytest.mark.parametrize(
    ("name", "incident", "changed"),
    [("copter-37", "freeze", "PSC_VELXY_P"), ("rover-02", "trajectory-offset", "ATC_STR_RAT_FF")],
)
def test_real_firmware_with_weak_gains(shared, name, incident, changed):
    (result,) = selfright.check(shared / f"sitl/{name}.tlog.xz")
    by_culprit = {alarm.culprit: alarm for alarm in result.alarms}
    assert result.alarms[0].kind == "config" and changed in result.alarms[0].suspects
    assert changed in by_culprit[incident].suspects and "course" in result.checked
