"""The threshold and the bias of the CUSUM, from missions that the network was not trained on."""

from collections.abc import Sequence

import numpy as np

from selfright.core.recording import Floats
from selfright.vehicle.sample import ticks

MOST_SHIFT = ticks(3)
MARGIN = 1.1
_LEAST_BIAS_RAD = np.radians(0.1)


def warping_shift(a: Floats, b: Floats, most: int = MOST_SHIFT) -> int:
    """The largest |i - j| on the dynamic time warping path between two series, within a band of `most` ticks."""
    count = len(a)
    j = np.arange(count)[:, None] + np.arange(-most, most + 1)
    cost = np.abs(a[:, None].astype(np.float64) - b[np.clip(j, 0, count - 1)])
    D = np.full((count + 1, 2 * most + 2), np.inf)  # D[i + 1, k] is the cost of the best path to i and j[i, k]
    D[0, most] = 0
    for i, sums in enumerate(np.cumsum(cost, axis=1)):
        entered = np.minimum(D[i, :-1], D[i, 1:]) + cost[i]
        D[i + 1, :-1] = np.where(j[i] < count, sums + np.minimum.accumulate(entered - sums), np.inf)
    i, k, largest = count, most, 0
    while i > 0:
        largest = max(largest, abs(k - most))
        i, k = min((i - 1, k), (i - 1, k + 1), (i, k - 1), key=lambda cell: D[cell])
    return largest


def cusum(increments: Floats) -> Floats:
    """S[t] = max(0, S[t - 1] + increment[t]) along the first axis, in closed form."""
    sums = np.cumsum(increments, axis=0)
    return sums - np.minimum(np.minimum.accumulate(sums, axis=0), 0)


def calibrate(missions: Sequence[tuple[Floats, Floats]], false_alarms: float | None) -> tuple[float, float]:
    """The bias b and the threshold tau of one axis, from the controller's output and the copy's on each mission.

    tau is the most error that adds up within the largest warping shift. b is a tenth above the least that keeps the
    rate of alarms on these missions within `false_alarms` a tick, and no less than the mean error. With no
    rate given there is no alarm, and S may rise on one tick in a hundred at most.
    """
    window = max(max(warping_shift(*pair) for pair in missions), 1)
    errors = [np.abs(controller - copy) for controller, copy in missions]
    tau = max(np.convolve(error, np.ones(window)).max() for error in errors)
    allowed = (false_alarms or 0) * sum(map(len, errors))

    def alarms(bias: float) -> int:
        rises = [np.diff(cusum(error - bias) // (tau + 1e-9), prepend=0) > 0 for error in errors]
        return int(np.concatenate(rises).sum())

    every = np.concatenate(errors)
    low, high = every.mean() if false_alarms else np.percentile(every, 99), every.max()
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if alarms(middle) > allowed else (low, middle)
    return max(MARGIN * high, _LEAST_BIAS_RAD), max(tau, _LEAST_BIAS_RAD)
