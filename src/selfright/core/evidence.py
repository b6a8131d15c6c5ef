"""Evidence that builds up over time. Pure functions on NumPy's or JAX's arrays, one element for each test."""

from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array


class Cusum(NamedTuple):
    """Page's cumulative sum, with a latch. The sum is capped, so that an alarm clears soon after its cause."""

    total: Array
    age: Array  # steps since the sum last stood at zero: the estimate of the onset
    alarm: Array
    falling: Array


def new_cusum(shape: tuple[int, ...] = ()) -> Cusum:
    return Cusum(np.zeros(shape, np.float32), np.zeros(shape, np.float32), np.zeros(shape, bool), np.zeros(shape, bool))


def accumulate(cusum: Cusum, increment: Array, cap: float = 2.0) -> Cusum:
    """The alarm is raised when the sum reaches 1, and stands until the sum is back at 0."""
    xp = increment.__array_namespace__()
    total = xp.clip(cusum.total + increment, 0, cap)
    alarm = (total >= 1) | (cusum.alarm & (total > 0))
    return Cusum(total, xp.where(total > 0, cusum.age + 1, 0), alarm, increment < 0)


def ewma(mean: Array, value: Array, gain: Array) -> Array:
    """One step of an exponential average. A missing value leaves it as it is; a missing mean starts at the value."""
    xp = value.__array_namespace__()
    return xp.where(xp.isnan(value), mean, xp.where(xp.isnan(mean), value, mean + gain * (value - mean)))


def robust_deviation(values: Array, axis: int = 0) -> Array:
    """The standard deviation of the bulk of the values, whatever their outliers. NaN is skipped."""
    centre = np.nanmedian(values, axis=axis, keepdims=True)
    return 1.4826 * np.nanmedian(np.abs(values - centre), axis=axis)  # the factor holds for a normal distribution
