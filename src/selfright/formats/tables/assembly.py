"""From batches of columns to one table in the order of time."""

from dataclasses import replace
from itertools import chain
from typing import Literal

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.core.table import Spool, Table
from selfright.formats.tables import cells, times
from selfright.formats.tables.roles import Roles, assign_roles, plain
from selfright.formats.tables.sources import Sheet

MEMORY_CELLS = 2**24  # 128 MB; a larger table is kept on disk
MOST_LONG_CELLS = 2**27  # a long table is turned wide in memory
LARGEST_READING = 1e30  # historians write the largest float for "no value"


class _Gathered:
    """The batches so far, as numbers."""

    def __init__(self, roles: Roles, first: pl.DataFrame, mark: str) -> None:
        self.roles, self.mark = roles, mark
        self.stamped = bool(roles.time) and times.looks_like_stamps(first[roles.time[0]])
        self.classic_opc = {name: "192" in cells.words(first[name]) for name in set(roles.quality.values())}
        self.blocks: list[np.ndarray] = []
        self.spool: Spool | None = None
        self.beside: list[pl.DataFrame] = []  # each row's time, label and tag name
        self.good, self.bad = np.zeros((2, len(roles.tags)), int)
        self.blanks: list[np.ndarray] = []

    def add(self, frame: pl.DataFrame) -> None:
        roles = self.roles
        read = pl.DataFrame([cells.numbers(frame[tag], self.mark) for tag in roles.tags])
        values = read.to_numpy(writable=True)
        blank = read.select(pl.all().is_null()).to_numpy()
        values[~(np.abs(values) < LARGEST_READING)] = np.nan
        for tag, name in roles.quality.items():
            values[~cells.is_good(frame[name], self.classic_opc[name]).to_numpy(), roles.tags.index(tag)] = np.nan
        beside = self._time(frame)
        timed = beside["seconds"].is_finite().fill_null(False).to_numpy() if roles.time else False
        kept = timed | ~np.isnan(values).all(axis=1)  # what is neither is an empty row, a footer or a header again
        if roles.label:
            beside = beside.with_columns(abnormal=cells.is_abnormal(frame[roles.label]))
        if roles.names:
            beside = beside.with_columns(
                tag=frame[roles.names].cast(pl.String).str.strip_chars().str.normalize().cast(pl.Categorical)
            )
        values, blank = values[kept], blank[kept]
        self.good += (~np.isnan(values)).sum(axis=0)
        self.bad += (np.isnan(values) & ~blank).sum(axis=0)
        self.beside.append(beside.filter(kept))
        self.blocks.append(values)
        self.blanks.append(blank)
        if not roles.names and (self.spool or sum(block.size for block in self.blocks) > MEMORY_CELLS):
            self.spool = self.spool or Spool(len(roles.tags))
            for block in self.blocks:
                self.spool.append(block)
            self.blocks, self.blanks = [], []

    def _time(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not self.roles.time:
            return pl.DataFrame({"seconds": np.zeros(frame.height, bool)})
        column = frame[self.roles.time[-1]]
        if len(self.roles.time) == 2:
            date = frame[self.roles.time[0]].cast(pl.String).str.replace(r"[ T]00:00.*", "")
            column = date + " " + column.cast(pl.String)
        if column.dtype in (pl.Datetime, pl.Date):
            return pl.DataFrame({"seconds": column.dt.epoch("us") / 1e6})
        if column.dtype == pl.Duration:
            return pl.DataFrame({"seconds": column.dt.total_microseconds() / 1e6})
        return times.stamp_fields(column) if self.stamped else cells.numbers(column, self.mark).to_frame("seconds")


def assemble(source: str, sheet: Sheet, time: str | None, ignore: tuple[str, ...], label: str | None) -> Table:
    first = next(sheet.batches, pl.DataFrame())
    empty = InputError(f"{source}: holds no readings; give a table with one column of numbers for each tag")
    if first.is_empty():
        raise empty
    roles = assign_roles(source, first, time, ignore, label)
    if not roles.tags:
        raise empty
    gathered = _Gathered(roles, first, cells.decimal_mark(source, first.select(roles.tags), sheet.separator))
    for frame in chain([first], sheet.batches):
        gathered.add(frame)
    if not gathered.good.any():
        raise empty
    notes = sheet.notes + roles.notes
    beside = pl.concat(gathered.beside)
    time_s, clock = _seconds(source, roles, beside, notes)
    order = _order(source, roles, time_s, notes)
    rows = slice(None) if order is None else order
    time_s = time_s[rows]
    abnormal = beside["abnormal"].to_numpy()[rows] if roles.label else None
    if roles.names:
        listed = beside[rows].with_columns(seconds=time_s, value=np.concatenate(gathered.blocks)[rows, 0])
        return replace(_widened(source, listed, clock, ignore, notes), time_column=time)
    columns = [int(index) for index in np.flatnonzero(gathered.good)]
    tags = tuple(roles.tags[index] for index in columns)
    if unread := [tag for tag in roles.tags if tag not in tags and not tag.startswith("unnamed_")]:
        notes.append(f"left out, since they hold no numbers: {', '.join(unread)}")
    notes += _bad_samples(tags, gathered.bad[columns])
    values: np.ndarray | Spool
    if gathered.spool:
        values = gathered.spool
        values.arrange(order, columns)
    else:
        values = _held(np.concatenate(gathered.blocks)[rows], np.concatenate(gathered.blanks)[rows])[:, columns]
    return Table(source, tags, _spread(time_s), values, clock, tuple(notes), abnormal, time)


def _bad_samples(tags: tuple[str, ...], counts: np.ndarray) -> list[str]:
    listed = [f"{count} of {tag}" for tag, count in zip(tags, counts, strict=True) if count]
    more = f" and some of {len(listed) - 10} more tags" if len(listed) > 10 else ""
    return [f"bad samples, taken as missing: {', '.join(listed[:10])}{more}"] if listed else []


def _seconds(
    source: str, roles: Roles, beside: pl.DataFrame, notes: list[str]
) -> tuple[np.ndarray, Literal["boot", "calendar", "row"]]:
    if not roles.time:
        return np.arange(1.0, beside.height + 1), "row"
    if "a" in beside.columns:
        return times.from_stamps(source, roles.time[0], beside, notes)
    return times.from_counts(roles.time[0], beside["seconds"].to_numpy())


def _order(source: str, roles: Roles, time_s: np.ndarray, notes: list[str]) -> np.ndarray | None:
    """The rows that have a time, earliest first; None if they stand so already."""
    timeless = int((~np.isfinite(time_s)).sum())
    if timeless > max(2, len(time_s) // 10) or timeless == len(time_s):
        raise InputError(
            f"{source}: {timeless} rows of {roles.time[0]!r} hold no time that can be read; "
            "write times as 2024-12-31 23:59:59, or name another column with --time"
        )
    if timeless:
        notes.append(f"left out {timeless} rows that have no time")
    elif (np.diff(time_s) >= 0).all():
        return None
    timed = np.flatnonzero(np.isfinite(time_s))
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


def _held(values: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """A tag that is blank in most rows is written only when it is sampled or changes, so its value stands."""
    for column in np.flatnonzero(blank.mean(axis=0) > 0.45):
        latest = np.maximum.accumulate(np.where(blank[:, column], 0, np.arange(len(values))))
        values[:, column] = values[latest, column]
    return values


def _widened(
    source: str,
    listed: pl.DataFrame,
    clock: Literal["boot", "calendar", "row"],
    ignore: tuple[str, ...],
    notes: list[str],
) -> Table:
    ignored = set(map(plain, ignore))
    names = listed["tag"].cast(pl.String)
    readable = names.filter(listed["value"].is_not_nan()).drop_nulls().unique(maintain_order=True)
    tags = tuple(name for name in readable if name and plain(name) not in ignored)
    if not tags:
        raise InputError(f"{source}: names no tag, or only ignored ones; fill in the column of tag names")
    listed = listed.with_columns(tag=names.cast(pl.Enum(tags), strict=False).to_physical()).drop_nulls("tag")
    seconds, column, value = (listed[name].to_numpy() for name in ("seconds", "tag", "value"))
    step = pl.col("seconds").diff()
    steps = listed.group_by("tag").agg(step.filter(step > 0).median())["seconds"].drop_nulls().to_numpy()
    time_s, row = np.unique(seconds, return_inverse=True)
    if len(steps) and np.median(np.diff(time_s)) < 0.5 * steps.min():  # each tag is stamped a little apart
        starts = np.flatnonzero(np.diff(np.floor((time_s - time_s[0]) / steps.min() + 0.25), prepend=-1))
        row = np.searchsorted(starts, row, side="right") - 1
        time_s = np.maximum.reduceat(time_s, starts)
    if len(time_s) * len(tags) > MOST_LONG_CELLS:
        raise InputError(
            f"{source}: over {MOST_LONG_CELLS:,} cells once wide; export a column for each tag, or split it"
        )
    values, blank = np.full((len(time_s), len(tags)), np.nan), np.ones((len(time_s), len(tags)), bool)
    values[row, column], blank[row, column] = value, False
    abnormal = np.bincount(row, listed["abnormal"].to_numpy()) > 0 if "abnormal" in listed.columns else None
    notes += _bad_samples(tags, (np.isnan(values) & ~blank).sum(axis=0))
    return Table(source, tags, time_s, _held(values, blank), clock, tuple(notes), abnormal)
