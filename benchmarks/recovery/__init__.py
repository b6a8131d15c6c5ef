"""Missions under attack in the simulator, flown by the default recovery, by its rivals and with no guard."""

from pathlib import Path


def run(shared: Path, seed: int, quick: bool, cluster: str | None = None) -> dict[str, float]:
    from benchmarks.recovery.measure import FULL, QUICK, measure

    return measure(shared, seed, QUICK if quick else FULL, cluster)
