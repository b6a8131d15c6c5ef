"""Reading a log into a recording, against pymavlink's message loop over the same unpacked file."""

import lzma
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pymavlink import mavutil

from selfright.formats import read

LOGS = {"bin": "data/flight-logs/quiver/*.BIN*", "tlog": "sitl/*-0[12].tlog*"}
REPEATS = 3  # the fastest counts, for both readers


def measure(shared: Path, quick: bool) -> dict[str, float]:
    figures = {}
    for kind, pattern in LOGS.items():
        megabytes = ours_s = theirs_s = 0.0
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"flight.{kind}"  # pymavlink goes by the name, and opens no archives
            for source in sorted(shared.glob(pattern))[: 1 if quick else None]:
                content = source.read_bytes()
                megabytes += path.write_bytes(lzma.decompress(content) if source.suffix == ".xz" else content) / 1e6
                ours_s += _seconds(read, path)
                theirs_s += _seconds(message_loop, path)
        figures[f"{kind}_speedup"] = theirs_s / ours_s
        figures[f"{kind}_mb_per_s"] = megabytes / ours_s
        figures[f"{kind}_pymavlink_mb_per_s"] = megabytes / theirs_s
    return figures


def message_loop(path: Path) -> None:
    log = mavutil.mavlink_connection(str(path))
    while log.recv_match() is not None:
        pass
    log.close()


def _seconds(reader: Callable[[Path], object], path: Path) -> float:
    """Processor time, which other work on the machine disturbs less than wall time."""
    times_s = []
    for _ in range(REPEATS):
        start_s = time.process_time()
        reader(path)
        times_s.append(time.process_time() - start_s)
    return min(times_s)
