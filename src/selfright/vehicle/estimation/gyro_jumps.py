"""Changes in the gyro's reading that no torque accounts for. A step in its bias begins with one.

Gusts and knocks make them too, so a jump is never enough for an alarm: it only gives the hypotheses a head start, and
its absence tells a lying compass from a lying gyro.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.sampling.sample import GYRO, TICK_S, Sample
from selfright.vehicle.twin import Twin

JUMP_TICKS = 2  # a step in mid-tick is spread over two means
_MIN_RADPS = 0.01
_TORQUE_ERROR = 0.4  # of the change that the twin expects
_MAX_SIGMAS = 4.2  # the tails are long: however large a jump is, it counts as no more than this
_TRIM_GAIN, _USUAL_GAIN = TICK_S / 1.0, TICK_S / 5


class GyroJumps(NamedTuple):
    history: Array  # (2, JUMP_TICKS + 1, 3): the rate and the twin's angular acceleration, newest first
    trim: Array  # (3,): the part of that acceleration which only holds the vehicle steady
    usual: Array  # (3,): the variance of a jump


class GyroJump(NamedTuple):
    size_radps: Array  # (3,)
    precision: Array  # (3,): one over its variance; zero where it is unknown


def start() -> GyroJumps:
    history = np.full((2, JUMP_TICKS + 1, 3), np.nan, np.float32)
    return GyroJumps(history, history[0, 0], np.full(3, 0.1**2, np.float32))


def step(twin: Twin, state: GyroJumps, sample: Sample, phase: Phase, imu_invalid: Array) -> tuple[GyroJumps, GyroJump]:
    push = twin.copter.torque_radps2 * phase.response[1:] * twin.copter.known
    now = jnp.where(imu_invalid, np.nan, jnp.stack([sample.readings[GYRO, 0], push]))
    rates, pushes = history = jnp.concat([now[:, None], state.history[:, :-1]], axis=1)
    expected = (pushes.sum(axis=0) - (pushes[0] + pushes[-1]) / 2 - JUMP_TICKS * state.trim) * TICK_S
    size = rates[0] - rates[-1] - expected
    variance = state.usual + _MIN_RADPS**2 + (_TORQUE_ERROR * expected) ** 2
    variance = jnp.maximum(variance, jnp.sum(size**2) / _MAX_SIGMAS**2)
    known = jnp.isfinite(variance) & ~twin.is_rover  # a rover's filter checks the gyro against the steering itself
    usual = ewma(state.usual, jnp.minimum(size**2, 9 * state.usual + _MIN_RADPS**2), _USUAL_GAIN)
    gyro_jump = GyroJump(jnp.where(known, size, 0), jnp.where(known, 1 / variance, 0))
    return GyroJumps(history, ewma(state.trim, pushes[-1], _TRIM_GAIN), usual), gyro_jump
