"""What those who act on a live vehicle may know and do, and how the watcher calls them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from selfright.core.arrays import Array
from selfright.core.finding import Finding
from selfright.links.mavlink.gate import Gate, Store
from selfright.vehicle.action import Action
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sampling.sample import Sample


class VehicleView(Protocol):
    """One boot of one vehicle, as last heard."""

    source: str
    gate: Gate
    target: tuple[int, int]  # the autopilot's system and component
    autopilot: str  # "ardupilot" or "px4"
    mode: str  # named as in a `Recording`
    custom_mode: int
    armed: bool
    time_s: float  # the vehicle's clock, by the newest message
    release: tuple[int, int]  # of the firmware, such as (1, 16); zeros until it has told

    @property
    def parameters(self) -> Store: ...

    @property
    def machine(self) -> str:
        """Such as "copter" or "rover"."""

    @property
    def identified(self) -> bool:
        """It is the vehicle that the journal is of, as far as can be known."""

    @property
    def mavlink_version(self) -> int: ...

    @property
    def carries_vision(self) -> bool:
        """Another program on the link tells the vehicle where it is."""

    @property
    def joined_late(self) -> bool:
        """The flight was under way when the guard first saw it, and it has not resumed an earlier run."""

    @property
    def origin(self) -> tuple[float, float, float] | None:
        """Of `Sample`'s positions."""

    @property
    def instances(self) -> Mapping[str, Sequence[int]]:
        """For each sensor, the instance in each of `Sample`'s slots."""

    def cancel(self, sensor: str, instance: int, offset: Array) -> None:
        """From the next message on, the vehicle reports this instance less this offset, in `Sample`'s units and axes.

        It is added back before the guard sees the readings, and recorded, so that `check` does the same.
        """

    def resume(self, fault_estimates: Array) -> None:
        """Tells the guard of faults that an earlier run had found, as in `Evidence.fault_estimate`."""

    def act(self, text: str, sent: bool = True) -> None:
        """Tells the operator what was done, or would have been: on the terminal, the page and the ground station."""

    def tell(self, finding: Finding) -> None:
        """Raises or ends a finding of one's own."""


class Responder(Protocol):
    """Made anew for each boot, with the `VehicleView`. All is called from one thread, and nothing may block."""

    @property
    def wanted(self) -> Collection[str]:
        """Parameters to read first, by name; those that the vehicle lacks stay unknown."""

    def hear(self, message: Any) -> None:
        """Each of the autopilot's messages, in order, after the view has taken it in."""

    def changed(self, name: str, old: float | None, new: float, ours: bool) -> None:
        """A parameter was first heard, or heard with another value."""

    def tick(self, sample: Sample, evidence: Evidence, action: Action) -> None:
        """Every 0.1 s of the vehicle's clock while the guard runs. The arrays are NumPy's."""

    def rest(self) -> None:
        """The same while it does not: the vehicle is disarmed."""

    def leave(self) -> bool:
        """The watch is to stop. Called again and again, with all the above, until it is true."""
