"""The threshold and the bias of the CUSUM, from clean missions."""

from collections.abc import Sequence

import numpy as np

from selfright.core.arrays import Array
from selfright.core.inputs.recording import Floats
from selfright.vehicle.sampling.sample import ticks

MAX_SHIFT = ticks(3)
MARGIN = 1.1
# A new flight has corners that few flights do not show. In our simulator one in ten needs over twice the b of five
# flights, and nearly three times that of three.
_MARGIN_OF_ONE_FLIGHT = 6.0
_MIN_BIAS_RAD = np.radians(0.1)


def warping_path(a: Floats, b: Floats, most: int = MAX_SHIFT) -> Array:
    """The pairs i, j on the dynamic time warping path between two series, within a band of `most` ticks."""
    count = len(a)
    j = np.arange(count)[:, None] + np.arange(-most, most + 1)
    cost = np.abs(a[:, None].astype(np.float64) - b[np.clip(j, 0, count - 1)])
    D = np.full((count + 1, 2 * most + 2), np.inf)  # D[i + 1, k] is the cost of the best path to i and j[i, k]
    D[0, most] = 0
    for i, sums in enumerate(np.cumsum(cost, axis=1)):
        entered = np.minimum(D[i, :-1], D[i, 1:]) + cost[i]
        D[i + 1, :-1] = np.where(j[i] < count, sums + np.minimum.accumulate(entered - sums), np.inf)
    i, k, path = count, most, []
    while i > 0:
        path.append((i - 1, max(i - 1 + k - most, 0)))
        i, k = min((i - 1, k), (i - 1, k + 1), (i, k - 1), key=lambda cell: D[cell])
    return np.array(path[::-1])


def warping_shift(a: Floats, b: Floats) -> int:
    """The largest |i - j| on that path."""
    return int(np.abs(np.diff(warping_path(a, b))).max())


def cusum(increments: Floats) -> Floats:
    """S[t] = max(0, S[t - 1] + increment[t]) along the first axis, in closed form."""
    sums = np.cumsum(increments, axis=0)
    return sums - np.minimum(np.minimum.accumulate(sums, axis=0), 0)


def threshold(missions: Sequence[tuple[Floats, Floats]]) -> float:
    """tau for one axis, from the controller's output and the copy's on each mission.

    It is the error that adds up from i to j where the warping shift is largest; of several such places, the worst.
    """
    places = []
    for controller, copy in missions:
        first, last = np.sort(warping_path(controller, copy)).T
        sums = np.append(0, np.cumsum(np.abs(controller - copy), dtype=np.float64))
        places.append(max(zip(last - first, sums[last + 1] - sums[first], strict=True)))
    return max(max(places)[1], _MIN_BIAS_RAD)


def bias(errors: Sequence[Floats], tau: float, false_alarms: float | None, flights: float = np.inf) -> float:
    """b for one axis, from the copy's absolute error on each mission.

    It is a tenth above the least that keeps the rate of alarms within `false_alarms` a tick, and no less than the mean
    error. With no rate given there is no alarm, and S may rise on one tick in a hundred at most; and
    then the margin is wider, the fewer `flights` there are.
    """
    allowed = (false_alarms or 0) * sum(map(len, errors))

    def alarms(b: float) -> int:
        rises = [np.diff(cusum(error - b) // (tau + 1e-9), prepend=0) > 0 for error in errors]
        return int(np.concatenate(rises).sum())

    every = np.concatenate(errors)
    low, high = every.mean() if false_alarms else np.percentile(every, 99), every.max()
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if alarms(middle) > allowed else (low, middle)
    margin = MARGIN if false_alarms else MARGIN + _MARGIN_OF_ONE_FLIGHT / flights
    return max(margin * high, _MIN_BIAS_RAD)
