"""All the records of one type, as columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfright.core.inputs.recording import Floats

Bytes = NDArray[np.uint8]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Records:
    rows: NDArray[Any]  # structured, with the log's own field names
    order: Indices  # where each row stands among all the records of the file
    time_s: Floats  # seconds since boot; NaN until a clock has placed the row
    scales: Mapping[str, float] = field(default_factory=dict)  # of fields that are stored as fixed point
    late: tuple[Floats, Floats] | None = None  # as in `Series`

    @classmethod
    def untimed(cls, rows: NDArray[Any], order: Indices, scales: Mapping[str, float] | None = None) -> "Records":
        return cls(rows, order, np.full(len(rows), np.nan), scales or {})

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return name in (self.rows.dtype.names or ())

    def __getitem__(self, names: str | tuple[str, ...]) -> Floats:
        """A numeric field, under the first of these names that this firmware uses; NaN if it has none."""
        for name in (names,) if isinstance(names, str) else names:
            if name in self and self.rows.dtype[name].kind in "iuf":
                return self.rows[name].astype(np.float64) * self.scales.get(name, 1.0)
        return np.full(len(self), np.nan)

    def stack(self, *names: str | tuple[str, ...]) -> Floats:
        return np.column_stack([self[name] for name in names])

    def known(self, name: str, *unknown: float) -> Floats:
        """A field with NaN in place of the values that stand for "unknown"."""
        values = self[name]
        return np.where(np.isin(values, unknown), np.nan, values)

    def text(self, name: str) -> list[str]:
        if name not in self or self.rows.dtype[name].kind != "S":
            return [""] * len(self)
        return [raw.partition(b"\0")[0].decode(errors="replace") for raw in self.rows[name].tolist()]

    def where(self, keep: Mask | Indices | slice) -> "Records":
        if isinstance(keep, np.ndarray) and keep.dtype == bool and keep.all():
            return self
        opaque = self.rows.view(f"V{self.rows.itemsize}")  # copied row by row, not field by field
        return Records(opaque[keep].view(self.rows.dtype), self.order[keep], self.time_s[keep], self.scales, self.late)

    def at(self, time_s: Floats) -> "Records":
        """The rows with these times, less those whose time is NaN."""
        return replace(self, time_s=time_s).where(np.isfinite(time_s))


NO_ROWS = Records.untimed(np.empty(0, [("nothing", "u1")]), np.empty(0, np.intp))


class Tables(dict[str, Records]):
    """Tables by record name. A type that was not logged reads as a table with no rows."""

    def __missing__(self, name: str) -> Records:
        return NO_ROWS

    def first(self, *names: str) -> Records:
        return next((self[name] for name in names if len(self[name])), NO_ROWS)


def gather(data: Bytes, offsets: Indices, size: int) -> Bytes:
    """The `size` bytes at each offset, one row each."""
    windows: NDArray[np.void] = np.ndarray((max(len(data) - size + 1, 0),), f"V{size}", data, strides=(1,))
    return windows[offsets].view(np.uint8).reshape(len(offsets), size)


def groups(keys: NDArray[Any]) -> dict[int, Indices]:
    """The positions of each distinct key, rising."""
    if not len(keys):
        return {}
    ranked = np.argsort(keys, kind="stable")
    edges = np.flatnonzero(np.diff(keys[ranked])) + 1
    return {int(keys[part[0]]): part for part in np.split(ranked, edges)}
