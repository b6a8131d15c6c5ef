"""Every verb's time and memory, cold and warm, on usual and on very large inputs, beside its peer. Needs Linux."""

import os
import tempfile
from pathlib import Path


def run(shared: Path, seed: int, quick: bool) -> dict[str, float]:
    from benchmarks.speed import inputs, links, reading, verbs  # the peers' processes import this package too

    print(f"On {os.cpu_count()} cores, under a load average of {os.getloadavg()[0]:.1f}.\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs.make(folder, shared, seed, quick)
        return verbs.measure(folder, quick) | links.measure(folder, quick) | reading.measure(shared, quick)
