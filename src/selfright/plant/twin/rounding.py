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

    def changes(self, values: np.ndarray) -> dict[int, np.ndarray]:
        """By the row from which they hold: the step that each tag may be rounded to, or 0 if as fine as learned."""
        coarse = np.flatnonzero((self._seen < self._learned) & (self._learned > 0))
        if not len(coarse):
            return {}
        places = np.where(np.abs(values[:, coarse]) > 0, decimals(values[:, coarse]), -1)  # zero tells nothing
        seen = np.maximum.accumulate(np.vstack([self._seen[coarse], places]))
        found = {}
        for row in np.flatnonzero((seen[1:] != seen[:-1]).any(axis=1)).tolist():
            self._seen[coarse] = seen[row + 1]
            found[row] = np.where((self._seen >= 0) & (self._seen < self._learned), 10.0**-self._seen, 0)
        return found


def blur(twin: Twin, steps: np.ndarray) -> np.ndarray:
    """(3, tags): how far rounding to these steps may move the error of each equation, and the reading itself."""
    of_factors = np.r_[steps, 0][tag_of(twin.terms, len(steps))]
    own = (twin.terms[..., 0] == feature(LAST, np.arange(len(steps)), len(steps))[:, None]) & (twin.terms[..., 1] == 0)
    kept = 1 + (twin.weights * own).sum(axis=-1)  # an equation gives the change, so the last reading is in it too
    of_equations = steps * (1 + np.abs(kept)) + (np.abs(twin.weights) * ~own * of_factors.sum(axis=-1)).sum(axis=-1)
    return np.vstack([of_equations, steps]) / 2
