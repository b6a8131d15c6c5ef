"""Leaves a blamed sensor out of the filter, and takes it back, with an offset, only while an offset is seen to fit.

    in use --- blamed ---> left out --- its error stays steady ---> in use, less an offset
                              ^----------------- caught again -----------------'

A sensor that is left out can say anything without moving the estimate, and so without speaking against another. Its
error is then simply its reading less what the filter expects.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.vehicle.estimation import ekf, states
from selfright.vehicle.estimation.filter_state import Navigation
from selfright.vehicle.estimation.states import ERROR_STATES, READING_STATES
from selfright.vehicle.sampling.sample import (
    ACCEL,
    CHANNELS,
    GPS_POSITION,
    GPS_VELOCITY,
    SENSORS,
    TICK_S,
    Sample,
    by_channel,
)

CAN_BE_SPARED = np.isin(SENSORS, ("gps", "compass", "baro"))  # the filter runs as well without, if less surely
_PROBATION_S = 3.0  # for which an error must stay steady, at the first time of asking
_LONGEST_PROBATION_S = 120.0
_SMOOTHING = by_channel(1, compass=0.5, baro=0.3)[:, None]  # a barometer's readings are noisy
# More of it, to judge by.
_STEADYING = by_channel(gps_position=1, gps_velocity=0.5, gyro=0.3, accel=0.3, compass=0.3, baro=0.5)[:, None]
# A standard deviation, in the channel's unit.
_UNKNOWN_OFFSET = by_channel(0, gps_position=10, accel=1, compass=0.1, baro=10)
_DIRECTIONS = (ERROR_STATES + READING_STATES).reshape(-1, states.STATES)  # how an offset on each axis moves the state
# How a speed over the ground moves the state, at the same speed through the air.
_CARRIED = sum(np.eye(2, states.STATES, each.start) for each in (states.VELOCITY, states.WIND, states.MEAN_WIND))
_IS_POSITION, _IS_VELOCITY = (np.arange(len(CHANNELS)) == channel for channel in (GPS_POSITION, GPS_VELOCITY))
_LEVEL = np.where(_IS_POSITION[:, None] | _IS_VELOCITY[:, None], np.array([1, 1, 1 / 3], np.float32), 1)
_DRAG_NOISE_MPS = 0.3  # of a receiver's velocity, at worst
_LONGEST_TRIAL_S = 10.0  # a drag that has not held steady by then has more to it than its first step

_SWING_S = 5.0  # over which the mean and the power of the GPS's error are taken
_SWING_SHARE = 0.3  # of that power, at most, lies in the mean if the error swings about the truth
_SWING_SIGMAS = 3.0  # or that mean is within this much of the guard's own uncertainty
_SWING_READINGS = 5.0  # err alike, so each counts for that much less

# What a sensor may have done to the estimate before it was left out, as standard deviations.
_POLLUTION = states.by_state(
    (states.VELOCITY, 0.1), (states.TILT, 0.01), (states.GYRO_BIAS, 0.001), (states.ACCEL_BIAS, 0.03)
)


class Exclusion(NamedTuple):
    """One element, or row, for each channel."""

    out: Array
    error: Array  # (channels, 3): how far it is off; zero while it is trusted
    smooth: Array  # the same with less noise
    anchor: Array  # where that was when it last moved
    steady_s: Array  # since then
    probation_s: Array
    out_s: Array
    drag_kept: Array  # a scalar: the GPS's velocity stepped by a size that is well known, and may still be off by that
    mean: Array  # (2, 3): of the GPS's error in position and velocity, lately
    power: Array  # (2,): and its mean square
    swinging: Array  # a scalar: the GPS's errors swing about the truth, so its mean position is still worth having

    @property
    def just_out(self) -> Array:
        return self.out_s == np.float32(TICK_S)


def start() -> Exclusion:
    zeros = np.zeros((len(CHANNELS), 3), np.float32)
    each = zeros[:, 0]
    return Exclusion(each > 0, zeros, zeros, zeros, each, each, each, np.False_, zeros[:2], each[:2], np.False_)


def magnitude(error: Array) -> Array:
    """By channel. A GPS is three times worse in height than over the ground."""
    return jnp.linalg.norm(error * _LEVEL, axis=-1)


def distrust(state: Exclusion, frozen: Array) -> Array:
    """The variance to add to each channel's readings."""
    variance = jnp.maximum(state.power[GPS_POSITION] - jnp.sum(state.mean[GPS_POSITION, :2] ** 2), 1)
    noisy = _IS_POSITION & state.swinging & ~frozen
    return jnp.where(noisy, _SWING_READINGS * variance, jnp.where(state.out | frozen, np.inf, 0))


def without_faults(state: Exclusion, sample: Sample) -> Sample:
    """The sample less each false part. A sensor that is left out has no true part, so it counts as silent."""
    # A blow must still show, whatever else the accelerometer reads.
    raw = state.out & (np.arange(len(CHANNELS)) == ACCEL)
    readings = sample.readings - (state.error * ~raw[:, None])[:, None]
    return sample._replace(readings=readings, age_s=jnp.where((state.out & ~raw)[:, None], np.nan, sample.age_s))


