"""Control Invariants (Choi et al., CCS 2018): the attitude must follow its target as a third-order system does.

As in PID-Piper's comparison, the model's output is flown after an alarm.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

from benchmarks.recovery.rivals.common import end_to_end, held, stretches, under_way, wanted_angles
from selfright.core.arrays import Array
from selfright.core.chunks import replay
from selfright.core.inputs.recording import Floats, Recording
from selfright.core.rotation import wrap
from selfright.vehicle.action import Action
from selfright.vehicle.pid_piper.thresholds import warping_shift
from selfright.vehicle.sampling.sample import Sample

_MARGIN = 1.1  # the authors', on the window and on the threshold


class Invariants(NamedTuple):
    is_rover: Array
    # (3, axes): y^ - u answers the change of u, which gives unit gain at rest and lets the yaw wrap.
    numerator: Array
    denominator: Array  # without its leading 1
    window: Array  # ticks
    threshold_rad2: Array
    closing_ps: Array  # a rover's speed for each metre to its target
    cruise_mps: Array


class State(NamedTuple):
    target_rad: Array
    changes: Array  # (3, axes), newest first
    lags: Array
    count: Array  # in this window
    total_rad2: Array
    quiet: Array  # ticks since the last alarm


def start() -> State:
    three, nine = np.zeros(3, np.float32), np.zeros((3, 3), np.float32)
    return State(three, nine, nine, three, three, np.float32(np.inf))


def watch(model: Invariants, state: State, sample: Sample) -> tuple[State, tuple[Array, Array, Array]]:
    """Gives y^, each axis's mean squared error in its window so far, and whether to recover."""
    u = held(wanted_angles(sample, model.is_rover), state.target_rad)
    active = under_way(sample, model.is_rover)
    state = jax.tree.map(lambda old, new: jnp.where(active, old, new), state, start()._replace(target_rad=u))
    changes = jnp.concatenate([wrap(u - state.target_rad)[None], state.changes[:2]])
    lag = jnp.sum(model.numerator * changes - model.denominator * state.lags, axis=0)
    fresh = state.count >= model.window
    count = jnp.where(fresh, 1, state.count + 1)
    total = jnp.where(fresh, 0, state.total_rad2) + held(wrap(sample.attitude - u - lag) ** 2, 0)
    e = total / count * (count >= 2) * active
    quiet = jnp.where(jnp.any(e > model.threshold_rad2), 0, state.quiet + 1)
    state = State(u, changes, jnp.concatenate([lag[None], state.lags[:2]]), count, total, quiet)
    return state, (wrap(u + lag), e, quiet < model.window.max())


def step(model: Invariants, state: State, sample: Sample) -> tuple[State, Action]:
    state, (predicted, _, recovering) = watch(model, state, sample)
    left_m = held(jnp.linalg.norm((sample.position_target - sample.position)[:2]), 0)
    driven = jnp.stack([jnp.minimum(model.closing_ps * left_m, model.cruise_mps), 0, predicted[2]])
    return state, Action(alarm=recovering, take_over=recovering, targets=jnp.where(model.is_rover, driven, predicted))


def _denominator(reflections: Floats) -> Floats:
    """Levinson's recursion: any three numbers give a stable filter."""
    a = np.ones(1)
    for k in 0.99 * np.tanh(reflections):
        a = np.append(a, 0) + k * np.append(a, 0)[::-1]
    return a


def identify(changes: Floats, lags: Floats) -> tuple[Floats, Floats]:
    """Three poles and two zeros, with the least error when run open loop."""
    fit = least_squares(lambda p: lfilter(p[:3], _denominator(p[3:]), changes) - lags, np.full(6, -0.1), max_nfev=40).x
    return fit[:3], _denominator(fit[3:])[1:]


def calibrate(recordings: Sequence[Recording]) -> Invariants:
    samples, is_rover = end_to_end(recordings)
    u = np.asarray(jax.vmap(wanted_angles, (0, None))(samples, is_rover))
    active = under_way(samples, is_rover) & np.isfinite(u).all(axis=1)
    changes, lags = (np.nan_to_num(wrap(x)[active]) for x in (np.diff(u, axis=0, prepend=u[:1]), samples.attitude - u))
    filters = np.array([identify(*pair) for pair in zip(changes.T, lags.T, strict=True)], np.float32).transpose(1, 2, 0)
    speed = np.hypot(*samples.velocity[active, :2].T)
    left_m = np.hypot(*(samples.position_target - samples.position)[active, :2].T)
    driving = np.float32(np.nanmedian(speed / np.maximum(left_m, 0.1))), np.float32(np.percentile(speed, 95))
    model = Invariants(is_rover, *filters, np.ones(3, np.float32), np.full(3, np.inf, np.float32), *driving)

    predicted = replay(watch, model, start(), samples)[0]
    shifts = []
    for rows in stretches(active):
        y = np.unwrap(samples.attitude[rows], axis=0)
        shifts.append([warping_shift(*pair) for pair in zip(y.T, (y + wrap(predicted[rows] - y)).T, strict=True)])
    model = model._replace(window=np.maximum(np.ceil(_MARGIN * np.max(shifts, axis=0)), 2).astype(np.float32))
    threshold = _MARGIN * replay(watch, model, start(), samples)[1].max(axis=0)
    return model._replace(threshold_rad2=np.where(is_rover & (np.arange(3) < 2), np.float32(np.inf), threshold))
