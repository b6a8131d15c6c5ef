"""What each connection's hosts did just before it. The counts depend on earlier rows only, however rows are batched.

Logs are not in the order of time, since a connection is written when it ends. So a window is a pair of fixed slots:
that of the row's own time and the one before it. Only the last one or two blocks of rows are remembered.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

BLOCK_ROWS = 2**16
FIRST_DYNAMIC_PORT = 32768  # Linux's; other systems start higher
LAST_SERVICE_PORT = 10000  # a datagram from below this to a dynamic port is a service's reply
ROW_MASK = np.uint64(2**18 - 1)  # the low bits of a key hold the number of its row
SLOT_STRIDE = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which spreads successive slots
GROUP_ADDRESS = r"^(?:22[4-9]\.|23[0-9]\.|ff[0-9a-f]{2}:)|\.255$"  # multicast and broadcast, which nobody answers


class Count(NamedTuple):
    per: tuple[str, ...]
    slot_s: float
    failed_only: bool
    distinct: str | None = None


COUNTS = {
    "ports": Count(("source", "target"), 300, True, "port"),
    "targets": Count(("source", "service"), 300, True, "target"),
    "failures": Count(("target", "service"), 60, True),
    "rate": Count(("source", "target", "service"), 60, False),
    "repeats": Count(("source", "target", "service"), 86400, False),
}
KEYS = ("source", "target", "service", "port")


def _described(frame: pl.DataFrame) -> pl.DataFrame:
    protocol, source_port, target_port = pl.col("protocol"), pl.col("source_port"), pl.col("target_port")
    dynamic = target_port >= FIRST_DYNAMIC_PORT
    reply = dynamic & (source_port < LAST_SERVICE_PORT) & ((protocol == "udp") | pl.col("answered"))
    port = pl.when(reply).then(source_port).otherwise(target_port)
    name = pl.when(dynamic & ~reply).then(pl.lit("dynamic")).otherwise(port.cast(pl.String))
    return frame.with_columns(
        port=port,
        service=pl.when(protocol.is_in(["tcp", "udp"])).then(protocol + "/" + name).otherwise(protocol),
        failed=~pl.col("answered") & ~reply & ~pl.col("target").str.contains(GROUP_ADDRESS),
    )


def _earlier(keys: np.ndarray, counted: np.ndarray, asked: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each of `rows`: how many counted rows before it have the key that it asks for, and the first of them."""
    known = np.sort((keys[counted] & ~ROW_MASK) | np.flatnonzero(counted).astype(np.uint64))
    wanted = (asked[rows] & ~ROW_MASK) | rows.astype(np.uint64)
    order = np.argsort(wanted)  # a search in order is several times quicker
    first, last = np.empty((2, len(rows)), np.intp)
    first[order], last[order] = (np.searchsorted(known, bound[order]) for bound in (wanted & ~ROW_MASK, wanted))
    opener = (np.append(known, np.uint64(0))[first] & ROW_MASK).astype(np.intp)
    return last - first, np.where(last > first, opener, rows)


def _count(memory: pl.DataFrame, count: Count, new_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The count for each of the last rows, itself included, and the time of the first connection in it."""
    time, counted = memory["time"].to_numpy(), memory["failed" if count.failed_only else "connection"].to_numpy()
    keys = (time // count.slot_s).astype(np.uint64) * SLOT_STRIDE
    for name in count.per:
        keys = keys + memory[name].to_numpy()
    old_rows, all_counted = len(time) - new_rows, np.flatnonzero(counted)
    rows, in_slot, in_both = all_counted[all_counted >= old_rows], counted, counted
    if count.distinct:
        values, in_slot, in_both = keys + memory[count.distinct].to_numpy(), counted.copy(), counted.copy()
        in_slot[all_counted] = _earlier(values, counted, values, all_counted)[0] == 0
        in_both[all_counted] = _earlier(values, counted, values - SLOT_STRIDE, all_counted)[0] == 0
        in_both &= in_slot
    now, opener_now = _earlier(keys, in_both, keys, rows)
    before, opener_before = _earlier(keys, in_slot, keys - SLOT_STRIDE, rows)
    total, since = np.zeros(new_rows, np.float32), time[old_rows:].copy()
    total[rows - old_rows] = now + before + in_both[rows]
    since[rows - old_rows] = np.minimum(np.minimum(time[opener_now], time[opener_before]), time[rows])
    return total, since


class Windows:
    def __init__(self) -> None:
        self._memory = pl.DataFrame()
        self._room = BLOCK_ROWS

    def add(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows with `service`, `port`, `failed`, and for each of `COUNTS` its value and `NAME_since`."""
        parts = []
        while frame.height:
            part, frame = frame[: self._room], frame[self._room :]
            parts.append(self._add(_described(part.rechunk())))
            self._room -= part.height
            if not self._room:
                self._memory, self._room = self._memory.tail(BLOCK_ROWS), BLOCK_ROWS
        return pl.concat(parts, rechunk=False)

    def _add(self, frame: pl.DataFrame) -> pl.DataFrame:
        hashes = (pl.col(name).hash(seed) for seed, name in enumerate(KEYS, 1))
        new = frame.select("time", "failed", *hashes, connection=pl.col("function").is_null())
        self._memory = pl.concat([self._memory, new], rechunk=True) if self._memory.height else new
        columns = {}
        for name, count in COUNTS.items():
            columns[name], columns[f"{name}_since"] = _count(self._memory, count, frame.height)
        return frame.with_columns(pl.Series(name, values) for name, values in columns.items())
