"""`python -m benchmarks.speed.peers NAME ARGUMENT...`: one peer's job, as a process of its own.

It prints the seconds that the job took, and those that were spent on what a user would have had ready.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Job = Callable[[], object]

LEARNED_ROWS = 88_064  # as many of 40 tags as selfright learns from
FITTED_ROWS = 3_000  # for a model to score with; its speed does not depend on them
NORMAL_SHARE = 0.35  # of a table that is checked with no model
_excused_s = 0.0


def pymavlink(given: str) -> Job:
    """Its message loop only reads. Every analyser that is built on it does that first."""
    from pymavlink import DFReader, mavutil  # noqa: F401

    def read() -> None:
        for path in sorted(Path(given).iterdir()) if Path(given).is_dir() else [given]:
            log = mavutil.mavlink_connection(str(path))
            while log.recv_match() is not None:
                pass
            log.close()

    return read


def pyulog(path: str) -> Job:
    from pyulog import ULog

    return lambda: ULog(path)


def geco(verb: str, path: str) -> Job:
    import polars as pl

    from benchmarks.plants import peers
    from selfright.core.inputs.table import Table

    def read(rows: int | None = None) -> Any:
        frame = pl.read_csv(path, try_parse_dates=True, n_rows=rows)
        time_s, tags = frame["time"].dt.epoch("s").to_numpy(), frame.drop("time")
        return Table(path, tuple(tags.columns), time_s, tags.to_numpy(), "calendar")

    def alone() -> object:
        table = read()
        return peers.geco(table.part(0, min(int(NORMAL_SHARE * len(table)), LEARNED_ROWS)))(table)

    if verb == "check":
        global _excused_s
        began_s = time.perf_counter()
        alarms = peers.geco(read(FITTED_ROWS))
        _excused_s = time.perf_counter() - began_s
        return lambda: alarms(read())
    return alone if verb == "alone" else lambda: peers.geco(read().part(0, LEARNED_ROWS))


def forest(verb: str, log: str, model: str) -> Job:
    from benchmarks.network import peer

    return lambda: getattr(peer, verb)(Path(log), Path(model))


PEERS: dict[str, Callable[..., Job]] = {peer.__name__: peer for peer in (pymavlink, pyulog, geco, forest)}

if __name__ == "__main__":
    job = PEERS[sys.argv[1]](*sys.argv[2:])
    start_s = time.perf_counter()
    job()
    print(time.perf_counter() - start_s, _excused_s)
