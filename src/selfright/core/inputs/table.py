"""A plant's recording: one row for each moment, one column for each tag."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from selfright.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

BLOCK_CELLS = 2**17  # how much of a table is worked on at once: little enough to stay in the processor's cache


class Spool:
    """Rows kept in a nameless temporary file, for tables that would not fit in memory."""

    def __init__(self, width: int) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this object
        weakref.finalize(self, self._file.close)
        self._shape = (0, width)

    def __len__(self) -> int:
        return self._shape[0]

    def append(self, block: np.ndarray) -> None:
        try:
            self._file.write(np.ascontiguousarray(block, np.float64).data)
            self._file.flush()
        except OSError as error:
            way_out = "make room there, or name another folder in TMPDIR"
            raise InputError(
                f"{tempfile.gettempdir()}: cannot hold a large table ({error.strerror}); {way_out}"
            ) from error
        self._shape = (self._shape[0] + len(block), self._shape[1])

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        # Mapped anew each time, so that the pages that were read do not stay with the process.
        return np.array(np.memmap(self._file, np.float64, "r", shape=self._shape)[rows])


class Reset(NamedTuple):
    """The file's clock went back, and the table's did not."""

    time_s: float  # from this time of the table on
    ahead_s: float  # it is so far ahead of the file's


@dataclass(frozen=True)
class Table:
    source: str
    tags: tuple[str, ...]
    time_s: np.ndarray  # never falling; by `clock`: seconds since 1970, seconds since some start, or row numbers
    cells: np.ndarray | Spool = field(repr=False)  # (rows, tags); NaN is a missing or bad sample
    clock: Literal["boot", "calendar", "row"] = "row"
    notes: tuple[str, ...] = ()  # what the reader left out or had to decide
    abnormal: np.ndarray | None = field(default=None, repr=False)  # by the label column; never learned from
    time_column: str | None = None  # if the user named it
    lost: tuple[str, ...] = ()  # rows or sheets with readings that the reader could not use
    lost_tags: Mapping[str, str] = field(default_factory=dict)  # tag -> why none of its samples could be used
    labels: tuple[str, ...] = ()  # columns that were left out for being named like a label
    resets: tuple[Reset, ...] = ()

    def __len__(self) -> int:
        return len(self.time_s)

    @property
    def values(self) -> np.ndarray:
        """All of it at once. `blocks` keeps memory bounded."""
        return self.cells[:]

    @cached_property
    def interval_s(self) -> float | None:
        """The usual time between rows; None without a time column."""
        steps = np.diff(self.time_s)
        return float(np.median(steps[steps > 0])) if self.clock != "row" and (steps > 0).any() else None

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Times and values, some rows at a time."""
        size = max(1, BLOCK_CELLS // len(self.tags))
        for start in range(0, len(self), size):
            yield self.time_s[start : start + size], self.cells[start : start + size]

    def part(self, start: int, stop: int | None = None) -> "Table":
        rows = slice(start, stop)
        abnormal = None if self.abnormal is None else self.abnormal[rows]
        return replace(self, time_s=self.time_s[rows], cells=self.cells[rows], abnormal=abnormal)

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        frame = pl.DataFrame(self.values, schema=list(self.tags), orient="row", nan_to_null=True)
        if self.clock == "row":
            return frame
        time = pl.Series("time", self.time_s)
        if self.clock == "calendar":
            time = (time * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return frame.insert_column(0, time)


def mean_interval_s(recordings: Iterable[Any]) -> float | None:
    """The mean time that a row stands for, in those of the tables or connection logs that have times."""
    timed = [(len(each), interval_s) for each in recordings if (interval_s := each.interval_s)]
    return sum(rows * interval_s for rows, interval_s in timed) / sum(rows for rows, _ in timed) if timed else None
