"""The trusting hypothesis: an error-state Kalman filter that takes every sensor, and the twin, at its word.

The IMU drives it. GPS, barometer and compass correct it, and so does the twin, through four `motion` rows:

    copter   the accelerometer's three axes, against thrust and drag
    rover    speed along the three body axes, against the throttle; the rate of turn, against the steering

The states `POSITION` and `HEIGHT` are what the GPS and the barometer should read, fault included. The fault itself is
kept in states that no measurement touches, which keeps the covariance well conditioned in float32.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.core.rotation import GRAVITY_MPS2, from_euler, from_rotvec, orthonormalise, skew
from selfright.vehicle.estimation import wind
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.estimation.states import (
    ACCEL_BIAS,
    BARO_MARKOV,
    CHANNEL_OF_ROW,
    COMPASS_BIAS,
    COMPASS_MARKOV,
    COMPASS_ROWS,
    FIELD,
    GPS_DRAG,
    GPS_MARKOV,
    GPS_OFFSET,
    GYRO_BIAS,
    HEIGHT,
    MEAN_WIND,
    MOTION_BIAS,
    POSITION,
    ROWS,
    ROWS_OF_CHANNEL,
    STATES,
    TILT,
    VELOCITY,
    VELOCITY_ROWS,
    WIND,
    block,
    by_row,
    by_state,
)
from selfright.vehicle.sampling.sample import (
    ACCEL,
    BARO,
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    SLOW_IMU_S,
    TICK_S,
    Sample,
    aliasing,
)
from selfright.vehicle.twin import MARKOV_S, Twin, specific_force, turn_rate

HISTORY_TICKS = 7  # covers the longest GPS delay that is fitted, plus a tick

_GRAVITY = np.array([0, 0, GRAVITY_MPS2], np.float32)


# Standard deviations, in each state's unit. Wide guesses: the first seconds of flight settle them.
_UNKNOWN_PLACE = by_state((POSITION, 100), (VELOCITY, 10), (HEIGHT, 100))
_AT_START = _UNKNOWN_PLACE + by_state(
    (GYRO_BIAS, 0.005),
    (ACCEL_BIAS, 0.25),
    (FIELD, 0.5),
    (COMPASS_BIAS, 0.05),
    (MOTION_BIAS, 1),
    (WIND, 5),
    (MEAN_WIND, 5),
)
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
# How fast a held rate and acceleration go wrong, in rad/s² and m/s³: about the 99th percentile on Quiver's flights.
_HELD_CHANGE = by_state((TILT, 1.0), (VELOCITY, 5.0))
_TWIN_WALK_MPS = 0.3  # the same, when the twin stands in for the accelerometer; a guess
_COASTING_S = 1.5  # a GPS that has been silent for this long no longer tells the wind from the speed
_REGAINING_TICKS = 3  # with an attitude, after the IMU was lost: by then the autopilot's is a new one too
_NEAR_GROUND_WALK = by_state((FIELD, 0.03), (HEIGHT, 1.0))  # steel, downwash, legs
_LEAP = np.array([np.inf] * 6 + [0.03] * 3 + [1.0] + [np.inf] * 4, np.float32)  # gauss and m: see `innovate`
_HUBER_SIGMAS = 8.0  # a reading further off than this moves the estimate no more than one that is this far off
_TURNS_ATTITUDE = np.isin(np.arange(len(CHANNELS)), (GPS_POSITION, GPS_VELOCITY, COMPASS))
_JITTER_GAIN = 0.05  # the noise of a reading is followed over about 20 readings
_BARO_SCALE_ERROR = 0.15  # of a climb: the air is seldom the standard atmosphere, and moving air presses on the sensor
_TIMING_S = 0.03  # how much a reading's delay varies
_ANTENNA_M = 0.2  # a usual distance from the IMU to the GPS antenna, or to a rover's axle
_STEERING_ERROR = 0.12  # of a rover's rate of turn
_SLIP = 0.04  # a rover's sideways and vertical speed, as a share of its speed


class Navigation(NamedTuple):
    x: Array  # (STATES,); `TILT` is always zero, since it is folded into `attitude`
    P: Array
    attitude: Array  # body to world
    accelerations: Array  # (HISTORY_TICKS, 3), newest first
    last_innovation: Array  # (ROWS,)
    model_error: Array  # (channels,): the error that speed and turning may lately have caused in a healthy sensor
    downwash_m: Array  # the same for the barometer, for as long as the ground is close
    pace_mps: Array  # the highest level speed of the last minutes
    jitter: Array  # (ROWS,): the variance of each reading, as seen lately
    regaining: Array  # ticks for which the attitude must still be the autopilot's
    wind: wind.Wind

    @property
    def airspeed_mps(self) -> Array:
        """Along the body's axes."""
        return self.attitude.T @ (self.x[VELOCITY] - jnp.pad(self.x[WIND], (0, 1)))


