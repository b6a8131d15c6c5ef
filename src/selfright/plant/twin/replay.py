"""Noise never repeats itself, so a noisy tag that repeats an earlier stretch digit for digit is being replayed."""

import numpy as np

TRIED_ROWS = (8, 16, 32)
SAFETY = 1.5  # times the shortest run that never came twice in what was learned from
MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
LONGEST = int(SAFETY * TRIED_ROWS[-1])


def _folded(values: np.ndarray, length: int, weight: int) -> np.ndarray:
    """Sums of each `length` rows, in which a row counts `weight` times as much as the next. By doubling."""
    if length == 1:
        return values
    half = _folded(values, length // 2, weight)
    shift = length // 2
    sums = (half[:-shift] if weight == 1 else half[:-shift] * np.uint64(pow(weight, shift, 2**64))) + half[shift:]
    return sums[:-1] * values.dtype.type(weight) + values[length - 1 :] if length % 2 else sums


def fingerprints(values: np.ndarray, length: int) -> np.ndarray:
    """Of each column's last `length` values, from row `length - 1` on; odd if they are noisy, 0 if flat or patchy."""
    bits = np.ascontiguousarray(values + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= MIXER
    bits ^= bits >> np.uint64(29)
    earlier, later, unknown = values[:-1], values[1:], np.isnan(values)
    moves = (later > earlier, later < earlier, unknown[:-1] | unknown[1:])
    rises, falls, missing = (_folded(move.view(np.uint8), length - 1, 1) for move in moves)
    noisy = (6 * np.minimum(rises, falls) >= length) & (2 * (rises + falls) > length)
    prints = _folded(bits, length, int(MIXER))
    prints <<= np.uint64(1)
    prints |= noisy
    prints *= (rises + falls > 0) & (missing == 0)
    return prints


def telling_lengths(columns: np.ndarray) -> np.ndarray:
    """For each tag, how long a run must be for its return to be no chance; 0 if the tag does repeat itself."""
    lengths = np.zeros(len(columns), np.int32)
    for tag, column in enumerate(columns):
        for length in TRIED_ROWS:
            prints = fingerprints(column, length)
            noisy = np.sort(prints[prints & np.uint64(1) > 0])
            if len(noisy) > len(prints) // 5 and (noisy[1:] != noisy[:-1]).all():
                lengths[tag] = SAFETY * length
                break
    return lengths
