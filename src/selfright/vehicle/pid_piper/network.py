"""The network of section IV: a sigmoid gate on each input, two stacked LSTMs and two PReLU layers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.rotation import Array
from selfright.vehicle.pid_piper.features import NAMES, TARGET
from selfright.vehicle.twin import lag_gain

HIDDEN = 24
OUTPUTS = 6  # the feed-forward design uses three, the feedback design all
PAST_S = 1.0
_INPUTS = len(NAMES)
_MOST_SIGMAS = 10.0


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
        gate=np.repeat(np.array([[5], [0]], np.float32), _INPUTS, axis=1),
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
    past: Array  # the paper's X(k): the inputs of about the last second
    lstms: Array  # the hidden state and the cell of each
    filled: Array


def blank_cells(*batch: int) -> Cells:
    return Cells(np.zeros((*batch, _INPUTS), np.float32), np.zeros((2, 2, *batch, HIDDEN), np.float32), np.False_)


def remember(network: Network, cells: Cells, present: Array) -> tuple[Cells, Array]:
    """The gate and the LSTMs. An input far from its past is replaced by that past; only the target may jump."""
    past = jnp.where(cells.filled, cells.past, present)
    opening, shutting = network.weights.gate
    surprise = jnp.abs(present - past) / network.usual_change
    passed = jnp.where(TARGET, 1, jax.nn.sigmoid(opening - jnp.exp(shutting) * surprise))
    x = (past + passed * (present - past) - network.centre) / network.scale
    x = jnp.clip(x, -_MOST_SIGMAS, _MOST_SIGMAS) * network.used
    past += lag_gain(PAST_S) * (present - past)
    lstms = []
    for layer, (h, c) in zip(network.weights.lstms, cells.lstms, strict=True):
        i, f, g, o = jnp.split(layer(jnp.concatenate([x, h], axis=-1)), 4, axis=-1)
        c = jax.nn.sigmoid(f + 1) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        x = jax.nn.sigmoid(o) * jnp.tanh(c)
        lstms.append(jnp.stack([x, c]))
    return Cells(past, jnp.stack(lstms), jnp.ones((), bool)), x


def answer(network: Network, x: Array) -> Array:
    for layer, slope in zip(network.weights.dense, network.weights.slopes, strict=True):
        x = layer(x)
        x = jnp.where(x > 0, x, slope * x)
    return network.weights.out(x) * network.output_scale + network.output_centre


def predict(network: Network, cells: Cells, present: Array) -> tuple[Cells, Array]:
    cells, x = remember(network, cells, present)
    return cells, answer(network, x)