class Motion(NamedTuple):
    """What the prediction used and found, for those that follow it."""

    A: Array  # d(state)/dt by state
    F: Array  # state by the previous state
    rate_radps: Array
    imu_invalid: Array  # the IMU could not be integrated; the attitude is the autopilot's


class Innovation(NamedTuple):
    residual: Array  # (ROWS,): measured less expected; zero where nothing was measured, or the sensor is left out
    unfiltered: Array  # the same with the sensors that are left out, and NaN where nothing was measured
    change: Array  # of that, since the last reading
    used: Array
    sigmas: Array  # (channels,): the residual, in standard deviations
    expected: Array
    unfiltered_H: Array
    H: Array
    W: Array  # whitens: W S W^T = I
    K: Array


def start() -> Navigation:
    zeros = np.zeros(ROWS, np.float32)
    return Navigation(
        x=np.zeros(STATES, np.float32),
        P=np.diag(_AT_START**2),
        attitude=np.eye(3, dtype=np.float32),
        accelerations=np.zeros((HISTORY_TICKS, 3), np.float32),
        last_innovation=zeros + np.nan,
        model_error=zeros[: len(CHANNELS)],
        downwash_m=zeros[0],
        pace_mps=zeros[0],
        jitter=zeros,
        regaining=zeros[0],
        wind=wind.start(),
    )


def _constant_dynamics() -> np.ndarray:
    A = np.zeros((STATES, STATES), np.float32)
    A[POSITION, VELOCITY] = np.eye(3)
    A[POSITION, GPS_DRAG] = A[GPS_OFFSET, GPS_DRAG] = np.eye(3, 2)
    A[HEIGHT, VELOCITY] = [0, 0, -1]
    np.fill_diagonal(A[GPS_MARKOV.start : BARO_MARKOV.stop, GPS_MARKOV.start :], -1 / MARKOV_S)
    return A


_KINEMATICS = _constant_dynamics()


def _held_s(sample: Sample) -> Array:
    """How old the IMU's readings are, if some are missing; else zero."""
    age_s = sample.age_s[GYRO : ACCEL + 1, 0].max()
    return jnp.where(age_s > SLOW_IMU_S, age_s, 0)


def gps_accuracy_m(sample: Sample) -> Array:
    return jnp.where(sample.gps_accuracy[0] > 0, sample.gps_accuracy[0], _USUAL_GPS_M).clip(max=50)


