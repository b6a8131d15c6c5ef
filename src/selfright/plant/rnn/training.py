"""Trains the recurrent twin as published: mean squared error, Adam, at most 100 epochs, early stopping."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax

from selfright.core.compilation import enable_cache
from selfright.core.errors import InputError
from selfright.plant.rnn.network import WINDOW, Network, differences, forecast
from selfright.plant.twin.control_limits import bounds

UNITS_PER_TAG = 10  # 140 for the canal lock's 14 signals
MAX_UNITS = 140
MIN_VALUES = 16  # a tag with fewer is a state, or a constant with noise on its last digit
EPOCHS = 100
PATIENCE = 5  # epochs without a better loss
BATCH = 32
EPOCH_BATCHES = 100  # of a long recording, each epoch draws this many
HELD_OUT = 0.2  # the last part of the rows: it stops the training and sets the limits
ADAM = optax.adam(1e-3)


def _loss(weights: tuple, windows: np.ndarray, targets: np.ndarray) -> jax.Array:
    return jnp.mean((forecast(weights, windows) - targets.swapaxes(0, 1)) ** 2)


@jax.jit
def _epoch(weights: tuple, moments: optax.OptState, windows: np.ndarray, targets: np.ndarray) -> tuple:
    def batch(carried: tuple, data: tuple) -> tuple:
        updates, moments = ADAM.update(jax.grad(_loss)(carried[0], *data), carried[1])
        return (optax.apply_updates(carried[0], updates), moments), None

    return jax.lax.scan(batch, (weights, moments), (windows, targets))[0]


def _initial(random: np.random.Generator, count: int, tags: int, outputs: int) -> tuple:
    """As Keras starts a SimpleRNN: Glorot's uniform weights, and an orthogonal loop."""
    units = min(UNITS_PER_TAG * tags, MAX_UNITS)
    entry = random.uniform(-1, 1, (count, tags, units)) * np.sqrt(6 / (tags + units))
    readout = random.uniform(-1, 1, (count, units, outputs)) * np.sqrt(6 / (units + outputs))
    loop = np.linalg.qr(random.normal(size=(count, units, units)))[0]
    arrays = (entry, loop, np.zeros((count, units)), readout, np.zeros((count, outputs)))
    return tuple(array.astype(np.float32) for array in arrays)


def continuous(values: np.ndarray) -> np.ndarray:
    """Tags that measure something. One that spends most of its time at exactly one value is a command."""
    columns = [column[~np.isnan(column)] for column in values.T]
    measured = []
    for tag, column in enumerate(columns):
        counts = np.unique(column, return_counts=True)[1]
        if len(counts) > MIN_VALUES and counts.max() < len(column) / 2:
            measured.append(tag)
    return np.array(measured or range(len(columns)))


def train(values: np.ndarray, gaps: np.ndarray, false_alarms: float, seed: int, horizons: Sequence[int]) -> Network:
    if not horizons or min(horizons) < 1:
        raise InputError(f"horizons {list(horizons)}: give numbers of rows ahead, each at least 1")
    enable_cache()
    random, ahead, outputs = np.random.default_rng(seed), np.array(horizons), continuous(values)
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    width = np.where(high > low, high - low, 1)
    scaled = ((values - low) / width).astype(np.float32)
    incomplete = np.isnan(scaled).any(axis=1)
    gaps = gaps | incomplete | np.r_[False, incomplete[:-1]]
    breaks, reach = np.cumsum(gaps), WINDOW - 1 + ahead.max()
    starts = np.flatnonzero(breaks[reach:] == breaks[:-reach])
    split = int(len(starts) * (1 - HELD_OUT))
    if split < BATCH + reach:
        raise InputError(f"--method rnn: too few unbroken runs of {reach + 1} complete rows; give a longer recording")

    def examples(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        later = scaled[starts[..., None] + WINDOW - 1 + ahead]
        return scaled[starts[..., None] + np.arange(WINDOW)], later[..., outputs]

    weights = best = _initial(random, len(ahead), len(low), len(outputs))
    moments, losses = ADAM.init(weights), [np.inf]
    windows, targets = examples(random.permutation(starts[split:])[:512])
    while len(losses) <= EPOCHS and len(losses) - np.argmin(losses) <= PATIENCE:
        drawn = random.permutation(starts[:split])[: min(split // BATCH, EPOCH_BATCHES) * BATCH]
        weights, moments = _epoch(weights, moments, *examples(drawn.reshape(-1, BATCH)))
        trained = tuple(map(np.asarray, weights))
        losses.append(float(np.mean((forecast(trained, windows) - targets.swapaxes(0, 1)) ** 2)))
        best = trained if losses[-1] == min(losses) else best
    network = Network(low, width, outputs, ahead, np.zeros(0), *best)
    apart = np.abs(differences(network, scaled[starts[split] :], gaps[starts[split] :]))
    apart = apart[:, ~np.isnan(apart).any(axis=(0, 2))].swapaxes(1, 2)
    # The paper gives no threshold. Each row counts as independent, since its rule looks at each alone.
    chance = false_alarms / (len(ahead) * len(outputs))
    return network._replace(limits=bounds(apart, chance, independent=True)[1] + 1e-6)
