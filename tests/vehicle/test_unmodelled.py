"""Faults that the guard has no model of. It may say too little, but it may not blame a part that is sound."""

import numpy as np
import pytest

import selfright
from tests.vehicle.flights import ONSET_S, alarms, check, checked, edited, recorded, size_in


def from_the_onset(change):
    def edit(time_s, values):
        late = time_s > ONSET_S
        values[late] = change(time_s[late] - ONSET_S, values[late])
        return values

    return edit


def turned(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return from_the_onset(lambda _, values: values @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]))


@pytest.mark.parametrize("change", [turned(180), turned(90), from_the_onset(lambda _, values: values / 2)])
@pytest.mark.parametrize("mission", ["polygon", "circle"])
def test_a_compass_that_is_turned_or_scaled_gets_no_other_sensor_blamed(change, mission):
    result = check(edited(recorded(mission=mission), "compass", change), with_model=True)
    assert {alarm.culprit for alarm in result.alarms} == {"compass"}, alarms(result)


@pytest.mark.parametrize("velocity", ["still", "circling"])
def test_a_gps_that_is_taken_over_gets_no_other_sensor_blamed(velocity):
    def spoofed(since_s, values):
        noise = np.random.default_rng(0).normal(0, 0.03, (len(values), 2))
        turn, speed_mps = since_s / 20, 15 * (velocity == "circling")
        values[:, :2] = values[0, :2] + 0.001 + 1.8e-4 * speed_mps * np.c_[np.sin(turn), 1.2 * (1 - np.cos(turn))]
        values[:, :2] += 1e-5 * noise
        values[:, 3:5] = speed_mps * np.c_[np.cos(turn), np.sin(turn)] + noise
        return values

    result = check(edited(recorded(), "gps", from_the_onset(spoofed)), with_model=True)
    assert [alarm.culprit for alarm in result.alarms] == ["gps"], alarms(result)


def test_when_nothing_fits_it_says_so_and_names_no_culprit():
    recording = recorded()
    for seed, (name, size) in enumerate({"gyro": 0.004, "accel": 0.07, "compass": 1e-6, "baro": 0.5}.items()):

        def wandering(since_s, values, seed=seed, size=size):
            walk = np.random.default_rng(seed).normal(0, size, (10_000, values.shape[1])).cumsum(axis=0)
            return values + walk[(50 * since_s).astype(int)]

        recording = edited(recording, name, from_the_onset(wandering))
    found = check(recording, with_model=True).alarms
    unexplained = next(alarm for alarm in found if "none of the guard's explanations fits" in alarm.message)
    assert (unexplained.culprit, unexplained.kind) == (None, "sensor") and unexplained.suspects and unexplained.traces


def test_a_jump_that_may_be_the_end_of_a_drag_is_told_as_such():
    result = checked("gps:drift=1.5,smooth=10,at=35,for=30", with_model=True)
    (alarm,) = result.alarms
    assert alarm.culprit == "gps" and "cannot tell which side is true" in alarm.message
    assert alarm.raised == pytest.approx(65, abs=0.5) and size_in(alarm.message, "m") == pytest.approx(37.5, rel=0.1)
    assert np.isnan(result.estimated_track.position_m[result.estimated_track.time_s.searchsorted(75), 0])
    assert "cannot tell" not in checked("gps:step=20", with_model=True).alarms[0].message


@pytest.mark.parametrize(("size", "hz", "axis"), [(1, 3, "x"), (2, 4.5, "y"), (1.5, 8.3, "x"), (2, 19, "y")])
def test_a_gyro_that_resonates_is_named(size, hz, axis):
    result = checked(f"gyro:sine={size},hz={hz},axis={axis},for=20", with_model=True)
    assert [alarm.culprit for alarm in result.alarms] == ["gyro"], alarms(result)


def test_a_model_stored_before_the_scale_was_learned_keeps_its_allowance(shared):
    assert selfright.load(shared / "released/copter.model").twin.noise.gps_scale > 0.003
