"""Pairs of missions, guarded and unguarded in the same gusts, under faults that the guard has no model of."""

from pathlib import Path


def run(shared: Path, seed: int, quick: bool) -> dict[str, float]:
    from benchmarks.harm import blaming, pairs

    return pairs.measure(seed, quick) | blaming.measure(shared / "sitl/gusty", quick)
