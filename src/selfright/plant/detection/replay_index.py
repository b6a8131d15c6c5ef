"""The runs of readings that a guard has seen, by their fingerprints."""

import numpy as np

from selfright.plant.detection.compiled import KeptLoop
from selfright.plant.twin.replay import LONGEST, fingerprints

FILING_ROWS = 64  # runs are filed this often, so that a run is not taken for the echo of one that it overlaps
SLOTS = 2**21  # for all tags together; a newer run takes an older one's slot


@KeptLoop
def _look_up(prints: np.ndarray, filed: np.ndarray, waiting: np.ndarray, first_row: int, heard: np.ndarray) -> None:
    """One tag at a time, since its slots then stay in the processor's cache."""
    slots, half = np.uint64(filed.shape[1]), np.uint64(32)
    for tag in range(prints.shape[1]):
        for row in range(len(prints)):
            new, place = prints[row, tag], (first_row + row) % FILING_ROWS
            if new and filed[tag, (new >> half) * slots >> half] == new:
                heard[row, tag] = 2 if new & np.uint64(1) else 1
            waiting[tag, place] = new
            if place == FILING_ROWS - 1:
                for old in waiting[tag]:
                    filed[tag, (old >> half) * slots >> half] = old


class ReplayIndex:
    def __init__(self, lengths: np.ndarray) -> None:
        self._groups = []
        for length in set(lengths.tolist()) - {0}:
            tags = np.flatnonzero(lengths == length)
            filed, waiting = (np.zeros((len(tags), size), np.uint64) for size in (SLOTS // len(lengths), FILING_ROWS))
            self._groups.append((length, tags, filed, waiting))
        self._recent, self._rows = np.full((LONGEST, len(lengths)), np.nan), 0

    def heard(self, values: np.ndarray) -> np.ndarray:
        """(rows, tags): 2 if the run that ends here was seen before, 1 if it was but is too smooth to be sure."""
        joined, heard = np.concatenate([self._recent, values]), np.zeros(values.shape, np.int8)
        for length, tags, filed, waiting in self._groups:
            found = np.zeros((len(values), len(tags)), np.int8)
            prints = fingerprints(joined[LONGEST - length + 1 :].take(tags, axis=1), length)
            _look_up(prints, filed, waiting, self._rows, found)
            heard[:, tags] = found
        self._recent, self._rows = joined[-LONGEST:], self._rows + len(values)
        return heard
