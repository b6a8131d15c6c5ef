"""Turns tables into the one array of evenly paced, normal rows that a method learns from."""

from dataclasses import dataclass

import numpy as np

from selfright.core.errors import InputError
from selfright.core.inputs.table import Table
from selfright.plant.readings import wild_values
from selfright.plant.readings.pacing import Pace, Pacer

MIN_ROWS = 50
MAX_CELLS = 2**22  # of longer recordings, stretches spread over their whole length are used
STRETCH_ROWS = 1024
MAX_TAGS = 2000


@dataclass(frozen=True)
class TrainingSet:
    tags: tuple[str, ...]
    values: np.ndarray
    gaps: np.ndarray
    pace: Pace
    warnings: tuple[str, ...]


def in_order(table: Table, tags: tuple[str, ...]) -> np.ndarray:
    """The table's column for each tag, or -1. Letter case counts only where it tells two columns apart."""
    exact = {name: index for index, name in enumerate(table.tags)}
    loose = {name.casefold(): index for name, index in exact.items() if name not in tags}
    return np.array([exact.get(tag, loose.get(tag.casefold(), -1)) for tag in tags])


def arranged(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if np.array_equal(columns, np.arange(values.shape[1])):
        return values
    return np.where(columns >= 0, values.take(columns, axis=1), np.nan)


def gather(tables: list[Table], interval_s: float | None = None, min_gap: float = 1.5) -> TrainingSet:
    if not tables:
        raise InputError("nothing to learn from; give at least one table")
    source, tags = tables[0].source, tables[0].tags
    for table in tables[1:]:
        shared = in_order(table, tags)
        if 2 * (shared >= 0).sum() < min(len(tags), len(table.tags)):
            raise InputError(f"{table.source}: has other tags than {source}; learn one plant at a time")
        tags += tuple(tag for index, tag in enumerate(table.tags) if index not in shared)
    if len(tags) > MAX_TAGS:
        raise InputError(f"{source}: has {len(tags):,} tags, and the limit is {MAX_TAGS:,}; learn each unit apart")
    pace = Pace.of(tables, interval_s, min_gap)
    warnings = [f"{table.source}: {note}" for table in tables for note in (*table.lost, *table.notes)]
    warnings += [
        f"{table.source}: left out {tag}, which {why}" for table in tables for tag, why in table.lost_tags.items()
    ]
    thinning = [(table.interval_s or 1) / pace.interval_s if pace.interval_s else 1 for table in tables]
    cells = sum(len(table) * min(1, share) for table, share in zip(tables, thinning, strict=True)) * len(tags)
    every = int(np.ceil(cells / MAX_CELLS))
    if every > 1:
        warnings.append(f"{source}: learned from one stretch of {STRETCH_ROWS} rows in every {every}")
    parts = [part for table in tables for part in _paced(table, tags, pace, every)]
    values, gaps = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    warnings += [f"{source}: {warning}" for warning in wild_values.leave_out(tags, values)] if len(values) else []
    seen = (~np.isnan(values)).any(axis=0)
    if (usable := np.count_nonzero(~gaps[1:] & ~gaps[:-1])) < MIN_ROWS or not seen.any():
        raise InputError(f"{source}: has {usable} normal rows in sequence; learning needs {MIN_ROWS}, better 1,000s")
    warnings += [f"{source}: left out {tag}, which has no normal sample" for tag in np.array(tags)[~seen]]
    return TrainingSet(
        tuple(np.array(tags)[seen].tolist()), arranged(values, np.flatnonzero(seen)), gaps, pace, tuple(warnings)
    )


def _paced(table: Table, tags: tuple[str, ...], pace: Pace, every: int) -> list[tuple[np.ndarray, np.ndarray]]:
    pacer, columns, parts = Pacer(pace), in_order(table, tags), []
    row = count = 0
    previous = False  # whether the row before was kept
    for time_s, values in table.blocks():
        taken, gaps = pacer.take(time_s)
        kept = (count + np.arange(len(taken))) // STRETCH_ROWS % every == 0
        if table.abnormal is not None:
            kept &= ~table.abnormal[row + taken]
        before = np.r_[previous, kept]
        parts.append((arranged(values[taken[kept]], columns), (gaps | ~before[:-1])[kept]))
        row, count, previous = row + len(time_s), count + len(taken), before[-1]
    return parts
