"""Jumps in a sensor's own readings: the evidence against it that passes through no other sensor.

The bank's likelihoods are summed from a filter that all sensors feed, so one sensor's fault can speak against another.
A jump from one reading to the next cannot come that way.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.vehicle.estimation import states
from selfright.vehicle.estimation.fault_modes import WEATHER, column
from selfright.vehicle.estimation.filter_state import Innovation, Navigation
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.estimation.glr_bank import Explanation
from selfright.vehicle.estimation.gyro_jumps import GyroJump
from selfright.vehicle.sampling.sample import (
    ACCEL,
    CHANNELS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    TICK_S,
    Sample,
    by_channel,
)
from selfright.vehicle.twin import Twin

# In each channel's unit; less is no jump.
_LEAST = by_channel(gps_position=1.0, gps_velocity=0.15, gyro=0.07, accel=0.5, compass=0.04, baro=1.5)
_SIGMAS = 3 * np.sqrt(2)  # of one reading: three of the difference between two
_IS_IMU = np.isin(
    np.arange(len(CHANNELS)), (GYRO, ACCEL)
)  # their noise is mostly vibration, which a tick's mean takes out
_FADING_S = 2.0  # a jump makes way for one that is e times smaller after this long
_MIN_SHARE = 0.5  # of a step's size
_BEFORE_S = 3.0  # a hypothesis may have begun this long after the jump, having been restarted
_PLAIN_MPS = 0.7

_FASTEST_UNSEEN_MPS = 5.0  # a faster drag would have been caught, however smoothly it began
_SHORTEST_DRAG_S = 0.4  # a drag that begins between two fixes has moved the position for less long
_RETURN_SIGMAS = 4.5  # a plain step that is taken for a return gets no lever, so noise must very seldom pass
_ALONG = 0.7  # the cosine of the angle between the two jumps
_TIMING_S = 0.02  # how far off the time of a fix may be
_LONGEST_INTERVAL_S = 1.5


class Jumps(NamedTuple):
    fix: Array  # (2, 3): the GPS's last position and velocity
    change: Array  # (channels, 3): each reading's in the last tick, beyond what the vehicle's motion accounts for
    speed_variance: Array  # of that change in the GPS's velocity, on each level axis, lately
    size: Array  # as `change`, of its last jump
    age_s: Array  # (channels,): since that
    since_return_s: Array  # since the GPS last jumped as one does whose drag ends
    return_m: Array  # and how far

    @property
    def speed_leapt_s(self) -> Array:
        """Since the GPS's velocity jumped by more than any error of the IMU's could make it seem to."""
        return jnp.where(jnp.linalg.norm(self.size[GPS_VELOCITY]) > _PLAIN_MPS, self.age_s[GPS_VELOCITY], np.inf)


def start() -> Jumps:
    zeros, never = np.zeros((len(CHANNELS), 3), np.float32), np.full(len(CHANNELS), 1e6, np.float32)
    return Jumps(zeros[:2] + np.nan, zeros, zeros[0, 0], zeros, never, never[0], zeros[0, 0])


def step(
    twin: Twin,
    state: Jumps,
    sample: Sample,
    phase: Phase,
    filtered: Navigation,
    innovation: Innovation,
    gyro_jump: GyroJump,
) -> Jumps:
    fix, interval_s = sample.readings[:2, 0], sample.interval_s[GPS_POSITION, 0]
    gps = fix - state.fix - jnp.stack([jnp.nan_to_num(state.fix[1]), filtered.accelerations[1]]) * interval_s
    # The twin's bias follows the accelerometer within a tick or two, so there the residual itself is the change.
    change = (
        states.to_channels(innovation.change)
        .at[ACCEL]
        .set(innovation.residual[states.MOTION_ROWS][:3] * ~twin.is_rover)
    )
    change = jnp.nan_to_num(change.at[:2].set(gps))
    # A mean over the tick takes two to show a step whole.
    size = change + state.change * (np.arange(len(CHANNELS)) >= GYRO)[:, None]
    gyro_state = gyro_jump.size_radps * (
        gyro_jump.size_radps**2 @ gyro_jump.precision > 3**2
    )  # in a manoeuvre, small ones are the twin's
    size = size.at[GYRO].set(jnp.where(twin.is_rover, size[GYRO], gyro_state))
    least = jnp.maximum(_LEAST, _SIGMAS * twin.noise.white[:, 0] * ~_IS_IMU)
    last = jnp.linalg.norm(state.size, axis=1) * jnp.exp(-state.age_s / _FADING_S)
    new = jnp.linalg.norm(size, axis=1) > jnp.maximum(least, last)

    # When a drag of position and velocity ends, both jump back, along one line.
    place, speed = change[:2, :2]
    place_m, speed_mps = jnp.linalg.norm(change[:2, :2], axis=1)
    min_mps = jnp.maximum(least[GPS_VELOCITY], _RETURN_SIGMAS * jnp.sqrt(state.speed_variance))
    variance = ewma(
        state.speed_variance,
        jnp.minimum(jnp.mean(gps[1, :2] ** 2), min_mps**2),
        jnp.minimum(interval_s / _FADING_S, 1),
    )
    by_timing_m = _TIMING_S * jnp.linalg.norm(state.fix[1, :2])
    returned = (
        (interval_s < _LONGEST_INTERVAL_S)
        & (speed_mps > min_mps)
        & (speed_mps < _FASTEST_UNSEEN_MPS)
        & (place_m > _SIGMAS * twin.noise.white[GPS_POSITION, 0] + by_timing_m)
        & (place @ speed > _ALONG * place_m * speed_mps)
        & (place_m > _SHORTEST_DRAG_S * speed_mps)
        & (place_m < phase.elapsed * TICK_S * speed_mps)
    )
    since_s, return_m = (
        jnp.where(returned, 0, state.since_return_s + TICK_S),
        jnp.where(returned, place_m, state.return_m),
    )
    size, age_s = jnp.where(new[:, None], size, state.size), jnp.where(new, 0, state.age_s + TICK_S)
    return Jumps(ewma(state.fix, fix, 1), change, variance, size, age_s, since_s, return_m)


def abrupt(state: Jumps, found: Explanation) -> Array:
    """For each kind, whether its best hypothesis sees a step that the sensor's own reading took."""
    channel = column("channel")
    along = jnp.sum(state.size[channel] * found.size, axis=1) > _MIN_SHARE * jnp.sum(found.size**2, axis=1)
    return along & (state.age_s[channel] < found.age_s + _BEFORE_S) & ~column("grows") & (channel != WEATHER)
