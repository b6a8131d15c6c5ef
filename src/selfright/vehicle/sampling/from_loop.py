"""Gathers the readings of a fast loop into the guard's ticks, as `from_log` does with a log.

The exported C and the simulator's loop both sample through this.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.sampling.from_log import GPS_SILENT_S, HOLD_S
from selfright.vehicle.sampling.sample import (
    ACCEL,
    CHANNELS,
    FIX_3D,
    GPS_POSITION,
    GYRO,
    MAX_MOTORS,
    SLOTS,
    TICK_S,
    Sample,
)

_DAMAGED = 1e6  # beyond any sensor's range
_IMU = slice(GYRO, ACCEL + 1)


class Inputs(NamedTuple):
    """What one pass of the loop has read."""

    values: Array  # (channels, SLOTS, 3)
    new: Array  # (channels, SLOTS): the last pass did not have this one. For a GPS, any report, with a fix or without
    gps_fix: Array  # (SLOTS,)
    gps_accuracy: Array  # (2,)
    outputs: Array  # (MAX_MOTORS,)


class Mean(NamedTuple):
    """Over the tick so far. The sums are of the distance from an earlier value, so that float32 keeps the variance."""

    origin: Array
    seconds: Array
    first: Array
    second: Array

    @classmethod
    def around(cls, values: Array) -> "Mean":
        return cls(values, *[np.zeros(values.shape, np.float32)] * 3)

    def after(self, held: Array, seconds: Array) -> "Mean":
        origin = jnp.where(jnp.isnan(self.origin), held, self.origin)
        away, seconds = jnp.where(jnp.isnan(held), 0, held - origin), jnp.where(jnp.isnan(held), 0, seconds)
        return Mean(origin, self.seconds + seconds, self.first + away * seconds, self.second + away**2 * seconds)

    def and_variance(self) -> tuple[Array, Array]:
        away = self.first / self.seconds
        return self.origin + away, jnp.maximum(self.second / self.seconds - away**2, 0)


class Heard(NamedTuple):
    held: Array  # (channels, SLOTS, 3): the newest reading
    age_s: Array  # (channels, SLOTS)
    interval_s: Array
    count: Array  # of this tick's readings
    changes: Array  # the sum of their squared changes
    imu: Mean
    outputs: Array
    drive: Mean
    gps_fix: Array  # (SLOTS,)
    gps_report_age_s: Array
    gps_accuracy: Array


def start() -> Heard:
    held, outputs = (np.full(shape, np.nan, np.float32) for shape in [(len(CHANNELS), SLOTS, 3), MAX_MOTORS])
    each, zero = held[..., 0], np.zeros_like(held)
    imu, drive = Mean.around(held[_IMU]), Mean.around(outputs)
    return Heard(held, each, each, zero[..., 0], zero, imu, outputs, drive, each[0], each[0], each[0, :2])


def hear(heard: Heard, inputs: Inputs, elapsed_s: Array) -> Heard:
    """One pass of the loop. A reading counts from now until the next one comes."""
    values, gps_new = inputs.values, inputs.new[GPS_POSITION]
    fixed = gps_new & (inputs.gps_fix >= FIX_3D) & jnp.isfinite(values[GPS_POSITION]).all(axis=1)
    sound = (jnp.abs(values[GYRO:]) < _DAMAGED).all(axis=-1)
    new = jnp.vstack([fixed, fixed, inputs.new[GYRO:] & sound])
    age_s = heard.age_s + elapsed_s
    return Heard(
        held=jnp.where(new[..., None], values, heard.held),
        age_s=jnp.where(new, 0, age_s),
        interval_s=jnp.where(new, age_s, heard.interval_s),
        count=heard.count + new,
        changes=heard.changes + jnp.where(new[..., None], (values - heard.held) ** 2, 0),
        imu=heard.imu.after(heard.held[_IMU], elapsed_s),
        outputs=inputs.outputs.clip(-2, 2),
        drive=heard.drive.after(heard.outputs, elapsed_s),
        gps_fix=jnp.where(gps_new, inputs.gps_fix, heard.gps_fix),
        gps_report_age_s=jnp.where(gps_new, 0, heard.gps_report_age_s + elapsed_s),
        gps_accuracy=jnp.where(gps_new[0], inputs.gps_accuracy, heard.gps_accuracy),
    )


def close(heard: Heard, **state: Array) -> tuple[Heard, Sample]:
    """Ends the tick with the pass that was just heard. `state` has the sample's other fields, such as `attitude`."""
    imu, spread = (jnp.where((heard.age_s[_IMU] < HOLD_S)[..., None], x, np.nan) for x in heard.imu.and_variance())
    outputs, output_spread = heard.drive.and_variance()
    current, reporting = (heard.count > 0) & (heard.age_s < 2 * TICK_S), heard.gps_report_age_s < GPS_SILENT_S
    sample = Sample(
        readings=jnp.where(current[..., None], heard.held, np.nan).at[_IMU].set(imu),
        spread=jnp.full_like(heard.held, np.nan).at[_IMU].set(spread),
        roughness=heard.changes / heard.count[..., None],
        age_s=heard.age_s,
        interval_s=heard.interval_s,
        gps_accuracy=jnp.where(reporting[0], heard.gps_accuracy, np.nan),
        gps_fix=jnp.where(reporting, heard.gps_fix, np.nan),
        outputs=outputs,
        output_spread=output_spread,
        **state,
    )
    fresh = start()
    imu_mean, drive = Mean.around(heard.held[_IMU]), Mean.around(heard.outputs)
    return heard._replace(count=fresh.count, changes=fresh.changes, imu=imu_mean, drive=drive), sample
