"""The recurrent twin as published: one layer of tanh units forecasts each continuous tag some polls ahead."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from selfright.plant import twin as tw
from selfright.plant.detection.interface import RowScores

WINDOW = 10  # rows that one forecast looks back on
ROWS_AT_ONCE = 2048


class Network(NamedTuple):
    """One network for each horizon, stacked along the first axis."""

    low: np.ndarray
    width: np.ndarray
    outputs: np.ndarray  # the tags that are forecast
    horizons: np.ndarray
    limits: np.ndarray  # (horizons, outputs): the largest normal difference
    entry: np.ndarray  # (horizons, tags, units)
    loop: np.ndarray  # (horizons, units, units)
    bias: np.ndarray
    readout: np.ndarray  # (horizons, units, outputs)
    offset: np.ndarray

    @property
    def parameters(self) -> int:
        """Of one horizon's network."""
        return sum(array[0].size for array in self[5:])

    def is_sound(self) -> bool:
        """Whether all shapes agree, and the outputs are tags."""
        (count, tags, units), outputs = self.entry.shape, len(self.outputs)
        shapes = [(tags,), (tags,), (outputs,), (count,), (count, outputs), (count, tags, units), (count, units, units)]
        shapes += [(count, units), (count, units, outputs), (count, outputs)]
        whole = self.outputs.dtype.kind == self.horizons.dtype.kind == "i" and self.horizons.min() >= 1
        return [array.shape for array in self] == shapes and whole and set(self.outputs) <= set(range(tags))

    def detector(self) -> "DifferenceRule":
        return DifferenceRule(self)


def forecast(weights: tuple, windows: np.ndarray) -> np.ndarray:
    """(horizons, rows, outputs) from (rows, WINDOW, tags), for NumPy's and JAX's arrays alike."""
    entry, loop, bias, readout, offset = weights
    xp = entry.__array_namespace__()
    state = xp.tanh(windows[:, 0] @ entry + bias[:, None])
    for row in range(1, WINDOW):
        state = xp.tanh(windows[:, row] @ entry + state @ loop + bias[:, None])
    return state @ readout + offset[:, None]


def differences(network: Network, scaled: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """(horizons, rows, outputs): each reading less what was forecast for it; NaN if a gap lies in between."""
    found = np.full((len(network.horizons), len(scaled), len(network.outputs)), np.nan)
    if len(scaled) < WINDOW:
        return found
    windows = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(scaled, nan=0.5), WINDOW, axis=0).swapaxes(1, 2)
    parts = [windows[start : start + ROWS_AT_ONCE] for start in range(0, len(windows), ROWS_AT_ONCE)]
    ahead = np.concatenate([forecast(network[5:], part) for part in parts], axis=1)
    rows = np.arange(len(scaled))
    unbroken = rows - np.maximum.accumulate(np.where(gaps, rows, 0))
    for index, horizon in enumerate(network.horizons):
        ready = np.flatnonzero(unbroken >= WINDOW - 1 + horizon)
        found[index, ready] = scaled[ready][:, network.outputs] - ahead[index, ready - horizon - WINDOW + 1]
    return found


class DifferenceRule:
    """Alarms while a reading is further from any of its forecasts than on normal data. It has no memory of that."""

    def __init__(self, network: Network) -> None:
        self._network, tags = network, len(network.low)
        self._recent, self._recent_gaps = np.zeros((0, tags)), np.zeros(0, bool)
        self.linked = np.ones((tags, tags), bool)

    def sources(self, tag: int) -> list[int]:
        return []

    def prepare(self, values: np.ndarray, gaps: np.ndarray) -> Callable[[], RowScores]:
        return partial(self._scores, values, gaps)

    def _scores(self, values: np.ndarray, gaps: np.ndarray) -> RowScores:
        network, count = self._network, len(values)
        scaled = np.concatenate([self._recent, (values - network.low) / network.width])
        gaps = np.concatenate([self._recent_gaps, gaps])
        kept = WINDOW + int(network.horizons.max())
        self._recent, self._recent_gaps = scaled[-kept:], gaps[-kept:]
        # Every forecast needs every tag, so a missing sample is a gap for all of them.
        incomplete = np.isnan(scaled).any(axis=1)
        apart = differences(network, scaled, gaps | incomplete | np.r_[False, incomplete[:-1]])[:, -count:]
        ratios = np.nan_to_num(np.abs(apart) / network.limits[:, None])
        health, expected, zeros = np.zeros(values.shape), values.copy(), np.zeros(values.shape)
        health[:, network.outputs] = ratios.max(axis=0)
        largest = np.take_along_axis(apart, ratios.argmax(axis=0)[None], axis=0)[0]
        expected[:, network.outputs] -= np.nan_to_num(largest) * network.width[network.outputs]
        held, blamed, own = (health >= 1 for _ in range(3))
        facts = (health, health.copy(), expected, zeros + tw.FORECAST, zeros.copy(), zeros - 1)
        return RowScores(held, blamed, *facts, own, news=zeros, beside=np.zeros_like(held))
