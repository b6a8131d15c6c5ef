"""From batches of columns to one table in the order of time."""

from functools import partial

import numpy as np
import polars as pl

from selfright.core import parallel
from selfright.core.errors import InputError
from selfright.core.finding import Clock
from selfright.core.inputs.table import BLOCK_CELLS, Table
from selfright.formats.tables import long, ordering, times, trends
from selfright.formats.tables.gathering import Gathered
from selfright.formats.tables.holding import Cells, finished
from selfright.formats.tables.remarks import Remarks
from selfright.formats.tables.roles import Roles, assign_roles
from selfright.formats.tables.sheet import Sheet


def assemble(source: str, sheet: Sheet, time: str | None, ignore: tuple[str, ...], label: str | None) -> Table:
    first, later = next(sheet.batches, pl.DataFrame()), sheet.batches
    if first.is_empty():
        raise _empty(source, first, None, {})
    if not label and (size := trends.columns_per_tag(first)):
        first, later, time = trends.stacked(first, size), (trends.stacked(frame, size) for frame in later), None
    roles = assign_roles(source, first, time, ignore, label)
    if not roles.tags:
        raise _empty(source, first, roles, {})
    gathered = Gathered(source, sheet, roles, first)
    gathered.add(first)
    for _ in parallel.pipelined(partial(gathered.add, frame) for frame in later):
        pass
    remarks = Remarks(sheet.notes + roles.notes, lost_tags=gathered.unusable())
    columns = np.flatnonzero((gathered.good > 0) & [tag not in remarks.lost_tags for tag in roles.tags])
    if not len(columns):
        raise _empty(source, first, roles, remarks.lost_tags)
    beside, cells = gathered.beside(), gathered.cells()
    time_s, clock = _seconds(source, roles, beside, remarks.notes)
    keys = pl.DataFrame([beside[f"key {name}"].alias(name) for name in roles.keys])
    names = long.tag_names(keys[told]) if (told := long.telling_keys(roles, keys, time_s)) else None
    if told and len(roles.values) != 1:
        raise InputError(
            f"{source}: has a row for each {told[0]!r} at each time, with several values; "
            "export one column for each tag, or name the column of values 'value'"
        )
    if names is not None:
        remarks.lost_tags = long.in_mixed_units(names, keys)
        if others := [roles.tags[at] for at in columns if roles.tags[at] not in (*roles.values, *roles.keys)]:
            remarks.notes.append(f"read the values in {roles.values[0]!r}, and none in {', '.join(others)}")
    order, resets = None, []
    if not (np.isfinite(time_s).all() and (time_s[1:] > time_s[:-1]).all()):
        time_s, order = time_s.copy(), ordering.timed_rows(source, roles.time[0], time_s, remarks)
        series = None if names is None else names.to_physical().fill_null(0).to_numpy()
        if clock == "calendar":
            resets = ordering.unfold_summer_time(time_s, order, series, cells, remarks)
        if names is None and not resets:
            resets = ordering.unfold_restarts(time_s, order, cells, clock, remarks)
        order = order[np.argsort(time_s[order], kind="stable")]
        order = None if np.array_equal(order, np.arange(len(time_s))) else order
    rows = slice(None) if order is None else order
    time_s, abnormal = time_s[rows], beside["abnormal"].to_numpy()[rows] if roles.label else None
    del beside, keys
    if names is not None:
        names, value = names[rows], cells[rows][:, roles.tags.index(roles.values[0])]
        tags, time_s, cells, abnormal = _from_long(source, roles, names, time_s, value, abnormal, remarks, ignore)
    else:
        tags = tuple(roles.tags[index] for index in columns)
        remarks.without_numbers([tag for tag in roles.tags if tag not in tags])
        remarks.bad_samples(tags, (gathered.rows - gathered.good - gathered.blank)[columns])
        if order is not None or len(tags) < len(roles.tags) or gathered.blank.any():
            cells = finished(cells, order, columns, gathered.blank[columns] / gathered.rows)
        time_s = ordering.spread(time_s)
        remarks.rivals(_rivals(time_s, cells, len(tags)), len(time_s))
    facts = {"abnormal": abnormal, "time_column": time, "labels": tuple(roles.labels), "resets": tuple(resets)}
    return Table(source, tags, time_s, cells, clock, **facts, **remarks.fields())  # type: ignore[arg-type]


def _from_long(
    source: str,
    roles: Roles,
    names: pl.Series,
    time_s: np.ndarray,
    value: np.ndarray,
    abnormal: np.ndarray | None,
    remarks: Remarks,
    ignore: tuple[str, ...],
) -> tuple[tuple[str, ...], np.ndarray, Cells, np.ndarray | None]:
    bad = dict(names.filter(~np.isfinite(value)).drop_nulls().value_counts().rows())
    ignore = (*ignore, *remarks.lost_tags)
    if quality := roles.quality.get(roles.values[0]):
        never = bad.keys() - set(names.filter(np.isfinite(value)).unique()) - set(ignore)
        remarks.lost_tags |= dict.fromkeys(sorted(never), f"has no reading that {quality!r} marks as good")
    tags, *wide = long.widened(source, names, time_s, value, abnormal, remarks, ignore)
    remarks.bad_samples(tags, np.array([bad.get(tag, 0) for tag in tags]))
    return tags, *wide  # type: ignore[return-value]


def _empty(source: str, first: pl.DataFrame, roles: Roles | None, lost: dict[str, str]) -> InputError:
    if roles and roles.quality:
        name = next(iter(roles.quality.values()))
        return InputError(
            f"{source}: holds no reading that {name!r} marks as good; to read them, give --ignore {name!r}"
        )
    for tag, why in lost.items():
        return InputError(f"{source}: {tag} {why}")
    if first.width == 1 and any(separator in first.columns[0] for separator in ",;\t"):
        return InputError(f"{source}: has each whole row in one cell; split it into columns, or give the first export")
    return InputError(f"{source}: holds no readings; give a table with one column of numbers for each tag")


def _seconds(source: str, roles: Roles, beside: pl.DataFrame, notes: list[str]) -> tuple[np.ndarray, Clock]:
    if not roles.time:
        return np.arange(1.0, beside.height + 1), "row"
    if "a" in beside.columns:
        return times.from_stamps(source, roles.time[0], beside, notes)
    return times.from_counts(roles.time[0], beside["seconds"].to_numpy())


def _rivals(time_s: np.ndarray, cells: Cells, width: int) -> int:
    """How many rows have the time of the one before, and a reading that it has not. A guard judges only the first."""
    repeats, count = np.flatnonzero(time_s[1:] == time_s[:-1]), 0
    for rows in np.array_split(repeats, 1 + len(repeats) * width // BLOCK_CELLS) if len(repeats) else ():
        later = cells[rows + 1]
        count += int(((later != cells[rows]) & ~np.isnan(later)).any(axis=1).sum())
    return count