def predict(
    twin: Twin, nav: Navigation, sample: Sample, phase: Phase, process_noise: Array, shocked: Array, left_out: Array
) -> tuple[Navigation, Motion]:
    """Carry the state over one tick. `process_noise` is the added process noise that frees it from a blamed sensor.

    `left_out` is by channel. The twin stands in for a copter's accelerometer; nothing can for a gyro.
    """
    gyro, accel = jnp.where(left_out[GYRO : ACCEL + 1, None], np.nan, sample.readings[GYRO : ACCEL + 1, 0])
    by_twin = left_out[ACCEL] & twin.copter.known & jnp.isfinite(sample.outputs[0])
    accel = jnp.where(by_twin, _copter_force(twin, nav.x, phase, nav.airspeed_mps), accel)
    isolated = jnp.isfinite(sample.attitude).all()
    lost = ~jnp.isfinite(gyro + accel).all() | sample.restart
    regaining = jnp.where(lost, _REGAINING_TICKS, jnp.maximum(nav.regaining - isolated, 0))
    imu_invalid = (regaining > 0) | ~isolated | ~(sample.interval_s[GYRO, 0] < SLOW_IMU_S)
    borrow = (imu_invalid | ~phase.under_way) & isolated

    rate = jnp.nan_to_num(gyro - nav.x[GYRO_BIAS])
    half_turn = from_rotvec(rate * TICK_S / 2)
    midway = nav.attitude @ half_turn
    attitude = jnp.where(borrow, from_euler(jnp.nan_to_num(sample.attitude)), orthonormalise(midway @ half_turn))
    force = jnp.where(imu_invalid, -_GRAVITY, midway @ jnp.nan_to_num(accel - nav.x[ACCEL_BIAS]))
    acceleration = force + _GRAVITY
    push = jnp.pad(acceleration * TICK_S, (VELOCITY.start, STATES - VELOCITY.stop))
    coasting = left_out[GPS_VELOCITY] | ~(sample.age_s[GPS_VELOCITY, 0] < _COASTING_S)
    air, by_wind, wind_growth = wind.dynamics(twin, nav.wind, nav.x, attitude, phase, -nav.x[VELOCITY][2], coasting)
    x = nav.x + push + TICK_S * (_KINEMATICS + by_wind) @ (nav.x + push / 2)

    by_force = jnp.where(by_twin, block(VELOCITY, MOTION_BIAS, midway), -block(VELOCITY, ACCEL_BIAS, midway))
    inertial = block(VELOCITY, TILT, -skew(force)) + by_force
    A = _KINEMATICS + by_wind + jnp.where(imu_invalid, 0, inertial - block(TILT, GYRO_BIAS, midway))
    F = jnp.eye(STATES) + A * TICK_S + A @ A * (TICK_S**2 / 2)
    F = jnp.where(borrow & (_BORROWED_ATTITUDE > 0)[:, None], 0, F)

    noise, turning = twin.noise, jnp.linalg.norm(rate)
    aliased = jnp.nan_to_num(aliasing(sample)) @ (midway**2).T
    velocity = noise.walk[ACCEL] ** 2 + aliased[ACCEL] + _SCALE_ERROR**2 * jnp.sum(acceleration**2)
    velocity += by_twin * _TWIN_WALK_MPS**2
    tilt = noise.walk[GYRO] ** 2 + aliased[GYRO] + (_SCALE_ERROR * turning) ** 2
    misfit = noise.compass_misfit * jnp.maximum(turning - _USUAL_TURN_RADPS, 0)
    compass = noise.walk[COMPASS] ** 2 + misfit**2 * jnp.sum(nav.x[FIELD] ** 2)
    interference = noise.compass_interference * jnp.maximum(phase.exertion - _USUAL_EXERTION, 0) / TICK_S**0.5
    growth = (
        jnp.asarray(_WALK**2)
        .at[POSITION].set(noise.walk[GPS_POSITION] ** 2)
        .at[VELOCITY].set(jnp.where(imu_invalid, _NO_IMU_WALK_MPS**2, velocity + noise.walk[GPS_VELOCITY] ** 2))
        .at[GPS_MARKOV].set(noise.sway[GPS_POSITION] ** 2)
        .at[BARO_MARKOV].set(noise.sway[BARO, 0] ** 2)
        .at[COMPASS_MARKOV].set(noise.sway[COMPASS] ** 2 + interference**2)
        .at[TILT].set(tilt)
        .at[COMPASS_BIAS].set(compass)
        .at[MOTION_BIAS].set(noise.motion_walk[:3] ** 2)
        .at[HEIGHT].set(noise.walk[BARO, 0] ** 2 + (_BARO_SCALE_ERROR * nav.x[VELOCITY][2]) ** 2)
    )  # fmt: skip
    # The wind changes with height, and the twin's drag and thrust are off by a share of every change in them.
    climb, veer = nav.x[VELOCITY][2], jnp.linalg.norm(nav.accelerations[:3, :2].mean(axis=0))
    growth = growth.at[WIND].add((_SHEAR_PS * climb) ** 2 + (_TWIN_ERROR * veer) ** 2)
    growth = growth.at[MOTION_BIAS.stop - 1].add((_TWIN_ERROR * twin.copter.thrust_mps2 * phase.exertion) ** 2)
    growth = jnp.where(jnp.isnan(wind_growth), growth, wind_growth)
    growth = growth.at[GPS_MARKOV].add((_MARKOV_SHARE * gps_accuracy_m(sample)) ** 2)
    growth += jnp.where(imu_invalid, 0, _HELD_CHANGE**2 * _held_s(sample) ** 3)
    growth += jnp.where(shocked, _SHOCK_WALK**2, 0)
    growth += jnp.where(phase.near_ground, _NEAR_GROUND_WALK**2, 0)
    jumps = jnp.where(borrow, _BORROWED_ATTITUDE**2, 0) + jnp.where(sample.restart, _UNKNOWN_PLACE**2, 0)
    P = F @ nav.P @ F.T + jnp.diag(growth * TICK_S + jumps) + process_noise * TICK_S
    accelerations = jnp.concat([acceleration[None], nav.accelerations[:-1]])
    head_m = _DYNAMIC_SHARE * jnp.sum(x[VELOCITY][:2] ** 2) / (2 * GRAVITY_MPS2)
    strain = jnp.stack([turning, jnp.linalg.norm(acceleration)])
    model_error = nav.model_error * (1 - TICK_S / _MODEL_ERROR_S)
    model_error = (
        model_error.at[BARO].max(head_m).at[GYRO : ACCEL + 1].add(_SCALE_LIMIT * strain * TICK_S / _MODEL_ERROR_S)
    )
    nav = nav._replace(
        x=x,
        P=P,
        attitude=attitude,
        accelerations=accelerations,
        model_error=model_error,
        regaining=regaining,
        wind=air,
        downwash_m=phase.in_downwash * DOWNWASH_ERROR_M,
        pace_mps=jnp.maximum(jnp.linalg.norm(x[VELOCITY][:2]), nav.pace_mps * (1 - TICK_S / _PACE_S)),
    )
    return nav, Motion(A, F, rate, imu_invalid)


