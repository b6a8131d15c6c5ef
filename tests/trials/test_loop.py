"""The closed loop, with a scripted method in the place of a guard."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import selfright
from selfright.trials import Method, fly_guarded, to_recording
from selfright.vehicle.action import Action
from selfright.vehicle.sampling.sample import ACCEL, BARO, COMPASS, GPS_POSITION, GPS_VELOCITY, GYRO, Sample

SHORT = {"seed": 1, "mission": "line", "length_m": 120, "speed_mps": 4, "wind_mps": 3}
ONSET_S = 25.0


class Script(NamedTuple):
    """Asks for `action` in a stretch of time. Its position is an offset from where the GPS has the vehicle."""

    action: Action = Action()
    until_s: float = np.inf


def _follow(script, fix, sample):
    fresh = sample.readings[np.array([GPS_POSITION, GPS_VELOCITY]), 0]
    fix = jnp.where(jnp.isnan(fresh), fix.at[0].add(0.1 * fix[1]), fresh)
    fix = fix.at[1, 2].set(sample.velocity[2])  # the GPS tells no vertical speed
    action = script.action._replace(position_m=fix[0] + 0.16 * fix[1] + script.action.position_m, velocity_mps=fix[1])
    active = (sample.time_s >= ONSET_S) & (sample.time_s < script.until_s)
    return fix, jax.tree.map(lambda asked, nothing: jnp.where(active, asked, nothing), action, Action())


SCRIPTED = Method(lambda: np.zeros((2, 3), np.float32), _follow)


def fly(*attacks, vehicle="copter", until_s=np.inf, **asked):
    action = Action(**{name: np.asarray(value, getattr(Action(), name).dtype) for name, value in asked.items()})
    flight = SHORT | {"vehicle": vehicle, "attacks": attacks}
    return fly_guarded([flight], SCRIPTED, Script(action, np.float32(until_s)), keep_logs=True)[0]


@cache
def untouched(vehicle):
    return fly(vehicle=vehicle)


def at(trial, time_s):
    return np.searchsorted(trial.time_s, time_s)


def offsets(channel, values):
    return np.outer(np.arange(6) == channel, values)


@pytest.mark.parametrize("vehicle", ["copter", "rover"])
def test_samples_are_those_of_the_flights_log(vehicle):
    trial = fly("gps:lost,at=20,for=3", "compass:freeze,at=30,for=2", vehicle=vehicle)
    logged = selfright.samples(to_recording(trial.flight)).samples
    # The log rounds places to 1e-7 degrees and speeds to cm/s, and a value may fall on either side of a last digit.
    tolerance = {"readings": 0.01, "roughness": 0.03, "position": 0.01, "position_target": 0.01, "velocity": 0.006}
    tolerance["outputs"] = 5e-4  # a microsecond in one of a tick's five pulses, on a rover's scale
    assert len(logged.time_s) > 400
    for name, theirs, ours in zip(Sample._fields, logged, trial.samples, strict=True):
        since = int(name == "roughness")  # a log's first tick takes in the reading before it
        rtol = 0.03 if name in ("roughness", "spread") else 0
        np.testing.assert_allclose(
            ours[since : len(theirs)], theirs[since:], rtol, tolerance.get(name, 1e-4), err_msg=name
        )
    inertial = (slice(len(logged.time_s)), GYRO)
    np.testing.assert_allclose(trial.samples.readings[inertial], logged.readings[inertial], atol=3e-4)


def test_a_method_that_asks_nothing_changes_nothing():
    trial, alone = untouched("copter"), selfright.simulate(**SHORT)
    np.testing.assert_allclose(trial.flight.position_m[:3000], alone.position_m[:3000], atol=0.15)
    assert (trial.scores.success, trial.scores.recoveries, trial.scores.first_alarm_s) == (True, 0, np.inf)


@pytest.mark.parametrize("vehicle", ["copter", "rover"])
def test_a_replacement_gps_undoes_a_spoof(vehicle):
    spoof = f"gps:step=25,dir=north,at={ONSET_S - 0.1}"
    assert fly(spoof, vehicle=vehicle).scores.miss_m == pytest.approx(25, abs=3)
    scores = fly(spoof, vehicle=vehicle, replace_gps=True, position_m=(-25, 0, 0), alarm=True).scores
    assert (scores.success, scores.recoveries, scores.first_alarm_s) == (True, 1, pytest.approx(ONSET_S, abs=0.11))


def test_a_spoof_that_still_runs_wins_at_once_on_the_way_back():
    trial = fly(f"gps:step=25,dir=north,at={ONSET_S - 0.1}", until_s=35, replace_gps=True, position_m=(-25, 0, 0))
    error_m = (trial.samples.position + trial.origin_m - trial.position_m)[:, 0]
    assert error_m[at(trial, [34.9, 37])] == pytest.approx([0, 25], abs=2)


@pytest.mark.parametrize(
    ("attack", "channel", "lie"),
    [
        ("gyro:step=0.3", GYRO, (0.3, 0, 0)),
        ("accel:step=3,axis=z", ACCEL, (0, 0, 3)),
        ("compass:step=0.1,axis=y", COMPASS, (0, 0.1, 0)),
        ("baro:step=-10", BARO, (-10, 0, 0)),
    ],
)
def test_an_offset_cancels_a_lie_and_stays_out_of_the_samples(attack, channel, lie):
    attack, clean = f"{attack},at={ONSET_S + 0.01}", untouched("copter")
    during = slice(*at(clean, [ONSET_S + 1, ONSET_S + 8]))

    def astray(trial):
        return np.abs(trial.position_m[during] - clean.position_m[during]).max()

    trial = fly(attack, offsets=offsets(channel, lie))
    assert astray(trial) < min(0.3, astray(fly(attack)) / 10)
    fault_estimate = (trial.samples.readings[during] - clean.samples.readings[during])[:, channel, 0].mean(axis=0)
    assert fault_estimate == pytest.approx(lie, abs=0.03)


def test_a_copter_flies_attitude_targets_at_its_height_and_resumes():
    trial = fly(take_over=True, targets=(0.1, -0.05, 2.0), until_s=34)
    first, last = at(trial, [ONSET_S, 30.9])
    assert trial.attitude_rad[last] == pytest.approx([0.1, -0.05, 2.0], abs=0.1)
    assert trial.attitude_rad[last, :2] == pytest.approx([0.1, -0.05], abs=0.02)
    assert trial.position_m[last, 2] == pytest.approx(trial.position_m[first, 2], abs=3)
    assert np.abs(trial.samples.attitude_target[last, :2] - [0.1, -0.05]).max() > 0.1  # still the autopilot's own
    assert trial.scores.paper_success
    assert trial.scores.stray_m > 10
    assert not trial.scores.success


def test_a_rover_drives_a_speed_and_a_heading():
    trial = fly(vehicle="rover", take_over=True, targets=(2, 0, 1.0), until_s=35)
    last = at(trial, 34.9)
    assert np.linalg.norm(trial.velocity_mps[last]) == pytest.approx(2, abs=0.2)
    assert trial.attitude_rad[last, 2] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("vehicle", ["copter", "rover"])
def test_giving_up_ends_the_mission_where_it_is(vehicle):
    trial = fly(vehicle=vehicle, give_up=True, until_s=ONSET_S + 0.5)
    assert (trial.flight.ending, trial.scores.stalled, trial.scores.paper_success) == ("aborted", True, False)
    assert np.linalg.norm((trial.position_m[-1] - trial.position_m[at(trial, ONSET_S)])[:2]) < 6


def test_a_crash_is_no_stall():
    scores = fly("motor:dead,at=30").scores
    assert (scores.crashed, scores.stalled, scores.paper_success) == (True, False, False)