def leave_out(state: Exclusion, caught: Array, dragged: Array, grown_s: Array) -> Exclusion:
    """A fault that took `grown_s` to show would take as long to show that it is still growing.

    `dragged` says that the GPS's velocity has been caught in a plain step.
    """
    longer_s = jnp.maximum(2 * state.probation_s, grown_s).clip(_PROBATION_S, _LONGEST_PROBATION_S)
    out = state.out | caught
    return state._replace(
        out=out,
        drag_kept=jnp.where(caught[GPS_VELOCITY], dragged & ~state.out[GPS_VELOCITY], state.drag_kept),
        out_s=jnp.where(out, state.out_s + TICK_S, 0),
        probation_s=jnp.where(caught & ~state.out, longer_s, state.probation_s),
    )


def follow_errors(
    state: Exclusion, offsets: Array, residual: Array, frozen: Array, unsure: Array, stepped: Array, leapt: Array
) -> Exclusion:
    """`offsets` are those in the filter's state, and `residual` is what each reading had beyond them, or NaN.

    `stepped` says that the GPS's fault began with a jump. `leapt` says that its position has jumped, which no error
    of the guard's can account for.
    """
    earlier = (state.out & ~state.just_out)[:, None]
    held = jnp.where(earlier | frozen[:, None], state.error, offsets)
    followed = ewma(held, offsets + residual, jnp.where(state.just_out[:, None], 1, _SMOOTHING))
    error = jnp.where((state.out | frozen)[:, None], followed, offsets)

    gain = TICK_S / state.out_s[GPS_VELOCITY].clip(TICK_S, _SWING_S)
    mean = ewma(state.mean, error[:2], gain)
    power = ewma(state.power, jnp.sum(error[:2, :2] ** 2, axis=1), gain)
    off_centre = jnp.sum(mean[:, :2] ** 2, axis=1) - _SWING_SHARE * power
    # A fault that crept in may well be a steady drag, and a small one is not to pass for the guard's own error.
    swinging = (off_centre < (_SWING_SIGMAS * unsure[:2]) ** 2 * jnp.stack([~leapt, stepped])).all()
    moved_on = magnitude(residual)[GPS_VELOCITY] > 3 * unsure[GPS_VELOCITY] + _DRAG_NOISE_MPS
    moved_on |= state.out_s[GPS_VELOCITY] > _LONGEST_TRIAL_S
    return state._replace(
        error=error,
        smooth=ewma(state.smooth, error, jnp.where(earlier, _STEADYING, 1)),
        drag_kept=state.drag_kept & ~moved_on,
        mean=mean,
        power=power,
        swinging=swinging & ~state.drag_kept & (state.out_s[GPS_VELOCITY] > _SWING_S),
    )


def time_steadiness(state: Exclusion, restart: Array, heard: Array, tolerance: Array) -> Exclusion:
    moved = restart | (magnitude(state.smooth - state.anchor) > tolerance)
    anchor = jnp.where(moved[:, None], state.smooth, state.anchor)
    return state._replace(anchor=anchor, steady_s=jnp.where(moved, 0, state.steady_s + TICK_S * heard))


def take_back(
    state: Exclusion, filtered: Navigation, offsets: Array, honest: Array, cleared: Array, leapt: Array
) -> tuple[Exclusion, Navigation]:
    """The channels that have served their probation, and those that are `cleared`; and the filter without the rest.

    A GPS's velocity comes back only if it looks `honest`, or is still off by its first step. A new offset would be no
    better than the guard's own velocity, and its error would add up for good.
    """
    back = state.out & (state.steady_s >= state.probation_s)
    back &= ~_IS_VELOCITY | honest | state.drag_kept
    back &= ~(_IS_POSITION & state.out[GPS_VELOCITY] & ~back[GPS_VELOCITY])
    back |= state.out & cleared
    out, shifted = state.out & ~back, back & ~_IS_VELOCITY
    x = filtered.x + (shifted[:, None] * (state.error - offsets)).ravel() @ _DIRECTIONS
    # The offset is to be learned from the next readings, and must teach the filter nothing of the truth.
    unknown = shifted * (_UNKNOWN_OFFSET**2 + 10 * ekf.uncertainties(filtered) ** 2)
    P = filtered.P + (_DIRECTIONS.T * jnp.repeat(unknown, 3)) @ _DIRECTIONS
    P += jnp.diag(_POLLUTION**2 * state.just_out.any())

    # If a drag that was taken back no longer fits, it may have eased off unseen, and the GPS have been right since.
    refuted = state.just_out[GPS_VELOCITY] & ~state.drag_kept & (state.probation_s[GPS_VELOCITY] > _PROBATION_S)
    doubts = jnp.stack([state.error[GPS_POSITION] @ READING_STATES[GPS_POSITION], x[states.GPS_DRAG] @ _CARRIED])
    P += (refuted & ~leapt) * doubts.T @ doubts

    def less_gps_offsets(rows: Array) -> Array:
        offset = out[GPS_POSITION] * rows[states.GPS_OFFSET]
        rows = rows.at[states.POSITION].add(-offset).at[states.GPS_OFFSET].add(-offset)
        return rows.at[states.GPS_DRAG].multiply(state.drag_kept | ~state.out[GPS_VELOCITY])

    # The residual of a channel whose states have been moved jumps, though its reading has not.
    moved = (back | state.just_out)[states.CHANNEL_OF_ROW]
    filtered = filtered._replace(
        x=less_gps_offsets(x),
        P=less_gps_offsets(less_gps_offsets(P).T),
        last_innovation=jnp.where(moved, np.nan, filtered.last_innovation),
    )
    kept = {"probation_s": state.probation_s * ~cleared, "error": state.error * ~cleared[:, None]}
    return state._replace(out=out, out_s=state.out_s * out, **kept), filtered
