"""How far a statistic strays on normal data, extended to the rarity that the user asked for."""

from functools import cache
from typing import NamedTuple

import numpy as np

from selfright.core.thresholds import level_exceeded

SPANS = (1, 4, 16, 64)  # rows: each signal is averaged over these, so that a faint fault counts if it lasts
BLOCKS = 24  # of the rows, each of which has one peak
PEAKS = 8  # the highest of those, which give the width of the tail
MARGIN = 1.1  # plants are never quite as they were
PIECE_ROWS = 16
CYCLE_ROWS = 4096  # enough to show a cycle that is quick beside the spans in all its phases
CYCLE_CREST = 3**0.5  # deviations: the peak of a triangle wave, which is what averaging makes of a switch
CYCLE_SHARE = 1e-3  # of the rows, which may be outliers and no part of a cycle


def or_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values)


def known_mean(values: np.ndarray) -> np.ndarray:
    """Along the last axis; 0 if none is known."""
    known = ~np.isnan(values)
    return np.where(known, values, 0).sum(axis=-1) / np.maximum(np.count_nonzero(known, axis=-1), 1)


@cache
def _fading(decay: float) -> np.ndarray:
    """How much of each row of a piece is left in each later one."""
    rows = np.arange(PIECE_ROWS)
    return np.triu(decay ** np.abs(rows - rows[:, None]))


def ewma(values: np.ndarray, decay: float, gain: float = 1.0) -> np.ndarray:
    """y[t] = decay y[t - 1] + gain x[t] along the last axis, from zero. SciPy's filter takes a second to import."""
    *others, rows = values.shape
    padded = np.zeros((*others, -(-rows // PIECE_ROWS) * PIECE_ROWS))
    padded[..., :rows] = values
    pieces = padded.reshape(*others, -1, PIECE_ROWS)
    if rows > PIECE_ROWS:  # what each piece hands on to the next follows the same law
        ends = pieces[..., :-1, :] @ _fading(decay)[:, -1].copy()
        pieces[..., 1:, 0] += decay * (ewma(ends, decay**PIECE_ROWS) if decay**PIECE_ROWS > 1e-17 else ends)
    return (pieces @ (gain * _fading(decay))).reshape(padded.shape)[..., :rows]


def averaged(signal: np.ndarray, span: int) -> np.ndarray:
    """Exponential averages along the last axis, from zero, as the guard keeps them."""
    return signal if span == 1 else ewma(signal, 1 - 1 / span, 1 / span)


@cache
def _lags(rows: int) -> list[int]:
    return sorted(set(np.geomspace(1, max(rows // 4, 1), 14).astype(int).tolist()))


def _independent_rows(centred: np.ndarray, power: np.ndarray) -> np.ndarray:
    """How many independent values each row is worth, by its autocorrelation. `power` is its sum of squares."""
    rows = centred.shape[-1]
    alike = np.array([np.vecdot(centred[..., lag:], centred[..., :-lag]) for lag in _lags(rows)]) / (power + 1e-30)
    alike = np.minimum.accumulate(np.maximum(alike, 0), axis=0)  # a cycle that repeats is well known, not rare
    return rows / (1 + alike[0] + 2 * np.trapezoid(alike, _lags(rows), axis=0))


def _peaks(statistic: np.ndarray) -> np.ndarray:
    """(2, signals, blocks): how far below and above zero each goes in each block, the furthest first."""
    rows = statistic.shape[-1]
    edges = np.linspace(0, rows, min(BLOCKS, rows), endpoint=False).astype(int)
    extremes = [-np.minimum.reduceat(statistic, edges, axis=-1), np.maximum.reduceat(statistic, edges, axis=-1)]
    return np.sort(extremes, axis=-1)[..., ::-1]


def _seen(statistic: np.ndarray, chance: float) -> np.ndarray:
    """(2, signals): how far below and above zero each goes with this chance a row."""
    rows = statistic.shape[-1]
    if (expected_passes := chance * rows) >= 1:
        low, high = np.quantile(statistic, [chance, 1 - chance], axis=-1)
        return np.stack([-low, high])
    return level_exceeded(_peaks(statistic), PEAKS, expected_passes, from_highest=True)


def bounds(statistic: np.ndarray, chance: float, independent: bool = False) -> np.ndarray:
    """How far below and above zero it may go. `independent`: count each row as a value of its own."""
    from scipy import special  # only learning needs it

    centred = statistic - statistic.mean(axis=-1, keepdims=True)
    power = np.vecdot(centred, centred)
    # A slow wanderer has shown little of its range: Student's t says how much more there may be.
    worth = statistic.shape[-1] if independent else _independent_rows(centred, power)
    unseen = special.ndtri(chance) - special.stdtrit(np.maximum(worth - 1, 1), chance)
    return MARGIN * (np.maximum(_seen(statistic, chance), 0) + unseen * np.sqrt(power / statistic.shape[-1]))


def _after_a_break(average: np.ndarray, span: int) -> np.ndarray:
    """(2, signals): how far below and above zero an average goes when its signal resumes in another phase.

    A regular cycle all but cancels in an average, but not after a start or a gap. The average is then off its usual
    course by the difference between two of its usual values, and that fades. For noise this is within `bounds` anyway.
    """
    usual = np.stack([-average[:, -CYCLE_ROWS:], average[:, -CYCLE_ROWS:]])
    peaks = _peaks(usual[1])  # a cycle reaches its own in every block
    peak = np.clip(CYCLE_CREST * usual.std(axis=-1), peaks[..., -1], peaks[..., 0])[..., None]
    ewma_by = np.log(1 - 1 / span) * np.arange(usual.shape[-1])
    left = np.exp(np.maximum.accumulate(np.log(np.maximum(peak - usual, 1e-30)) - ewma_by, axis=-1) + ewma_by)
    return MARGIN * np.quantile(usual + left, 1 - CYCLE_SHARE, axis=-1)


def _limits(signals: np.ndarray, span: int, chance: float) -> np.ndarray:
    average = averaged(signals, span)
    return np.maximum(bounds(average, chance), _after_a_break(average, span) if span > 1 else 0)


class Spread(NamedTuple):
    """Of some signals, which lie along the last axis."""

    seen: np.ndarray  # in any row
    centre: np.ndarray
    deviation: np.ndarray
    limits: np.ndarray  # (2, spans, signals): how far below and above the centre each average may go

    @staticmethod
    def of(signals: np.ndarray, chance: float) -> "Spread":
        centre = known_mean(signals)
        centred = or_zero(signals - centre[:, None])
        limits = np.stack([_limits(centred, span, chance) for span in SPANS], axis=1)
        deviation = np.sqrt(np.vecdot(centred, centred) / centred.shape[1])
        return Spread(~np.isnan(signals).all(axis=1), centre, deviation, limits)

    @staticmethod
    def joined(of_tags: list["Spread"], together: "Spread") -> "Spread":
        """In the twin's order: kind by kind, then that of all tags together."""
        by_kind = (np.stack(parts, axis=-1) for parts in zip(*of_tags, strict=True))
        flat = (each.reshape(*each.shape[:-2], -1) for each in by_kind)
        return Spread(*(np.concatenate(pair, axis=-1) for pair in zip(flat, together, strict=True)))
