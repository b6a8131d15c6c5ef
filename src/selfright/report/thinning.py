"""Cuts a long series down to what a plot can show, keeping its peaks and its gaps."""

import numpy as np

from selfright.core.inputs.recording import Floats

BUCKETS = 800  # about one for each pixel of a plot's width
GAP_STEPS = 5  # a line breaks where this many samples in a row are missing,
SHORTEST_GAP_S = 1.0  # and they last longer than this


def thin(time_s: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Keep the rows of `values` (samples, columns) that are some column's lowest or highest in their bucket.

    A row of NaN marks each gap. Gaps within one bucket are too narrow to see, so only its longest is marked.
    """
    known = np.isfinite(time_s) & np.isfinite(values).all(axis=1)
    time_s, values = time_s[known], values[known]
    count = len(time_s)
    if count < 2:
        return time_s, values
    size = -(-count // BUCKETS)
    buckets = np.minimum(np.arange(-(-count // size) * size), count - 1).reshape(-1, size)
    firsts = buckets[:, 0]
    steps_s = np.diff(time_s, append=time_s[-1])
    longest = firsts + steps_s[buckets].argmax(axis=1)
    before_gap = longest[steps_s[longest] > max(GAP_STEPS * np.median(steps_s[:-1]), SHORTEST_GAP_S)]
    extremes = [firsts + pick(column[buckets], axis=1) for column in values.T for pick in (np.argmin, np.argmax)]
    kept = np.unique(np.concatenate([[0, count - 1], before_gap, before_gap + 1, *extremes]))
    gaps = np.searchsorted(kept, before_gap) + 1
    return np.insert(time_s[kept], gaps, time_s[before_gap]), np.insert(values[kept], gaps, np.nan, axis=0)


def peaks(time_s: Floats, values: Floats, span_s: Floats) -> tuple[Floats, Floats]:
    """The highest value in each equal stretch of time, from rows in any order. A flood takes no extra room."""
    stretch = np.interp(time_s, span_s, [0, BUCKETS - 1]).astype(np.intp)
    highest, when_s = np.full(BUCKETS, -np.inf), np.full(BUCKETS, np.nan)
    np.fmax.at(highest, stretch, values)
    at_peak = values == highest[stretch]
    when_s[stretch[at_peak]] = time_s[at_peak]
    return when_s[~np.isnan(when_s)], highest[~np.isnan(when_s)]
