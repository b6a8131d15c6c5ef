"""How the state moves over one tick of length T, and how unsure that makes it.

The IMU drives it by strapdown integration.
With the attitude C, and the rate w and specific force f less their biases:

    C <- C exp([w]x T)        v <- v + (C f + g) T        p <- p + v T

The error state then follows d(dx)/dt = A dx + noise. Its inertial part, with the attitude error dr in world axes, is

    d(dv)/dt = -[C f]x dr - C db_accel        d(dr)/dt = -C db_gyro

Each sensor's slow error is a random walk plus a first-order Gauss-Markov process.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, from_euler, from_rotvec, orthonormalise, skew
from selfright.vehicle.estimation.filter_state import UNKNOWN_PLACE, Navigation
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.estimation.states import (
    ACCEL_BIAS,
    BARO_MARKOV,
    COMPASS_BIAS,
    COMPASS_MARKOV,
    FIELD,
    GPS_DRAG,
    GPS_MARKOV,
    GPS_OFFSET,
    GYRO_BIAS,
    HEIGHT,
    MOTION_BIAS,
    POSITION,
    STATES,
    TILT,
    VELOCITY,
    WIND,
    block,
    by_state,
)
from selfright.vehicle.sampling.sample import (
    ACCEL,
    BARO,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    SLOW_IMU_S,
    TICK_S,
    Sample,
    aliasing,
)
from selfright.vehicle.twin import MARKOV_S, Twin, specific_force

_GRAVITY = np.array([0, 0, GRAVITY_MPS2], np.float32)
_BORROWED_ATTITUDE = by_state((TILT, (0.03, 0.03, 0.15)))  # how far off the autopilot's own attitude may be
# Growth in one second. MEMS biases drift with temperature; the wind changes by a few m/s in a minute.
_WALK = by_state((GYRO_BIAS, 1e-4), (ACCEL_BIAS, 0.005), (FIELD, 2e-4), (WIND, 0.35))
_SCALE_ERROR = 0.02  # of a calibrated IMU, with misalignment and timing
_SHOCK_WALK = by_state((VELOCITY, 3.0), (TILT, 0.05), (MOTION_BIAS, 3.0))  # a blow clips the IMU
_SCALE_LIMIT = np.array([0.02, 0.15], np.float32)  # of the gyro, and of the accelerometer with its mounting
DOWNWASH_ERROR_M = np.float32(6)  # real barometers dip by up to 7 m as the legs leave the ground
_MODEL_ERROR_S = 15.0  # how long an error stays in the evidence
_PACE_S = 600.0
_DYNAMIC_SHARE = 0.4  # of the dynamic pressure, at a barometer with no static port
_SHEAR_PS = 0.3  # wind for each metre of height, near the ground
_TWIN_ERROR = 0.4  # of a change in drag or thrust; a guess
_MARKOV_SHARE = 0.1  # of the accuracy that the receiver claims
_USUAL_GPS_M = 2.5  # for one that claims none: the data sheets' figure for a single-band receiver
_USUAL_EXERTION, _USUAL_TURN_RADPS = 0.05, 0.15  # up to these, the effect on the compass is part of its noise
_NO_IMU_WALK_MPS = 2.0  # how fast the velocity may change unseen, when the IMU is too slow or missing
_TWIN_WALK_MPS = 0.3  # the same, when the twin stands in for the accelerometer; a guess
# How fast a held rate and acceleration go wrong, in rad/s² and m/s³: about the 99th percentile on Quiver's flights.
_HELD_CHANGE = by_state((TILT, 1.0), (VELOCITY, 5.0))
_COASTING_S = 1.5  # a GPS that has been silent for this long no longer tells the wind from the speed
_REGAINING_TICKS = 3  # with an attitude, after the IMU was lost: by then the autopilot's is a new one too
_NEAR_GROUND_WALK = by_state((FIELD, 0.03), (HEIGHT, 1.0))  # steel, downwash, legs
_BARO_SCALE_ERROR = 0.15  # of a climb: the air is seldom the standard atmosphere, and moving air presses on the sensor


def _constant_dynamics() -> np.ndarray:
    A = np.zeros((STATES, STATES), np.float32)
    A[POSITION, VELOCITY] = np.eye(3)
    A[POSITION, GPS_DRAG] = A[GPS_OFFSET, GPS_DRAG] = np.eye(3, 2)
    A[HEIGHT, VELOCITY] = [0, 0, -1]
    np.fill_diagonal(A[GPS_MARKOV.start : BARO_MARKOV.stop, GPS_MARKOV.start :], -1 / MARKOV_S)
    return A


_KINEMATICS = _constant_dynamics()


def held_s(sample: Sample) -> Array:
    """How old the IMU's readings are, if some are missing; else zero."""
    age_s = sample.age_s[GYRO : ACCEL + 1, 0].max()
    return jnp.where(age_s > SLOW_IMU_S, age_s, 0)


