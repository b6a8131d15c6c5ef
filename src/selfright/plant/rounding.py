"""An export may be rounded more coarsely than the one that was learned from, and that is no fault."""

import numpy as np

from selfright.plant.twin import LAST, Twin, feature, tag_of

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
        self._learned, self._seen = learned, np.full(len(learned), -1, np.int8)

    def steps(self, values: np.ndarray) -> np.ndarray:
        """For each value the step that it may have been rounded to, or 0 if it is as fine as what was learned."""
        steps = np.zeros(values.shape)
        coarse = np.flatnonzero((self._seen < self._learned) & (self._learned > 0))
        if len(coarse) and len(values):
            places = np.where(np.abs(values[:, coarse]) > 0, decimals(values[:, coarse]), -1)  # zero tells nothing
            seen = np.maximum(np.maximum.accumulate(places), self._seen[coarse])
            self._seen[coarse] = seen[-1]
            steps[:, coarse] = np.where((seen >= 0) & (seen < self._learned[coarse]), 10.0**-seen, 0)
        return steps


def blur(twin: Twin, steps: np.ndarray) -> np.ndarray:
    """(3, tags): how far rounding to these steps may move the error of each equation, and the reading itself."""
    of_factors = np.r_[steps, 0][tag_of(twin.terms, len(steps))]
    own = (twin.terms[..., 0] == feature(LAST, np.arange(len(steps)), len(steps))[:, None]) & (twin.terms[..., 1] == 0)
    kept = 1 + (twin.weights * own).sum(axis=-1)  # an equation gives the change, so the last reading is in it too
    of_equations = steps * (1 + np.abs(kept)) + (np.abs(twin.weights) * ~own * of_factors.sum(axis=-1)).sum(axis=-1)
    return (np.vstack([of_equations, steps]) / 2).astype(np.float32)
