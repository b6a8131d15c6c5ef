"""What every format is read into."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

BATCH_CELLS = 2**20


@dataclass
class Sheet:
    batches: Iterator[pl.DataFrame]
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    # Its reader may say which columns it will take for numbers, and their decimal mark: they are then parsed sooner.
    # It says so from another thread, so which batches gain by it is a matter of chance.
    numeric: frozenset[str] = frozenset()
    mark: str = "."
    rows: int = 0  # of a workbook's sheet, that hold a number


def batch_rows(columns: int) -> int:
    return max(2048, BATCH_CELLS // max(columns, 1))  # each column of a batch has a fixed cost too


def in_batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return frame.iter_slices(batch_rows(frame.width))
