"""Compares each spare instance of a sensor with the one that the guard navigates on."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import Cusum, accumulate, ewma, new_cusum
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.sampling.sample import (
    ACCEL,
    BARO,
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GYRO,
    SLOTS,
    TICK_S,
    Sample,
    by_channel,
    ticks,
)
from selfright.vehicle.twin import Twin

# By channel, in its unit: the least disagreement that is a fault, and for how long it must stand.
_LEAST = by_channel(gps_position=5.0, gps_velocity=1.0, gyro=0.03, accel=0.7, compass=0.08, baro=3.0)[:, None]
_SECONDS = by_channel(gps_position=0.6, gps_velocity=2.0, gyro=0.6, accel=1.0, compass=1.0, baro=2.0)[:, None]
# Instances are mounted, scaled and timed a little differently, so they part in proportion to what they read.
_SHARE_OF_READING = by_channel(0, gps_velocity=0.05, gyro=0.05, accel=0.02)[:, None]
_SHARE_OF_SPREAD = 0.5  # instances are logged at different rates, so vibration folds differently into each
_USUAL_FACTOR = 6.0  # times the disagreement that is usual for this vehicle
_SMOOTHING = 0.35
_BASELINE_GAIN = TICK_S / 40  # offsets between instances drift with temperature, over minutes
_SETTLING_TICKS = ticks(3)
_SHAKING_FACTOR = 5.0
_STALE_S = 0.6
_TOO_QUICK = np.isin(np.arange(len(CHANNELS)), (GYRO, ACCEL))[:, None]  # to be compared on a slow link
_BARO_LAG_S = 4.0  # foam and a closed case slow a barometer by up to this much
_FEELS_GROUND = np.isin(np.arange(len(CHANNELS)), (COMPASS, BARO))[:, None]


class Instances(NamedTuple):
    latest: Array  # (channels, SLOTS, 3)
    baseline: Array  # (channels, SLOTS - 1, 3): each spare less the first, while all was well
    apart: Array  # the same now, less the baseline
    flutter: Array  # (channels, SLOTS - 1): the mean square of its quick changes
    usual_flutter: Array
    restless: Array  # (channels, SLOTS): each instance's own quick changes
    lagging_m: Array  # a spare barometer's height, slowed: while it climbs, the barometers may part
    split: Cusum  # (channels, SLOTS - 1)
    shaking: Array  # (channels, SLOTS - 1): they part by oscillation rather than by an offset


def start() -> Instances:
    unknown = np.full((len(CHANNELS), SLOTS, 3), np.nan, np.float32)
    pairs = np.zeros((len(CHANNELS), SLOTS - 1), np.float32)
    spares = unknown[:, 1:]
    return Instances(
        unknown,
        spares,
        np.zeros_like(spares),
        pairs,
        pairs,
        unknown[..., 0],
        unknown[0, 0, 0],
        new_cusum(pairs.shape),
        pairs > 0,
    )


def step(
    twin: Twin, state: Instances, sample: Sample, phase: Phase, high_dynamics: Array, imu_invalid: Array
) -> Instances:
    fresh = (sample.age_s < _STALE_S)[..., None]
    latest = jnp.where(fresh, ewma(state.latest, sample.readings, 1), np.nan)
    difference = latest[:, 1:] - latest[:, :1]
    settling = (phase.elapsed < _SETTLING_TICKS) | (phase.near_ground & _FEELS_GROUND & ~state.split.alarm)
    gain = jnp.where(settling, 0.1, jnp.where(state.split.total > 0, 0, _BASELINE_GAIN))
    baseline = ewma(state.baseline, difference, gain[..., None])
    offset = difference - baseline
    apart = ewma(state.apart, offset, _SMOOTHING)

    moved = jnp.nansum((latest - state.latest) ** 2, axis=-1)
    restless = ewma(state.restless, moved, 0.2)
    flutter = ewma(state.flutter, jnp.nansum((offset - apart) ** 2, axis=-1), 0.1)
    usual_flutter = ewma(state.usual_flutter, flutter, jnp.where(settling, 0.1, gain * 4))

    # Two readings of a changing signal differ by its change over the time between them, which grows on a slow link.
    skew = jnp.nan_to_num(jnp.abs(sample.age_s[:, 1:] - sample.age_s[:, :1])) / TICK_S + 0.5
    by_timing = skew * jnp.sqrt(jnp.minimum(restless[:, :1], restless[:, 1:]))
    by_timing += jnp.sqrt(jnp.nansum(sample.spread, axis=-1))[:, :1] * _SHARE_OF_SPREAD
    reading = jnp.linalg.norm(jnp.nan_to_num(latest[:, :1]), axis=-1)
    least = _LEAST + _SHARE_OF_READING * reading + by_timing
    least = least.at[GPS_POSITION].add(3 * jnp.nan_to_num(sample.gps_accuracy[0]))
    lagging_m = ewma(state.lagging_m, latest[BARO, 1, 0], TICK_S / _BARO_LAG_S)
    least = least.at[BARO].add(2 * jnp.nan_to_num(jnp.abs(latest[BARO, 1, 0] - lagging_m)))
    usual = _USUAL_FACTOR * twin.noise.split.max(axis=1, keepdims=True)
    offset_ratio = jnp.linalg.norm(apart, axis=-1) / jnp.maximum(least, usual)
    flutter_ratio = jnp.sqrt(flutter) / jnp.maximum(least, _SHAKING_FACTOR * jnp.sqrt(usual_flutter))
    ratio = jnp.maximum(offset_ratio, flutter_ratio)
    increment = jnp.clip(2 * (ratio - jnp.where(state.split.alarm, 0.5, 1)), -0.3, 2) * TICK_S / _SECONDS
    increment = jnp.where(high_dynamics | (imu_invalid & _TOO_QUICK) | jnp.isnan(difference[..., 0]), 0, increment)
    split = accumulate(state.split, jnp.where(settling, -2, increment))
    return Instances(
        latest, baseline, apart, flutter, usual_flutter, restless, lagging_m, split, flutter_ratio > offset_ratio
    )
