"""The vehicle's own time for every record: wraps undone, stray stamps ignored, boots told apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.formats.flight import limits
from selfright.formats.flight.records import Indices, Mask, Records

MILLISECOND_WRAP_S = 2**32 * 1e-3
MICROSECOND_WRAP_S = 2**32 * 1e-6
DISORDER_S = 3.0  # buffers and radios reorder records by less than this; no autopilot restarts faster
LONGEST_LAG_S = 1.0  # from taking a sample to logging it; the slowest, GPS, takes about 0.25 s
JUST_AFTER_S = 5e-7  # a message with no stamp was sent after the last that had one, however soon
ROWS_TO_JUDGE_LAG = 20
LONGEST_HOLE_AT_WRAP_S = 60.0
LATEST_S = 2**32  # past the year 2100, even on a clock that counts from 1970
MAX_LEAPS = 16  # in one detour; this also keeps the search linear


@dataclass(frozen=True)
class Clock:
    """One boot: its share of the file, and the trusted stamps in it."""

    begin: int
    end: int
    order: Indices
    time_s: Floats

    def share(self, table: Records) -> Records:
        return table.where(slice(*np.searchsorted(table.order, [self.begin, self.end])))

    def place(self, order: Indices) -> Floats:
        """Times for records that have none, between those of their timed neighbours."""
        return np.interp(order, self.order, self.time_s)

    def heard(self, order: Indices) -> Floats:
        """What the clock showed when each record came, which is all that a live reader knows."""
        return self.time_s[np.maximum(np.searchsorted(self.order, order, side="right") - 1, 0)]

    def own(self, order: Indices, stamp_s: Floats, wrap_s: float) -> Floats:
        """The records' own stamps as seconds since boot; NaN for those that their neighbours contradict."""
        placed = self.place(order)
        stamped = stamp_s > 0
        if not stamped.any():
            return placed
        time_s = stamp_s + np.round((placed - stamp_s) / wrap_s) * wrap_s
        fits = self._fits(order, time_s)
        lag_s = float(np.median((placed - time_s)[stamped]))
        lagging = abs(lag_s) > LONGEST_LAG_S and stamped.sum() >= ROWS_TO_JUDGE_LAG
        if lagging or fits.sum() < stamped.sum() / 2:  # another clock: Unix time, or a counter that started late
            return np.where(self._fits(order, time_s + lag_s), time_s + lag_s, placed)
        return np.where(fits, time_s, np.nan)

    def own_or_placed(self, order: Indices, stamp_s: Floats, wrap_s: float) -> Floats:
        time_s = self.own(order, stamp_s, wrap_s)
        return np.where(np.isnan(time_s), self.place(order), time_s)

    def _fits(self, order: Indices, time_s: Floats) -> Mask:
        following = np.searchsorted(self.order, order)
        earliest = self.time_s[np.maximum(following - 1, 0)] - DISORDER_S
        latest = self.time_s[np.minimum(following, len(self.order) - 1)] + DISORDER_S
        return (time_s >= earliest) & (time_s <= latest)


def merge(stamped: Sequence[tuple[Indices, Floats]]) -> tuple[Indices, Floats]:
    """Several record types' stamps as one sequence in file order, without those that no clock can show."""
    order = np.concatenate([np.empty(0, np.intp), *(order for order, _ in stamped)])
    stamp_s = np.concatenate([np.empty(0), *(stamp_s for _, stamp_s in stamped)])
    ranked = np.argsort(order, kind="stable")
    ranked = ranked[np.abs(stamp_s[ranked]) < LATEST_S]
    return order[ranked], stamp_s[ranked]


def boots(order: Indices, stamp_s: Floats, wrap_s: float, wall_s: Floats | None = None) -> list[Clock]:
    """One clock for each boot. `wall_s`, indexed by order, is when a ground station received each record."""
    for doubtful in (_detours, strays):
        trusted = ~doubtful(stamp_s)
        order, stamp_s = order[trusted], stamp_s[trusted]
    if not len(order):
        return []
    step_s = np.diff(stamp_s)
    wraps = np.where(np.abs(np.abs(step_s) - wrap_s) < LONGEST_HOLE_AT_WRAP_S, -np.sign(step_s), 0)
    step_s += wraps * wrap_s
    restarted = step_s < -DISORDER_S
    if wall_s is not None:  # out of contact for longer than the vehicle has now been running
        silence_s = np.diff(_median_of_three(wall_s[order]))  # no checksum covers these times
        restarted |= (step_s > DISORDER_S) & (silence_s > stamp_s[1:] + DISORDER_S) & (wraps == 0)
    limits.RUNS.require(restarted.sum() + 1)
    firsts = (np.flatnonzero(restarted) + 1).tolist()
    borders = [0, *(_border(order[i - 1], order[i], wall_s) for i in firsts), np.iinfo(np.intp).max]
    clocks = []
    for (first, last), (begin, end) in zip(pairwise([0, *firsts, len(order)]), pairwise(borders), strict=True):
        time_s = stamp_s[first:last] + wrap_s * np.append(0, np.cumsum(wraps[first : last - 1]))
        clocks.append(Clock(begin, end, order[first:last], np.maximum.accumulate(time_s)))
    return clocks


def strays(stamp_s: Floats) -> Mask:
    """Stamps far from the median of those around them. A hole or a restart is a lasting step, and passes."""
    stray = np.zeros(len(stamp_s), bool)
    step_s = np.abs(np.diff(stamp_s))
    if len(stamp_s) < 4 or step_s.max() <= DISORDER_S:
        return stray
    jump_s = max(DISORDER_S, 10 * float(np.median(step_s)))
    reach = 4 if len(stamp_s) > 100 else 2
    around = np.arange(-reach, reach + 1)
    near = np.unique(np.clip(np.flatnonzero(step_s > jump_s)[:, None] + around, 0, len(stamp_s) - 1))
    windows = np.pad(stamp_s, reach, mode="reflect")[near[:, None] + reach + around]
    stray[near] = np.abs(stamp_s[near] - np.median(windows, axis=1)) > jump_s
    return stray


def _detours(stamp_s: Floats) -> Mask:
    """Brief leaps away, after which time goes on where it left off: a burst of damage, or a misplaced disk block."""
    detour = np.zeros(len(stamp_s), bool)
    leaps = np.flatnonzero(np.abs(np.diff(stamp_s)) > DISORDER_S)
    limits.DAMAGE.require(len(leaps))
    begins = [0, *(leaps + 1).tolist()]
    leap = 1
    while leap < len(begins):
        left_s = stamp_s[begins[leap] - 1]
        for back in range(leap + 1, min(leap + MAX_LEAPS, len(begins))):
            if stamp_s[begins[back] - 1] - stamp_s[begins[back - 1]] > DISORDER_S:
                break  # long enough for a boot
            if abs(stamp_s[begins[back]] - left_s) <= DISORDER_S:
                detour[begins[leap] : begins[back]] = True
                leap = back
                break
        leap += 1
    return detour


def _median_of_three(values: Floats) -> Floats:
    padded = np.pad(values, 1, mode="edge")
    return np.clip(values, np.minimum(padded[:-2], padded[2:]), np.maximum(padded[:-2], padded[2:]))


def _border(last_old: int, first_new: int, wall_s: Floats | None) -> int:
    """Where a new boot begins among the untimed records between two: after the longest silence."""
    silence = 0 if wall_s is None else np.argmax(np.diff(wall_s[last_old : first_new + 1]))
    return int(last_old + silence + 1)
