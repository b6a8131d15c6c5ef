"""Numbers that are no readings: the codes that stand for "no value", and values that no instrument would give.

One of them among the rows that are learned from would widen a tag's limits until nothing passes them.
"""

from collections.abc import Iterable

import numpy as np

from selfright.plant.findings.wording import listed

# Rows of nines, with any number of decimals; what well logs and data loggers use; and the ends of the integer types,
# also as a register with up to three decimals gives them.
_NINES = [(10**digits - 1) / 10**places for digits in range(3, 11) for places in range(min(digits - 1, 5))]
_ENDS = [end / 10**places for end in (2**15 - 1, 2**15, 2**16 - 1, 2**31, 2**32) for places in range(4)]
_SIZES = [*(size for size in _NINES if size > 100), *_ENDS, 999.25, 6999, 7999, 8888]
CODES = np.array([*_SIZES, *np.negative(_SIZES), -99, -99.9, -99.99], np.float32)
CODE_MARGIN = 0.1  # of a tag's range: a code that is nearer to it is a reading at the end of its scale
FAR = 10.0  # times a tag's largest reading, beyond its range
FAR_FROM_ZERO = 1000.0  # for a tag that has only read 0
ABSURD = 1e5  # times `FAR`: no pump that was idle gets there
BURST_ROWS = 3  # a wild value that lasts longer is no bad sample, but a fault
SPIKE = 4.0  # times the tallest of a tag's ordinary spikes
SPIKE_SHARE, FEW_SPIKES = 0.005, 6  # of the rows, or so many: more are the tag's way
BY_CHANCE = 0.05  # the usual level of significance
FEW_STATES = 16  # a tag with no more values than this is a mode or a set point, and steps as it likes


def is_code(values: np.ndarray) -> np.ndarray:
    return np.isin(np.clip(values, -1e30, 1e30).astype(np.float32), CODES)


