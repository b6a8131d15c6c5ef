"""What a check in plain Python is given, and what it must answer."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from selfright.core.finding import Finding, Trace
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import Held, Sample


class VehicleInfo(NamedTuple):
    source: str
    autopilot: str
    machine: str


class Check(ABC):
    """It gives each finding twice: when it is raised, with `end` None, and again when it has ended."""

    name: ClassVar[str]  # as in `Result.checked`
    signals: ClassVar[tuple[str, ...]] = ()  # of `core.signals`, which it is given as `held`
    needs_evidence: ClassVar[bool] = False  # else it also runs while a watch with no model is calibrating

    def __init__(self, vehicle: VehicleInfo, whole_flight: bool = False) -> None:
        """Only with the `whole_flight` may it keep what its plots need, since a watch has no end."""
        self.vehicle, self.whole_flight = vehicle, whole_flight

    @abstractmethod
    def step(self, ticks: Sample, evidence: Evidence | None, held: Held) -> list[Finding]:
        """Every array has a leading axis of ticks. How a flight is cut into calls must make no difference."""

    @abstractmethod
    def finish(self) -> list[Finding]:
        """Ends what is open. More ticks may follow, after a pause."""

    def coverage(self, flight: Flight, evidence: Evidence) -> str | None:
        """Why it could not check this flight; empty if it could, and None if it does not apply."""
        missing = [name for name in self.signals if name not in flight.recording.signals]
        return f"no {' or '.join(missing)} in the log" if missing else ""

    def traces(self, finding: Finding, flight: Flight) -> tuple[Trace, ...]:
        return ()
