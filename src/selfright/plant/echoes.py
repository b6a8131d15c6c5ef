"""Noise never repeats itself, so a noisy tag that repeats an earlier stretch digit for digit is being replayed."""

from itertools import pairwise

import numpy as np

TRIED_ROWS = (8, 16, 32)
SAFETY = 1.5  # times the shortest run that never came twice in what was learned from
FILING_ROWS = 64  # runs are filed this often, however the rows arrive, so that a file and a live link agree
SLOTS = 2**21  # for all tags together; a newer run takes an older one's slot
MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
LONGEST = int(SAFETY * TRIED_ROWS[-1])


def fingerprints(values: np.ndarray, length: int) -> np.ndarray:
    """Of each column's last `length` values, from row `length - 1` on; odd if they are noisy, 0 if flat or patchy."""
    bits = np.ascontiguousarray(values + 0.0).view(np.uint64)
    bits = (bits ^ bits >> np.uint64(32)) * MIXER
    bits ^= bits >> np.uint64(29)
    count = len(values) - length + 1
    prints = np.zeros((count, values.shape[1]), np.uint64)
    for offset in range(length):
        prints *= MIXER
        prints += bits[offset : offset + count]
    steps = np.diff(values, axis=0, prepend=values[:1])
    tallies = np.cumsum([steps > 0, steps < 0, np.isnan(steps)], axis=1, dtype=np.int32)
    rises, falls, missing = tallies[:, length - 1 :] - tallies[:, :count]
    noisy = (6 * np.minimum(rises, falls) >= length) & (2 * (rises + falls) > length)
    return (prints << np.uint64(1) | noisy) * ((rises + falls > 0) & (missing == 0))


def telling_lengths(values: np.ndarray) -> np.ndarray:
    """For each tag, how long a run must be for its return to be no chance; 0 if the tag does repeat itself."""
    lengths = np.zeros(values.shape[1], np.int32)
    for length in TRIED_ROWS:
        open_tags = np.flatnonzero(lengths == 0)
        prints = np.sort(fingerprints(values[:, open_tags], length), axis=0)
        noisy = prints % 2 == 1
        repeats = ((prints[1:] == prints[:-1]) & noisy[1:]).any(axis=0)
        lengths[open_tags[~repeats & (noisy.sum(axis=0) > len(prints) // 5)]] = SAFETY * length
    return lengths


class Echoes:
    def __init__(self, lengths: np.ndarray) -> None:
        self._groups = [(length, np.flatnonzero(lengths == length)) for length in set(lengths.tolist()) - {0}]
        self._filed = np.zeros((SLOTS // len(lengths), len(lengths)), np.uint64)
        self._waiting = np.zeros((0, len(lengths)), np.uint64)
        self._recent = np.full((LONGEST, len(lengths)), np.nan)

    def heard(self, values: np.ndarray) -> np.ndarray:
        """(rows, tags): 2 if the run that ends here was seen before, 1 if it was but is too smooth to be sure."""
        joined = np.concatenate([self._recent, values])
        self._recent = joined[-LONGEST:]
        prints, heard, tags = (
            np.zeros(values.shape, np.uint64),
            np.zeros(values.shape, np.int8),
            np.arange(values.shape[1]),
        )
        for length, group in self._groups:
            prints[:, group] = fingerprints(joined[LONGEST - length + 1 :, group], length)
        filings = range(FILING_ROWS - len(self._waiting), len(values), FILING_ROWS)
        for first, last in pairwise([0, *filings, len(values)]):
            new = prints[first:last]
            heard[first:last] = (self._filed[self._slots(new), tags] == new) * (new > 0) * (1 + new % 2)
            self._waiting = np.concatenate([self._waiting, new])
            if len(self._waiting) == FILING_ROWS:
                self._filed[self._slots(self._waiting), tags] = self._waiting
                self._waiting = self._waiting[:0]
        return heard

    def _slots(self, prints: np.ndarray) -> np.ndarray:
        return (prints >> np.uint64(32)).astype(np.int64) % len(self._filed)
