"""What a machine recorded between one boot and the next, whatever the format it was saved in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

Floats = NDArray[np.float64]
Autopilot = Literal["ardupilot", "px4", "unknown"]
Machine = Literal["copter", "rover", "plane", "other"]


@dataclass(frozen=True)
class Series:
    """One signal of one instance. Times rise strictly; a value that was not recorded is NaN."""

    time_s: Floats  # (samples,), seconds since boot
    values: Floats  # (samples, columns)
    columns: tuple[str, ...]
    # Of telemetry: times, and how long after each its sample arrived. It stays right when rows are left out.
    late: tuple[Floats, Floats] | None = field(default=None, repr=False, compare=False)

    @property
    def heard_s(self) -> Floats:
        """When each sample could first have been known."""
        return self.time_s if self.late is None else self.time_s + np.interp(self.time_s, *self.late)

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, column: str) -> Floats:
        return self.values[:, self.columns.index(column)]

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame({"time_s": self.time_s} | {name: self[name] for name in self.columns})


class Event(NamedTuple):
    """A mode that was entered, or something the autopilot said."""

    time_s: float
    text: str
    warning: bool = False  # the autopilot meant it as a warning or an error


class ParameterChange(NamedTuple):
    time_s: float
    name: str
    old: float
    new: float


class MissionItem(NamedTuple):
    command: int  # MAV_CMD
    latitude_deg: float  # NaN where the item has no place
    longitude_deg: float
    altitude_m: float  # as the mission gives it, usually above home


class Hardware(NamedTuple):
    """What the log says of the flight controller."""

    board: str = ""
    serial: str = ""  # of its processor, in hexadecimal
    system: int | None = None  # the MAVLink system id that its packets carried


@dataclass(frozen=True)
class Recording:
    """One run of one machine. `selfright.core.signals` lists the signals and their columns."""

    source: str
    signals: Mapping[str, Mapping[int, Series]]  # name -> instance -> series; never an empty one
    machine: Machine = "other"
    autopilot: Autopilot = "unknown"
    firmware: str = ""  # as the log names it, such as "ArduCopter V4.5.7"
    modes: tuple[Event, ...] = ()
    messages: tuple[Event, ...] = ()  # context for people, never evidence
    mission: tuple[MissionItem, ...] = ()
    parameters: Mapping[str, float] = field(default_factory=dict)  # the first value seen of each
    parameter_changes: tuple[ParameterChange, ...] = ()
    # What was wrong with the file: cut off, damaged, a layout not understood. A `warning` cost more than odd samples.
    defects: tuple[Event, ...] = ()
    own_changes: frozenset[ParameterChange] = frozenset()  # those of the changes that `watch --act` made
    hardware: Hardware = field(default_factory=Hardware)
    booted_s: float | None = None  # since 1970, by the GPS or else the ground station's clock
    onboard: bool = False  # the autopilot wrote it, so its end is not just a link that was lost
    hard_fault: bool = False  # it ends with the dump of a crash of the autopilot's processor

    def first(self, signal: str) -> Series | None:
        """The lowest-numbered instance of a signal, if it was recorded."""
        instances = self.signals.get(signal)
        return instances[min(instances)] if instances else None

    def parameters_at(self, time_s: float) -> dict[str, float]:
        """The values in force at that moment."""
        return {**self.parameters, **{c.name: c.new for c in self.parameter_changes if c.time_s <= time_s}}

    @property
    def span_s(self) -> tuple[float, float]:
        """The times of the first and the last sample."""
        times = [series.time_s for instances in self.signals.values() for series in instances.values()]
        return float(min((t[0] for t in times), default=0)), float(max((t[-1] for t in times), default=0))
