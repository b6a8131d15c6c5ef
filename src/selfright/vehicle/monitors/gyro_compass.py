"""Whether the compass echoes a swing that the gyro reports.

A false swing in the gyro makes the autopilot swing the vehicle too, so the motors cannot tell it from a true one.
But the true motion then differs from the reported in size, or runs ahead of it, and the compass sees the true motion.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.vehicle.sampling.sample import COMPASS, GYRO, TICK_S, Sample
from selfright.vehicle.twin import Noise

HIGHEST_HZ = 3.5  # a compass read ten times a second follows no faster swing
_GAIN = TICK_S / 2
_SIZE_TOLERANCE = 0.25
_LEAD_TOLERANCE = 0.7  # what a compass 30 ms earlier than calibrated would give at 2 Hz
_USELESS_MISFIT = 0.5


class GyroCompass(NamedTuple):
    last: Array  # (4, 3): the rate, the field, the field's change, and the change that the gyro implied
    sums: Array  # (3,): mean products of the implied change with itself, the seen one, and the seen one's lead


def start() -> GyroCompass:
    return GyroCompass(np.full((4, 3), np.nan, np.float32), np.zeros(3, np.float32))


def step(noise: Noise, echo: GyroCompass, sample: Sample, slow_rate: Array) -> tuple[GyroCompass, Array]:
    """Also whether the compass contradicts the gyro's quick motion."""
    last_rate, last_field, last_seen, last_implied = echo.last
    rate, field = sample.readings[GYRO, 0], sample.readings[COMPASS, 0]
    late = jnp.clip((noise.delay_s[COMPASS] + sample.age_s[COMPASS, 0]) / TICK_S, 0, 1)
    implied, seen = jnp.cross(field, rate + late * (last_rate - rate) - slow_rate) * TICK_S, field - last_field
    products = jnp.stack([implied @ implied, implied @ seen, implied @ last_seen - last_implied @ seen])
    energy, size, lead = sums = ewma(echo.sums, products, _GAIN)
    audible = (energy > noise.white[COMPASS, 0] ** 2) & (noise.compass_misfit < _USELESS_MISFIT)
    wrong_size = jnp.abs(size - energy) > (_SIZE_TOLERANCE + noise.compass_misfit / 2) * energy
    return GyroCompass(jnp.stack([rate, field, seen, implied]), sums), audible & (
        wrong_size | (lead > _LEAD_TOLERANCE * energy)
    )