def gps_accuracy_m(sample: Sample) -> Array:
    return jnp.where(sample.gps_accuracy[0] > 0, sample.gps_accuracy[0], _USUAL_GPS_M).clip(max=50)


def copter_force(twin: Twin, x: Array, phase: Phase, airspeed_mps: Array) -> Array:
    """What its accelerometer should read."""
    return specific_force(twin.copter, phase.response[0], airspeed_mps) - _GRAVITY + x[ACCEL_BIAS] + x[MOTION_BIAS]


class Inertial(NamedTuple):
    """One tick of strapdown integration."""

    rate_radps: Array
    midway: Array  # the attitude half way through the tick
    attitude: Array
    force_mps2: Array  # specific force, in world axes
    acceleration_mps2: Array
    by_twin: Array  # the twin stood in for the accelerometer
    invalid: Array  # the IMU could not be integrated
    borrowed: Array  # the attitude is the autopilot's
    regaining: Array


def strapdown(twin: Twin, nav: Navigation, sample: Sample, phase: Phase, left_out: Array) -> Inertial:
    """`left_out` is by channel. The twin stands in for a copter's accelerometer; nothing can for a gyro."""
    gyro, accel = jnp.where(left_out[GYRO : ACCEL + 1, None], np.nan, sample.readings[GYRO : ACCEL + 1, 0])
    by_twin = left_out[ACCEL] & twin.copter.known & jnp.isfinite(sample.outputs[0])
    accel = jnp.where(by_twin, copter_force(twin, nav.x, phase, nav.airspeed_mps), accel)
    has_attitude = jnp.isfinite(sample.attitude).all()
    lost = ~jnp.isfinite(gyro + accel).all() | sample.restart
    regaining = jnp.where(lost, _REGAINING_TICKS, jnp.maximum(nav.regaining - has_attitude, 0))
    invalid = (regaining > 0) | ~has_attitude | ~(sample.interval_s[GYRO, 0] < SLOW_IMU_S)
    borrowed = (invalid | ~phase.under_way) & has_attitude

    rate = jnp.nan_to_num(gyro - nav.x[GYRO_BIAS])
    half_turn = from_rotvec(rate * TICK_S / 2)
    midway = nav.attitude @ half_turn
    attitude = jnp.where(borrowed, from_euler(jnp.nan_to_num(sample.attitude)), orthonormalise(midway @ half_turn))
    force = jnp.where(invalid, -_GRAVITY, midway @ jnp.nan_to_num(accel - nav.x[ACCEL_BIAS]))
    return Inertial(rate, midway, attitude, force, force + _GRAVITY, by_twin, invalid, borrowed, regaining)


def coasting(sample: Sample, left_out: Array) -> Array:
    return left_out[GPS_VELOCITY] | ~(sample.age_s[GPS_VELOCITY, 0] < _COASTING_S)


def advance(x: Array, imu: Inertial, by_wind: Array) -> Array:
    """The state one tick on, by the midpoint rule. `by_wind` is the wind's part of A."""
    push = jnp.pad(imu.acceleration_mps2 * TICK_S, (VELOCITY.start, STATES - VELOCITY.stop))
    return x + push + TICK_S * (_KINEMATICS + by_wind) @ (x + push / 2)


def transition(imu: Inertial, by_wind: Array) -> tuple[Array, Array]:
    """A, and F = I + A T + (A T)^2 / 2. A borrowed attitude does not depend on the last state."""
    C = imu.midway
    by_force = jnp.where(imu.by_twin, block(VELOCITY, MOTION_BIAS, C), -block(VELOCITY, ACCEL_BIAS, C))
    inertial = block(VELOCITY, TILT, -skew(imu.force_mps2)) + by_force
    A = _KINEMATICS + by_wind + jnp.where(imu.invalid, 0, inertial - block(TILT, GYRO_BIAS, C))
    F = jnp.eye(STATES) + A * TICK_S + A @ A * (TICK_S**2 / 2)
    return A, jnp.where(imu.borrowed & (_BORROWED_ATTITUDE > 0)[:, None], 0, F)


