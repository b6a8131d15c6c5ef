"""The default recovery: the guard's findings turned into actions, tick by tick.

When the guard blames a sensor it adopts the observer that has distrusted it since the onset, so what leaked in before
the alarm is already gone, and it keeps estimating the false part. That leaves three jobs here: cancel the lie, undo
the error that the autopilot has already made of it, and hand back gently.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.evidence import follow
from selfright.core.rotation import Array, from_euler, to_rotvec
from selfright.vehicle import footing, guard, pilot, resuming
from selfright.vehicle import navigation as nav
from selfright.vehicle.action import Action, Reason
from selfright.vehicle.sample import (
    ACCEL,
    BARO,
    CHANNEL_OF_SENSOR,
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GYRO,
    SENSOR_OF_CHANNEL,
    SENSORS,
    TICK_S,
    Sample,
    ticks,
)
from selfright.vehicle.twin import Twin
from selfright.vehicle.verdict import CRASH, Form, Verdict

LOST_M = 12.0  # one standard deviation of the position: beyond this the mission cannot be flown safely
# By channel, in its unit a second: how fast a correction is withdrawn once the sensor agrees again.
_RELEASE = np.array([0.5, 0, 0.01, 0.2, 0.03, 0.5], np.float32)[:, None] * TICK_S
UNWIND_PS = 2.0  # of the autopilot's error in attitude or sink, through the IMU's offsets; a fifth of it a tick
_UNWIND_LIMIT_RADPS, _UNWIND_LIMIT_MPS2 = 0.5, 4.0
_UNWIND_TICKS = ticks(15)  # it goes on after the lie, while the autopilot unlearns the bias that it took for true
_ASTRAY_M, _ASTRAY_RAD = 5.0, 0.2  # the autopilot's position and attitude against the guard's
_BACK_SHARE = 0.5  # of those, to get the controls back
_STANDING_GAIN = 0.3  # of what the IMU of a vehicle that stands reads beyond one g, all of which is false
_SETTLE_TICKS = ticks(2)
_OFFSETTABLE = np.isin(np.arange(CHANNELS), (GYRO, ACCEL, COMPASS, BARO))[:, None]
_GPS, _GYRO, _ACCEL = map(SENSORS.index, ("gps", "gyro", "accel"))


class Recovery(NamedTuple):
    guard: guard.State
    pilot: pilot.State
    footing: footing.Footing
    correction: Array  # (CHANNELS, 3): the false parts being cancelled
    unwinding: Array  # ticks left
    astray: Array  # ticks for which the autopilot must still agree with the guard to get the controls back
    take_over: Array
    reason: Array  # for giving up


def start() -> Recovery:
    zero = np.float32(0)
    parts = (guard.start(), pilot.start(), footing.start())
    return Recovery(*parts, np.zeros((CHANNELS, 3), np.float32), zero, zero, np.False_, Action().reason)


def resumed(state: Recovery, false_parts: Array) -> Recovery:
    """Takes up the lies that an earlier run had found. Not for a compiled program."""
    return state._replace(guard=resuming.resumed(state.guard, false_parts))


def uncertainty_m(state: nav.Navigation) -> Array:
    """One standard deviation of the level position, with what is unknown of the GPS's lie."""
    P = state.P
    covariance = P[nav.POSITION, nav.POSITION] + P[nav.GPS_OFFSET, nav.GPS_OFFSET] - 2 * P[nav.POSITION, nav.GPS_OFFSET]
    return jnp.sqrt(jnp.maximum(covariance[0, 0] + covariance[1, 1], 0))


def _false_parts(evidence: guard.Evidence, sample: Sample, last: Array) -> Array:
    """A frozen compass or barometer has no steady offset: all that it reads beyond the expected is false."""
    expected = jnp.zeros((CHANNELS, 3)).at[COMPASS].set(evidence.expected[nav.COMPASS_ROWS])
    expected = expected.at[BARO, :1].set(evidence.expected[nav.BARO_ROW])
    beyond = sample.readings[:, 0] - expected + evidence.false_part
    unsteady = (evidence.verdict.form[np.array(SENSOR_OF_CHANNEL)] == Form.FROZEN) & (np.arange(CHANNELS) >= COMPASS)
    return jnp.where(unsteady[:, None], jnp.where(jnp.isnan(beyond), last, beyond), evidence.false_part)


def _reason_to_give_up(standing: Array, verdict: Verdict, sample: Sample, lost: Array) -> Array:
    """The first reason stands."""
    spared = (verdict.which[: len(SENSORS)] == 0) & (sample.age_s[np.array(CHANNEL_OF_SENSOR), 1] < 1)
    frozen = (verdict.form[: len(SENSORS)] == Form.FROZEN) & ~spared
    reasons = {
        Reason.GYRO_FROZEN: frozen[_GYRO],
        Reason.ACCEL_FROZEN: frozen[_ACCEL],
        Reason.POSITION_UNKNOWN: lost,
    }
    return jnp.select([standing != Reason.NONE, *reasons.values()], [standing, *map(np.int32, reasons)])


def step(params: tuple[Twin, pilot.Pilot], state: Recovery, sample: Sample) -> tuple[Recovery, Action]:
    state, _, action = step_with_evidence(params, state, sample)
    return state, action


