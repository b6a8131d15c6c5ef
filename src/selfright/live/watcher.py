"""What `selfright watch` needs of a guard on a live source, whatever the machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from selfright.core.finding import Finding


class Act(NamedTuple):
    """Something that was done to the machine, or would have been with `--act`."""

    time_s: float  # since 1970
    text: str
    sent: bool = True
    boot_s: float | None = None  # on a vehicle's own clock


class Place(NamedTuple):
    """Metres north and east of the first fix, by the GPS and by the guard. NaN is a gap."""

    reported_north: float
    reported_east: float
    estimated_north: float
    estimated_east: float


LATENCY_BOUNDS_S = (0.0005, 0.001, 0.0015, 0.002, 0.003, 0.004, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5)


class Histogram(NamedTuple):
    counts: tuple[int, ...]  # up to each of `LATENCY_BOUNDS_S` from the one before, and beyond the last
    total_s: float


Output = Finding | Act | str  # text is a warning


@dataclass(frozen=True)
class Status:
    """A snapshot. Other threads read it, so it shares no mapping that the watcher goes on changing."""

    connected: bool = True
    state: str = ""  # a few words when it is not simply watching, such as "calibrating, 40 of 300 polls"
    health: Mapping[str, float] = field(default_factory=dict)  # each part's evidence over its threshold: 1 alarms
    counters: Mapping[str, int] = field(default_factory=dict)  # totals since the start, named as in "polls"
    values: Mapping[str, float] = field(default_factory=dict)  # the latest readings
    expected: Mapping[str, float] = field(default_factory=dict)  # what they should be, where that is known
    actions: tuple[Act, ...] = ()  # the latest few, oldest first
    subject: str = ""  # such as "copter, AUTO, armed"
    track: tuple[Place, ...] = ()  # one a second, oldest first
    latency: Histogram | None = None  # from a packet's arrival to the action that it leads to
    calibrating: bool = False  # with no model, some of the machine is not guarded yet; `state` says how far it is
    stale: bool = False  # the source answers, but with old readings


class Watcher(Protocol):
    """All four are called from one thread."""

    def start(self) -> None:
        """Connect and compile. Wrong input raises `InputError`."""

    def poll(self) -> Sequence[Output]:
        """Findings just raised (`end` is None) or ended, and other news. Blocks for at most half a second.

        An ended finding has the `id` with which it was raised.
        """

    def status(self) -> Status: ...

    def close(self) -> Sequence[Output]:
        """Let go of the source, even if `start` failed, and end the findings that are still open."""


@runtime_checkable
class Replaying(Protocol):
    """A watcher that finds the same old alarms in `log` each time that it starts."""

    log: Path


@runtime_checkable
class Lingering(Protocol):
    """A watcher on which the machine may depend."""

    def leave(self) -> bool:
        """The watch is to stop. It is asked between polls, until it is safe to."""
