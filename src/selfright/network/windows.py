"""What each connection's hosts did just before it. The counts depend on earlier rows only, however rows are batched.

Logs are not in the order of time, since a connection is written when it ends. So a window is a pair of fixed slots:
that of the row's own time and the one before it. Only the last one or two blocks of rows are remembered.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from selfright.core.inputs.connections import FIRST_DYNAMIC_PORT, LAST_SERVICE_PORT
from selfright.core.parallel import thread_map

BLOCK_ROWS = 2**16  # two of them must fit under `ROW_MASK`
ROW_MASK = np.uint64(2**18 - 1)  # the low bits of a key hold the number of its row
SLOT_STRIDE = np.uint64(0x9E3779B97F4A7C15) & ~ROW_MASK  # 2**64 over the golden ratio, which spreads successive slots
GROUP_ADDRESS = r"^(?:22[4-9]\.|23[0-9]\.|ff[0-9a-f]{2}:)|\.255$"  # multicast and broadcast, which nobody answers


class Count(NamedTuple):
    per: tuple[str, ...]
    slot_s: int
    failed_only: bool
    distinct: str | None = None


COUNTS = {
    "ports": Count(("source", "target"), 300, True, "port"),
    "targets": Count(("source", "service"), 300, True, "target"),
    "failures": Count(("target", "service"), 60, True),
    "rate": Count(("source", "target", "service"), 60, False),
    "repeats": Count(("source", "target", "service"), 86400, False),
}
SEEDS = {"source": 1, "target": 2, "service": 3, "port": 4, "function": 5}  # so that a sum of keys tells them apart


def with_keys(frame: pl.DataFrame) -> pl.DataFrame:
    """With `NAME_key`, a hash, for each of those columns: numbers are far quicker to sort and look up than text."""
    return frame.with_columns(pl.col(name).hash(SEEDS[name]).alias(f"{name}_key") for name in SEEDS if name in frame)


def key_of(rows: pl.DataFrame | Mapping[str, Any], names: Iterable[str]) -> np.ndarray:
    """One number for each row's values in these columns."""
    return reduce(np.add, (np.asarray(rows[f"{name}_key"], np.uint64) for name in names))


def _described(frame: pl.DataFrame) -> pl.DataFrame:
    protocol, source_port, target_port = pl.col("protocol"), pl.col("source_port"), pl.col("target_port")
    dynamic = target_port >= FIRST_DYNAMIC_PORT
    reply = dynamic & (source_port < LAST_SERVICE_PORT) & ((protocol == "udp") | pl.col("answered"))
    port = pl.when(reply).then(source_port).otherwise(target_port)
    name = pl.when(dynamic & ~reply).then(pl.lit("dynamic")).otherwise(port.cast(pl.String))
    addresses = frame["target"].unique()
    groups = addresses.filter(addresses.str.contains(GROUP_ADDRESS))
    return frame.with_columns(
        port=port,
        service=pl.when(protocol.is_in(["tcp", "udp"])).then(protocol + "/" + name).otherwise(protocol),
        failed=~pl.col("answered") & ~reply & ~pl.col("target").is_in(groups.implode()),
    )


def _in_order(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each row's key with the row's number in its low bits, sorted: rows of one key lie together, earliest first."""
    return np.sort(keys | rows.astype(np.uint64))


def _row(entries: np.ndarray) -> np.ndarray:
    return (entries & ROW_MASK).astype(np.intp)


def _earlier(known: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each entry asked: how many known ones have its key and an earlier row, and the first such row or its own."""
    first = np.searchsorted(known, asked & ~ROW_MASK)
    count = np.searchsorted(known, asked) - first
    return count, _row(np.where(count > 0, np.append(known, ROW_MASK)[first], asked))


def _count(memory: pl.DataFrame, count: Count, new_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The count for each of the last rows, itself included, and the time of the first connection in it."""
    time, counted = memory["time"].to_numpy(), memory["failed" if count.failed_only else "connection"].to_numpy()
    old_rows = len(time) - new_rows
    rows = np.flatnonzero(counted & (time >= time[old_rows:].min() - 2 * count.slot_s))  # no window reaches further
    hashes = {f"{name}_key": memory[f"{name}_key"].to_numpy()[rows] for name in (*count.per, count.distinct) if name}
    slots = time[rows].astype(np.uint64) // np.uint64(count.slot_s)
    keys = (key_of(hashes, count.per) & ~ROW_MASK) + slots * SLOT_STRIDE
    entries = in_slot = in_both = _in_order(keys, rows)
    new_in_both = counted
    if count.distinct:  # a row counts if its value is new in its slot, or in that and the one before
        values = _in_order(keys + (key_of(hashes, [count.distinct]) & ~ROW_MASK), rows)
        new_in_slot, new_in_both = counted.copy(), counted.copy()
        new_in_slot[_row(values)] = _earlier(values, values)[0] == 0
        new_in_both[_row(values)] = _earlier(values, values - SLOT_STRIDE)[0] == 0
        new_in_both &= new_in_slot
        in_slot, in_both = entries[new_in_slot[_row(entries)]], entries[new_in_both[_row(entries)]]
    asked = entries[(entries & ROW_MASK) >= old_rows]
    (now, opener_now), (before, opener_before) = _earlier(in_both, asked), _earlier(in_slot, asked - SLOT_STRIDE)
    total, since, rows = np.zeros(new_rows, np.float32), time[old_rows:].copy(), _row(asked)
    total[rows - old_rows] = now + before + new_in_both[rows]
    since[rows - old_rows] = np.minimum(np.minimum(time[opener_now], time[opener_before]), time[rows])
    return total, since


class Windows:
    def __init__(self) -> None:
        self._memory = pl.DataFrame()
        self._room = BLOCK_ROWS

    def add(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows with `service`, `port`, `failed`, keys, and for each of `COUNTS` its value and `NAME_since`."""
        parts = []
        while frame.height:
            part, frame = frame[: self._room], frame[self._room :]
            parts.append(self._add(with_keys(_described(part.rechunk()))))
            self._room -= part.height
            if not self._room:
                self._memory, self._room = self._memory.tail(BLOCK_ROWS), BLOCK_ROWS
        return pl.concat(parts, rechunk=False)

    def _add(self, frame: pl.DataFrame) -> pl.DataFrame:
        new = frame.select(
            "time",
            "failed",
            *(f"{name}_key" for name in ("source", "target", "service", "port")),
            connection=pl.col("function").is_null(),
        )
        self._memory = pl.concat([self._memory, new], rechunk=True) if self._memory.height else new
        columns = {}
        counted = thread_map(lambda count: _count(self._memory, count, frame.height), COUNTS.values())
        for name, pair in zip(COUNTS, counted, strict=True):
            columns[name], columns[f"{name}_since"] = pair
        return frame.with_columns(pl.Series(name, values) for name, values in columns.items())
