"""What `check` finds in real flights and real firmware, and the smallest faults it catches."""

from pathlib import Path

from benchmarks.flights import firmware, real, sensitivity


def run(shared: Path, seed: int, quick: bool) -> dict[str, float]:
    return (
        real.measure_clean(shared, quick)
        | real.measure_incidents(shared, quick)
        | firmware.measure(shared / "sitl", quick)
        | sensitivity.measure(shared, seed, quick)
    )
