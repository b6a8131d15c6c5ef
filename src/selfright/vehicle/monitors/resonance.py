"""Tells a gyro that resonates from a rate loop that oscillates, above the few hertz that a compass can follow.

The autopilot answers a false swing with the motors, so both shake the vehicle. But a loop that is unstable enough to
reach its swing within a second goes on growing until the motors run out of range. A swing that sets in at once, and
stays small against that range or takes more torque than the motors gave, is forced on a stable loop by the sensor.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import Cusum, accumulate, ewma, new_cusum
from selfright.vehicle.sampling.sample import GYRO, MAX_MOTORS, TICK_S, Sample
from selfright.vehicle.twin import Twin, thrust_curve

_SLOWEST_HZ = 2.5  # below this `gyro_compass` can tell
_LONGEST_INTERVAL_S = 0.06  # between the gyro's readings; with fewer, any swing looks fast
_MIN_RADPS = 0.25  # RMS
_SUDDEN_FACTOR = 8.0  # in roughness, against the seconds before
# Of its room, as an output's RMS. Limit cycles in ArduCopter's simulator and ours have 0.6-0.85.
_SATURATED_SHARE = 0.45
_FORCED_S = 1.0  # an unstable loop has run out of range by then
_LAPSE_S = 3.0
_GAIN, _BEFORE_GAIN = TICK_S / 0.5, TICK_S / 2


class Resonance(NamedTuple):
    last_outputs: Array  # (MAX_MOTORS,)
    outputs: Array  # the same shape: the variance of each, lately
    swing: Array  # (3,): that of the rate about each axis
    roughness: Array  # (3,): the mean square of its change from one reading to the next
    before: Array  # (3,): the same over a longer time
    sudden: Array  # (3,): the present swing set in at once
    forced: Cusum  # (3,): and is the gyro's


def start() -> Resonance:
    motors, axes = np.zeros(MAX_MOTORS, np.float32), np.zeros(3, np.float32)
    return Resonance(motors + np.nan, motors, axes, axes, axes + 1, axes > 0, new_cusum((3,)))


def step(twin: Twin, state: Resonance, sample: Sample, quick_radps: Array, excused: Array) -> Resonance:
    """`quick_radps` is the tick's rate less its slow part, and `excused` the swing that was commanded."""
    energy = sample.spread[GYRO, 0] + quick_radps**2
    swing, roughness = ewma(state.swing, energy, _GAIN), ewma(state.roughness, sample.roughness[GYRO, 0], _GAIN)
    outputs = ewma(state.outputs, sample.output_spread + (sample.outputs - state.last_outputs) ** 2 / 2, _GAIN)
    onset = (energy > _MIN_RADPS**2) & (sample.roughness[GYRO, 0] > _SUDDEN_FACTOR * state.before)
    sudden = onset | (state.sudden & (jnp.maximum(swing, energy) > _MIN_RADPS**2 / 2))

    # A sine's change between readings dt apart has 2 (1 - cos(w dt)) times its variance.
    interval_s = sample.interval_s[GYRO, 0]
    fast = roughness > 2 * (1 - jnp.cos(2 * np.pi * _SLOWEST_HZ * interval_s)) * swing
    fast &= interval_s < _LONGEST_INTERVAL_S

    copter, mean, size = twin.copter, jnp.nanmean(sample.outputs), jnp.sqrt(outputs)
    unsaturated = size.max() < _SATURATED_SHARE * jnp.minimum(mean, 1 - mean)
    thrusts = (thrust_curve(mean + size) - thrust_curve(mean - size)) / 2
    given_radps2 = copter.torque_radps2 * (jnp.abs(copter.layout) @ thrusts) / jnp.maximum(copter.motors.sum(), 1)
    too_weak = copter.torque_fitted & (given_radps2 < jnp.sqrt(roughness) / interval_s)
    uncommanded = state.forced.alarm | ((swing > excused) & (swing == swing.max()))
    signs = jnp.where(fast & uncommanded & (unsaturated | too_weak), TICK_S / _FORCED_S, -TICK_S / _LAPSE_S)
    forced = accumulate(state.forced, jnp.where(twin.is_copter & sudden, signs, -2))
    before = ewma(state.before, sample.roughness[GYRO, 0], _BEFORE_GAIN)
    return Resonance(sample.outputs, outputs, swing, roughness, before, sudden, forced)
