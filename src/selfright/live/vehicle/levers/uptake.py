"""Whether PX4's barometer takes the offsets that are written for it.

The guard adds each offset back to the readings. If the barometer never took it off, the readings step by that much,
which passes for more of the fault, and the next offset chases it.
"""

import math
from collections import deque

_BEFORE, _SPAN = 2, 5  # ticks. Two spans fit between two writes: the first holds the step, the second shows the slope
_NOISE_M = 1.5  # of a step so measured, at most
_CLEAR_M = 3.0  # a step of this size is unmistakable, and a larger one counts for no more
_ENOUGH = 3 * _CLEAR_M**2
_IGNORED = 0.6  # of the offsets


class Uptake:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque(maxlen=2 * _SPAN + 1)
        self._weight = self._shown = 0.0

    @property
    def ignored(self) -> bool:
        return self._weight >= _ENOUGH and self._shown > _IGNORED * self._weight

    def step(self, error_m: float, cancelled_m: float) -> None:
        """`error_m` is the reading, with `cancelled_m` added back, less the guard's height; NaN if none came."""
        if math.isnan(error_m) and not self._recent:
            return
        self._recent.append((self._recent[-1][0] if math.isnan(error_m) else error_m, cancelled_m))
        if len(self._recent) <= 2 * _SPAN:
            return
        errors, offsets = zip(*self._recent, strict=True)
        if (change_m := offsets[_BEFORE] - offsets[_BEFORE - 1]) and offsets[-1] == offsets[_BEFORE]:
            step_m, max_m = 2 * errors[_SPAN] - errors[0] - errors[-1], abs(change_m) + _NOISE_M
            weight = min(abs(change_m), _CLEAR_M) ** 2
            self._weight += weight
            self._shown += weight * min(max(step_m, -max_m), max_m) / change_m