def _copter_force(twin: Twin, x: Array, phase: Phase, airspeed_mps: Array) -> Array:
    """What its accelerometer should read."""
    return specific_force(twin.copter, phase.response[0], airspeed_mps) - _GRAVITY + x[ACCEL_BIAS] + x[MOTION_BIAS]


def _expected(twin: Twin, x: Array, attitude: Array, rate: Array, phase: Phase) -> Array:
    """What each row would read now, with no delay."""

    def to_body(vector: Array) -> Array:
        return attitude.T @ (vector - jnp.cross(x[TILT], vector))

    def mid_tick(body: Array) -> Array:  # the motion rows are means over the tick
        return body + jnp.cross(rate, body) * TICK_S / 2

    velocity = mid_tick(to_body(x[VELOCITY] - jnp.where(twin.is_rover, 0, jnp.pad(x[WIND], (0, 1)))))
    copter = _copter_force(twin, x, phase, velocity)
    rover = velocity + x[MOTION_BIAS] * np.array([1, 0, 0], np.float32)
    turn = turn_rate(twin.rover, phase.response[1], velocity[0]) + x[GYRO_BIAS][2] + x[MOTION_BIAS][2]
    return jnp.concat(
        [
            x[POSITION] + x[GPS_MARKOV],
            x[VELOCITY] + jnp.pad(x[GPS_DRAG], (0, 1)),
            to_body(x[FIELD]) + x[COMPASS_BIAS] + x[COMPASS_MARKOV],
            x[HEIGHT] + x[BARO_MARKOV],
            jnp.where(twin.is_rover, rover, copter),
            turn[None],
        ]
    )


def _measured(twin: Twin, sample: Sample, phase: Phase, imu_invalid: Array) -> Array:
    # With no attitude to start from, nothing says what the compass should read.
    readings = sample.readings[:, 0].at[COMPASS].add(0 * sample.attitude)
    copter = jnp.pad(readings[ACCEL], (0, 1), constant_values=np.nan)
    rover = jnp.stack([twin.rover.speed_mps * phase.response[0], 0, 0, readings[GYRO, 2]])
    modelled = (twin.copter.known | twin.rover.known) & phase.under_way & ~imu_invalid & jnp.isfinite(sample.outputs[0])
    modelled &= _held_s(sample) == 0
    return by_row(readings, jnp.where(modelled, jnp.where(twin.is_rover, rover, copter), np.nan))


