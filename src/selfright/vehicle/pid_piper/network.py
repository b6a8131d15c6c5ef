"""The network of section IV: a sigmoid gate on each input, two stacked LSTMs and two PReLU layers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.pid_piper.features import NAMES, TARGET
from selfright.vehicle.sampling.sample import TICK_S
from selfright.vehicle.twin import lag_gain

HIDDEN = 24
OUTPUTS = 6  # the controller's three and the three to fly; or the feedback design's state
PAST_S = 1.0
_PATIENCE_S = 10.0  # a gate that has been shut this long lets through twice the change
_OPENING = 5  # a gate is half shut at this many times the usual change
_INPUTS = len(NAMES)
_MAX_SIGMAS = 10.0


class Layer(NamedTuple):
    weights: Array
    bias: Array

    def __call__(self, x: Array) -> Array:
        return x @ self.weights + self.bias


class Weights(NamedTuple):
    gate: Array  # (2, inputs): how open it stands, and the logarithm of how fast it shuts
    lstms: tuple[Layer, ...]
    dense: tuple[Layer, ...]
    slopes: Array  # (2, HIDDEN): of the PReLUs, below zero
    out: Layer


def new_weights(random: np.random.Generator | None = None) -> Weights:
    """Zeros, or a start for training."""

    def layer(inputs: int, outputs: int) -> Layer:
        weights = random.normal(0, inputs**-0.5, (inputs, outputs)) if random else np.zeros((inputs, outputs))
        return Layer(weights.astype(np.float32), np.zeros(outputs, np.float32))

    return Weights(
        gate=np.repeat(np.array([[_OPENING], [0]], np.float32), _INPUTS, axis=1),
        lstms=(layer(_INPUTS + HIDDEN, 4 * HIDDEN), layer(2 * HIDDEN, 4 * HIDDEN)),
        dense=(layer(HIDDEN, HIDDEN), layer(HIDDEN, HIDDEN)),
        slopes=np.full((2, HIDDEN), 0.25, np.float32),
        out=layer(HIDDEN, OUTPUTS),
    )


class Network(NamedTuple):
    weights: Weights = new_weights()
    used: Array = np.zeros(_INPUTS, bool)
    centre: Array = np.zeros(_INPUTS, np.float32)
    scale: Array = np.ones(_INPUTS, np.float32)
    usual_change: Array = np.ones(_INPUTS, np.float32)  # from the past to the present
    output_centre: Array = np.zeros(OUTPUTS, np.float32)
    output_scale: Array = np.ones(OUTPUTS, np.float32)


class Cells(NamedTuple):
    past: Array  # the paper's X(k): what passed the gate in about the last second
    stale_s: Array  # how long each input has been held back
    lstms: Array  # the hidden state and the cell of each
    filled: Array


def blank_cells(*batch: int) -> Cells:
    row = np.zeros((*batch, _INPUTS), np.float32)
    return Cells(row, row, np.zeros((2, 2, *batch, HIDDEN), np.float32), np.False_)


def gate(network: Network, cells: Cells, present: Array) -> tuple[Cells, Array]:
    """An input far from its past gets no weight, and is not remembered; only the target may jump.

    The older the past, the further the input may be from it, so that no gate stays shut for good.
    """
    past, stale_s = jnp.where(cells.filled, cells.past, present), cells.stale_s * cells.filled
    # Training may only tighten it: nothing in clean flights rewards a shut gate.
    opening, shutting = jnp.minimum(network.weights.gate[0], _OPENING), jnp.maximum(network.weights.gate[1], 0)
    surprise = jnp.abs(present - past) / (network.usual_change * (1 + stale_s / _PATIENCE_S))
    passed = jnp.where(TARGET, 1, jax.nn.sigmoid(opening - jnp.exp(shutting) * surprise))
    x = jnp.clip(passed * (present - network.centre) / network.scale, -_MAX_SIGMAS, _MAX_SIGMAS)
    past, stale_s = past + lag_gain(PAST_S) * passed * (present - past), (1 - passed) * (stale_s + TICK_S)
    return Cells(past, stale_s, cells.lstms, jnp.ones((), bool)), x


def remember(network: Network, cells: Cells, x: Array) -> tuple[Cells, Array]:
    """The LSTMs, on what the gate gives."""
    x = x * network.used
    lstms = []
    for layer, (h, c) in zip(network.weights.lstms, cells.lstms, strict=True):
        i, f, g, o = jnp.split(layer(jnp.concatenate([x, h], axis=-1)), 4, axis=-1)
        c = jax.nn.sigmoid(f + 1) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        x = jax.nn.sigmoid(o) * jnp.tanh(c)
        lstms.append(jnp.stack([x, c]))
    return cells._replace(lstms=jnp.stack(lstms)), x


def answer(network: Network, x: Array) -> Array:
    for layer, slope in zip(network.weights.dense, network.weights.slopes, strict=True):
        x = layer(x)
        x = jnp.where(x > 0, x, slope * x)
    return network.weights.out(x) * network.output_scale + network.output_centre


def predict(network: Network, cells: Cells, present: Array) -> tuple[Cells, Array]:
    cells, x = remember(network, *gate(network, cells, present))
    return cells, answer(network, x)
