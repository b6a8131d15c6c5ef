"""The parameters that the twin can judge."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from selfright.vehicle.tuning.verdict import Range


@cache
def judged(autopilot: str, machine: str) -> Mapping[str, Range]:
    """Empty for a kind of vehicle that the twin cannot fly."""
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Range(*map(float, row)) for name, row in table.get(autopilot, {}).get(machine, {}).items()}
