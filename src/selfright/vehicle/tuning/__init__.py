"""Tries parameters on the twin: are they safe, and if not, what is the smallest change that is?

`values` are in canonical names, and may be partial: they are laid over the model's own, and those over the defaults.
Names that cannot be judged are ignored.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.core.errors import InputError
from selfright.vehicle.tuning.course import Trajectory
from selfright.vehicle.tuning.fitness import Fitness
from selfright.vehicle.tuning.incidents import assess
from selfright.vehicle.tuning.judging import is_discredited, verdict_on
from selfright.vehicle.tuning.learned import Learned
from selfright.vehicle.tuning.ranges import as_released, is_whole, judged, later_defaults
from selfright.vehicle.tuning.rig import Rig, make_rig
from selfright.vehicle.tuning.search import eased, repaired, search
from selfright.vehicle.tuning.verdict import Incident, Margin, Range, Verdict

__all__ = [
    "Fitness",
    "Flights",
    "Incident",
    "Margin",
    "Range",
    "Verdict",
    "as_released",
    "fitness",
    "fly",
    "is_whole",
    "judge",
    "judged",
    "later_defaults",
    "repair",
    "search",
    "warm_up",
]

_KINDS_FLOWN = "the twin flies only ArduPilot's multicopters and rovers, and PX4's multicopters"


class Flights(NamedTuple):
    """40 s at 10 Hz, as (settings, ticks, 3)."""

    attitude_rad: Array
    rate_radps: Array
    gyro_radps: Array
    accel_mps2: Array
    off_path_m: Array  # (settings, ticks)
    incident: tuple[Incident | None, ...]


def judge(model: Learned | None, autopilot: str, machine: str, values: Mapping[str, float]) -> Verdict:
    if not (rig := make_rig(model, autopilot, machine, values)):
        return Verdict("unknown", None, (), (), f"Cannot tell: {_KINDS_FLOWN}")
    if broken := rig.not_numbers(values):
        return Verdict(
            "unsafe", "crash", broken, (), f"Unsafe: no controller works with {broken[0]} at {values[broken[0]]}"
        )
    released = as_released(autopilot, machine, values)
    verdict = verdict_on(rig, rig.setting(released))
    return replace(verdict, suspects=tuple(name for name in verdict.suspects if name in values or name not in released))


def repair(
    model: Learned | None,
    autopilot: str,
    machine: str,
    values: Mapping[str, float],
    free: Collection[str] | None = None,
    setbacks: int = 0,
) -> dict[str, float] | None:
    """New values for as few of the `free` parameters as will do: none if there is margin already.

    None if nothing was found that `judge` calls safe. `setbacks` is how often the vehicle has rocked in this flight,
    which shows the twin to be too kind: then the mission is slowed, and more margin is asked.
    """
    if not (rig := make_rig(model, autopilot, machine, values)):
        return None
    if is_whole(autopilot, machine, values):
        free = [name for name in (rig.names if free is None else free) if name in values]
    values = as_released(autopilot, machine, values)
    setting, broken = rig.setting(values), rig.not_numbers(values)
    gentler = eased(rig, setting, free) if setbacks else {}
    rest = [name for name in (rig.names if free is None else free) if name not in gentler]
    changes = repaired(Fitness(rig, rig.setting({**values, **gentler}), rest, setbacks=setbacks))
    if changes is None or (free is not None and not set(broken) <= set(free)):
        return None
    changes = {name: setting[rig.names.index(name)] for name in broken} | gentler | changes
    return {name: float(str(np.float32(value))) for name, value in changes.items()}


def fitness(
    model: Learned | None,
    autopilot: str,
    machine: str,
    values: Mapping[str, float],
    free: Collection[str] | None = None,
) -> Fitness:
    """What `repair` minimises, by calling `search` on it."""
    rig = _rig(model, autopilot, machine)
    return Fitness(rig, rig.setting(values), free)


def fly(
    model: Learned | None, autopilot: str, machine: str, settings: Sequence[Mapping[str, float]], seed: int = 0
) -> Flights:
    """One flight of the likeliest body for each setting, each on a course and in a wind of its own."""
    rig = _rig(model, autopilot, machine)
    seeds = np.random.default_rng(seed).integers(1, 2**31, len(settings))
    tracks = [
        rig.fly(rig.gains(rig.setting(values)), 0, int(each)) for values, each in zip(settings, seeds, strict=True)
    ]
    incidents = tuple(outcome.incident if outcome.failed else None for outcome in map(assess, tracks))
    every = Trajectory(*map(np.stack, zip(*tracks, strict=True)))
    motion = every.attitude_rad, every.rate_radps, every.gyro_radps, every.accel_mps2
    return Flights(*motion, np.linalg.norm(every.error_m, axis=-1), incidents)


def warm_up(model: Learned | None, autopilot: str = "ardupilot", machine: str = "copter") -> None:
    """Compiles the flight, for the model's kind of vehicle if there is a model."""
    if rig := make_rig(model, model.autopilot if model else autopilot, model.machine if model else machine, {}):
        rig.fly(rig.gains(rig.reference))
        is_discredited(rig)


def _rig(model: Learned | None, autopilot: str, machine: str) -> Rig:
    if rig := make_rig(model, autopilot, machine, {}):
        return rig
    raise InputError(f"there is no twin of a {machine} on {autopilot}: {_KINDS_FLOWN}")
