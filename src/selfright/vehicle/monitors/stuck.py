"""Sensors that repeat themselves, and a GPS that loses its fix. Neither needs an airframe model."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import Cusum, accumulate, ewma, new_cusum
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.sampling.sample import (
    BARO,
    CHANNELS,
    FIX_3D,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    SLOTS,
    TICK_S,
    Sample,
    by_channel,
)
from selfright.vehicle.twin import Twin, turn_rate

_SUSPICIOUS = 5.0  # minus the log of the chance of so many repeats: enough to stop using the readings
_CERTAIN = 14.0  # enough for an alarm: one in a million
# A still GPS may well read zero speed.
_MIN_S = by_channel(gps_position=0.6, gps_velocity=np.inf, gyro=0.3, accel=0.3, compass=1.0, baro=1.5)
_GPS_TRAVEL_M = 1.5  # a good receiver in a still hover may repeat, so the vehicle must also have moved this far
_CHANCE_FLOOR = 0.02
_CHANCE_GAIN = 0.02
_ROLLING_MPS = 0.7
_TURNING_RADPS = 0.12
_LOST_S = 0.2
_REGAINED_S = 5.0  # a fix that comes and goes is one fault
_REGULAR_S = 1.5  # silence only counts against a receiver that used to report more often than this


class Stuck(NamedTuple):
    chance: Array  # (channels, SLOTS): that a healthy reading repeats the last
    surprise: Array
    age_s: Array  # since the repeats began
    travelled_m: Array  # (SLOTS,): while each GPS repeated
    frozen: Array
    had_fix: Array  # (SLOTS,)
    lost: Cusum

    @property
    def suspect(self) -> Array:
        """Readings that should not be navigated on. A GPS's velocity goes with its position."""
        stuck = self.surprise > _SUSPICIOUS
        return stuck.at[GPS_VELOCITY].set(stuck[GPS_VELOCITY] & stuck[GPS_POSITION])


def start() -> Stuck:
    zeros = np.zeros((len(CHANNELS), SLOTS), np.float32)
    return Stuck(zeros + 0.5, zeros, zeros, zeros[0], zeros > 0, zeros[0] > 0, new_cusum((SLOTS,)))


def _should_change(twin: Twin, sample: Sample, phase: Phase, speed_mps: Array, gyro_bias: Array) -> Array:
    """(channels, 1). A copter in the air never keeps still; a rover can stand, or roll dead straight."""
    rolling = speed_mps > _ROLLING_MPS
    rate = sample.readings[GYRO, 0, 2] - gyro_bias[2]
    steered = jnp.abs(turn_rate(twin.rover, phase.response[1], speed_mps) - rate) > _TURNING_RADPS
    turning = rolling & (jnp.abs(rate) > _TURNING_RADPS)
    by_rover = jnp.stack([rolling, rolling, steered, turning, turning, rolling])
    return (phase.under_way & (twin.is_copter | jnp.where(twin.is_rover, by_rover, rolling)))[:, None]


def step(twin: Twin, state: Stuck, sample: Sample, phase: Phase, speed_mps: Array, gyro_bias: Array) -> Stuck:
    moving = _should_change(twin, sample, phase, speed_mps, gyro_bias)
    change = sample.roughness.sum(axis=-1, where=jnp.isfinite(sample.roughness))
    reported = jnp.isfinite(sample.roughness[..., 0])
    repeated = reported & (change == 0)
    reset = (reported & ~repeated) | ~phase.under_way
    readings = jnp.maximum(TICK_S / jnp.nan_to_num(sample.interval_s, nan=1), 1)
    surprise = jnp.where(reset, 0, state.surprise - repeated * moving * readings * jnp.log(state.chance))
    age_s = jnp.where(surprise > 0, state.age_s + TICK_S, 0)
    travelled_m = jnp.where(surprise[GPS_POSITION] > 0, state.travelled_m + speed_mps * TICK_S, 0)
    # Nothing is learned from a run that is already suspicious, or the freeze would become normal.
    learning = reported & moving & (surprise < _SUSPICIOUS)
    chance = ewma(state.chance, jnp.where(learning, repeated, np.nan), _CHANCE_GAIN).clip(min=_CHANCE_FLOOR)
    # Only a reading can raise it: a gap in the link after a chance repeat is no freeze.
    frozen = (surprise > _CERTAIN) & (age_s >= _MIN_S[:, None]) & (repeated | state.frozen)
    frozen = frozen.at[GPS_POSITION].set(frozen[GPS_POSITION] & (travelled_m > _GPS_TRAVEL_M))

    fixed = sample.gps_fix >= FIX_3D
    silent = jnp.isnan(sample.gps_fix) & (sample.interval_s[GPS_POSITION] < _REGULAR_S) & ~phase.after_hole
    # When the barometer has fallen silent too, it is the link that has failed.
    silent &= state.lost.alarm | ~(sample.age_s[BARO, 0] > _REGULAR_S)
    had_fix = fixed | (state.had_fix & phase.under_way)
    missing = had_fix & ((sample.gps_fix < FIX_3D) | silent)
    increment = jnp.where(missing, TICK_S / _LOST_S, jnp.where(state.lost.alarm, -TICK_S / _REGAINED_S, -1))
    lost = accumulate(state.lost, jnp.where(phase.under_way, increment, -1), cap=1)
    return Stuck(chance, surprise, age_s, travelled_m, frozen, had_fix, lost)
