"""Missions with bad parameters in the simulator, guarded by the default repair, by ConFix and by two plain rules."""

from pathlib import Path


def run(shared: Path, seed: int, quick: bool, cluster: str | None = None) -> dict[str, float]:
    from benchmarks.repair.measure import FULL, QUICK, measure

    return measure(seed, QUICK if quick else FULL, cluster)
