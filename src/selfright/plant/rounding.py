"""An export may be rounded more coarsely than the one that was learned from, and that is no fault."""

import numpy as np

FINEST = 7  # decimal places


def decimals(values: np.ndarray) -> np.ndarray:
    """How many decimal places each value has; 0 where it is missing."""
    found = np.zeros(values.shape, np.int8)
    for places in range(FINEST):
        shifted = values * 10.0**places
        found += (found == places) & (np.abs(shifted - np.round(shifted)) > 1e-4 + 1e-7 * np.abs(shifted))
    return found


class Rounding:
    """Follows the finest decimal place that each tag has shown so far."""

    def __init__(self, learned: np.ndarray) -> None:
        self._learned, self._seen = learned, np.zeros(len(learned), np.int8)

    def steps(self, values: np.ndarray) -> np.ndarray:
        """For each value the step that it may have been rounded to, or 0 if it is as fine as what was learned."""
        steps = np.zeros(values.shape)
        coarse = np.flatnonzero(self._seen < self._learned)
        if len(coarse) and len(values):
            seen = np.maximum(np.maximum.accumulate(decimals(values[:, coarse])), self._seen[coarse])
            self._seen[coarse] = seen[-1]
            steps[:, coarse] = np.where(seen < self._learned[coarse], 10.0**-seen, 0)
        return steps
