"""Algorithm 1: a CUSUM on the gap between the controller and its copy, and the switch to the copy and back."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import wrap
from selfright.vehicle.action import Action
from selfright.vehicle.pid_piper import features
from selfright.vehicle.pid_piper.network import Cells, Network, blank_cells, predict
from selfright.vehicle.sampling.sample import Sample, ticks

AXES = ("roll", "pitch", "yaw")
SETTLED_TICKS = ticks(1)  # the paper's "error -> 0": within the bias on every axis for this long
_MAX_LEAN_RAD = np.radians(30)  # the default of ANGLE_MAX
_MAX_SPEED_MPS = 30.0
_LEAN = np.array([[name == f"attitude: {axis}" for axis in AXES] for name in features.NAMES], np.float32)


class PidPiper(NamedTuple):
    known: Array = np.False_
    is_rover: Array = np.False_
    network: Network = Network()
    bias_rad: Array = np.ones(3, np.float32)  # b, for roll, pitch and yaw
    threshold_rad: Array = np.ones(3, np.float32)  # tau


class Switch(NamedTuple):
    total_rad: Array  # S
    recovering: Array
    settled: Array  # ticks


class State(NamedTuple):
    memory: features.Memory
    cells: Cells
    switch: Switch


class Seen(NamedTuple):
    """One tick of the monitor. The angles are roll, pitch and yaw, and NaN where they are not watched."""

    controller_rad: Array
    copy_rad: Array
    total_rad: Array
    action: Action


def start() -> State:
    return State(features.start(), blank_cells(), Switch(np.zeros(3, np.float32), np.False_, np.float32(0)))


def training_target(piper: PidPiper, sample: Sample) -> Array:
    """What the network is to answer. A rover logs no targets: its speed and the bearing of its goal stand for them."""
    driven = jnp.stack([jnp.hypot(*sample.velocity[:2]), 0, features.bearing(sample)])
    return jnp.where(piper.is_rover, driven, features.controller_output(sample))


def lean_of(piper: PidPiper, present: Array) -> Array:
    """The network answers from the present roll and pitch, as it does from the present heading."""
    return present @ _LEAN * ~piper.is_rover


def switch(last: Switch, error_rad: Array, bias_rad: Array, threshold_rad: Array) -> tuple[Switch, Array]:
    """Lines 12 to 25, with S kept from falling below zero and the flag kept until the error has settled.

    Also gives S before any reset.
    """
    S = jnp.maximum(last.total_rad + error_rad - bias_rad, 0)
    alarm = jnp.any(threshold_rad < S)
    settled = jnp.where(jnp.all(error_rad <= bias_rad), last.settled + 1, 0)
    return Switch(jnp.where(alarm, 0, S), alarm | (last.recovering & (settled < SETTLED_TICKS)), settled), S


def watch(piper: PidPiper, state: State, sample: Sample) -> tuple[State, Seen]:
    state = jax.tree.map(lambda new, old: jnp.where(sample.restart, new, old), start(), state)
    memory = features.step(state.memory, sample)
    cells, outputs = predict(piper.network, state.cells, memory.present)
    lean = lean_of(piper, memory.present)
    y_ml, flown, y_pid = outputs[:3] + lean, outputs[3:] + lean, training_target(piper, sample)
    active = piper.known & sample.armed & (piper.is_rover | ~sample.landed) & jnp.isfinite(sample.attitude[2])
    active &= jnp.isfinite(sample.position[0]) & (jnp.isfinite(sample.position_target[0]) | ~piper.is_rover)
    cells = cells._replace(filled=active)  # the gate starts afresh with each flight
    watched = active & jnp.isfinite(y_pid) & (np.array([False, False, True]) | ~piper.is_rover)
    error = jnp.where(watched, jnp.abs(wrap(y_ml - y_pid)), 0)
    switched, total = switch(state.switch, error, piper.bias_rad, piper.threshold_rad)
    switched = switched._replace(recovering=switched.recovering & active)

    ahead = jnp.array([0, 0, 1]) * jnp.where(active, sample.attitude[2], 0)
    roll, pitch = _lean(features.turned(flown, flown[2]))  # from the heading that it asks for
    first = jnp.where(piper.is_rover, jnp.clip(flown[0], 0, _MAX_SPEED_MPS), roll)
    targets = jnp.stack([first, pitch * ~piper.is_rover, wrap(flown[2] + ahead[2])])
    action = Action(alarm=switched.recovering, take_over=switched.recovering, targets=jnp.nan_to_num(targets))
    controller, copy = (jnp.where(watched, y + ahead, jnp.nan) for y in (y_pid, y_ml))
    return State(memory, cells, switched), Seen(controller, copy, total, action)


def _lean(angle_rad: Array) -> Array:
    return jnp.clip(angle_rad, -_MAX_LEAN_RAD, _MAX_LEAN_RAD)


def step(piper: PidPiper, state: State, sample: Sample) -> tuple[State, Action]:
    state, seen = watch(piper, state, sample)
    return state, seen.action
