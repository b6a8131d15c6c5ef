"""One kind of vehicle, with the bodies that it might have, ready to try settings on.

A setting is a row of values in the order of `Rig.names`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from selfright.core.arrays import Array
from selfright.core.compilation import Program
from selfright.core.parameter_names import canonical
from selfright.vehicle.tuning import airframes, cascade, copter_loops, rover
from selfright.vehicle.tuning.copter_flight import fly_copter
from selfright.vehicle.tuning.course import Trajectory, draw_course
from selfright.vehicle.tuning.learned import Learned
from selfright.vehicle.tuning.margins import Cascade, clearances, whole_clearance
from selfright.vehicle.tuning.pid import Values
from selfright.vehicle.tuning.ranges import as_released, judged
from selfright.vehicle.tuning.verdict import Range
from selfright.vehicle.twin import Rover

_LARGEST = 1e6  # beyond any parameter's range, and small enough for single precision to square
_BRISK = np.array([3.0, 1.0, 1.0, 1.0, 1.0])  # a `Pace` at which no mission drags
_CHASSIS_DOUBT = 0.15  # a guess at the error of the rover's fit, as a share
_MAIN_GAINS = (
    [
        f"ATC_{term}".format(axis)
        for axis in ("RLL", "PIT")
        for term in ("RAT_{}_P", "RAT_{}_I", "RAT_{}_D", "ANG_{}_P")
    ],
    [f"MC_{axis}{term}" for axis in ("ROLL", "PITCH") for term in ("RATE_P", "RATE_I", "RATE_D", "_P")],
    ["ATC_STR_RAT_P", "ATC_STR_RAT_I", "ATC_STR_RAT_FF", "ATC_SPEED_P"],
)


class Kind(NamedTuple):
    gains: Callable[[Values], Any]
    cascades: Callable[[Any, Any], list[Cascade]]
    reserves: Callable[[Any, Any], list[Array]]
    flight: Program


_TRACK = Trajectory(*range(len(Trajectory._fields)))
_COPTER = copter_loops.cascades, copter_loops.reserves, Program(fly_copter, _TRACK)
_KINDS = {
    ("ardupilot", "copter"): Kind(cascade.arducopter, *_COPTER),
    ("px4", "copter"): Kind(cascade.px4, *_COPTER),
    ("ardupilot", "rover"): Kind(rover.ardurover, rover.cascades, rover.reserves, Program(rover.drive_rover, _TRACK)),
}


def _single(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), tree)


def _pick(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


class Standing(NamedTuple):
    """How settings stand without flying them."""

    clearances: Array  # (settings, bodies, loops): see `margins.clearances`
    cascade_of_loop: Array
    whole_clearances: Array  # (settings, bodies, cascades), negative if unstable
    reserves: Array  # (settings, reserves)
    briskness: Array  # (settings, 5): the mission's speeds and acceleration, as shares of brisk ones


@dataclass(frozen=True, eq=False)
class Rig:
    kind: Kind
    ranges: Mapping[str, Range]
    bodies: Any  # an `Airframe` or a `Chassis`, the likeliest first
    ordinary: int  # how many of them a safe setting must suit; 0 if they were learned
    reference: Array  # the setting of the training flights, or the defaults
    proven: bool  # the reference is known to have flown well on this vehicle

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.ranges)

    @property
    def vague(self) -> bool:
        return isinstance(self.bodies, airframes.CopterResponse) and airframes.is_vague(self.bodies)

    def setting(self, values: Mapping[str, float]) -> Array:
        return _overlaid(self.reference, self.names, values)

    def not_numbers(self, values: Mapping[str, float]) -> tuple[str, ...]:
        return tuple(name for name in self.ranges if not math.isfinite(values.get(name, 0)))

    def gains(self, settings: Array) -> Any:
        return _single(self.kind.gains(dict(zip(self.names, np.atleast_2d(settings).T, strict=True))))

    def cascades(self, gains: Any, bodies: Any = slice(None)) -> list[Cascade]:
        with np.errstate(all="ignore"):  # absurd gains overflow, and come out as unstable
            return self.kind.cascades(gains, _pick(self.bodies, bodies))

    def standing(self, gains: Any, bodies: Any = slice(None)) -> Standing:
        with np.errstate(all="ignore"):
            cascades = self.cascades(gains, bodies)
            each = [clearances(one) for one in cascades]
            wholes = [np.sign(loops[-1]) * whole_clearance(one) for one, loops in zip(cascades, each, strict=True)]
        return Standing(
            np.nan_to_num(np.stack([loop for loops in each for loop in loops], axis=-1), nan=-1).clip(-1, 1),
            np.repeat(np.arange(len(each)), [len(loops) for loops in each]),
            np.nan_to_num(np.stack(wholes, axis=-1), nan=-1).clip(-1, 1),
            np.stack(self.kind.reserves(gains, self.bodies), axis=-1),
            np.stack(gains.pace, axis=-1) / _BRISK,
        )

    def fly(self, gains: Any, body: int = 0, seed: int = 0) -> Trajectory:
        """With the first of those gains."""
        return Trajectory(
            *map(np.asarray, self.kind.flight(_pick(gains, 0), _pick(self.bodies, body), draw_course(seed)))
        )


def _overlaid(setting: Array, names: Sequence[str], values: Mapping[str, float]) -> Array:
    """In single precision, as the firmware holds them, so that a value equals its own echo."""
    given = np.array([values.get(name, np.nan) for name in names], float)
    return np.where(np.isfinite(given), np.clip(given, -_LARGEST, _LARGEST), setting).astype(np.float32).astype(float)


def bare_rig(autopilot: str, machine: str, bodies: Any, values: Mapping[str, float], ordinary: int = 0) -> Rig:
    ranges, values = judged(autopilot, machine), as_released(autopilot, machine, values)
    reference = _overlaid(np.array([each.default for each in ranges.values()]), tuple(ranges), values)
    return Rig(_KINDS[autopilot, machine], ranges, _single(bodies), ordinary, reference, proven=False)


class _ByIdentity:
    """A model as the key of a cache: its arrays cannot be hashed."""

    def __init__(self, model: Learned | None) -> None:
        self.model = model

    def __hash__(self) -> int:
        return id(self.model)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.model is self.model


def make_rig(model: Learned | None, autopilot: str, machine: str, values: Mapping[str, float]) -> Rig | None:
    """None for a kind of vehicle that the twin cannot fly. A model of another kind is of no use, and is ignored."""
    if (autopilot, machine) not in _KINDS:
        return None
    rig = _rig_of(
        _ByIdentity(model if model and (model.autopilot, model.machine) == (autopilot, machine) else None),
        autopilot,
        machine,
    )
    if rig.ordinary and machine == "copter":
        hover = float(rig.gains(rig.setting(values)).hover[0])
        return replace(rig, bodies=_single(airframes.spread_of_airframes(autopilot, hover)))
    return rig


@lru_cache(maxsize=8)
def _rig_of(key: _ByIdentity, autopilot: str, machine: str) -> Rig:
    model = key.model
    flown = canonical(model.parameters) if model else {}
    bodies: Any
    if model and model.response.known:
        bodies, ordinary = model.response.airframes, 0
    elif model and _has_driven(model.twin.rover):
        bodies, ordinary = _learned_chassis(model), 0
    elif machine == "rover":
        bodies, ordinary = airframes.spread_of_chassis(), airframes.ORDINARY_CHASSIS
    else:
        bodies, ordinary = airframes.spread_of_airframes(autopilot, 0.5), airframes.ORDINARY_AIRFRAMES
    proven = bool(model and model.response.calm and has_gains(flown))
    return replace(bare_rig(autopilot, machine, bodies, flown, ordinary), proven=proven)


def has_gains(values: Mapping[str, float]) -> bool:
    """Whether a log held the controller's parameters: telemetry often has none, or only some."""
    return any(all(name in values for name in names) for names in _MAIN_GAINS)


def _has_driven(fit: Rover) -> bool:
    """A log that only goes straight, or hardly moves, fits a rover that cannot."""
    return bool(fit.known and abs(fit.speed_mps) > 0.3 and abs(fit.turn_pm) + abs(fit.pivot_radps) > 0.1)


def _learned_chassis(model: Learned) -> airframes.Chassis:
    fit = model.twin.rover
    fitted = np.abs([fit.speed_mps, fit.speed_lag_s, fit.turn_pm, fit.pivot_radps, fit.turn_lag_s, 0.03])
    errors = np.random.default_rng(0).normal(0, _CHASSIS_DOUBT, (airframes.LEARNED, len(fitted)))
    errors[0] = 0
    return airframes.Chassis(*(fitted * np.exp(errors)).T)
