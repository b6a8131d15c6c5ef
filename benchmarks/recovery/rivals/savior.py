"""SAVIOR (Quinonez et al., USENIX Security 2020): an extended Kalman filter on the physics, and a CUSUM a channel.

As in PID-Piper's comparison, the autopilot flies on the model's state after an alarm.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.recovery.rivals.common import MARGIN, end_to_end, held, least_squares, under_way
from selfright.core.arrays import Array
from selfright.core.chunks import replay
from selfright.core.inputs.recording import Recording
from selfright.core.rotation import GRAVITY_MPS2, from_euler, wrap
from selfright.vehicle.action import Action
from selfright.vehicle.pid_piper.thresholds import cusum
from selfright.vehicle.sampling.sample import CHANNELS, GPS_POSITION, GYRO, TICK_S, Sample, ticks

_STATES, _MEASURED = 12, 9  # Euler angles, body rates and position; then velocity
_Q, _P0 = 10.0, 1e-4  # the PX4 module's, with R the identity
_SUBSTEPS = 5  # Euler steps of a whole tick would be unstable
_DOWN = np.array([0, 0, 1], np.float32)
_IS_ANGLE = np.arange(_MEASURED) < 3
_IS_PLACE = np.arange(_MEASURED) >= 6
_JUMP_M = 10.0  # half the least of the paper's GPS attacks
_SETTLED = ticks(1)


class Savior(NamedTuple):
    is_rover: Array
    turning: Array  # from `_causes` to the angular acceleration: the motors' gains over the inertia
    pushing: Array  # from `_causes` to the thrust over the mass
    drag_ps: Array
    bias: Array
    threshold: Array


class State(NamedTuple):
    x: Array
    P: Array
    z: Array
    outputs: Array
    total: Array
    quiet: Array  # (2,): ticks since the attitude's last alarm, and the position's


def start() -> State:
    x, z = np.zeros(_STATES, np.float32), np.zeros(_MEASURED, np.float32)
    return State(x, _P0 * np.eye(_STATES, dtype=np.float32), z, x, z, np.full(2, np.inf, np.float32))


def _causes(is_rover: Array, x: Array, outputs: Array) -> Array:
    """The terms of the physics that are fitted: a copter's motors and gyroscopic torque, or a bicycle's."""
    p, q, r = x[3:6]
    speed = x[9] * jnp.cos(x[2]) + x[10] * jnp.sin(x[2])
    own = jnp.where(is_rover, jnp.stack([outputs[0] * speed, speed, r]), jnp.stack([q * r, p * r, p * q]))
    return jnp.concatenate([outputs, own, jnp.ones(1)])


def _axis(is_rover: Array, angles: Array) -> Array:
    """Along which the vehicle pushes."""
    R = from_euler(angles)
    return jnp.where(is_rover, R[..., 0], -R[..., 2])


def _f(model: Savior, outputs: Array, x: Array) -> Array:
    (roll, pitch, _), (p, q, r), v = x[:3], x[3:6], x[9:]
    pitch = jnp.clip(pitch, -1.4, 1.4)
    turn = q * jnp.sin(roll) + r * jnp.cos(roll)
    angles = jnp.stack([p + turn * jnp.tan(pitch), q * jnp.cos(roll) - r * jnp.sin(roll), turn / jnp.cos(pitch)])
    causes = _causes(model.is_rover, x, outputs)
    other = jnp.where(model.is_rover, r * jnp.cross(_DOWN, v), GRAVITY_MPS2 * _DOWN)
    acceleration = causes @ model.pushing * _axis(model.is_rover, x[:3]) + other - model.drag_ps * v
    return jnp.concatenate([angles, causes @ model.turning, v, acceleration])


def _measured(sample: Sample) -> Array:
    readings = sample.readings[..., 0, :]
    return jnp.concatenate([sample.attitude, readings[..., GYRO, :], readings[..., GPS_POSITION, :]], axis=-1)


def _residual(z: Array, x: Array) -> Array:
    return jnp.where(_IS_ANGLE, wrap(z - x[:_MEASURED]), z - x[:_MEASURED])


def watch(model: Savior, state: State, sample: Sample) -> tuple[State, Array]:
    """Gives the residuals after the update."""
    z, outputs = held(_measured(sample), state.z), held(sample.outputs, state.outputs)
    # The module has no recovery. Its state is of no use to fly on once it has followed a jump, so it ignores one.
    jumped = _IS_PLACE & jnp.any(_IS_PLACE & (jnp.abs(_residual(z, state.x)) > jnp.maximum(model.threshold, _JUMP_M)))

    def advance(_: int, filtered: tuple[Array, Array]) -> tuple[Array, Array]:
        x, P = filtered
        F, K = jax.jacfwd(_f, 2)(model, outputs, x), P[:, :_MEASURED]  # K = P H' R^-1
        x_rate = _f(model, outputs, x) + K @ (_residual(z, x) * ~jumped)
        P_rate = F @ P + P @ F.T - K @ K.T + _Q * jnp.eye(_STATES)
        return x + TICK_S / _SUBSTEPS * x_rate, P + TICK_S / _SUBSTEPS * (P_rate + P_rate.T) / 2

    x, P = jax.lax.fori_loop(0, _SUBSTEPS, advance, (state.x, state.P))
    active = under_way(sample, model.is_rover) & jnp.all(jnp.abs(x) < 1e6) & jnp.all(jnp.abs(P) < 1e6)
    x, P = jnp.where(active, x, jnp.append(z, held(sample.velocity, 0))), jnp.where(active, P, start().P)
    residual = _residual(z, x)
    S = jnp.maximum(state.total + jnp.abs(residual) - model.bias, 0) * active
    over, unsettled = model.threshold < S, jnp.abs(residual) > model.bias
    alarm = jnp.stack([over[:6].any(), over[6:].any()])
    lasting = jnp.stack([unsettled[:6].any(), unsettled[6:].any()]) & (state.quiet < _SETTLED)
    quiet = jnp.where(alarm | lasting, 0, state.quiet + 1)
    return State(x, P, z, outputs, jnp.where(over, 0, S), quiet), residual


def step(model: Savior, state: State, sample: Sample) -> tuple[State, Action]:
    state, residual = watch(model, state, sample)
    turning, moving = state.quiet < _SETTLED
    offsets = jnp.zeros((len(CHANNELS), 3)).at[GYRO].set(residual[3:6] * turning)
    return state, Action(turning | moving, moving, state.x[6:9], state.x[9:], offsets)


def calibrate(recordings: Sequence[Recording]) -> Savior:
    samples, is_rover = end_to_end(recordings)
    active = under_way(samples, is_rover)
    x = np.concatenate([_measured(samples), samples.velocity], axis=1)
    causes = np.asarray(jax.vmap(_causes, (None, 0, 0))(is_rover, x, np.nan_to_num(samples.outputs)))[active]
    rates = np.gradient(x, TICK_S, axis=0)[active]
    x, velocity = x[active], x[active, 9:]
    axis = np.asarray(_axis(is_rover, x[:, :3]))
    other = x[:, 5:6] * np.cross(_DOWN, velocity) if is_rover else GRAVITY_MPS2 * _DOWN
    X = np.concatenate([axis[..., None] * causes[:, None], -velocity[..., None]], axis=2)
    force = least_squares(X.reshape(-1, X.shape[2]), (rates[:, 9:] - other).ravel())
    unset = np.full(_MEASURED, np.inf, np.float32)
    model = Savior(is_rover, least_squares(causes, rates[:, 3:6]), force[:-1], force[-1], unset, unset)

    residuals = np.abs(replay(watch, model, start(), samples))
    bias = residuals[active].mean(axis=0) + 2 * residuals[active].std(axis=0)
    threshold = MARGIN * np.maximum(cusum(residuals - bias).max(axis=0), bias)
    return model._replace(bias=bias, threshold=threshold)
