"""The default recovery, with the simulated autopilot in the loop."""

from functools import cache

import jax
import numpy as np
import pytest

import selfright
from selfright.trials import fly_guarded
from selfright.vehicle import recovery
from selfright.vehicle.action import Reason
from selfright.vehicle.drivers.packed import PackedRecovery
from selfright.vehicle.recovery.giving_up import LOST_M
from selfright.vehicle.sampling.sample import GYRO, TICK_S, Sample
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


def test_a_gyro_that_steps_with_the_compass_is_cancelled_without_waiting_out_a_gps_that_never_jumped():
    trial = fly("compass:step=0.24,axis=y,at=30,for=12", "gyro:step=-0.26,axis=y,at=30,for=12")
    assert 30 < trial.time_s[trial.actions.offsets[:, GYRO].any(axis=1)][0] < 31.5
    assert trial.scores.success and not trial.actions.replace_gps.any()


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
    assert position_error_m(trial)[gave_up[0]] < 2 * LOST_M
    assert trial.actions.uncertainty_m[gave_up[0]] == pytest.approx(LOST_M, rel=0.2)
    assert (trial.actions.reason[gave_up] == Reason.POSITION_UNKNOWN).all()
    assert f"at {trial.time_s[gave_up[0]]:.0f} s, giving up the mission and landing here: too long" in trial.outcome


def test_the_twin_stands_in_for_a_frozen_accelerometer():
    assert not fly("accel:freeze,for=20", guarded=False).scores.paper_success
    trial = fly("accel:freeze,for=20")
    assert trial.scores.success and not trial.actions.give_up.any()


@pytest.mark.parametrize("attack", ["gps:sine=4.5", "gps:sine=4.5,for=20", "gps:freeze,for=20", "gps:lost,for=20"])
def test_a_gps_that_no_offset_fits_is_left_out_and_the_mission_arrives(attack):
    assert not fly(attack, guarded=False).scores.paper_success
    assert fly(attack).scores.paper_success


@pytest.mark.parametrize("drag", ["drift=1.5,smooth=10,at=35,for=30", "drift=1,smooth=10,at=50,for=6"])
def test_the_end_of_an_unseen_drag_is_left_to_the_autopilot(drag):
    trial = fly(f"gps:{drag}")
    assert trial.actions.alarm.any() and not (trial.actions.replace_gps.any() or trial.actions.take_over.any())
    assert trial.scores.miss_m < 3


def test_an_accelerometer_that_swings_gets_no_offset_and_no_takeover_before_the_landing():
    trial = fly("accel:sine=3.3,axis=x,hz=1,at=30")
    actions, aloft = trial.actions, trial.position_m[:, 2] < -5
    assert actions.alarm[aloft].any() and not (actions.take_over[aloft].any() or actions.offsets[aloft].any())


def test_the_feed_is_a_track_that_could_be_flown_and_claims_no_more_than_it_knows():
    trial = fly("gps:lost,for=25")
    fed = np.flatnonzero(trial.actions.replace_gps)
    position_m, velocity_mps = trial.actions.position_m[fed], trial.actions.velocity_mps[fed]
    slip_mps = np.diff(position_m, axis=0) / TICK_S - (velocity_mps[1:] + velocity_mps[:-1]) / 2
    assert np.linalg.norm(slip_mps, axis=1).max() < 1.2
    assert position_error_m(trial)[fed].max() > 5
    assert (position_error_m(trial)[fed] < 3 * trial.actions.uncertainty_m[fed] + 2).all()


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


def test_a_wrong_heading_asks_for_a_takeover_only_after_a_gyros_lie_and_never_counts_as_misled():
    model, samples = learned(), selfright.samples(recorded("gps:step=30")).samples
    guard, ticks = PackedRecovery(model.twin, model.pilot), (Sample(*row) for row in zip(*samples, strict=True))
    sample, action = next((each, action) for each in ticks if (action := guard.step(each).action).alarm)
    alarmed, sample = guard.state, next(ticks)._replace(position=action.position_m)

    def answer(*error_rad, unwinding=0):
        guard.state = alarmed._replace(astray=np.float32(0), take_over=np.False_, unwinding=np.float32(unwinding))
        action = guard.step(sample._replace(attitude=sample.attitude + error_rad)).action
        return bool(action.misled), bool(action.take_over)

    assert answer(0, 0, 0.6) == (False, False) and answer(0, 0, 0.6, unwinding=10) == (False, True)
    assert answer(0.3, 0, 0) == (True, True)
