"""The default recovery, with the simulated autopilot in the loop."""

from functools import cache

import jax
import numpy as np
import pytest

import selfright
from selfright.trials import fly_guarded
from selfright.vehicle import recovery
from selfright.vehicle.action import Reason
from selfright.vehicle.packed import PackedRecovery
from selfright.vehicle.sample import GYRO, TICK_S, Sample
from tests.vehicle.flights import SEED, learned, recorded

HOP = {"mission": "line", "length_m": 20}


def fly(*attacks, guarded=True, **choices):
    model = learned()
    method = (recovery, (model.twin, model.pilot)) if guarded else ()
    (trial,) = fly_guarded([{"seed": SEED, "attacks": list(attacks), **choices}], *method)
    return trial


def position_error_m(trial):
    return np.linalg.norm((trial.actions.position_m - (trial.position_m - trial.origin_m))[:, :2], axis=1)


def test_a_healthy_flight_is_left_alone():
    actions = fly().actions
    assert not (actions.alarm.any() or actions.replace_gps.any() or actions.take_over.any() or actions.offsets.any())


@pytest.mark.parametrize(
    "attacks",
    [
        ["gps:step=30"],
        ["gps:drift=2,for=30"],
        ["gyro:step=0.3,for=15"],
        ["gyro:step=0.3,axis=y"],
        ["gps:step=30,for=15", "gyro:step=0.3,for=15"],
    ],
    ids="+".join,
)
def test_a_mission_that_fails_unguarded_is_finished(attacks):
    assert not fly(*attacks, guarded=False).scores.success
    assert fly(*attacks).scores.success


def test_a_spoof_that_still_runs_never_gets_the_vehicle_back():
    trial = fly("gps:step=30")
    flying = (trial.time_s > 46) & (trial.time_s < trial.scores.end_s)
    assert trial.actions.replace_gps[flying].all()
    assert position_error_m(trial)[flying].max() < 4


def test_the_gps_is_handed_back_without_a_jolt_once_it_has_agreed_for_a_while():
    trial = fly("gps:drift=2,for=20")
    replaced = np.flatnonzero(trial.actions.replace_gps)
    assert 65 + 3 <= trial.time_s[replaced[-1]] < 65 + 15
    ending = replaced[-40:]
    unexplained = np.diff(trial.actions.position_m[ending] - trial.position_m[ending], axis=0)[:, :2]
    assert np.linalg.norm(unexplained, axis=1).max() < 3 * TICK_S


def test_a_gyro_offset_follows_the_attack_and_is_withdrawn_after_it():
    trial = fly("gyro:step=0.3,for=15")
    roll = trial.actions.offsets[:, GYRO, 0]
    assert np.median(roll[(trial.time_s > 50) & (trial.time_s < 59)]) == pytest.approx(0.3, abs=0.03)
    assert not roll[trial.time_s > 90].any()


@cache
def touchdown_s():
    clean = fly(**HOP)
    return clean.time_s[np.flatnonzero(clean.position_m[:, 2] < clean.position_m[0, 2] - 0.05)[-1]]


@pytest.mark.parametrize(
    ("lie", "start_s", "for_s"),
    [
        ("gyro:step=0.35", -12, 11.9),
        ("gyro:step=-0.3,axis=y", -0.3, 60),
        ("gyro:step=0.45", 0.3, 60),
        ("accel:step=-2.4,axis=z", -0.7, 200),
        ("accel:step=2.4,axis=z", -12, 11.7),
    ],
)
def test_an_imu_lie_that_starts_or_ends_as_the_legs_touch_leaves_the_copter_upright_and_disarmed(lie, start_s, for_s):
    trial = fly(f"{lie},at={touchdown_s() + start_s:.2f},for={for_s}", **HOP)
    assert trial.scores.success and trial.scores.end_s < touchdown_s() + 7
    assert np.abs(trial.attitude_rad[trial.time_s > touchdown_s(), :2]).max() < np.radians(20)


def test_a_long_outage_ends_in_a_landing_by_choice():
    trial = fly("gps:lost,at=25")
    gave_up = np.flatnonzero(trial.actions.give_up)
    assert trial.time_s[gave_up[0]] > 25 + 5
    assert position_error_m(trial)[gave_up[0]] < 3 * recovery.LOST_M
    assert trial.actions.uncertainty_m[gave_up[0] - 1] <= recovery.LOST_M < trial.actions.uncertainty_m[gave_up[0]]
    assert (trial.actions.reason[gave_up] == Reason.POSITION_UNKNOWN).all()
    assert f"at {trial.time_s[gave_up[0]]:.0f} s, giving up the mission and landing here: too long" in trial.outcome


def test_a_frozen_imu_is_named_as_the_reason_to_give_up():
    assert "the accelerometer is frozen" in fly("accel:freeze,at=20", **HOP).outcome


def test_missing_and_absurd_samples_never_give_a_command_that_is_not_finite():
    model, random = learned(), np.random.default_rng(0)

    def damaged(values):
        if values.dtype == bool:
            return values
        junk = random.choice([np.nan, np.inf, -1e6, 1e30], values.shape).astype(values.dtype)
        return np.where(random.random(values.shape) < 0.02, junk, values)

    samples = jax.tree.map(damaged, selfright.samples(recorded("gyro:step=0.1")).samples)
    _, actions = jax.lax.scan(lambda s, x: recovery.step((model.twin, model.pilot), s, x), recovery.start(), samples)
    assert all(np.isfinite(part).all() for part in actions)


def test_a_wrong_heading_asks_for_a_takeover_but_only_a_wrong_tilt_counts_as_misled():
    model, samples = learned(), selfright.samples(recorded("gps:step=30")).samples
    guard, ticks = PackedRecovery(model.twin, model.pilot), (Sample(*row) for row in zip(*samples, strict=True))
    sample, action = next((each, action) for each in ticks if (action := guard.step(each).action).alarm)
    alarmed, sample = guard.state, next(ticks)._replace(position=action.position_m)

    def answer(*error_rad):
        guard.state = alarmed._replace(astray=np.float32(0), take_over=np.False_)
        action = guard.step(sample._replace(attitude=sample.attitude + error_rad)).action
        return bool(action.misled), bool(action.take_over)

    assert answer(0, 0, 0.6) == (False, True) and answer(0.3, 0, 0) == (True, True)
