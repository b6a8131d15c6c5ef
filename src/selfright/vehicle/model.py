"""A vehicle's model: its twin, with what it was learned from, and how it is kept in a file."""

from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np

from selfright.core.errors import InputError
from selfright.core.finding import Result
from selfright.core.modelfile import damaged, read_model, write_model
from selfright.vehicle.airframe import experience, hover_thrust, motor_count
from selfright.vehicle.checking import check_flight, vehicle_name
from selfright.vehicle.remarks import note
from selfright.vehicle.sampling import Flight
from selfright.vehicle.twin import Twin

OWN_BASIS = "a twin calibrated on this log"
_HOVER_TOLERANCE = 0.2  # a payload or a tired battery stays within this; another airframe seldom does


@dataclass(frozen=True)
class Model:
    twin: Twin
    machine: str
    autopilot: str
    firmware: str
    flights: int
    summary: tuple[str, ...]  # what was learned, and how well it fits
    warnings: tuple[str, ...]  # training flights that looked faulty or could not be used

    @property
    def motors(self) -> int:
        return int(self.twin.copter.motors.sum())

    def save(self, path: str | Path) -> None:
        description = {name: value for name, value in vars(self).items() if name != "twin"}
        write_model(path, _by_name(self.twin), {"kind": "vehicle", **description})

    def check(self, flight: Flight) -> Result:
        recording, motors = flight.recording, motor_count(flight)
        if recording.machine != self.machine or (motors and self.motors and motors != self.motors):
            raise InputError(
                f"{recording.source}: a log of a {vehicle_name(recording.machine, motors)}, but the model is of a "
                f"{vehicle_name(self.machine, self.motors)}; check it without the model, or learn one from this vehicle"
            )
        hover = hover_thrust(experience(flight)) if motors and self.motors else np.nan
        if abs(change := hover / self.twin.copter.hover - 1) > _HOVER_TOLERANCE:
            message = (
                f"The model does not fit this flight, which took {abs(change):.0%} {'more' if change > 0 else 'less'} "
                "thrust to hover, so the log was checked against itself"
            )
            advice = "If this is the same airframe with the same load, check its propellers and battery."
            return check_flight(
                flight, None, OWN_BASIS, (note(recording.source, "config", None, recording.span_s, message, advice),)
            )
        return check_flight(flight, self.twin, f"a model learned from {self.flights} flight{'s' * (self.flights > 1)}")


def _by_name(twin: Twin) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(twin)
    return {jax.tree_util.keystr(path, simple=True, separator="."): np.asarray(leaf) for path, leaf in leaves}


def load_model(path: str | Path) -> Model:
    arrays, description = read_model(path)
    try:
        leaves = []
        for name, blank in _by_name(Twin()).items():
            array = arrays[name]
            if array.shape != blank.shape or not np.isfinite(array).all():
                raise damaged(path)
            leaves.append(array.astype(bool if blank.dtype == bool else np.float32))
        return Model(
            twin=jax.tree.unflatten(jax.tree.structure(Twin()), leaves),
            machine=str(description["machine"]),
            autopilot=str(description["autopilot"]),
            firmware=str(description["firmware"]),
            flights=int(description["flights"]),
            summary=tuple(map(str, description["summary"])),
            warnings=tuple(map(str, description["warnings"])),
        )
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise damaged(path) from error
