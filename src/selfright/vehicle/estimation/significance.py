"""Which kinds of fault may be isolated on this tick: those that are large enough to matter, and have a reference."""

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation.exclusion import CAN_BE_SPARED
from selfright.vehicle.estimation.fault_modes import ABOUT, CHANNEL_OF_MODE, IS_SENSOR, column
from selfright.vehicle.estimation.filter_state import Navigation
from selfright.vehicle.estimation.glr_bank import Explanation
from selfright.vehicle.estimation.process_model import DOWNWASH_ERROR_M, gps_accuracy_m
from selfright.vehicle.sampling.sample import (
    ACCEL,
    BARO,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    SENSORS,
    Sample,
    by_channel,
)
from selfright.vehicle.twin import Twin

_CHANNEL = CHANNEL_OF_MODE
_NEEDS_IMU = np.isin(_CHANNEL, (GYRO, ACCEL, GPS_VELOCITY))
# A GPS may be off by this many times the accuracy that it claims, and twice that in height.
_IS_HEIGHT = column("direction")[:, :, 2].any(axis=1)
_MIN_BY_ACCURACY = (3 * (_CHANNEL == GPS_POSITION) * (1 + _IS_HEIGHT)).astype(np.float32)
_MIN_BY_ACCURACY[_CHANNEL == GPS_VELOCITY] = 0.25  # m/s for each metre
_SCALE_HEADROOM = 1.3  # over the GPS's scale as it was learned
_DWARFED_BY = by_channel(0, gps_position=6, gps_velocity=3, compass=6, baro=7)
_YOUNGEST_S = by_channel(0, gyro=0.15, accel=0.7, compass=0.45, baro=0.45)[_CHANNEL]  # one reading proves little
_BLAMED_SHARE = 1 / 3  # of the least fault: an offset no longer fits a blamed sensor that has moved by this
_REFERENCE_S = 3.0  # a sensor that has been silent for longer vouches for nothing


def usual_errors(twin: Twin) -> Array:
    """By channel. Real errors have longer tails than the filter assumes, so a fault must be larger than these."""
    noise = twin.noise
    return jnp.sqrt(noise.white**2 / 2 + noise.walk**2 + noise.sway**2)[:, 0] * _DWARFED_BY


def harmful(
    twin: Twin, blamed: Array, found: Explanation, sample: Sample, imu_invalid: Array, state: Navigation
) -> Array:
    """For each kind, whether the fault that it sees is large enough to be a fault, and can be told at all."""
    usual = usual_errors(twin)
    claimed = gps_accuracy_m(sample)
    least = jnp.maximum(jnp.maximum(column("least"), usual[_CHANNEL] * IS_SENSOR), claimed * _MIN_BY_ACCURACY)
    least += state.model_error[_CHANNEL] * IS_SENSOR
    least += state.downwash_m * (_CHANNEL == BARO)
    by_scale_m = _SCALE_HEADROOM * twin.noise.gps_scale * state.pace_mps * found.age_s
    least = jnp.maximum(least, by_scale_m * (_CHANNEL == GPS_POSITION))
    size = jnp.linalg.norm(found.size, axis=1)
    effect = size * found.age_s * np.where(column("grows"), 0.5, 1).astype(np.float32)
    needed = jnp.maximum(column("effect"), claimed * 2 * (_CHANNEL == GPS_VELOCITY))
    share = jnp.where(((blamed & CAN_BE_SPARED)[:, None] & ABOUT).any(axis=0), _BLAMED_SHARE, 1)
    large = (size >= share * least) & (effect >= share**2 * needed)
    return large & (found.age_s >= _YOUNGEST_S) & ~(imu_invalid & _NEEDS_IMU)


def meaningless(blamed: Array, found: Explanation, left_downwash: Array, sample: Sample) -> Array:
    """The kinds that cannot be judged now, for want of a reference, or whose evidence the ground has spoiled."""
    heard = sample.age_s[:, 0] < _REFERENCE_S
    gps, compass = heard[GPS_POSITION] | heard[GPS_VELOCITY], heard[COMPASS]
    spoiled = left_downwash & (jnp.abs(found.size[:, 0]) < 2 * DOWNWASH_ERROR_M)
    no_height = column("grows") & (~gps | blamed[SENSORS.index("gps")])
    unwitnessed = np.isin(_CHANNEL, (GYRO, ACCEL)) & ~gps & ~compass
    return unwitnessed | ((_CHANNEL == BARO) & (spoiled | no_height))
