"""What `selfright watch` needs of a guard on a live source, whatever the machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from selfright.core.finding import Finding


class Act(NamedTuple):
    """Something that was done to the machine, or would have been with `--act`."""

    time_s: float  # since 1970
    text: str
    sent: bool = True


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


class Watcher(Protocol):
    """All four are called from one thread."""

    def start(self) -> None:
        """Connect and compile. Wrong input raises `InputError`."""

    def poll(self) -> list[Finding]:
        """Findings just raised (`end` is None) or ended. Blocks for at most half a second.

        An ended finding is matched to the raised one by `raised` and its severity, then by its culprit and details.
        """

    def status(self) -> Status: ...

    def close(self) -> list[Finding]:
        """Let go of the source, even if `start` failed, and end the findings that are still open."""
