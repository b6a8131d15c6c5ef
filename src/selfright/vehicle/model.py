"""A vehicle's model: its twin, with what it was learned from, and how it is kept in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, get_args

import jax
import numpy as np

from selfright.core import interfaces
from selfright.core.errors import InputError
from selfright.core.finding import Finding, Result
from selfright.core.inputs.recording import Autopilot, Machine, Recording
from selfright.core.modelfile import damaged, write_model
from selfright.vehicle.checking import check_flight, vehicle_name
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.confix import ConFix
from selfright.vehicle.drivers.stream import Guard, Instances
from selfright.vehicle.findings.vitals import with_vitals
from selfright.vehicle.pid_piper import PidPiper
from selfright.vehicle.pid_piper import checking as piper_checking
from selfright.vehicle.pilot import Pilot
from selfright.vehicle.sampling.from_log import Flight, to_flight
from selfright.vehicle.tuning.airframes import Response
from selfright.vehicle.twin import Twin
from selfright.vehicle.twin.airframe import hover_thrust, motor_count, training_flight

METHODS = ("default", "pid-piper", "confix")
OWN_BASIS = "a twin calibrated on this log"
HOVER_TOLERANCE = 0.2  # a payload or a tired battery stays within this; another airframe seldom does
# Models that were stored before the scale was learned keep the allowance that they were checked with.
_BEFORE_GPS_SCALE = {"noise.gps_scale": np.array(0.0031)}
_KEPT_AS_ARRAYS = ("twin", "pilot", "pid_piper", "response", "confix")


@dataclass(frozen=True)
class Model:
    kind: ClassVar[interfaces.MachineKind] = "vehicle"

    twin: Twin
    machine: str
    autopilot: str
    firmware: str
    flights: int
    summary: tuple[str, ...]  # what was learned, and how well it fits
    warnings: tuple[str, ...]  # training flights that looked faulty or could not be used
    pilot: Pilot = field(default_factory=Pilot)
    pid_piper: PidPiper = field(default_factory=PidPiper)  # blank unless that method was asked for
    parameters: Mapping[str, float] = field(default_factory=dict)  # the training flights', in the vehicle's own names
    response: Response = field(default_factory=Response)
    confix: ConFix = field(default_factory=ConFix)  # blank unless that method was asked for

    @property
    def motors(self) -> int:
        return int(self.twin.copter.motors.sum())

    @property
    def method(self) -> str:
        return "pid-piper" if self.pid_piper.known else "confix" if self.confix.known else "default"

    def save(self, path: str | Path) -> None:
        description = {name: value for name, value in vars(self).items() if name not in _KEPT_AS_ARRAYS}
        arrays = _by_name(self.twin) | _by_name(self.pilot, "pilot.") | _by_name(self.response, "response.")
        if self.pid_piper.known:
            arrays |= _by_name(self.pid_piper, "pid_piper.")
        if self.confix.known:
            arrays |= _by_name(self.confix, "confix.")
        write_model(path, arrays, {"kind": self.kind, **description})

    def guard(self, source: str, instances: Instances | None = None) -> interfaces.Guard:
        """Of the model's method. `instances` numbers each sensor's slots, as `Flight.instances` does."""
        if self.pid_piper.known:
            return piper_checking.Guard(self.pid_piper, source)
        if self.confix.known:
            from selfright.vehicle.confix import checking as confix_checking

            return confix_checking.Guard(self, source)
        return Guard(self, source, instances)

    def check(self, recorded: Recording | Flight) -> Result:
        flight = recorded if isinstance(recorded, Flight) else to_flight(recorded)
        return with_vitals(self._check(flight), flight)

    def _check(self, flight: Flight) -> Result:
        recording, motors = flight.recording, motor_count(flight)
        if recording.machine != self.machine or (motors and self.motors and motors != self.motors):
            raise InputError(
                f"{recording.source}: a log of a {vehicle_name(recording.machine, motors)}, but the model is of a "
                f"{vehicle_name(self.machine, self.motors)}; check it without the model, or learn one from this vehicle"
            )
        learned = f"learned from {self.flights} flight{'s' * (self.flights > 1)}"
        if self.pid_piper.known:
            return piper_checking.check_flight(flight, self.pid_piper, f"PID-Piper, {learned}")
        if self.confix.known:
            from selfright.vehicle.confix import checking as confix_checking  # only its own models pay for it

            return confix_checking.check_flight(flight, self, f"ConFix, {learned}")
        hover = hover_thrust(training_flight(flight)) if motors and self.motors else np.nan
        if abs(change := hover / self.twin.copter.hover - 1) > HOVER_TOLERANCE:
            misfit = misfit_note(recording.source, recording.span_s, change, "the log was checked against itself")
            return check_flight(flight, None, OWN_BASIS, (misfit,))
        return check_flight(flight, self.twin, f"a model {learned}", model=self)


def misfit_note(source: str, span_s: Sequence[float], hover_change: float, outcome: str) -> Finding:
    how = f"{abs(hover_change):.0%} {'more' if hover_change > 0 else 'less'}"
    message = f"The model does not fit this flight, which took {how} thrust to hover, so {outcome}"
    advice = "If this is the same airframe with the same load, check its propellers and battery."
    return flight_note(source, "config", None, span_s, message, advice)


def _by_name(tree: Any, prefix: str = "") -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(tree)
    return {prefix + jax.tree_util.keystr(path, simple=True, separator="."): np.asarray(leaf) for path, leaf in leaves}


def _filled(blank: Any, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Any:
    """A tree like `blank`, from the arrays that `_by_name` made of one."""
    leaves = []
    for name, like in _by_name(blank, prefix).items():
        array = arrays[name]
        if array.shape != like.shape or not np.isfinite(array).all():
            raise ValueError(name)
        leaves.append(array.astype(bool if like.dtype == bool else np.float32))
    return jax.tree.unflatten(jax.tree.structure(blank), leaves)


def from_file(path: str | Path, arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> Model:
    try:
        if description["machine"] not in get_args(Machine) or description["autopilot"] not in get_args(Autopilot):
            raise damaged(path)
        return Model(
            twin=_filled(Twin(), {**_BEFORE_GPS_SCALE, **arrays}),
            pilot=_filled(Pilot(), arrays, "pilot."),
            pid_piper=_filled(PidPiper(), arrays, "pid_piper.") if "pid_piper.known" in arrays else PidPiper(),
            confix=_filled(ConFix(), arrays, "confix.") if "confix.known" in arrays else ConFix(),
            response=_filled(Response(), arrays, "response."),
            parameters={str(name): float(value) for name, value in dict(description["parameters"]).items()},
            machine=str(description["machine"]),
            autopilot=str(description["autopilot"]),
            firmware=str(description["firmware"]),
            flights=int(description["flights"]),
            summary=tuple(map(str, description["summary"])),
            warnings=tuple(map(str, description["warnings"])),
        )
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise damaged(path) from error
