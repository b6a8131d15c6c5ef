"""Where each quantity lies in the filter's state, and each reading among its measurement rows."""

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.sampling.sample import ACCEL, BARO, CHANNELS, COMPASS, GPS_POSITION, GPS_VELOCITY, GYRO

STATES = 42
POSITION, VELOCITY, TILT, GYRO_BIAS, ACCEL_BIAS, FIELD, COMPASS_BIAS, MOTION_BIAS, GPS_OFFSET = (
    slice(i, i + 3) for i in range(0, 27, 3)
)
GPS_DRAG, WIND, HEIGHT, BARO_OFFSET = slice(27, 29), slice(29, 31), slice(31, 32), slice(32, 33)
GPS_MARKOV, COMPASS_MARKOV, BARO_MARKOV, MEAN_WIND = slice(33, 36), slice(36, 39), slice(39, 40), slice(40, 42)

ROWS = 14
POSITION_ROWS, VELOCITY_ROWS, COMPASS_ROWS, BARO_ROW, MOTION_ROWS = (
    slice(0, 3),
    slice(3, 6),
    slice(6, 9),
    slice(9, 10),
    slice(10, 14),
)
# Of a copter. A rover's first three motion rows read no sensor, and its last reads the gyro.
CHANNEL_OF_ROW = np.repeat([GPS_POSITION, GPS_VELOCITY, COMPASS, BARO, ACCEL, GYRO], [3, 3, 3, 1, 3, 1])
ROWS_OF_CHANNEL = np.float32(np.arange(len(CHANNELS))[:, None] == CHANNEL_OF_ROW)


def by_state(*parts: tuple[slice, float | tuple[float, ...]]) -> np.ndarray:
    vector = np.zeros(STATES, np.float32)
    for states, value in parts:
        vector[states] = value
    return vector


def block(rows: slice, columns: slice, value: Array) -> Array:
    """A square matrix over the states that is zero but for this block."""
    return jnp.pad(value, ((rows.start, STATES - rows.stop), (columns.start, STATES - columns.stop)))


def by_row(per_channel: Array, motion: Array) -> Array:
    """A (channels, 3) table of the navigating instances, laid out by measurement row."""
    chosen = [per_channel[GPS_POSITION], per_channel[GPS_VELOCITY], per_channel[COMPASS], per_channel[BARO, :1]]
    return jnp.concat([*chosen, motion])


def to_channels(rows: Array) -> Array:
    """The other way round. What no row measures is zero."""
    gyro, baro = jnp.pad(rows[-1:], (2, 0)), jnp.pad(rows[BARO_ROW], (0, 2))
    return jnp.stack([rows[POSITION_ROWS], rows[VELOCITY_ROWS], gyro, rows[MOTION_ROWS][:3], rows[COMPASS_ROWS], baro])


def _along(blocks: dict[int, slice]) -> np.ndarray:
    table = np.zeros((len(CHANNELS), 3, STATES), np.float32)
    for channel, states in blocks.items():
        table[channel, :, states] = np.eye(3, states.stop - states.start)
    return table


_ERRORS = {GPS_POSITION: GPS_OFFSET, GPS_VELOCITY: GPS_DRAG, GYRO: GYRO_BIAS, ACCEL: ACCEL_BIAS}
# (channels, 3, STATES): the states that hold each channel's error, and those that hold its reading, error included.
ERROR_STATES = _along(_ERRORS | {COMPASS: COMPASS_BIAS, BARO: BARO_OFFSET})
READING_STATES = _along({GPS_POSITION: POSITION, BARO: HEIGHT})