def _sensor_noise(twin: Twin, nav: Navigation, sample: Sample, phase: Phase, imu: Inertial) -> Array:
    """The variance that each state gains in a second from the sensors' own errors."""
    noise, turning = twin.noise, jnp.linalg.norm(imu.rate_radps)
    aliased = jnp.nan_to_num(aliasing(sample)) @ (imu.midway**2).T
    velocity = noise.walk[ACCEL] ** 2 + aliased[ACCEL] + _SCALE_ERROR**2 * jnp.sum(imu.acceleration_mps2**2)
    velocity += imu.by_twin * _TWIN_WALK_MPS**2
    tilt = noise.walk[GYRO] ** 2 + aliased[GYRO] + (_SCALE_ERROR * turning) ** 2
    misfit = noise.compass_misfit * jnp.maximum(turning - _USUAL_TURN_RADPS, 0)
    compass = noise.walk[COMPASS] ** 2 + misfit**2 * jnp.sum(nav.x[FIELD] ** 2)
    interference = noise.compass_interference * jnp.maximum(phase.exertion - _USUAL_EXERTION, 0) / TICK_S**0.5
    return (
        jnp.asarray(_WALK**2)
        .at[POSITION].set(noise.walk[GPS_POSITION] ** 2)
        .at[VELOCITY].set(jnp.where(imu.invalid, _NO_IMU_WALK_MPS**2, velocity + noise.walk[GPS_VELOCITY] ** 2))
        .at[GPS_MARKOV].set(noise.sway[GPS_POSITION] ** 2)
        .at[BARO_MARKOV].set(noise.sway[BARO, 0] ** 2)
        .at[COMPASS_MARKOV].set(noise.sway[COMPASS] ** 2 + interference**2)
        .at[TILT].set(tilt)
        .at[COMPASS_BIAS].set(compass)
        .at[MOTION_BIAS].set(noise.motion_walk[:3] ** 2)
        .at[HEIGHT].set(noise.walk[BARO, 0] ** 2 + (_BARO_SCALE_ERROR * nav.x[VELOCITY][2]) ** 2)
    )  # fmt: skip


def process_noise(
    twin: Twin, nav: Navigation, sample: Sample, phase: Phase, imu: Inertial, wind_growth: Array, shocked: Array
) -> Array:
    """The diagonal of Q for this tick. `wind_growth` is NaN for the states of which the wind's model says nothing."""
    growth = _sensor_noise(twin, nav, sample, phase, imu)
    # The wind changes with height, and the twin's drag and thrust are off by a share of every change in them.
    climb, veer = nav.x[VELOCITY][2], jnp.linalg.norm(nav.accelerations[:3, :2].mean(axis=0))
    growth = growth.at[WIND].add((_SHEAR_PS * climb) ** 2 + (_TWIN_ERROR * veer) ** 2)
    growth = growth.at[MOTION_BIAS.stop - 1].add((_TWIN_ERROR * twin.copter.thrust_mps2 * phase.exertion) ** 2)
    growth = jnp.where(jnp.isnan(wind_growth), growth, wind_growth)
    growth = growth.at[GPS_MARKOV].add((_MARKOV_SHARE * gps_accuracy_m(sample)) ** 2)
    growth += jnp.where(imu.invalid, 0, _HELD_CHANGE**2 * held_s(sample) ** 3)
    growth += jnp.where(shocked, _SHOCK_WALK**2, 0)
    growth += jnp.where(phase.near_ground, _NEAR_GROUND_WALK**2, 0)
    jumps = jnp.where(imu.borrowed, _BORROWED_ATTITUDE**2, 0) + jnp.where(sample.restart, UNKNOWN_PLACE**2, 0)
    return growth * TICK_S + jumps


def with_allowances(nav: Navigation, phase: Phase, imu: Inertial) -> Navigation:
    """Follows the errors that the motion may have caused in healthy sensors. `nav.x` is the predicted state."""
    head_m = _DYNAMIC_SHARE * jnp.sum(nav.x[VELOCITY][:2] ** 2) / (2 * GRAVITY_MPS2)
    strain = jnp.stack([jnp.linalg.norm(imu.rate_radps), jnp.linalg.norm(imu.acceleration_mps2)])
    fading = (nav.model_error * (1 - TICK_S / _MODEL_ERROR_S)).at[BARO].max(head_m)
    return nav._replace(
        model_error=fading.at[GYRO : ACCEL + 1].add(_SCALE_LIMIT * strain * TICK_S / _MODEL_ERROR_S),
        downwash_m=phase.in_downwash * DOWNWASH_ERROR_M,
        pace_mps=jnp.maximum(jnp.linalg.norm(nav.x[VELOCITY][:2]), nav.pace_mps * (1 - TICK_S / _PACE_S)),
    )
