"""The only code that writes to a machine. It knows no protocol: a `Port` does the talking."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol

from selfright.links.errors import LinkError

Journal = Callable[[Mapping[str, Any]], None]  # returns once the entry is on disk, or raises OSError


@dataclass(frozen=True)
class Lever:
    """One thing that may be written."""

    name: str
    low: float
    high: float
    pace_s: float  # the least time between two writes
    rest: float | None = None  # the value that hands control back, if there is one


class Port(Protocol):
    def nearest(self, lever: str, value: float) -> float:
        """The value as the machine would hold it, or NaN if it cannot."""

    def read(self, lever: str) -> float:
        """Raises `LinkError`, as does `transmit`."""

    def transmit(self, lever: str, value: float) -> None:
        """For the gate alone to call."""


class Outcome(Enum):
    CONFIRMED = "written and read back"
    READ_ONLY = "not sent without --act"
    NOT_ALLOWED = "it is not marked writable"
    OUT_OF_BOUNDS = "the value is out of bounds"
    STALE = "the data is stale"
    TOO_SOON = "the last write was too recent"
    OVERRIDDEN = "someone else has written there"
    NO_JOURNAL = "the journal cannot be written"
    UNCONFIRMED = "the machine did not confirm the write"


class Gate:
    def __init__(
        self,
        levers: Iterable[Lever],
        port: Port,
        journal: Journal,
        *,
        stale_s: float,
        act: bool = False,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._levers = {lever.name: lever for lever in levers}
        self._port, self._journal, self._stale_s, self._act, self._now = port, journal, stale_s, act, now
        self._tried_s: dict[str, float] = {}
        self._confirmed: dict[str, float] = {}
        self._overridden: set[str] = set()
        self._held: set[str] = set()  # levers that may be away from their rest

    def write(self, name: str, value: float, *, data_at_s: float, reason: str) -> Outcome:
        """`data_at_s` is when the data behind this value was asked for, by the gate's clock."""
        lever = self._levers.get(name)
        if lever is None:
            return Outcome.NOT_ALLOWED
        value = self._port.nearest(name, value)
        if not lever.low <= value <= lever.high:
            return Outcome.OUT_OF_BOUNDS
        if not self._fresh(data_at_s):
            return Outcome.STALE
        if name in self._overridden:
            return Outcome.OVERRIDDEN
        if name in self._tried_s and self._now() - self._tried_s[name] < lever.pace_s:
            return Outcome.TOO_SOON
        self._tried_s[name] = self._now()
        if not self._act:
            return Outcome.READ_ONLY
        try:
            old = self._port.read(name)
        except LinkError:
            return Outcome.UNCONFIRMED
        if name in self._confirmed and old != self._confirmed[name]:
            self._overridden.add(name)
            return Outcome.OVERRIDDEN
        if not self._note(lever=name, old=old, new=value, reason=reason):
            return Outcome.NO_JOURNAL
        if not self._fresh(data_at_s):  # reading and journalling take time
            self._note(lever=name, outcome=Outcome.STALE.name.lower())
            return Outcome.STALE
        self._held.add(name)
        return self._send(name, value)

    def withdraw(self, name: str, reason: str) -> bool:
        """Puts a lever that was written back to rest. False if that has to be tried again.

        Handing control back is never held up: not by pace, stale data, an override or a full disk.
        """
        if name not in self._held or (rest := self._levers[name].rest) is None:
            return True
        try:
            old = self._port.read(name)
        except LinkError:
            return False
        self._note(lever=name, old=old, new=rest, reason=reason)
        if self._send(name, rest) is not Outcome.CONFIRMED:
            return False
        self._held.remove(name)
        return True

    def forget(self, name: str) -> None:
        """The matter that the lever was written for is over, and with it any override."""
        self._overridden.discard(name)
        self._confirmed.pop(name, None)

    def _fresh(self, data_at_s: float) -> bool:
        return 0 <= self._now() - data_at_s <= self._stale_s

    def _send(self, name: str, value: float) -> Outcome:
        self._confirmed.pop(name, None)  # after a failure, the machine may hold either value
        try:
            self._port.transmit(name, value)
            if self._port.read(name) == value:
                self._confirmed[name] = value
        except LinkError:
            pass
        outcome = Outcome.CONFIRMED if name in self._confirmed else Outcome.UNCONFIRMED
        self._note(lever=name, outcome=outcome.name.lower())
        return outcome

    def _note(self, **entry: Any) -> bool:
        try:
            self._journal(entry)
        except OSError:
            return False
        return True
