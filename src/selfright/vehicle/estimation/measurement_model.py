"""What the sensors should read, z = h(x) + noise, with its Jacobian H and the noise's variance R.

The GPS, the compass and the barometer give ten rows. The twin gives four more, the `motion` rows:

    copter   the accelerometer's three axes, against thrust and drag
    rover    speed along the three body axes, against the throttle; the rate of turn, against the steering
"""

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.vehicle.estimation.filter_state import HISTORY_TICKS, Motion, Navigation
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.estimation.process_model import copter_force, held_s
from selfright.vehicle.estimation.states import (
    BARO_MARKOV,
    CHANNEL_OF_ROW,
    COMPASS_BIAS,
    COMPASS_MARKOV,
    COMPASS_ROWS,
    FIELD,
    GPS_DRAG,
    GPS_MARKOV,
    GYRO_BIAS,
    HEIGHT,
    MOTION_BIAS,
    POSITION,
    STATES,
    TILT,
    VELOCITY,
    VELOCITY_ROWS,
    WIND,
    by_row,
)
from selfright.vehicle.sampling.sample import (
    ACCEL,
    BARO,
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    TICK_S,
    Sample,
)
from selfright.vehicle.twin import Twin, turn_rate

_LEAP = np.array([np.inf] * 6 + [0.03] * 3 + [1.0] + [np.inf] * 4, np.float32)  # gauss and m: see `variances`
_JITTER_GAIN = 0.05  # the noise of a reading is followed over about 20 readings
_TIMING_S = 0.03  # how much a reading's delay varies
_ANTENNA_M = 0.2  # a usual distance from the IMU to the GPS antenna, or to a rover's axle
_STEERING_ERROR = 0.12  # of a rover's rate of turn
_SLIP = 0.04  # a rover's sideways and vertical speed, as a share of its speed


def _h(twin: Twin, x: Array, attitude: Array, rate: Array, phase: Phase) -> Array:
    """What each row would read now, with no delay."""

    def to_body(vector: Array) -> Array:
        return attitude.T @ (vector - jnp.cross(x[TILT], vector))

    def mid_tick(body: Array) -> Array:  # the motion rows are means over the tick
        return body + jnp.cross(rate, body) * TICK_S / 2

    velocity = mid_tick(to_body(x[VELOCITY] - jnp.where(twin.is_rover, 0, jnp.pad(x[WIND], (0, 1)))))
    copter = copter_force(twin, x, phase, velocity)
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


def measured(twin: Twin, sample: Sample, phase: Phase, imu_invalid: Array) -> Array:
    # With no attitude to start from, nothing says what the compass should read.
    readings = sample.readings[:, 0].at[COMPASS].add(0 * sample.attitude)
    copter = jnp.pad(readings[ACCEL], (0, 1), constant_values=np.nan)
    rover = jnp.stack([twin.rover.speed_mps * phase.response[0], 0, 0, readings[GYRO, 2]])
    modelled = (twin.copter.known | twin.rover.known) & phase.under_way & ~imu_invalid & jnp.isfinite(sample.outputs[0])
    modelled &= held_s(sample) == 0
    return by_row(readings, jnp.where(modelled, jnp.where(twin.is_rover, rover, copter), np.nan))


def expected(twin: Twin, nav: Navigation, motion: Motion, sample: Sample, phase: Phase) -> tuple[Array, Array, Array]:
    """h(x) and H as of the moment d ago at which each reading was taken: H (I - A d). Also the field in body axes."""
    x, rate = nav.x, motion.rate_radps
    h, linear = jax.linearize(lambda x: _h(twin, x, nav.attitude, rate, phase), x)
    H = jax.vmap(linear, out_axes=1)(jnp.eye(STATES))
    late_s = jnp.nan_to_num(twin.noise.delay_s + sample.age_s[:, 0]).clip(max=HISTORY_TICKS * TICK_S)
    gained = jnp.clip(late_s[:, None] - np.arange(HISTORY_TICKS) * TICK_S, 0, TICK_S) @ nav.accelerations
    field = h[COMPASS_ROWS] - x[COMPASS_BIAS]
    h -= jnp.concat(
        [
            late_s[GPS_POSITION] * (h[VELOCITY_ROWS] - gained[GPS_POSITION] / 2),
            gained[GPS_VELOCITY],
            late_s[COMPASS] * jnp.cross(field, rate),
            -late_s[BARO, None] * x[VELOCITY][2],
            jnp.zeros(4),
        ]
    )
    H -= by_row(jnp.tile(late_s[:, None], 3), jnp.zeros(4))[:, None] * (H @ motion.A)
    return h, H, field


def variances(
    twin: Twin, nav: Navigation, motion: Motion, field: Array, change: Array, distrust: Array
) -> tuple[Array, Array]:
    """The diagonal of R, and the new `jitter`. `change` is that of each residual since its last reading."""
    x, noise = nav.x, twin.noise
    # A reading that leaps may be a spike, or half way through a step: it counts for little until the next agrees.
    leap = jnp.maximum(jnp.abs(jnp.nan_to_num(change)) - _LEAP, 0)

    turning = jnp.linalg.norm(motion.rate_radps)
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
    return R, jitter
