"""What was wrong with a file, and the words for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from selfright.core.inputs.recording import Event, Recording
from selfright.formats.flight.clock import Clock
from selfright.formats.flight.records import Indices, Mask, Records, groups

MAX_GAPS_LISTED = 10
NEIGHBOURS = 20  # rows on either side that a doubtful row is held against
DOUBTED_AT_ONCE = 1000  # rows, which bounds the memory that their neighbours take
BLOCK_BYTES = 4096  # the most that a download or a memory card misplaces in one piece
LOSS_BYTES = 2**15  # about a second of an onboard log. Less costs single samples, which no check hangs on
HOLE_BYTES, HOLE_S = 2**10, 2.0  # the same for a slow log: one gap that is as large, and as long
_INSTANCE_FIELDS = ("I", "C", "Inst", "Instance")  # in ArduPilot's records
_STEPS_ALLOWED = 2.0  # times the largest change from one sound row to the next, for each row
CUT_OFF = "The log is incomplete: it is cut off in the middle of a record. Everything before that was read."


class Gap(NamedTuple):
    """A stretch of the file that holds no readable record."""

    order: int  # of the last record before it
    size: int  # bytes
    last: bool = False  # nothing readable follows
    cut: bool = False  # it is the beginning of a record whose end is missing


def _describe(gaps: Sequence[tuple[float, Gap]], holed: bool) -> list[Event]:
    """Gaps, each with its time, as defects."""
    inner = [(time_s, gap.size) for time_s, gap in gaps if not gap.last]
    if len(inner) > MAX_GAPS_LISTED:
        first_s, last_s, total = inner[0][0], inner[-1][0], sum(size for _, size in inner)
        places = f"{len(inner):,} places from {first_s:.1f} s to {last_s:.1f} s"
        defects = [Event(first_s, f"The file is damaged in {places}: {total:,} bytes could not be read in all.")]
    else:
        defects = [
            Event(time_s, f"The file is damaged at {time_s:.1f} s: {_count(size, 'byte')} could not be read.")
            for time_s, size in inner
        ]
    if holed or sum(size for _, size in inner) >= LOSS_BYTES:
        worst = 0 if len(defects) == 1 else int(np.argmax([size for _, size in inner]))
        defects[worst] = defects[worst]._replace(warning=True)
    for time_s, gap in gaps:
        if gap.last:
            unreadable = f"The log may be incomplete: its last {gap.size:,} bytes hold no readable record."
            defects.append(Event(time_s, CUT_OFF if gap.cut else unreadable))
    return defects


def during(clock: Clock, gaps: Sequence[Gap]) -> list[Event]:
    """The defects of one boot."""
    own = [gap for gap in gaps if clock.begin <= max(gap.order, 0) < clock.end]
    times_s = clock.place(np.array([gap.order for gap in own], np.intp))
    large = np.array([gap.order for gap in own if gap.size >= HOLE_BYTES and not gap.last], np.intp)
    resumed_s = clock.time_s[clock.order.searchsorted(large, "right").clip(max=len(clock.order) - 1)]
    holed = bool((resumed_s - clock.heard(large) > HOLE_S).any())
    return _describe(list(zip(times_s.tolist(), own, strict=True)), holed)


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
    text = f"GPS was logged as {record} in a layout that this version cannot read, so it was not used."
    return Event(time_s, text, warning=True)


def lost(before: Mapping[str, Records], after: Mapping[str, Records]) -> int:
    return sum(len(before[name]) - len(after[name]) for name in before)


def without_garbled(table: Records, doubtful: Sequence[int]) -> Records:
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


def without_foreign(table: Records, offsets: Indices, gap_offsets: Indices) -> Records:
    """Drop the samples of a block that belongs elsewhere: to another log, or to another part of this one.

    Its records are whole, and only its edges leave gaps. So each sample near a gap must continue the sound ones on
    either side of it. `offsets` are those of the rows in the file.
    """
    if not len(gap_offsets) or len(table) < 2 * NEIGHBOURS:
        return table
    near = gap_offsets.searchsorted(offsets - BLOCK_BYTES) < gap_offsets.searchsorted(offsets + BLOCK_BYTES)
    instance = next((table.rows[name] for name in _INSTANCE_FIELDS if name in table), np.zeros(len(table)))
    keep = np.ones(len(table), bool)
    for rows in groups(instance).values() if instance.dtype.kind != "S" and np.isfinite(instance).all() else ():
        keep[rows] = _continuing(table.where(rows), near[rows])
    return table.where(keep)


def _continuing(table: Records, doubted: Mask) -> Mask:
    keep, rows, sound = np.ones(len(table), bool), np.flatnonzero(doubted), np.flatnonzero(~doubted)
    successive = sound[:-1][np.diff(sound) == 1]
    if not len(rows) or len(successive) < NEIGHBOURS:
        return keep
    following = sound.searchsorted(rows)
    before, after = sound[np.maximum(following - 1, 0)], sound[np.minimum(following, len(sound) - 1)]
    reach = _STEPS_ALLOWED * (1 + np.minimum(np.abs(rows - before), np.abs(rows - after)))
    first = (successive.searchsorted(rows) - NEIGHBOURS // 2).clip(0, len(successive) - NEIGHBOURS)
    starts, window = np.unique(first, return_inverse=True)
    around = successive[starts[:, None] + np.arange(NEIGHBOURS)]
    for name in table.rows.dtype.names or ():
        values = table[name]
        step = np.abs(values[around + 1] - values[around]).max(axis=1)[window]  # NaN where the field is not in use
        low, high = np.sort([values[before], values[after]], axis=0)
        astray = np.maximum(low - values[rows], values[rows] - high)
        keep[rows] &= ~(astray > reach * step) | (step == 0)  # a state may change for a moment
    return keep
