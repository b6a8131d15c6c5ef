"""The default recovery: the guard's findings turned into actions, tick by tick.

An alarm is no reason to act. A lever is pulled when the autopilot is being misled, by more than the guard itself may
be wrong. That leaves three jobs here: cancel the fault, undo the error that the autopilot has already made of it, and
hand back gently.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.core.rotation import from_euler, to_rotvec
from selfright.vehicle import guard, pilot
from selfright.vehicle.action import Action, Reason
from selfright.vehicle.estimation import ekf, states
from selfright.vehicle.monitors.arbitration import CRASH, UNEXPLAINED, Form
from selfright.vehicle.recovery import feed, giving_up, resume, touchdown
from selfright.vehicle.sampling.sample import (
    ACCEL,
    CHANNELS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    SENSOR_OF_CHANNEL,
    SENSORS,
    TICK_S,
    Sample,
    by_channel,
    ticks,
)
from selfright.vehicle.twin import Twin

# By channel, in its unit a second: how fast an offset is withdrawn once the sensor agrees again.
_RELEASE = by_channel(0, gyro=0.01, accel=0.2, compass=0.03, baro=0.5)[:, None] * TICK_S
UNWIND_PS = 2.0  # of the autopilot's error in attitude or sink, through the IMU's offsets; a fifth of it a tick
_UNWIND_LIMIT_RADPS, _UNWIND_LIMIT_MPS2 = 0.5, 4.0
_UNWIND_TICKS = ticks(15)  # it goes on after the fault, while the autopilot unlearns the bias that it took for true
_ASTRAY_M, _ASTRAY_RAD = 5.0, 0.2  # the autopilot's position and attitude against the guard's
_BACK_SHARE = 0.5  # of those, to get the controls back
_STANDING_GAIN = 0.3  # of what the IMU of a vehicle that stands reads beyond one g, all of which is false
_SETTLE_TICKS = ticks(2)
_GPS, _GYRO, _ACCEL, _COMPASS = map(SENSORS.index, ("gps", "gyro", "accel", "compass"))


class Recovery(NamedTuple):
    guard: guard.State
    pilot: pilot.State
    touchdown_state: touchdown.Touchdown
    feed: feed.Feed
    giving_up: giving_up.GivingUp
    correction: Array  # (channels, 3): the false parts being cancelled
    unwinding: Array  # ticks left
    astray: Array  # ticks for which the autopilot must still agree with the guard to get the controls back
    take_over: Array
    replace_gps: Array


def start() -> Recovery:
    zero = np.float32(0)
    parts = (guard.start(), pilot.start(), touchdown.start(), feed.start(), giving_up.start())
    return Recovery(*parts, np.zeros((len(CHANNELS), 3), np.float32), zero, zero, np.False_, np.False_)


def resumed(state: Recovery, fault_estimates: Array) -> Recovery:
    """Takes up the faults that an earlier run had found. Not for a compiled program."""
    replaced = fault_estimates[: GPS_VELOCITY + 1].any()
    return state._replace(guard=resume.resumed(state.guard, fault_estimates), replace_gps=replaced)


def step(params: tuple[Twin, pilot.Pilot], state: Recovery, sample: Sample) -> tuple[Recovery, Action]:
    state, _, action = step_with_evidence(params, state, sample)
    return state, action


def step_with_evidence(
    params: tuple[Twin, pilot.Pilot], state: Recovery, sample: Sample
) -> tuple[Recovery, guard.Evidence, Action]:
    twin, copy = params
    # What a turning attitude makes of the ground would be blamed on the honest sensors, so the guard is sent to rest.
    resting = state.touchdown_state.steadying & twin.copter.known
    watched, evidence = guard.step(twin, state.guard, sample._replace(landed=sample.landed | resting))
    form = evidence.verdict.form[: len(SENSORS)]
    faulty = (form > 0) & (evidence.verdict.form[CRASH] == 0)

    released = state.correction - state.correction.clip(-_RELEASE, _RELEASE)
    # While nothing explains what the sensors read, what is being cancelled stays so, and no more is taken on.
    # So too under an accelerometer that swings: an offset that it seems to have is as likely our own error in tilt.
    unexplained = (evidence.verdict.form[UNEXPLAINED] > 0) | (form[_ACCEL] == Form.SHAKING)
    following = (faulty[np.array(SENSOR_OF_CHANNEL)] & (~unexplained | state.correction.any(axis=1)))[:, None]
    correction = jnp.where(following, evidence.fault_estimate, released)
    # On the ground the guard rests, but the autopilot still needs honest sensors to see that it has landed.
    correction = jnp.where(evidence.under_way & ~resting, correction, state.correction)
    believed = from_euler(jnp.nan_to_num(sample.attitude))
    force = jnp.where(evidence.inertial, sample.readings[ACCEL, 0] - correction[ACCEL], np.nan)
    legs = touchdown.step(twin, state.touchdown_state, sample, watched.phase, force, believed[2], state.unwinding > 0)
    standing = correction.at[GYRO].set(ewma(state.correction[GYRO], sample.readings[GYRO, 0], _STANDING_GAIN))
    standing = standing.at[ACCEL].add(_STANDING_GAIN * legs.weight_error_mps2)
    correction = jnp.where(legs.steadying, standing, correction)
    correction *= sample.armed & (_RELEASE > 0)

    unsure = ekf.uncertainties(watched.navigation)[:2]
    estimate = jnp.stack([evidence.position_m, evidence.velocity_mps])
    # Near the ground, to come down with no speed sideways matters more than a correction within our own doubt.
    slack_m = evidence.near_ground * unsure[GPS_POSITION]
    fed = feed.step(state.feed, estimate, watched.navigation.accelerations[0], state.replace_gps, slack_m)
    held = watched.navigation.x[states.GPS_OFFSET].any()
    replace_gps = feed.wanted(fed, state.replace_gps, evidence, faulty[_GPS], held, unsure) & sample.armed
    position_m, velocity_mps = fed.motion

    unwinding = jnp.where(faulty[_GYRO] | legs.steadying, _UNWIND_TICKS, jnp.maximum(state.unwinding - 1, 0))
    unwinding *= sample.armed
    airborne = evidence.under_way & ~legs.standing
    in_air = to_rotvec(watched.navigation.attitude.T @ believed)
    error = jnp.nan_to_num(jnp.where(airborne, in_air, legs.tilt_error_rad)) * evidence.inertial
    unwind = (UNWIND_PS * error * unwinding / _UNWIND_TICKS).clip(-_UNWIND_LIMIT_RADPS, _UNWIND_LIMIT_RADPS)
    # Near the ground there is no time for the autopilot to find out by itself how fast it really sinks.
    sink_error = jnp.nan_to_num(sample.velocity[2] - jnp.where(airborne, evidence.velocity_mps[2], 0))
    sinking_unseen = jnp.where(airborne, faulty[_ACCEL] & evidence.near_ground, legs.steadying & legs.seated)
    sink_correction = (UNWIND_PS * sink_error * sinking_unseen).clip(-_UNWIND_LIMIT_MPS2, _UNWIND_LIMIT_MPS2)
    turning_back = jnp.zeros((len(CHANNELS), 3)).at[GYRO].set(unwind).at[ACCEL].set(sink_correction * believed[2])
    alarm = faulty.any() | replace_gps | correction.any() | (unwinding > 0)

    # Where the autopilot will not be corrected, the pilot flies from the clean state in its place.
    apart_m = jnp.linalg.norm((sample.position - position_m)[:2])
    apart_m *= replace_gps | (apart_m > feed.BETTER_SIGMAS * unsure[GPS_POSITION])
    sure = ~evidence.two_sided & ~unexplained & evidence.inertial
    tilt_rad = jnp.linalg.norm(jnp.cross(error, believed[2]))
    # Our heading is the better one only if a sensor that gives the heading has lied.
    apart_rad = jnp.where((unwinding > 0) | faulty[_COMPASS], jnp.linalg.norm(error), tilt_rad)
    apart = jnp.maximum(apart_m / _ASTRAY_M, apart_rad / _ASTRAY_RAD)
    astray = jnp.where(apart > jnp.where(state.take_over, _BACK_SHARE, 1), _SETTLE_TICKS, state.astray - 1) * alarm
    # An autopilot that flies our targets tells none of its own.
    take_over = (
        copy.known & airborne & (astray > 0) & sure & (state.take_over | jnp.isfinite(sample.position_target[0]))
    )
    flying, targets = pilot.step(copy, state.pilot, sample, position_m, velocity_mps, evidence.attitude_rad, ~alarm)
    # The position controller would lean against the ground to undo a drift that never was.
    take_over |= legs.steadying & ~sample.landed
    targets = jnp.where(legs.steadying, sample.attitude * np.array([0, 0, 1], np.float32), targets)

    lost = replace_gps & (unsure[GPS_POSITION] > giving_up.LOST_M)
    ending = giving_up.step(twin, state.giving_up, sample, evidence, lost)
    give_up = ending.reason != Reason.NONE
    fed_unsure = jnp.hypot(unsure, fed.gap)
    action = Action(
        alarm=alarm,
        replace_gps=replace_gps,
        position_m=position_m,
        velocity_mps=velocity_mps,
        offsets=correction + turning_back,
        unwinding=turning_back,
        take_over=take_over & ~give_up,
        targets=targets,
        give_up=give_up,
        reason=ending.reason,
        uncertainty_m=fed_unsure[GPS_POSITION],
        uncertainty_mps=fed_unsure[GPS_VELOCITY],
        misled=sure & ((apart_m > _ASTRAY_M) | (tilt_rad > _ASTRAY_RAD)),
    )
    action = Action(*(part if part.dtype == bool else jnp.nan_to_num(part, posinf=0, neginf=0) for part in action))
    state = Recovery(watched, flying, legs, fed, ending, correction, unwinding, astray, take_over, replace_gps)
    return state, evidence, action