def step_with_evidence(
    params: tuple[Twin, pilot.Pilot], state: Recovery, sample: Sample
) -> tuple[Recovery, guard.Evidence, Action]:
    twin, copy = params
    # What a turning attitude makes of the ground would be blamed on the honest sensors, so the guard is sent to rest.
    resting = state.footing.steadying & twin.copter.known
    watched, evidence = guard.step(twin, state.guard, sample._replace(landed=sample.landed | resting))
    form = evidence.verdict.form[: len(SENSORS)]
    lying = (form > 0) & (evidence.verdict.form[CRASH] == 0)

    released = state.correction - state.correction.clip(-_RELEASE, _RELEASE)
    following = lying[np.array(SENSOR_OF_CHANNEL)][:, None]
    correction = jnp.where(following, _false_parts(evidence, sample, state.correction), released)
    # On the ground the guard rests, but the autopilot still needs honest sensors to see that it has landed.
    correction = jnp.where(evidence.under_way & ~resting, correction, state.correction)
    believed = from_euler(jnp.nan_to_num(sample.attitude))
    force = jnp.where(evidence.inertial, sample.readings[ACCEL, 0] - correction[ACCEL], np.nan)
    legs = footing.step(twin, state.footing, sample, watched.phase, force, believed[2], state.unwinding > 0)
    standing = correction.at[GYRO].set(follow(state.correction[GYRO], sample.readings[GYRO, 0], _STANDING_GAIN))
    standing = standing.at[ACCEL].add(_STANDING_GAIN * legs.weight_error_mps2)
    correction = jnp.where(legs.steadying, standing, correction)
    correction *= sample.armed & (_RELEASE > 0)
    # Once the GPS is trusted again the estimate rests on it, so the last of the offset is let out by hand.
    # A landing is no agreement: the filter then still holds the offset, and the GPS stays replaced.
    held = watched.navigation.x[nav.GPS_OFFSET].any() & sample.armed
    replace_gps = lying[_GPS] | held | correction[GPS_POSITION].any()
    position_m = evidence.position_m - jnp.where(lying[_GPS] | held, 0, correction[GPS_POSITION])

    unwinding = jnp.where(lying[_GYRO] | legs.steadying, _UNWIND_TICKS, jnp.maximum(state.unwinding - 1, 0))
    unwinding *= sample.armed
    airborne = evidence.under_way & ~legs.standing
    in_air = to_rotvec(watched.navigation.attitude.T @ believed)
    error = jnp.nan_to_num(jnp.where(airborne, in_air, legs.tilt_error_rad)) * evidence.inertial
    unwind = (UNWIND_PS * error * unwinding / _UNWIND_TICKS).clip(-_UNWIND_LIMIT_RADPS, _UNWIND_LIMIT_RADPS)
    # Near the ground there is no time for the autopilot to find out by itself how fast it really sinks.
    sink_error = jnp.nan_to_num(sample.velocity[2] - jnp.where(airborne, evidence.velocity_mps[2], 0))
    sinking_unseen = jnp.where(airborne, lying[_ACCEL] & evidence.near_ground, legs.steadying & legs.seated)
    unsink = (UNWIND_PS * sink_error * sinking_unseen).clip(-_UNWIND_LIMIT_MPS2, _UNWIND_LIMIT_MPS2)
    turning_back = jnp.zeros((CHANNELS, 3)).at[GYRO].set(unwind).at[ACCEL].set(unsink * believed[2])
    alarm = lying.any() | replace_gps | correction.any() | (unwinding > 0)

    # Where the autopilot will not be corrected, the pilot flies from the clean state in its place.
    apart_m = jnp.linalg.norm((sample.position - position_m)[:2])
    apart = jnp.maximum(apart_m / _ASTRAY_M, jnp.linalg.norm(error) / _ASTRAY_RAD)
    astray = jnp.where(apart > jnp.where(state.take_over, _BACK_SHARE, 1), _SETTLE_TICKS, state.astray - 1) * alarm
    # An autopilot that flies our targets tells none of its own.
    take_over = copy.known & airborne & (astray > 0) & (state.take_over | jnp.isfinite(sample.position_target[0]))
    flying, targets = pilot.step(
        copy, state.pilot, sample, position_m, evidence.velocity_mps, evidence.attitude_rad, ~alarm
    )
    # The position controller would lean against the ground to undo a drift that never was.
    take_over |= legs.steadying & ~sample.landed
    targets = jnp.where(legs.steadying, sample.attitude * np.array([0, 0, 1], np.float32), targets)

    unsure_m = uncertainty_m(watched.navigation)
    lost = lying[_GPS] & (unsure_m > LOST_M)
    reason = _reason_to_give_up(state.reason, evidence.verdict, sample, lost) * evidence.under_way
    give_up = reason != Reason.NONE
    action = Action(
        alarm=alarm,
        replace_gps=replace_gps,
        position_m=position_m,
        velocity_mps=evidence.velocity_mps,
        offsets=correction * _OFFSETTABLE + turning_back,
        unwinding=turning_back,
        take_over=take_over & ~give_up,
        targets=targets,
        give_up=give_up,
        reason=reason,
        uncertainty_m=unsure_m,
        uncertainty_mps=jnp.sqrt(watched.navigation.P[nav.VELOCITY, nav.VELOCITY][:2, :2].trace()),
        misled=(apart_m > _ASTRAY_M) | (jnp.linalg.norm(jnp.cross(error, believed[2])) > _ASTRAY_RAD),
    )
    action = Action(*(part if part.dtype == bool else jnp.nan_to_num(part, posinf=0, neginf=0) for part in action))
    return Recovery(watched, flying, legs, correction, unwinding, astray, take_over, reason), evidence, action
