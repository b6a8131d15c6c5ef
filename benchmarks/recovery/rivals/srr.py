"""SRR (Choi et al., RAID 2020): a linear model from the targets to the state gives software sensors.

A sensor that leaves its software twin is replaced by it. The state is kept as its distance from the targets, which is
the same linear model and holds anywhere on the map.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from benchmarks.recovery.rivals.common import (
    MARGIN,
    end_to_end,
    held,
    least_squares,
    stretches,
    under_way,
    wanted_angles,
)
from selfright.core.arrays import Array
from selfright.core.chunks import replay
from selfright.core.inputs.recording import Recording
from selfright.core.rotation import GRAVITY_MPS2, from_euler, wrap
from selfright.vehicle.action import Action
from selfright.vehicle.pid_piper.thresholds import warping_shift
from selfright.vehicle.sampling.sample import CHANNELS, COMPASS, GPS_POSITION, GPS_VELOCITY, GYRO, TICK_S, Sample

_STATES = 12  # and as many inputs: the targets' rates on this tick and the last
_LOW_PASS = 0.3
_MAX_POLE = 0.99  # an identified model that is less stable is damped to this
_OFF_SHARE = 0.8  # T_off over T_on
_GRAVITY = np.array([0, 0, GRAVITY_MPS2], np.float32)
_IS_GPS = np.isin(np.arange(len(CHANNELS)), (GPS_POSITION, GPS_VELOCITY))


class Srr(NamedTuple):
    is_rover: Array
    A: Array
    B: Array
    field_gauss: Array  # north, east and down
    window: Array  # ticks
    threshold: Array  # (channels,): T_on


class State(NamedTuple):
    targets: Array  # position and angles
    target_rates: Array
    x: Array  # position and angles less their targets, velocity, and body rates
    gap: Array  # (channels, 3): m - m_s, low-passed
    gap_sum: Array  # over this window
    e: Array
    r: Array
    count: Array
    calm: Array  # ticks with r under T_off
    recovering: Array  # (channels,)


class Seen(NamedTuple):
    u: Array
    measured: Array  # the state, as the autopilot has it
    predicted: Array
    r: Array
    software: Array  # (channels, 3): m_s - e


def start() -> State:
    six, table, row = (
        np.zeros(6, np.float32),
        np.zeros((len(CHANNELS), 3), np.float32),
        np.zeros(len(CHANNELS), np.float32),
    )
    return State(six, six, np.zeros(_STATES, np.float32), table, table, table, row, np.float32(0), row, row > 0)


def _apart(a: Array, b: Array) -> Array:
    return jnp.append(a[:3] - b[:3], wrap(a[3:] - b[3:]))


def watch(model: Srr, state: State, sample: Sample) -> tuple[State, Seen]:
    active = under_way(sample, model.is_rover)
    pose = jnp.append(sample.position, sample.attitude)
    targets = jnp.append(sample.position_target, wanted_angles(sample, model.is_rover))
    targets = held(targets, jnp.where(active, state.targets, held(pose, 0)))
    rates = jnp.clip(_apart(targets, state.targets) / TICK_S, -20, 20) * active
    u = jnp.append(rates, state.target_rates)
    m = sample.readings[:, 0]
    measured = held(jnp.concatenate([_apart(pose, targets), sample.velocity, m[GYRO]]), 0)
    x = jnp.where(active, state.x @ model.A + u @ model.B, measured)

    position, R = targets[:3] + x[:3], from_euler(targets[3:] + x[3:6])
    force = (x[6:9] - state.x[6:9]) / TICK_S * active - _GRAVITY
    m_s = jnp.stack([position, x[6:9], x[9:], force @ R, model.field_gauss @ R, jnp.array([-1, 0, 0]) * position[2]])
    gap = held(state.gap + jnp.where(active, _LOW_PASS, 1) * (m - m_s - state.gap), state.gap)
    e = jnp.where(active, state.e, -gap)
    r = (state.r + jnp.linalg.norm(gap + e, axis=1)) * active
    calm = jnp.where(r < _OFF_SHARE * model.threshold, state.calm + 1, 0)
    recovering = (r > model.threshold) | (state.recovering & (calm <= model.window) & active)
    seen = Seen(u, measured, x, r, m_s - e)

    count, gap_sum = (state.count + 1) * active, (state.gap_sum + gap) * active
    boundary = count >= model.window
    renew = boundary & ~recovering.any()
    e = jnp.where(renew, -gap_sum / model.window, e)
    x = jnp.where(renew, measured, x)
    return State(
        targets, rates, x, gap, gap_sum * ~boundary, e, r * ~boundary, count * ~boundary, calm, recovering
    ), seen


def step(model: Srr, state: State, sample: Sample) -> tuple[State, Action]:
    state, seen = watch(model, state, sample)
    offsets = (state.gap + state.e) * (state.recovering & ~_IS_GPS)[:, None]
    gps = jnp.any(state.recovering & _IS_GPS)
    return state, Action(state.recovering.any(), gps, seen.software[GPS_POSITION], seen.software[GPS_VELOCITY], offsets)


def calibrate(recordings: Sequence[Recording]) -> Srr:
    samples, is_rover = end_to_end(recordings)
    active = under_way(samples, is_rover)
    field = np.nanmedian(np.einsum("tij,tj->ti", from_euler(samples.attitude), samples.readings[:, COMPASS, 0]), axis=0)
    blank, unset = np.zeros((_STATES, _STATES), np.float32), np.full(len(CHANNELS), np.inf, np.float32)
    model = Srr(is_rover, blank, blank, np.nan_to_num(field), np.float32(np.inf), unset)
    seen, rows = replay(watch, model, start(), samples), np.flatnonzero(active)
    before, now = seen.measured[rows - 1], seen.measured[rows]
    A = least_squares(np.hstack([before, seen.u[rows]]), now)[:_STATES]
    A *= min(1, _MAX_POLE / np.abs(np.linalg.eigvals(A)).max())
    model = model._replace(A=A, B=least_squares(seen.u[rows], now - before @ A))

    seen = replay(watch, model, start(), samples)
    shifts = [
        warping_shift(seen.measured[rows, i], seen.predicted[rows, i]) for rows in stretches(active) for i in (6, 11)
    ]
    model = model._replace(window=np.float32(max(*shifts, 2)))
    return model._replace(threshold=MARGIN * replay(watch, model, start(), samples).r.max(axis=0))
