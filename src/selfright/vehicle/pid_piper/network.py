"""The network of section IV: a sigmoid gate on each input, two stacked LSTMs and two PReLU layers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.rotation import Array
from selfright.vehicle.pid_piper.features import NAMES, TARGET

HIDDEN = 24
OUTPUTS = 6  # the feed-forward design uses three, the feedback design all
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


def blank_cells(*batch: int) -> Array:
    """The hidden state and the cell of each LSTM."""
    return np.zeros((2, 2, *batch, HIDDEN), np.float32)


def gated(network: Network, present: Array, past: Array) -> Array:
    """An input that has left its past by far more than is usual is replaced by that past. The target may jump."""
    opening, shutting = network.weights.gate
    surprise = jnp.abs(present - past) / network.usual_change
    f = jnp.where(TARGET, 1, jax.nn.sigmoid(opening - jnp.exp(shutting) * surprise))
    x = (f * present + (1 - f) * past - network.centre) / network.scale
    return jnp.clip(x, -_MOST_SIGMAS, _MOST_SIGMAS) * network.used


def remember(network: Network, cells: Array, x: Array) -> tuple[Array, Array]:
    new = []
    for layer, (h, c) in zip(network.weights.lstms, cells, strict=True):
        i, f, g, o = jnp.split(layer(jnp.concatenate([x, h], axis=-1)), 4, axis=-1)
        c = jax.nn.sigmoid(f + 1) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        x = jax.nn.sigmoid(o) * jnp.tanh(c)
        new.append(jnp.stack([x, c]))
    return jnp.stack(new), x


def answer(network: Network, x: Array) -> Array:
    for layer, slope in zip(network.weights.dense, network.weights.slopes, strict=True):
        x = layer(x)
        x = jnp.where(x > 0, x, slope * x)
    return network.weights.out(x) * network.output_scale + network.output_centre


def predict(network: Network, cells: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
    """One tick, from the present inputs and the past ones."""
    cells, x = remember(network, cells, gated(network, *inputs))
    return cells, answer(network, x)
