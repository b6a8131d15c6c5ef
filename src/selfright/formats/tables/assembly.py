"""From batches of columns to one table in the order of time."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from selfright.core import cores
from selfright.core.errors import InputError
from selfright.core.finding import Clock
from selfright.core.table import BLOCK_CELLS, Spool, Table
from selfright.formats.tables import limits, times, trends
from selfright.formats.tables.gathering import BLANK, Gathered
from selfright.formats.tables.names import plain
from selfright.formats.tables.roles import Roles, assign_roles
from selfright.formats.tables.sheet import Sheet

ON_CHANGE_SHARE = 0.45  # a tag that is blank in more of the rows is written only when it is sampled or changes
SUMMARY_ROWS = 20  # of totals and the like, above or below the readings
LISTED_TAGS = 10
PACED_SAMPLES = 2**20  # the first so many of a long table tell how often its quickest tag is sampled


def assemble(source: str, sheet: Sheet, time: str | None, ignore: tuple[str, ...], label: str | None) -> Table:
    first, later = next(sheet.batches, pl.DataFrame()), sheet.batches
    if first.is_empty():
        raise _empty(source, first, None)
    if not label and (size := trends.columns_per_tag(first)):
        first, later, time = trends.stacked(first, size), (trends.stacked(frame, size) for frame in later), None
    roles = assign_roles(source, first, time, ignore, label)
    if not roles.tags:
        raise _empty(source, first, roles)
    gathered = Gathered(source, sheet, roles, first)
    gathered.add(first)
    for _ in cores.beside(partial(gathered.add, frame) for frame in later):
        pass
    if not gathered.good.any():
        raise _empty(source, first, roles)
    notes = sheet.notes + roles.notes
    beside = gathered.beside()
    time_s, clock = _seconds(source, roles, beside, notes)
    beside = beside.drop("a", "b", "c", "seconds", strict=False)
    order = _order(source, roles, time_s, notes)
    rows = slice(None) if order is None else order
    time_s = time_s[rows]
    abnormal = beside["abnormal"].to_numpy()[rows] if roles.label else None
    if roles.names:
        listed = beside["tag"][rows], time_s, gathered.cells()[rows][:, 0], abnormal
        return replace(_widened(source, *listed, ignore, notes), clock=clock, time_column=time)
    columns = np.flatnonzero(gathered.good)
    tags = tuple(roles.tags[index] for index in columns)
    unread = [tag for tag, good in zip(roles.tags, gathered.good, strict=True) if not good]
    if unread := [tag for tag in unread if not tag.startswith("unnamed_")]:
        notes.append(f"left out, since they hold no numbers: {_listed(unread)}")
    notes += _bad_samples(tags, (gathered.rows - gathered.good - gathered.blank)[columns])
    values = gathered.cells()
    if order is not None or len(tags) < len(roles.tags) or gathered.blank.any():
        values = _finished(values, order, columns, gathered.blank[columns] > ON_CHANGE_SHARE * gathered.rows)
    return Table(source, tags, _spread(time_s), values, clock, tuple(notes), abnormal, time)


def _empty(source: str, first: pl.DataFrame, roles: Roles | None) -> InputError:
    if roles and roles.quality:
        name = next(iter(roles.quality.values()))
        return InputError(
            f"{source}: holds no reading that {name!r} marks as good; to read them, give --ignore {name!r}"
        )
    if first.width == 1 and any(separator in first.columns[0] for separator in ",;\t"):
        return InputError(f"{source}: has each whole row in one cell; split it into columns, or give the first export")
    return InputError(f"{source}: holds no readings; give a table with one column of numbers for each tag")


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - LISTED_TAGS} more tags" if len(items) > LISTED_TAGS else ""
    return ", ".join(items[:LISTED_TAGS]) + more


def _bad_samples(tags: tuple[str, ...], counts: np.ndarray) -> list[str]:
    listed = [f"{count} of {tag}" for tag, count in zip(tags, counts, strict=True) if count]
    return [f"bad samples, taken as missing: {_listed(listed)}"] if listed else []


def _seconds(source: str, roles: Roles, beside: pl.DataFrame, notes: list[str]) -> tuple[np.ndarray, Clock]:
    if not roles.time:
        return np.arange(1.0, beside.height + 1), "row"
    if "a" in beside.columns:
        return times.from_stamps(source, roles.time[0], beside, notes)
    return times.from_counts(roles.time[0], beside["seconds"].to_numpy())


def _order(source: str, roles: Roles, time_s: np.ndarray, notes: list[str]) -> np.ndarray | None:
    """The rows that have a time, earliest first; None if they stand so already."""
    if np.isfinite(time_s).all() and (time_s[1:] >= time_s[:-1]).all():
        return None
    timed = np.flatnonzero(np.isfinite(time_s)).astype(np.int32)
    timeless = len(time_s) - len(timed)
    around = min(SUMMARY_ROWS, len(timed), len(time_s) - 1 - int(np.ptp(timed))) if len(timed) else 0
    if not len(timed) or timeless - around > max(2, len(time_s) // 10):
        raise InputError(
            f"{source}: {timeless} rows of {roles.time[0]!r} hold no time that can be read; "
            "write times as 2024-12-31 23:59:59, or name another column with --time"
        )
    if timeless:
        notes.append(f"left out {timeless} rows that have no time")
    if time_s[timed[0]] > time_s[timed[-1]]:  # newest first, so that is also the order of rows with one stamp
        timed = timed[::-1]
    return timed[np.argsort(time_s[timed], kind="stable")]


def _spread(time_s: np.ndarray) -> np.ndarray:
    """Where stamps are coarser than the sampling, as when a spreadsheet drops the seconds, shares the time out."""
    starts = np.flatnonzero(np.diff(time_s, prepend=-np.inf))
    if not 1 < len(starts) < 0.6 * len(time_s):
        return time_s
    counts = np.diff(starts, append=len(time_s))
    tick_s, usual = np.median(np.diff(time_s[starts])), np.maximum(counts, np.median(counts))
    place = np.arange(len(time_s)) - np.repeat(starts, counts)
    place[: counts[0]] += int(usual[0]) - counts[0]  # the recording began part of the way through its first tick
    return np.maximum.accumulate(time_s + tick_s * place / np.repeat(usual, counts))


def _finished(
    cells: np.ndarray | Spool, order: np.ndarray | None, columns: np.ndarray, on_change: np.ndarray
) -> np.ndarray | Spool:
    """These rows and columns. A blank becomes a missing sample or, if its tag is written on change, the last one."""
    count, size = len(cells if order is None else order), max(1, BLOCK_CELLS // len(columns))
    done = Spool(len(columns)) if isinstance(cells, Spool) else np.empty((count, len(columns)))
    standing = np.full((1, on_change.sum()), np.nan)
    for start in range(0, count, size):
        rows = slice(start, start + size)
        block = cells[rows if order is None else order[rows]].take(columns, axis=1)
        held = np.concatenate([standing, block[:, on_change]])
        latest = np.maximum.accumulate(np.where(held == BLANK, 0, np.arange(len(held))[:, None]))
        block[:, on_change] = np.take_along_axis(held, latest[1:], axis=0)
        standing = block[-1:, on_change]
        block[block == BLANK] = np.nan
        if isinstance(done, Spool):
            done.append(block)
        else:
            done[rows] = block
    return done


def _widened(
    source: str,
    names: pl.Series,
    seconds: np.ndarray,
    value: np.ndarray,
    abnormal: np.ndarray | None,
    ignore: tuple[str, ...],
    notes: list[str],
) -> Table:
    """From one sample a row, in the order of time."""
    ignored = set(map(plain, ignore))
    readable = names.filter(np.isfinite(value)).drop_nulls().unique(maintain_order=True)
    tags = tuple(name for name in readable if name and plain(name) not in ignored and not name.startswith("$RT_"))
    if not tags:
        raise InputError(f"{source}: names no tag, or only ignored ones; fill in the column of tag names")
    limits.require_size(source, 0, len(tags))
    known = names.cast(pl.Enum(tags), strict=False).to_physical()
    kept = known.is_not_null().to_numpy() if known.has_nulls() else slice(None)
    seconds, column, value = seconds[kept], known.drop_nulls().to_numpy(), value[kept]
    time_s, row = _rows(seconds, column)
    limits.require_size(source, len(time_s), len(tags), limits.MOST_LONG_CELLS)
    values = np.full((len(time_s), len(tags)), BLANK)
    values[row, column] = np.where(value == BLANK, np.nan, value)
    notes += _bad_samples(tags, np.isnan(values).sum(axis=0))
    on_change = (values == BLANK).mean(axis=0) > ON_CHANGE_SHARE
    abnormal = None if abnormal is None else np.bincount(row, abnormal[kept]) > 0
    return Table(
        source, tags, time_s, _finished(values, None, np.arange(len(tags)), on_change), "row", tuple(notes), abnormal
    )


def _rows(seconds: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times of a wide table's rows, and the row of each sample."""
    step = pl.col("seconds").diff()
    early = pl.DataFrame({"seconds": seconds[:PACED_SAMPLES], "tag": column[:PACED_SAMPLES]})
    by_tag = early.group_by("tag").agg(step.filter(step > 0).median())
    steps = by_tag["seconds"].drop_nulls().to_numpy()
    new = np.r_[True, seconds[1:] > seconds[:-1]]
    time_s, row = seconds[new], np.cumsum(new, dtype=np.int32) - 1
    if len(steps) and np.median(np.diff(time_s)) < 0.5 * steps.min():  # each tag is stamped a little apart
        starts = np.flatnonzero(np.diff(np.floor((time_s - time_s[0]) / steps.min() + 0.25), prepend=-1))
        row = np.searchsorted(starts, row, side="right").astype(np.int32) - 1
        time_s = np.maximum.reduceat(time_s, starts)
    return time_s, row
