"""What the nominal filter carries from tick to tick, and what each of its two halves hands on."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation import wind
from selfright.vehicle.estimation.states import (
    ACCEL_BIAS,
    COMPASS_BIAS,
    FIELD,
    GYRO_BIAS,
    HEIGHT,
    MEAN_WIND,
    MOTION_BIAS,
    POSITION,
    ROWS,
    STATES,
    VELOCITY,
    WIND,
    by_state,
)
from selfright.vehicle.sampling.sample import (
    CHANNELS,
)

HISTORY_TICKS = 7  # covers the longest GPS delay that is fitted, plus a tick

# Standard deviations, in each state's unit. Wide guesses: the first seconds of flight settle them.
UNKNOWN_PLACE = by_state((POSITION, 100), (VELOCITY, 10), (HEIGHT, 100))
_AT_START = UNKNOWN_PLACE + by_state(
    (GYRO_BIAS, 0.005),
    (ACCEL_BIAS, 0.25),
    (FIELD, 0.5),
    (COMPASS_BIAS, 0.05),
    (MOTION_BIAS, 1),
    (WIND, 5),
    (MEAN_WIND, 5),
)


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