def innovate(
    twin: Twin, nav: Navigation, motion: Motion, sample: Sample, phase: Phase, distrust: Array
) -> tuple[Navigation, Innovation]:
    """Compare the readings with the prediction. This updates the covariance; `correct` moves the state.

    `distrust` is the variance to add to each channel's readings: infinite for one that is left out.
    """
    x, noise, rate = nav.x, twin.noise, motion.rate_radps
    expected, linear = jax.linearize(lambda x: _expected(twin, x, nav.attitude, rate, phase), x)
    H = jax.vmap(linear, out_axes=1)(jnp.eye(STATES))

    # Each reading is of a moment in the past, so wind the prediction back to it.
    late_s = jnp.nan_to_num(noise.delay_s + sample.age_s[:, 0]).clip(max=HISTORY_TICKS * TICK_S)
    gained = jnp.clip(late_s[:, None] - np.arange(HISTORY_TICKS) * TICK_S, 0, TICK_S) @ nav.accelerations
    field = expected[COMPASS_ROWS] - x[COMPASS_BIAS]
    expected -= jnp.concat(
        [
            late_s[GPS_POSITION] * (expected[VELOCITY_ROWS] - gained[GPS_POSITION] / 2),
            gained[GPS_VELOCITY],
            late_s[COMPASS] * jnp.cross(field, rate),
            -late_s[BARO, None] * x[VELOCITY][2],
            jnp.zeros(4),
        ]
    )
    H -= by_row(jnp.tile(late_s[:, None], 3), jnp.zeros(4))[:, None] * (H @ motion.A)

    residual = _measured(twin, sample, phase, motion.imu_invalid) - expected
    change, used = residual - nav.last_innovation, jnp.isfinite(residual + distrust[CHANNEL_OF_ROW])
    # A reading that leaps may be a spike, or half way through a step: it counts for little until the next agrees.
    leap = jnp.maximum(jnp.abs(jnp.nan_to_num(change)) - _LEAP, 0)

    turning = jnp.linalg.norm(rate)
    timing = jnp.zeros((len(CHANNELS), 3)).at[COMPASS].set(_TIMING_S * turning * jnp.linalg.norm(field))
    timing = timing.at[GPS_POSITION].set(_TIMING_S * jnp.linalg.norm(x[VELOCITY]))
    timing = timing.at[GPS_VELOCITY].set(_TIMING_S * jnp.linalg.norm(nav.accelerations[1]) + _ANTENNA_M * turning)
    slip = jnp.where(twin.is_rover, _SLIP * jnp.linalg.norm(x[VELOCITY]) + _ANTENNA_M * turning, 0)
    variance = by_row(noise.white, noise.motion_white) ** 2
    jitter = ewma(nav.jitter, jnp.minimum(change**2 / 2, 9 * jnp.maximum(nav.jitter, variance)), _JITTER_GAIN)
    R = (
        jnp.maximum(variance, nav.jitter)
        + leap**2
        + distrust[CHANNEL_OF_ROW]
        + by_row(timing, jnp.stack([slip, slip, slip, twin.is_rover * _STEERING_ERROR * turning])) ** 2
    )

    every_H, R, residual_used = H, jnp.where(used, R, 1), jnp.where(used, residual, 0)
    H = jnp.where(used[:, None], H, 0)
    PHt = nav.P @ H.T
    S = H @ PHt + jnp.diag(R)
    W = _whitener(S)
    # Huber's weights. A hypothesis can only take out of the estimate what has left it near enough to be linear.
    sigmas = jnp.sqrt(ROWS_OF_CHANNEL @ (residual_used**2 / S.diagonal()))
    K = PHt @ W.T @ W * (_HUBER_SIGMAS / jnp.maximum(sigmas * _TURNS_ATTITUDE, _HUBER_SIGMAS))[CHANNEL_OF_ROW]
    keep = jnp.eye(STATES) - K @ H
    P = keep @ nav.P @ keep.T + (K * R) @ K.T  # Joseph's form, which stays positive in float32
    nav = nav._replace(
        P=(P + P.T) / 2,
        last_innovation=jnp.where(jnp.isnan(residual), nav.last_innovation, residual),
        jitter=jitter,
    )
    return nav, Innovation(residual_used, residual, change, used, sigmas, expected, every_H, H, W, K)


def _whitener(S: Array) -> Array:
    """The inverse of S's Cholesky factor, by elimination, so that the step needs no LAPACK."""
    below = np.arange(ROWS)

    def eliminate(i: Array, rows: Array) -> Array:
        pivot = rows[i] * jax.lax.rsqrt(rows[i, i])
        multiples = jnp.where(below > i, pivot[:ROWS], 0)
        return jnp.where((below == i)[:, None], pivot, rows - multiples[:, None] * pivot)

    return jax.lax.fori_loop(0, ROWS, eliminate, jnp.hstack([S, jnp.eye(ROWS)]))[:, ROWS:]


def renewed(nav: Navigation, lost: Array) -> Navigation:
    """Start afresh when told to, or when damaged readings have driven the filter out of float32's range."""
    lost |= ~jnp.isfinite(nav.x.sum() + nav.P.trace() + nav.attitude.sum())
    return jax.tree.map(lambda new, old: jnp.where(lost, new, old), start(), nav)


def correct(nav: Navigation, change: Array) -> Navigation:
    return nav._replace(x=(nav.x + change).at[TILT].set(0), attitude=from_rotvec(change[TILT]) @ nav.attitude)


def uncertainties(nav: Navigation) -> Array:
    """By channel: one standard deviation of the true position and velocity over the ground; zero for the rest."""
    P = nav.P
    position = P[POSITION, POSITION] + P[GPS_OFFSET, GPS_OFFSET] - 2 * P[POSITION, GPS_OFFSET]
    variances = jnp.stack([position[:2, :2].trace(), P[VELOCITY, VELOCITY][:2, :2].trace()])
    return jnp.pad(jnp.sqrt(jnp.maximum(variances, 0)), (0, len(CHANNELS) - 2))
