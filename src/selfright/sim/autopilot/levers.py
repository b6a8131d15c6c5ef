"""What a companion computer can do to a stock autopilot over MAVLink. The defaults leave it alone."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.sim.sensors import Readings

_ZERO = np.zeros(3, np.float32)


class Levers(NamedTuple):
    second_gps: Array = np.False_  # GPS_PRIMARY names the receiver that the companion plays with GPS_INPUT
    gps: Array = np.zeros(6, np.float32)  # its position from home and velocity, as late as a real receiver's
    gyro_offset_radps: Array = _ZERO  # INS_GYROFFS_* and the like, on every instance
    accel_offset_mps2: Array = _ZERO
    compass_offset_gauss: Array = _ZERO
    baro_offset_m: Array = _ZERO[0]
    guided: Array = np.False_  # fly `targets` in place of the position controller's output
    targets: Array = _ZERO  # a copter's roll, pitch and yaw; a rover's speed, nothing and heading
    abort: Array = np.False_  # LAND, or a rover's HOLD
    gps_new: Array = np.True_  # the second receiver has a fix that has not been fused yet
    imus: Array = np.arange(2, dtype=np.int32)  # the IMU of each lane: with INS_USE 0, both have the second
    guided_failsafe: Array = np.False_  # the estimator's failsafe stays on while `guided`, as in ArduRover


UNTOUCHED = Levers()


def as_used(readings: Readings, levers: Levers) -> Readings:
    """The readings that the autopilot navigates on."""
    return Readings(
        gyro_radps=readings.gyro_radps[levers.imus] - levers.gyro_offset_radps,
        accel_mps2=readings.accel_mps2[levers.imus] - levers.accel_offset_mps2,
        compass_gauss=readings.compass_gauss - levers.compass_offset_gauss,
        baro_m=readings.baro_m - levers.baro_offset_m,
        gps=jnp.where(levers.second_gps, levers.gps, readings.gps),
        gps_new=jnp.where(levers.second_gps, levers.gps_new, readings.gps_new),
        gps_fix=readings.gps_fix | levers.second_gps,
    )
