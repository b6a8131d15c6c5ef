"""Puts rows in the order of time, also where the clock was set back or started again."""

from itertools import pairwise

import numpy as np

from selfright.core.errors import InputError
from selfright.core.finding import Clock, moment
from selfright.core.inputs.table import Reset
from selfright.formats.tables.holding import Cells
from selfright.formats.tables.remarks import Remarks

HOUR_S = 3600
SUMMARY_ROWS = 20  # of totals and the like, above or below the readings
MIN_LOST = 10  # rows; fewer are as bad samples are
CHANGING_MONTHS = (3, 4, 9, 10, 11)  # in which summer time begins or ends, north or south
FIRST_SUNDAY = 3  # of 1970, in days
SHORTEST_RUNS = 8  # rows, on average: a file whose time falls more often is out of order
RUN_GAP = 10  # usual steps, put between two runs so that no row of one is compared with the other


def timed_rows(source: str, name: str, time_s: np.ndarray, remarks: Remarks) -> np.ndarray:
    """The rows that have a time, in the order in which they were recorded if the file tells it."""
    timed = np.flatnonzero(np.isfinite(time_s)).astype(np.int32)
    timeless = len(time_s) - len(timed)
    around = min(SUMMARY_ROWS, len(timed), len(time_s) - 1 - int(np.ptp(timed))) if len(timed) else 0
    if not len(timed) or timeless - around > max(2, len(time_s) // 10):
        raise InputError(
            f"{source}: {timeless} rows of {name!r} hold no time that can be read; "
            "write times as 2024-12-31 23:59:59, or name another column with --time"
        )
    if timeless:
        told = remarks.lost if timeless - around >= MIN_LOST else remarks.notes
        told.append(f"left out {timeless} rows that have no time")
    return timed[::-1] if np.sign(np.diff(time_s[timed])).sum() < 0 else timed  # newest first


def unfold_summer_time(
    time_s: np.ndarray, rows: np.ndarray, series: np.ndarray | None, cells: Cells, remarks: Remarks
) -> list[Reset]:
    """Moves the second pass of an hour that comes twice, and all that follows it, an hour on. It changes `time_s`.

    `series` tells each row's tag in a long table.
    """
    night = rows[(time_s[rows] // HOUR_S + 2) % 24 <= 6]  # from 22:00, so that each hour that may repeat has neighbours
    if series is not None:
        night = night[np.argsort(series[night], kind="stable")]
    hour = (time_s[night] // HOUR_S).astype(np.int64)
    along = (np.diff(hour) == 0) & (True if series is None else np.diff(series[night]) == 0)
    steps, passes = np.diff(time_s[night]), {}
    # As it was recorded, or else sorted by the local time, which pairs the rows of both passes.
    for paired, turns in ((True, along & (steps == 0)), (False, along & (steps < 0))):
        hours = set(hour[1:][turns].tolist())
        for each in (each for each in hours if not hours & {each - 1, each + 1} and _may_repeat(each)):
            within = np.flatnonzero(hour == each)
            turned = np.r_[False, turns][within]
            starts = np.flatnonzero(~np.r_[False, along][within])
            count = np.cumsum(turned) - np.repeat(np.cumsum(turned)[starts], np.diff(starts, append=len(within)))
            second = turned if paired else count > 0
            plain = second.sum() > 2 * len(starts) or (each + 1) // 24 % 7 == FIRST_SUNDAY
            single = not (turned[1:] & turned[:-1]).any() if paired else count.max() == 1
            first, later = night[within[~second]], night[within[second]]
            if plain and single and 0.25 < second.mean() < 0.75 and not _are_copies(cells, first, later):
                passes[each] = later
    resets, written_s = [], time_s.copy() if passes else time_s
    for each, later in sorted(passes.items()):
        begins_s = float(each * HOUR_S)
        ends_s = _skipped_hour_s(written_s[rows], begins_s)
        time_s[later] += HOUR_S
        time_s[(written_s >= begins_s + HOUR_S) & (written_s < ends_s)] += HOUR_S
        resets += [Reset(begins_s + HOUR_S, HOUR_S), *[Reset(ends_s + HOUR_S, 0)] * bool(np.isfinite(ends_s))]
        remarks.notes.append(
            f"the hour from {moment(begins_s, 'calendar')} comes twice, as when summer time ends; "
            "times after it are given in summer time, an hour ahead of the file's"
        )
    return resets


def _may_repeat(hour: int) -> bool:
    month = np.datetime64(hour, "h").astype("datetime64[M]").astype(int) % 12 + 1
    return (hour + 1) % 24 <= 4 and month in CHANGING_MONTHS


def _skipped_hour_s(time_s: np.ndarray, after_s: float) -> float:
    """When the next summer time begins: the first lone hour of a night, months later, that has no row."""
    hours = np.unique(time_s[time_s > after_s + 100 * 24 * HOUR_S] // HOUR_S).astype(int)
    skipped = (hours[:-1][np.diff(hours) == 2] + 1).tolist()
    return next((float(hour * HOUR_S) for hour in skipped if _may_repeat(hour)), np.inf)


def _are_copies(cells: Cells, first: np.ndarray, later: np.ndarray) -> bool:
    """As in exports that overlap, and were joined."""
    known = {row.tobytes() for row in cells[np.sort(first)]}
    return all(row.tobytes() in known for row in cells[np.sort(later)])


def unfold_restarts(time_s: np.ndarray, rows: np.ndarray, cells: Cells, clock: Clock, remarks: Remarks) -> list[Reset]:
    """Lays the runs of a clock that starts again, or is set back, end to end. It changes `time_s`."""
    written_s = time_s[rows]
    steps = np.diff(written_s)
    falls = np.flatnonzero(steps < 0) + 1
    if not len(falls) or SHORTEST_RUNS * (len(falls) + 1) > len(rows) or not (steps > 0).any():
        return []
    step_s, shift_s, resets = float(np.median(steps[steps > 0])), 0.0, []
    edges = [0, *falls.tolist(), len(rows)]
    for (before, start), stop in zip(pairwise(edges), edges[2:], strict=False):
        earlier_s, later_s = written_s[before:start], written_s[start:stop]
        first = rows[before:start][(earlier_s >= later_s[0]) & (earlier_s <= later_s[-1])]
        later = rows[start:stop][(later_s >= earlier_s[0]) & (later_s <= earlier_s[-1])]
        # Rows that were only written late have their stretch of time to themselves.
        if 2 < len(later) <= 2 * len(first) and not _are_copies(cells, first, later):
            back_s = earlier_s[-1] - later_s[0]
            whole_hour = clock == "calendar" and abs(back_s + step_s - HOUR_S) < step_s / 2
            shift_s += HOUR_S if whole_hour else back_s + RUN_GAP * step_s
            resets.append(Reset(float(later_s[0] + shift_s), float(shift_s)))
        time_s[rows[start:stop]] += shift_s
    if resets:
        remarks.notes.append(
            f"the clock goes back {len(resets):,} time{'s' * (len(resets) > 1)}; "
            f"its {len(resets) + 1:,} runs are taken in the file's order, and times are counted on through them"
        )
    return resets


def spread(time_s: np.ndarray) -> np.ndarray:
    """Where stamps are coarser than the sampling, as when a spreadsheet drops the seconds, shares the time out."""
    starts = np.flatnonzero(np.diff(time_s, prepend=-np.inf))
    if not 1 < len(starts) < 0.6 * len(time_s):
        return time_s
    counts = np.diff(starts, append=len(time_s))
    tick_s, usual = np.median(np.diff(time_s[starts])), np.maximum(counts, np.median(counts))
    place = np.arange(len(time_s)) - np.repeat(starts, counts)
    place[: counts[0]] += int(usual[0]) - counts[0]  # the recording began part of the way through its first tick
    return np.maximum.accumulate(time_s + tick_s * place / np.repeat(usual, counts))