def reach(low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """How far beyond this range a value is wild."""
    size = np.maximum(np.subtract(high, low), np.maximum(np.abs(low), np.abs(high)))
    return np.where(size > 0, FAR * size, FAR_FROM_ZERO)


def leave_out(tags: tuple[str, ...], values: np.ndarray) -> list[str]:
    """Makes the wild ones among these normal rows missing, and returns a warning for each tag that had any."""
    columns = np.array(values.T, order="C")
    for column in columns:
        column[_codes(column)] = np.nan
    switches = [tag for tag, column in enumerate(columns) if _is_switch(column)]
    for tag, column in enumerate(columns):
        column[_stuck_or_far(columns, tag, switches)] = np.nan
    spikes = np.array([_spikes(column) for column in columns])
    crowded = 2 * spikes.sum(axis=0) > max(len(tags), 2)  # as when a logger writes a row of zeros
    for tag in np.flatnonzero(spikes.any(axis=1)).tolist():
        rows = np.flatnonzero(spikes[tag])
        rest = columns[tag, ~spikes[tag]]
        far = np.abs(columns[tag, rows]).max() > reach(np.nanmin(rest), np.nanmax(rest))
        if (
            far
            or crowded[rows].any()
            or not _come_with_a_switch([columns[other] for other in switches if other != tag], rows)
        ):
            columns[tag, rows] = np.nan
    warnings = []
    for tag, name in enumerate(tags):
        if (wild := np.isnan(columns[tag]) & ~np.isnan(values[:, tag])).any():
            warnings.append(f"left out {samples(name, int(wild.sum()), values[wild, tag].tolist())}")
            values[wild, tag] = np.nan
    return warnings


def samples(tag: str, count: int, values: list[float]) -> str:
    distinct = [f"{value:g}" for value in list(dict.fromkeys(values))[:4]]
    shown = listed([*distinct[:3], "others"] if distinct[3:] else distinct)
    return f"{count:,} bad sample{'s' * (count > 1)} of {tag}, which read {shown}"


def _codes(column: np.ndarray) -> np.ndarray:
    if not is_code(np.array([np.fmin.reduce(column), np.fmax.reduce(column)])).any():
        return np.zeros(len(column), bool)
    codes = is_code(column)
    rest = column[~codes & ~np.isnan(column)]
    if not len(rest):  # a set point may well be 999 throughout
        return codes & (column < 0)
    low, high = rest.min(), rest.max()
    if low == high == 0 and codes.mean() > SPIKE_SHARE:  # an output that is off or fully on
        return codes & (column < 0)
    return codes & (np.abs(column - np.clip(column, low, high)) > CODE_MARGIN * (high - low))


def _stuck_or_far(columns: np.ndarray, tag: int, switches: list[int]) -> np.ndarray:
    """Values that stand apart from all others of the tag, while the rest of the plant runs as ever."""
    column, wild = columns[tag], np.zeros(columns.shape[1], bool)
    ordered = np.sort(column[~np.isnan(column)])
    if np.count_nonzero(np.diff(ordered)) < 3:
        return wild
    # Far values may be many. Nearer ones must be few, and all the same, as the 0 or 850 of a broken wire are.
    for far, share in ((True, 0.4), (False, 0.05)):
        low, high = _bulk(ordered, share, far)
        if low == ordered[0] and high == ordered[-1]:
            continue
        ordered = ordered[(ordered >= low) & (ordered <= high)] if low < high else ordered
        idles = np.abs(ordered).min() < 0.1 * np.abs(ordered).max()  # what it reads now may be a standby pump's flow
        varied = np.count_nonzero(np.diff(ordered)) > FEW_STATES
        for group in (column < low, column > high):
            if not varied or low == high or not (group & ~wild).any():
                continue
            group &= ~wild
            stuck = np.ptp(column[group]) == 0
            odd = (stuck or not idles) if far else stuck and np.count_nonzero(np.diff(group)) <= FEW_SPIKES
            witnesses = (columns[other] for other in (switches if far else range(len(columns))) if other != tag)
            if odd and not _is_a_state(witnesses, group):
                wild |= group
        if varied and low < high:
            wild |= np.abs(column) > ABSURD * reach(low, high)
    return wild


def _bulk(ordered: np.ndarray, share: float, far: bool) -> tuple[float, float]:
    """The range that is reached from all but this share at each end, with no gap that is far, or as wide as itself."""
    skipped = int(share * len(ordered))
    ends = []
    for values in (-ordered[::-1], ordered):
        start, outer = values[skipped], values[len(values) - 1 - skipped :]
        gaps = np.diff(outer) > (reach(start, outer[:-1]) if far else outer[:-1] - start)
        ends.append(float(outer[np.argmax(gaps) if gaps.any() else -1]))
    return -ends[0], ends[1]


def _is_a_state(others: Iterable[np.ndarray], rows: np.ndarray) -> bool:
    """Whether another tag, too, reads in these rows what it hardly does in others."""
    for column in others if rows.sum() > BURST_ROWS else ():
        within, without = (part[~np.isnan(part)] for part in (column[rows], column[~rows]))
        if not len(within) or not len(without):
            continue
        low, high = np.quantile(without, [0.01, 0.99])
        if not low <= np.median(within) <= high:
            return True
    return False


def _is_switch(column: np.ndarray) -> bool:
    return not ((column > np.fmin.reduce(column)) & (column < np.fmax.reduce(column))).any()


def _spikes(column: np.ndarray) -> np.ndarray:
    """The few brief excursions that are several times as tall as any other."""
    rows, spikes = np.flatnonzero(~np.isnan(column)), np.zeros(len(column), bool)
    values, most = column[rows], max(FEW_SPIKES, int(SPIKE_SHARE * len(rows)))
    if len(rows) < 8 * FEW_SPIKES:
        return spikes
    padded = np.pad(values, BURST_ROWS + 1, "reflect")
    heights = np.abs(padded - _without_bursts(padded))[BURST_ROWS + 1 : -BURST_ROWS - 1]
    tallest = np.sort(np.partition(heights, -most - 1)[-most - 1 :])
    for ordinary in tallest[:-1][tallest[1:] > SPIKE * tallest[:-1]].tolist():
        rest = values[heights <= ordinary]
        low, high = rest.min(), rest.max()
        tall = heights > max(SPIKE * ordinary, 0.1 * (high - low))
        if len(np.unique(rest)) <= FEW_STATES:
            tall &= np.abs(values - np.clip(values, low, high)) > reach(low, high)
        spikes[rows[tall]] = True
    return spikes


def _without_bursts(values: np.ndarray) -> np.ndarray:
    """A running median's work, at a fraction of its cost: a morphological opening, then a closing."""
    for pick in (np.minimum, np.maximum, np.maximum, np.minimum):
        edged = np.pad(values, (BURST_ROWS, 0) if pick is np.minimum else (0, BURST_ROWS), "edge")
        values = pick.reduce([edged[shift : shift + len(values)] for shift in range(BURST_ROWS + 1)])
    return values


def _come_with_a_switch(switches: list[np.ndarray], rows: np.ndarray) -> bool:
    """Whether one switch turns at all of these rows, as it does at a motor's inrush, and hardly by chance."""
    bursts = 1 + np.count_nonzero(np.diff(rows) > 1)
    for column in switches:
        turns = np.abs(np.diff(column, prepend=column[0])) > 0
        near = np.convolve(turns, np.ones(2 * BURST_ROWS + 1), "same") > 0
        if near[rows].all() and near.mean() ** bursts < BY_CHANCE:
            return True
    return False
