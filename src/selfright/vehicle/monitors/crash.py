"""A crash, from the signals alone: the vehicle comes to rest on its side, or hits something hard."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, lean
from selfright.vehicle.estimation.flight_phase import NEAR_GROUND_M, Phase
from selfright.vehicle.sampling.sample import (
    ACCEL,
    AEROBATIC,
    BARO,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    TICK_S,
    Sample,
    ticks,
)
from selfright.vehicle.twin import Twin

NONE, OVERTURNED, IMPACT, CUT_OFF = range(4)  # the last is for whoever sees the log end: see `Crash.upset`

_TOPPLED_RAD = np.radians(55)  # past the lean that either autopilot allows by default, with a margin
_PLANE_TOPPLED_RAD = np.radians(120)
_UPRIGHT_RAD = np.radians(30)
_STILL_RADPS = 0.4
_WEIGHT_TOLERANCE = 0.2  # of 1 g, for an accelerometer at rest that a crash has knocked
_RESTING_TICKS = ticks(0.5)
_TOPPLED_TICKS = ticks(2)  # with no IMU to show that it rests; a flip is over sooner
_SHOCK_MPS2 = 1.5 * GRAVITY_MPS2  # beyond thrust; it spoils the IMU's sums for a moment
_IMPACT_MPS2 = 3.5 * GRAVITY_MPS2
_FAST_MPS = 3.0  # landing gear is built for half of this
_FALLING_MPS = 4.5
_TUMBLING_RADPS = 3.5
_HIGH_DYNAMICS_TICKS = ticks(1.5)
_HISTORY_TICKS = ticks(1.2)
_STOPPED_TICKS = ticks(0.6)
_HELD_S = 2.0  # since the last fix
_FLEW_ON_S = 5.0  # a copter that is still in the air this long after a blow must be watched again
_AFTER_FLIGHT_TICKS = ticks(5)


class Crash(NamedTuple):
    history: Array  # (_HISTORY_TICKS, 4): barometric height, sink rate, speed, and downward acceleration; newest first
    flown: Array  # ticks for which a crash is still possible
    toppled: Array  # ticks
    resting: Array
    shocked: Array  # ticks left in which the IMU's sums are not to be trusted
    high_dynamics: Array  # the same, for any violent motion
    upset: Array  # ticks left in which, if the log stops, it stopped out of control
    form: Array
    age_s: Array
    speed_mps: Array  # of the impact; NaN if no sensor held the estimate to the truth
    tilt_rad: Array


def start() -> Crash:
    zero = np.float32(0)
    history = np.full((_HISTORY_TICKS, 4), np.nan, np.float32)
    return Crash(history, zero, zero, zero, zero, zero, zero, np.int32(NONE), zero, zero, zero)


def step(
    twin: Twin,
    state: Crash,
    sample: Sample,
    phase: Phase,
    velocity_mps: Array,
    acceleration_mps2: Array,
    estimated_rad: Array,
) -> Crash:
    force, rate = sample.readings[ACCEL, 0], jnp.linalg.norm(sample.readings[GYRO, 0])
    felt, believed_rad = jnp.linalg.norm(force), lean(sample.attitude)
    height = jnp.where(jnp.isnan(sample.readings[BARO, 0, 0]), state.history[0, 0], sample.readings[BARO, 0, 0])
    history = jnp.vstack(
        [jnp.stack([height, velocity_mps[2], jnp.linalg.norm(velocity_mps), acceleration_mps2[2]]), state.history[:-1]]
    )
    history = jnp.where(sample.restart, np.nan, history)
    speed = jnp.nan_to_num(history[:, 2]).max()
    upright = believed_rad < _UPRIGHT_RAD
    flown = jnp.where(phase.under_way & (upright | (state.flown > 0)), _AFTER_FLIGHT_TICKS, state.flown - 1)
    flown = jnp.where(sample.restart & ~phase.under_way, 0, flown)

    # At rest the accelerometer shows the lean itself, even when a lying gyro has fooled the autopilot.
    limit = jnp.where(twin.is_copter | twin.is_rover, _TOPPLED_RAD, _PLANE_TOPPLED_RAD)
    only_weight = jnp.abs(felt / GRAVITY_MPS2 - 1) < _WEIGHT_TOLERANCE
    still = (rate < _STILL_RADPS) & only_weight
    felt_rad = jnp.arccos(-force[2] / felt)
    travelling = (history[0, 2] > _FAST_MPS) & (sample.age_s[GPS_VELOCITY, 0] < 1)
    on_its_side = still & (felt_rad > limit) & ~travelling
    resting = jnp.where(on_its_side, state.resting + 1, 0)
    standing = ~phase.under_way & (felt_rad < _UPRIGHT_RAD) & only_weight
    toppled = jnp.where(((believed_rad > limit) & ~standing) | on_its_side, state.toppled + 1, 0)
    unasked = (
        twin.is_copter & (sample.mode != AEROBATIC) & ~(believed_rad - lean(sample.attitude_target) < _UPRIGHT_RAD)
    )
    overturned = (resting >= _RESTING_TICKS) | (
        unasked & ((toppled >= _TOPPLED_TICKS) | ((toppled > 0) & ~sample.armed))
    )

    lift = jnp.where(twin.copter.known, phase.response[0] / twin.copter.hover, 1) * GRAVITY_MPS2
    blow = jnp.sqrt(
        jnp.sum(force[:2] ** 2) + jnp.maximum(jnp.abs(force[2]) - lift, 0) ** 2 + sample.spread[ACCEL, 0].sum()
    )
    usual = 4 * jnp.linalg.norm(twin.noise.white[ACCEL])
    stopped = (
        jnp.ptp(history[:_STOPPED_TICKS, 0]) < 0.2 * (history[-1, 0] - history[0, 0]) + 2 * twin.noise.white[BARO, 0]
    )
    fell = (history[-1, 0] - history[_STOPPED_TICKS, 0] > 0.7 * _FALLING_MPS * _STOPPED_TICKS * TICK_S) & (
        history[-1, 1] > _FALLING_MPS
    )
    # Motors that catch a fall show it in the accelerometer; the ground's blow may slip between two readings.
    fell &= (state.shocked > 0) | (-history[:, 3].sum() * TICK_S < history[-1, 1] / 2)
    impact = twin.is_copter & (
        ((blow > _IMPACT_MPS2 + usual) & (speed > _FAST_MPS)) | (fell & stopped & phase.near_ground)
    )

    new = (state.form == NONE) & (flown > 0) & (overturned | impact)
    righted = (upright & ~on_its_side & ~sample.armed) | (sample.restart & (flown <= 0))
    righted |= (
        upright
        & phase.under_way
        & (jnp.nanmin(phase.height_m) > NEAR_GROUND_M)
        & (state.age_s > _FLEW_ON_S)
        & twin.is_copter
    )
    form = jnp.where(new, jnp.where(impact, IMPACT, OVERTURNED), jnp.where(righted, NONE, state.form))
    age_s = jnp.where(
        new, jnp.where(impact, jnp.where(fell & stopped, _STOPPED_TICKS, 1), toppled) * TICK_S, state.age_s + TICK_S
    )

    # With no GPS the level speed runs away within seconds, but the barometer still holds the rate of a fall.
    sink = jnp.nan_to_num(history[:, 1]).max()
    held = jnp.where(sample.age_s[GPS_POSITION, 0] < _HELD_S, speed, jnp.where(fell, sink, np.nan))

    def lasting(left: Array, now: Array, count: int) -> Array:
        return jnp.where(now, count, jnp.maximum(left - 1, 0))

    shock = twin.is_copter & (blow > _SHOCK_MPS2 + usual)
    plunging = phase.near_ground & (velocity_mps[2] > _FAST_MPS)
    violent = shock | (rate > _TUMBLING_RADPS) | (twin.is_copter & (plunging | (estimated_rad > 1.2))) | (form != NONE)
    helpless = (sample.throttle > 0.9) & (history[-1, 0] - history[0, 0] > 2 * _HISTORY_TICKS * TICK_S)
    upset = twin.is_copter & phase.under_way & (helpless | ((toppled > 0) & (sample.mode != AEROBATIC)))
    return Crash(
        history=history,
        flown=flown,
        toppled=toppled,
        resting=resting,
        shocked=lasting(state.shocked, shock | (form != NONE), _HIGH_DYNAMICS_TICKS),
        high_dynamics=lasting(state.high_dynamics, violent, _HIGH_DYNAMICS_TICKS),
        upset=lasting(state.upset, upset, _TOPPLED_TICKS),
        form=form,
        age_s=age_s,
        speed_mps=jnp.where(new, held, state.speed_mps),
        tilt_rad=jnp.where(on_its_side, felt_rad, believed_rad),
    )
