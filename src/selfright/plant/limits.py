"""How far a statistic strays on normal data, extended to the rarity that the user asked for."""

import numpy as np
from scipy import special
from scipy.signal import lfilter

SPANS = (1, 4, 16, 64)  # rows: each signal is averaged over these, so that a faint fault counts if it lasts
BLOCKS = 24
PEAKS = 8
MARGIN = 1.1  # plants are never quite as they were


def averaged(signal: np.ndarray, span: int) -> np.ndarray:
    """Exponential averages along the last axis, from zero, as the guard keeps them."""
    return signal if span == 1 else lfilter([1 / span], [1, 1 / span - 1], signal)


def independent_rows(signal: np.ndarray) -> np.ndarray:
    """How many independent values each row of `signal` is worth, by its autocorrelation."""
    rows = signal.shape[-1]
    centred = signal - signal.mean(axis=-1, keepdims=True)
    power = np.einsum("...t,...t", centred, centred) + 1e-30
    lags = np.unique(np.geomspace(1, max(rows // 4, 1), 14).astype(int))
    alike = np.array([np.einsum("...t,...t", centred[..., lag:], centred[..., :-lag]) / power for lag in lags])
    alike = np.minimum.accumulate(np.maximum(alike, 0), axis=0)  # a cycle that repeats is well known, not rare
    memory = 1 + alike[0] + 2 * np.trapezoid(alike, lags, axis=0)
    return rows / memory


def upper_limit(statistic: np.ndarray, independent: np.ndarray, chance: float) -> np.ndarray:
    """For each row of `statistic`, which is centred on zero, the level that it passes with this chance a step."""
    rows = statistic.shape[-1]
    edges = np.linspace(0, rows, min(BLOCKS, rows), endpoint=False).astype(int)
    peaks = -np.sort(-np.maximum.reduceat(statistic, edges, axis=-1), axis=-1)
    expected_passes = chance * rows
    if expected_passes >= 1:
        seen = np.quantile(statistic, 1 - chance, axis=-1)
    else:  # an exponential tail, as wide as the highest peaks lie apart
        tail = (peaks[..., :PEAKS] - peaks[..., PEAKS : PEAKS + 1]).mean(axis=-1)
        seen = peaks[..., 0] + tail * np.log(1 / expected_passes)
    # A slow wanderer has shown little of its range: Student's t says how much more there may be.
    unseen = special.ndtri(chance) - special.stdtrit(np.maximum(independent - 1, 1), chance)
    return MARGIN * (np.maximum(seen, 0) + unseen * statistic.std(axis=-1))


def limits(signals: np.ndarray, chance: float) -> np.ndarray:
    """(2, spans, signals): how far below and above zero each average may go."""
    found = []
    for span in SPANS:
        statistic = averaged(signals, span)
        independent = independent_rows(statistic)
        found.append([upper_limit(side * statistic, independent, chance) for side in (-1, 1)])
    return np.array(found).swapaxes(0, 1)
