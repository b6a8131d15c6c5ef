"""The verdict that something is wrong, and that none of the guard's explanations fits.

It is raised when the sensors that are in use go on surprising the filter though no hypothesis accounts for it, or when
the evidence would have a third sensor blamed.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import Cusum, accumulate, ewma, new_cusum
from selfright.vehicle.estimation import states
from selfright.vehicle.estimation.filter_state import Innovation
from selfright.vehicle.sampling.sample import ACCEL, CHANNELS, GYRO, TICK_S

SURPRISING = 10.0  # over three standard deviations, RMS. Real flights that are healthy reach 4 for seconds on end
_SMOOTHING = 0.2
_MISFIT_S, _CLEAR_S = 3.0, 5.0
_JUDGED = ~np.isin(np.arange(len(CHANNELS)), (GYRO, ACCEL))  # the twin's rows also answer to gusts, payloads and motors


class Misfit(NamedTuple):
    surprise: Array  # (channels,): the mean square of the whitened innovations, lately; 1 where the model fits
    test: Cusum


def start() -> Misfit:
    return Misfit(np.zeros(len(CHANNELS), np.float32), new_cusum())


def step(state: Misfit, innovation: Innovation, explained: Array, too_many: Array, watching: Array) -> Misfit:
    """`explained` says that a hypothesis has just been believed."""
    squares = (innovation.W @ innovation.residual) ** 2
    now = (states.ROWS_OF_CHANNEL @ squares) / (states.ROWS_OF_CHANNEL @ (innovation.used * 1.0))
    surprise = ewma(state.surprise, jnp.minimum(now, 5 * SURPRISING), _SMOOTHING) * (watching & ~explained)
    surprise *= jnp.where(jnp.isnan(now), 1 - TICK_S, 1)  # that of a sensor which is not heard fades
    increment = jnp.where((surprise * _JUDGED).max() > SURPRISING, TICK_S / _MISFIT_S, -TICK_S / _CLEAR_S)
    return Misfit(surprise, accumulate(state.test, jnp.where(too_many, 1, jnp.where(watching, increment, -1)), cap=1))
