"""Filters and robust fits on a flight's ticks, for identifying the twin."""

import numpy as np
from numpy.typing import NDArray

from selfright.core.evidence import robust_deviation
from selfright.core.inputs.recording import Floats
from selfright.vehicle.sampling.sample import TICK_S, ticks
from selfright.vehicle.twin import lag_gain

Mask = NDArray[np.bool_]

_BLOCK_TICKS = ticks(5)
_MIN_READINGS = 3  # in a block
_EARLY_BLOCKS = 3
_LATER_MAY_BE_WORSE = 2.0  # by this factor; more than that is taken for a fault and not learned
_JUMP_SIGMAS = 10.0


def filled(values: Floats) -> Floats:
    """With gaps bridged by straight lines, and zero where a column is all gap."""
    gaps = ~np.isfinite(values)
    result = np.where(gaps, np.float64(0), values)
    for column in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)):
        missing, known = np.flatnonzero(gaps[:, column]), np.flatnonzero(~gaps[:, column])
        result[missing, column] = np.interp(missing, known, values[known, column])
    return result


def smoothed(values: Floats, seconds: float) -> Floats:
    """The mean over a window centred on each tick."""
    half, index = ticks(seconds) // 2, np.arange(len(values))
    first, last = np.maximum(index - half, 0), np.minimum(index + half + 1, len(values))
    sums = np.concatenate([0 * values[:1], np.cumsum(values, axis=0)])
    return ((sums[last] - sums[first]).T / (last - first)).T


def band(values: Floats, shortest_s: float, longest_s: float) -> Floats:
    """Without noise above the band, and without the steady errors below it that a fault would add."""
    return smoothed(values, shortest_s) - smoothed(values, longest_s)


def lagged(values: Floats, lag_s: float) -> Floats:
    """Through the first-order lag that the guard applies tick by tick."""
    gain = lag_gain(lag_s)
    kernel = gain * (1 - gain) ** np.arange(ticks(10 * lag_s) + 1)
    changes = [np.convolve(column - column[0], kernel)[: len(values)] for column in values.T]
    return values[0] + np.stack(changes, axis=1)


def integral(rates: Floats) -> Floats:
    return np.cumsum(rates, axis=0) * TICK_S


def shrunk(mask: Mask, seconds: float) -> Mask:
    """Only the ticks that are at least that far inside the mask."""
    return smoothed((~mask).astype(np.float64), 2 * seconds) < 1e-9


def robust_fit(X: Floats, y: Floats, prior: Floats, prior_spread: Floats) -> tuple[Floats, Floats]:
    """Huber's regression, drawn toward `prior` where the data say little. Gives coefficients and residuals."""
    coefficients, weights = prior, np.ones(len(y))
    for _ in range(4 if len(y) else 0):
        residuals = np.abs(y - X @ coefficients)
        scale = 1.5 * np.median(residuals) + 1e-6
        # Neighbouring ticks share their errors, so about one in ten counts as new evidence.
        weights = np.minimum(1, 1.5 * scale / (residuals + 1e-12)) / (10 * scale**2)
        normal = X.T @ (X * weights[:, None]) + np.diag(prior_spread**-2.0)
        coefficients = np.linalg.solve(normal, X.T @ (weights * y) + prior / prior_spread**2)
    return coefficients, y - X @ coefficients


def explained(y: Floats, residuals: Floats) -> float:
    """The share of the variance that a fit explains, against always answering zero."""
    return float(1 - np.sum(residuals**2) / np.sum(y**2)) if np.any(y) else 0.0


def usual_level(values: Floats, mask: Mask) -> Floats:
    """The root mean square of each column in a typical five seconds; NaN with too little to go on.

    A fault may fill most of a flight, so the first fifteen seconds also set a ceiling.
    """
    rows = values[mask]
    if not len(rows):
        return np.full(values.shape[1], np.nan)
    known, starts = np.isfinite(rows), np.arange(max(len(rows) // _BLOCK_TICKS, 1)) * _BLOCK_TICKS
    readings, squares = (np.add.reduceat(each, starts, dtype=float) for each in (known, np.where(known, rows, 0) ** 2))
    enough = readings >= _MIN_READINGS
    rms = np.sqrt(squares / np.where(enough, readings, np.nan))
    early = np.where(enough.cumsum(axis=0) <= _EARLY_BLOCKS, rms, np.nan)
    return np.minimum(_medians(rms), _LATER_MAY_BE_WORSE * _medians(early))


def _medians(values: Floats) -> Floats:
    """Of each column, without its NaNs. On so few rows, `np.nanmedian` takes over ten times as long."""
    ordered, count, columns = np.sort(values, axis=0), np.isfinite(values).sum(axis=0), np.arange(values.shape[1])
    return (ordered[(count - 1) // 2, columns] + ordered[count // 2, columns]) / 2


def bend(values: Floats, lag: int) -> Floats:
    """The second difference over `lag` ticks, centred. An offset or a steady drift leaves none."""
    result = np.full(values.shape, np.nan)
    if len(values) > 2 * lag:
        result[lag:-lag] = values[2 * lag :] - 2 * values[lag:-lag] + values[: -2 * lag]
    return result


def without_jumps(values: Floats, mask: Mask) -> Floats:
    """With every change that is far beyond the usual ones taken out: a step is a fault, however early it comes."""
    result = values.copy()
    for column in result.T:
        known = np.isfinite(column)
        changes = np.diff(column[known], prepend=column[known][:1])
        if len(typical := changes[mask[known]]):
            centre = np.median(typical)
            jumps = np.abs(changes - centre) > _JUMP_SIGMAS * robust_deviation(typical) + 1e-9
            column[known] -= np.cumsum((changes - centre) * jumps)
    return result
