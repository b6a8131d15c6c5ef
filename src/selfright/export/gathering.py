"""Hands what firmware gives the exported guard to the sampler."""

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.export.signals import Readings
from selfright.vehicle.sampling import from_loop
from selfright.vehicle.sampling.from_loop import Heard
from selfright.vehicle.sampling.sample import Sample


def hear(heard: Heard, readings: Readings, elapsed_s: Array) -> Heard:
    """One call of the loop."""
    r = readings
    baro = jnp.pad(r.baro_m[:, None], ((0, 0), (0, 2)))
    inputs = from_loop.Inputs(
        values=jnp.stack([r.gps_position_m, r.gps_velocity_mps, r.gyro_radps, r.accel_mps2, r.compass_gauss, baro]),
        new=jnp.stack([r.gps_new, r.gps_new, r.gyro_new, r.accel_new, r.compass_new, r.baro_new]),
        gps_fix=r.gps_fix,
        gps_accuracy=jnp.stack([r.gps_accuracy_m, r.gps_speed_accuracy_mps]),
        outputs=r.outputs,
    )
    return from_loop.hear(heard, inputs, elapsed_s)


def close(heard: Heard, readings: Readings, restart: Array) -> tuple[Heard, Sample]:
    """Ends the tick with the call that was just heard."""
    return from_loop.close(
        heard,
        time_s=jnp.float32(0),  # the step only counts ticks
        throttle=readings.throttle,
        attitude=readings.attitude_rad,
        attitude_target=readings.attitude_target_rad,
        climb_target=readings.climb_target_mps,
        position=readings.position_m,
        velocity=readings.velocity_mps,
        position_target=readings.position_target_m,
        mode=readings.mode.astype(np.float32),
        armed=readings.armed,
        landed=readings.landed,
        restart=restart,
    )
