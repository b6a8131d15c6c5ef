"""The sheets of a workbook as one table: one after the other, as months are, or side by side, as units are."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.core.inputs.table import Table
from selfright.formats.tables.long import widened
from selfright.formats.tables.names import LONG_VALUE, plain
from selfright.formats.tables.ordering import RUN_GAP, SUMMARY_ROWS
from selfright.formats.tables.remarks import Remarks
from selfright.formats.tables.sheet import Sheet

SUMMARY_STEP = 4  # times the step of the rows that it sums up, at least


def joined(source: str, sheets: dict[str, Sheet], assemble: Callable[[Sheet], Table]) -> Table:
    """From sheets by their names, in the workbook's order."""
    remarks, tables, failures = Remarks(), {}, {}
    for name, sheet in sheets.items():
        try:
            tables[name] = assemble(sheet)
        except InputError as error:
            failures[name] = error
    if not tables:
        raise failures[max(failures, key=lambda name: sheets[name].rows)]
    for name, failure in failures.items():
        told = remarks.lost if sheets[name].rows > SUMMARY_ROWS else remarks.notes
        told.append(f"left out the sheet {name!r}: {str(failure).removeprefix(f'{source}: ')}")
    main = max(tables.values(), key=lambda table: (table.clock != "row", len(table) * len(table.tags)))
    tables = _of_readings(tables, main, remarks)
    for name, table in tables.items():
        where = f"in the sheet {name!r}, " * (len(tables) > 1)
        remarks.notes += [where + note for note in table.notes]
        remarks.lost += [where + lost for lost in table.lost]
        remarks.lost_tags |= table.lost_tags
    if len(tables) == 1:
        return replace(*tables.values(), **remarks.fields())
    parts = _by_unit(tables) if main.clock == "calendar" else _in_turn(list(tables.values()))
    return _stacked(main, parts, remarks)


def _of_readings(tables: dict[str, Table], main: Table, remarks: Remarks) -> dict[str, Table]:
    kept: dict[str, Table] = {}
    for name, table in sorted(tables.items(), key=lambda item: -len(item[1])):
        if table.clock != main.clock:
            lost = len(table) > SUMMARY_ROWS and (table.clock != "row" or set(table.tags) & set(main.tags))
            cause = "it has no times" if table.clock == "row" else "its times are of another kind than the others'"
            (remarks.lost if lost else remarks.notes).append(f"left out the sheet {name!r}: {cause}")
        elif origin := next((other for other in kept if _derives(table, kept[other])), None):
            remarks.notes.append(f"left out the sheet {name!r}: it copies or sums up {origin!r}")
        else:
            kept[name] = table
    return {name: table for name, table in tables.items() if name in kept}


def _derives(table: Table, origin: Table) -> bool:
    if not set(table.tags) <= set(origin.tags) or _holds_one_value(table):
        return False
    if table.clock == "row":
        return len(table) <= SUMMARY_ROWS < len(origin) or np.array_equal(table.values, origin.values, equal_nan=True)
    if not _overlap(table, origin):
        return False
    rows = np.minimum(np.searchsorted(origin.time_s, table.time_s), len(origin) - 1)
    copied = np.array_equal(
        table.values, origin.values[rows][:, list(map(origin.tags.index, table.tags))], equal_nan=True
    )
    return copied or (table.interval_s or np.inf) >= SUMMARY_STEP * (origin.interval_s or np.inf)


def _holds_one_value(table: Table) -> bool:
    """The sheet's name is then the tag's."""
    return len(table.tags) == 1 and bool(LONG_VALUE.fullmatch(plain(table.tags[0])))


def _overlap(one: Table, other: Table) -> bool:
    shared_s = min(one.time_s[-1], other.time_s[-1]) - max(one.time_s[0], other.time_s[0])
    return bool(2 * shared_s > min(np.ptp(one.time_s), np.ptp(other.time_s)))


def _by_unit(tables: dict[str, Table]) -> list[Table]:
    """A tag that two sheets give for the same time is one tag of each, and takes on the sheet's name."""
    pairs = (pair for pair in combinations(tables.values(), 2) if _overlap(*pair))
    shared = {tag for one, other in pairs for tag in set(one.tags) & set(other.tags)}
    return [
        replace(
            table,
            tags=tuple(
                tag if tag not in shared else name if _holds_one_value(table) else f"{name} {tag}" for tag in table.tags
            ),
        )
        for name, table in tables.items()
    ]


def _in_turn(tables: list[Table]) -> list[Table]:
    """With no dates, a sheet that starts its times again goes on from the last one that had any of its tags."""
    placed: list[Table] = []
    for table in tables:
        end_s = max((other.time_s[-1] for other in placed if set(other.tags) & set(table.tags)), default=-np.inf)
        gap_s = RUN_GAP * table.interval_s if table.interval_s else 1
        shift_s = end_s + gap_s - table.time_s[0] if table.time_s[0] < end_s else 0
        placed.append(replace(table, time_s=table.time_s + shift_s))
    return placed


def _stacked(main: Table, parts: list[Table], remarks: Remarks) -> Table:
    tags = list(dict.fromkeys(tag for part in parts for tag in part.tags))
    column = np.concatenate([np.tile(list(map(tags.index, part.tags)), len(part)) for part in parts])
    seconds = np.concatenate([part.time_s.repeat(len(part.tags)) for part in parts])
    order, value = np.argsort(seconds, kind="stable"), np.concatenate([part.values.ravel() for part in parts])
    labels = [part.abnormal.repeat(len(part.tags)) for part in parts if part.abnormal is not None]
    names = pl.Series(tags, dtype=pl.Categorical).gather(column[order])
    abnormal = np.concatenate(labels)[order] if labels else None
    wide = widened(main.source, names, seconds[order], value[order], abnormal, remarks)
    remarks.lost_tags = {tag: why for tag, why in remarks.lost_tags.items() if tag not in wide[0]}
    fields = dict(zip(("tags", "time_s", "cells", "abnormal"), wide, strict=True))
    return replace(main, **fields, **remarks.fields(), resets=())  # type: ignore[arg-type]
