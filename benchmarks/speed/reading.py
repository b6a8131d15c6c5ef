"""Reading a log into a recording, against the format's own library, on the same unpacked files."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.figures import print_table
from benchmarks.flights.common import unpacked
from benchmarks.speed import peers
from selfright.formats import read

LOGS = {
    "bin": ("data/flight-logs/quiver/*.BIN*", peers.pymavlink),
    "tlog": ("sitl/*-01.tlog*", peers.pymavlink),
    "ulg": ("data/flight-logs/px4/*.ulg*", peers.pyulog),
}
REPEATS = 2  # the quicker counts, for both readers


def measure(shared: Path, quick: bool) -> dict[str, float]:
    figures, table = {}, []
    for kind, (pattern, peer) in LOGS.items():
        megabytes = ours_s = theirs_s = 0.0
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"flight.{kind}"  # pymavlink goes by the name, and opens no archives
            for source in sorted(shared.glob(pattern))[: 1 if quick else None]:
                megabytes += path.write_bytes(unpacked(source)) / 1e6
                ours_s += _seconds(partial(read, path))
                theirs_s += _seconds(peer(str(path)))
        figures |= {f"read_{kind}_mb_per_s": megabytes / ours_s, f"read_{kind}_speedup": theirs_s / ours_s}
        table.append([f"`.{kind}`", f"{megabytes / ours_s:.0f}", f"{megabytes / theirs_s:.1f}", peer.__name__])
    print_table("Reading, in MB a second of processor time", ["format", "selfright", "peer", ""], table)
    return figures


def _seconds(job: Callable[[], object]) -> float:
    times_s = []
    for _ in range(REPEATS):
        start_s = time.process_time()
        job()
        times_s.append(time.process_time() - start_s)
    return min(times_s)
