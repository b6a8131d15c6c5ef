"""What was wrong with a file, and the words for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from selfright.core.recording import Event, Recording
from selfright.formats.clock import Clock
from selfright.formats.table import Table

MOST_GAPS_LISTED = 10
NEIGHBOURS = 20  # rows on either side that a doubtful row is held against
DOUBTED_AT_ONCE = 1000  # rows, which bounds the memory that their neighbours take
CUT_OFF = "The log is incomplete: it is cut off in the middle of a record. Everything before that was read."


class Gap(NamedTuple):
    """A stretch of the file that holds no readable record."""

    order: int  # of the last record before it
    size: int  # bytes
    last: bool = False  # nothing readable follows
    cut: bool = False  # it is the beginning of a record whose end is missing


def _describe(gaps: Sequence[tuple[float, Gap]]) -> list[Event]:
    """Gaps, each with its time, as defects."""
    inner = [(time_s, gap.size) for time_s, gap in gaps if not gap.last]
    if len(inner) > MOST_GAPS_LISTED:
        first_s, last_s, total = inner[0][0], inner[-1][0], sum(size for _, size in inner)
        places = f"{len(inner):,} places from {first_s:.1f} s to {last_s:.1f} s"
        defects = [Event(first_s, f"The file is damaged in {places}: {total:,} bytes could not be read in all.")]
    else:
        defects = [
            Event(time_s, f"The file is damaged at {time_s:.1f} s: {_count(size, 'byte')} could not be read.")
            for time_s, size in inner
        ]
    for time_s, gap in gaps:
        if gap.last:
            unreadable = f"The log may be incomplete: its last {gap.size:,} bytes hold no readable record."
            defects.append(Event(time_s, CUT_OFF if gap.cut else unreadable))
    return defects


def during(clock: Clock, gaps: Sequence[Gap]) -> list[Event]:
    """The defects of one boot."""
    own = [gap for gap in gaps if clock.begin <= max(gap.order, 0) < clock.end]
    times_s = clock.place(np.array([gap.order for gap in own], np.intp))
    return _describe(list(zip(times_s.tolist(), own, strict=True)))


def without_power_off(run: Recording) -> Recording:
    """Switching off leaves a .BIN cut inside a record. After disarming, that costs nothing of the flight."""
    armed = run.first("armed")
    if armed is None or armed["armed"][-1] != 0:
        return run
    return replace(run, defects=tuple(defect for defect in run.defects if defect.text != CUT_OFF))


def mistimed(count: int, time_s: float) -> list[Event]:
    return [Event(time_s, f"Left out {_count(count, 'record')} with an impossible time.")] if count else []


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown_gps_layout(record: str, time_s: float) -> Event:
    return Event(time_s, f"GPS was logged as {record} in a layout that this version cannot read, so it was not used.")


def lost(before: Mapping[str, Table], after: Mapping[str, Table]) -> int:
    return sum(len(before[name]) - len(after[name]) for name in before)


def without_garbled(table: Table, doubtful: Sequence[int]) -> Table:
    """Drop the records just before a gap, given by order, if the damage began inside them.

    Onboard logs have no checksums, so the test is that each field stays near the range of the rows around it.
    """
    suspect = np.isin(table.order, doubtful)
    if not suspect.any() or len(sound := np.flatnonzero(~suspect)) < NEIGHBOURS:
        return table
    keep = np.ones(len(table), bool)
    for rows in np.array_split(np.flatnonzero(suspect), suspect.sum() // DOUBTED_AT_ONCE + 1):
        around = np.searchsorted(sound, rows)[:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS)
        doubted, near = table.where(rows), table.where(sound[np.clip(around, 0, len(sound) - 1)].ravel())
        for name in table.rows.dtype.names or ():
            values = near[name].reshape(around.shape)
            low, high = values.min(axis=1), values.max(axis=1)  # NaN where the field is not in use
            keep[rows] &= np.isnan(low) | (np.abs(doubted[name] - (low + high) / 2) <= high - low)
    return table.where(keep)
