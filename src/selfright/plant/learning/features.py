"""The features of every row that is learned from, as the guard forms them one row at a time."""

import numpy as np

from selfright.plant import twin as tw
from selfright.plant.twin.control_limits import ewma


def _average(last: np.ndarray) -> np.ndarray:
    """A missing value ends it, and it starts again from the next. It is NaN until it has warmed up."""
    missing, rows, decay = np.isnan(last), np.arange(len(last)), 1 - tw.AVERAGE_GAIN
    plain = ewma(np.where(missing, 0, last), decay, tw.AVERAGE_GAIN)
    start = np.minimum(np.maximum.accumulate(missing * (rows + 1)), rows)
    left = decay ** np.arange(256)  # of a wrong start, by the rows since
    average = plain + (last - plain)[start] * left[np.minimum(rows - start, len(left) - 1)]
    return np.where(rows - start + 1 < tw.WARM_ROWS, np.nan, average)


def features_of(scaled: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (tags, rows): (features, rows) with NaN where one is not known, and (tags, rows) of upset.

    Rows just after a gap are left out.
    """
    tags = len(scaled)
    known = ~np.isnan(scaled).all(axis=0)
    whole = np.flatnonzero(known[:-2] & ~gaps[1:-1] & ~gaps[2:]) + 2
    features, upset = np.empty((1 + 4 * tags, len(whole))), np.empty((tags, len(whole)))
    features[0] = 1
    for tag, now in enumerate(scaled):
        last = np.where(gaps, np.nan, np.r_[np.nan, now[:-1]])
        moments = (now[whole], last[whole], now[whole - 2], _average(last)[whole])
        for when, values in enumerate(moments):
            features[tw.feature(when, tag, tags)] = values
        upset[tag] = ewma(np.fmax(np.abs(now - last), 0), tw.SETTLING)[whole]
    return features, upset
