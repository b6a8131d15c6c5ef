"""What an empty cell means: that the last value stands, or that there is no reading."""

from collections.abc import Iterator

import numpy as np

from selfright.core.inputs.table import BLOCK_CELLS, Spool

BLANK = np.inf  # stands for an empty cell, until it is known whether the value before it holds
HELD_SHARE = 0.45  # a tag that is blank in more of the rows is written only when it is sampled or changes
OCTAVES = 32  # waits between samples are counted by the power of two that they reach, in rows
MIN_SAMPLES = 10  # show a pace
REGULAR_SHARE = 0.9  # of the waits, which lie within an octave of the usual one if a tag is sampled at a pace
PAUSE_OCTAVES = 3  # above the usual wait
MIN_RESTS = 4  # pauses of a tag that never repeats a value: it is written on change, as a valve that rests is
REPEAT_SHARE = 0.02  # of the samples; rounding makes a few changes look like none

Cells = np.ndarray | Spool


def finished(cells: Cells, order: np.ndarray | None, columns: np.ndarray, blank_share: np.ndarray) -> Cells:
    """These rows and columns, with each blank as the last value or as a missing sample."""
    held = np.flatnonzero(blank_share > HELD_SHARE)
    longest = _longest_holds(cells, order, columns[held]) if len(held) else np.zeros(0)
    done = (
        Spool(len(columns))
        if isinstance(cells, Spool)
        else np.empty((len(cells if order is None else order), len(columns)))
    )
    standing = _Standing(len(held))
    for rows, block in _blocks(cells, order, columns):
        values, waits = standing.through(block[:, held])
        block[:, held] = np.where(waits[1:] <= longest, values[1:], np.nan)
        block[block == BLANK] = np.nan
        if isinstance(done, Spool):
            done.append(block)
        else:
            done[rows] = block
    return done


def _blocks(cells: Cells, order: np.ndarray | None, columns: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    size = max(1, BLOCK_CELLS // len(columns))
    for start in range(0, len(cells if order is None else order), size):
        rows = slice(start, start + size)
        yield rows, cells[rows if order is None else order[rows]].take(columns, axis=1)


class _Standing:
    def __init__(self, tags: int) -> None:
        self._value, self.waited = np.full(tags, np.nan), np.zeros(tags, int)

    def through(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last value written, and how many rows ago: for the row before these, and for each of them."""
        values, rows = np.vstack([self._value, block]), np.arange(len(block) + 1)[:, None]
        latest = np.maximum.accumulate(np.where(values == BLANK, 0, rows))
        values, waits = np.take_along_axis(values, latest, axis=0), rows - latest + self.waited * (latest == 0)
        self._value, self.waited = values[-1], waits[-1]
        return values, waits


def _longest_holds(cells: Cells, order: np.ndarray | None, columns: np.ndarray) -> np.ndarray:
    """For how many rows each tag's value stands: for ever, or until the next sample is overdue."""
    tags, standing = len(columns), _Standing(len(columns))
    counts, repeats = np.zeros((tags, OCTAVES), int), np.zeros(tags, int)
    for _, block in _blocks(cells, order, columns):
        values, waits = standing.through(block)
        written = (block != BLANK) & ~np.isnan(values[:-1])
        octaves = np.log2(waits[:-1][written] + 1).astype(int)
        counts += np.bincount(np.nonzero(written)[1] * OCTAVES + octaves, minlength=counts.size).reshape(tags, -1)
        repeats += (block == values[:-1]).sum(axis=0)
    samples = counts.sum(axis=1)
    above = np.arange(OCTAVES) - (2 * counts.cumsum(axis=1) >= samples[:, None]).argmax(axis=1)[:, None]
    paced = (samples >= MIN_SAMPLES) & ((counts * (np.abs(above) <= 1)).sum(axis=1) >= REGULAR_SHARE * samples)
    pauses, changes_only = (counts * (above >= PAUSE_OCTAVES)).sum(axis=1), repeats <= REPEAT_SHARE * samples
    slowest = np.where((counts > 0) & (above < PAUSE_OCTAVES), np.arange(OCTAVES), 0).max(axis=1)
    rests = changes_only & ((pauses >= MIN_RESTS) | _are_switches(cells, order, columns))
    return np.where(paced & ~rests, 2.0 ** (slowest + 1) - 2, np.inf)


def _are_switches(cells: Cells, order: np.ndarray | None, columns: np.ndarray) -> np.ndarray:
    """Whether each has only read 0 and 1. A pump may turn as regularly as a clock, and then rest."""
    plain = [
        ((block == 0) | (block == 1) | ~np.isfinite(block)).all(axis=0) for _, block in _blocks(cells, order, columns)
    ]
    return np.all(plain, axis=0)
