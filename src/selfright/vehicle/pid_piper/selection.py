"""Which inputs a network gets: those that are not collinear, and then those that help."""

import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.vehicle.twin.fitting import Mask

MAX_INFLATION = 10.0  # the paper's mark of high collinearity
_SATURATED = 0.01  # an input that takes less than this share off the error is not added
_LAGS = (0, 2, 8)  # ticks


def inflation(X: Floats) -> Floats:
    """Each column's variance inflation factor, 1 / (1 - R^2) on the others: the inverse correlations' diagonal."""
    correlation = np.atleast_2d(np.corrcoef(X, rowvar=False))
    return np.diag(np.linalg.inv(correlation + 1e-9 * np.eye(len(correlation))))


def pruned(X: Floats, candidates: Mask, kept: Mask) -> Mask:
    """Drops the most collinear candidate, again and again, until none is left above the mark. `kept` ones stay."""
    chosen = candidates & (X.std(axis=0) > 1e-6)
    while (chosen & ~kept).any():
        factors = np.zeros(len(chosen))
        factors[chosen] = inflation(X[:, chosen])
        factors[kept] = 0
        if factors.max() <= MAX_INFLATION:
            break
        chosen[factors.argmax()] = False
    return chosen


def selected(X: Floats, y: Floats, fitted: Mask, held_out: Mask, candidates: Mask, kept: Mask) -> Mask:
    """Adds the input that most lowers the held-out error until that saturates.

    The error is a ridge regression's on each input and its recent past: a network for each trial would take hours.
    """
    Z = (X - X[fitted].mean(axis=0)) / (X[fitted].std(axis=0) + 1e-6)
    Z = np.concatenate([Z[np.maximum(np.arange(len(Z)) - lag, 0)] for lag in _LAGS], axis=1)
    y = (y - y[fitted].mean(axis=0)) / (y[fitted].std(axis=0) + 1e-6)
    gram, moments, tested = Z[fitted].T @ Z[fitted], Z[fitted].T @ y[fitted], Z[held_out]

    def error(inputs: Mask) -> float:
        on = np.tile(inputs, len(_LAGS))
        weights = np.linalg.solve(gram[np.ix_(on, on)] + 1e-3 * fitted.sum() * np.eye(on.sum()), moments[on])
        return float(np.abs(y[held_out] - tested[:, on] @ weights).mean())

    chosen = candidates & kept
    while len(left := np.flatnonzero(candidates & ~chosen)):
        errors = [error(chosen | (np.arange(len(chosen)) == each)) for each in left]
        if min(errors) >= (1 - _SATURATED) * error(chosen):
            break
        chosen[left[np.argmin(errors)]] = True
    return chosen
