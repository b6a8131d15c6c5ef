"""The parameters that the twin can judge, and what stands in for those that a set does not give."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from selfright.vehicle.tuning.verdict import Range

_WHOLE_SHARE = 0.75  # of the judged names. Copter 4.0 and PX4 1.11 have more than this, and a tuning guide far fewer


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def judged(autopilot: str, machine: str) -> Mapping[str, Range]:
    """Empty for a kind of vehicle that the twin cannot fly."""
    return {name: Range(*map(float, row)) for name, row in _table().get(autopilot, {}).get(machine, {}).items()}


def later_defaults(autopilot: str, machine: str) -> Mapping[str, float]:
    return _table()["later"].get(autopilot, {}).get(machine, {})


def is_whole(autopilot: str, machine: str, values: Mapping[str, float]) -> bool:
    """Whether these are all of a vehicle's parameters, so that it does not have a name which they lack."""
    names = judged(autopilot, machine).keys()
    return len(names & values.keys()) > _WHOLE_SHARE * len(names)


def as_released(autopilot: str, machine: str, values: Mapping[str, float]) -> Mapping[str, float]:
    """A whole set, with the values that turn off what its release does not have."""
    lacking = _table()["lacking"].get(autopilot, {}).get(machine, {})
    return {**lacking, **values} if lacking and is_whole(autopilot, machine, values) else values
