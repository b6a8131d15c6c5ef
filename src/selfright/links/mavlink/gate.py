"""Everything that is sent to a vehicle passes here. Unless a lever is allowed, only questions and text do."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Protocol

from selfright.links.mavlink.ledger import Ledger
from selfright.links.mavlink.rules import FEEDS, NEEDS, WRITES, Lever, is_question, is_recalibration

RETRY_S = 0.15  # beyond the link's delay, after which a write that has not been read back may be followed by another
REREAD_S = 0.4  # the same, after which the parameter is read again; longer, since each write brings a read
ECHO_S = 1.0  # ArduPilot answers reads and writes from two queues, so a value may be told after its successor
MAX_WRITES_PS = 20.0  # ArduPilot's save queue holds 30, and overflowing it is an internal error


class Wire(Protocol):
    def transmit(self, message: Any) -> bool:
        """False if it could not go."""


class Store(Protocol):
    """The vehicle's parameters, as last heard."""

    values: dict[str, float]

    def nearest(self, name: str, value: float) -> float:
        """The value as the vehicle would hold it, or NaN if it cannot."""

    def write_message(self, name: str, value: float) -> Any: ...

    def read_message(self, name: str) -> Any: ...


class Situation(NamedTuple):
    """What the gate judges by. The defaults let nothing through."""

    time_s: float = 0.0  # on the vehicle's clock, as all times here are
    delay_s: float = math.inf  # from the newest reading to an answer's arrival at the vehicle
    imu_hz: float = 0.0
    fits: bool = False  # the twin has been seen to fit this flight
    by_hand: bool = True
    baseline: bool = False  # the guard knows what the honest sensors read


class Outcome(Enum):
    SENT = "sent"
    NOT_LISTED = "it is not on the allow list"
    OUT_OF_BOUNDS = "the value is out of bounds"
    READ_ONLY = "it takes --act"
    NOT_ALLOWED = "it takes --allow"
    NO_BASELINE = "the guard has missed part of this flight, and may blame the wrong sensor"
    UNPROVEN = "the twin has not been seen to fit this flight"
    STALE = "the data is stale"
    SLOW_LINK = "the link is too slow for it"
    BY_HAND = "a pilot is flying"
    OVERRIDDEN = "someone else has written there"
    TOO_SOON = "the last write was too recent"
    NO_JOURNAL = "the journal cannot be written"
    UNSENT = "the link did not take it"


@dataclass
class _Pending:
    old: float
    new: float
    sent_s: float


class Gate:
    """It writes only when it is called to, and never repeats a write by itself: the value might be old by then."""

    def __init__(self, wire: Wire, store: Store, ledger: Ledger, allowed: Collection[Lever] = ()) -> None:
        self.situation, self.ledger = Situation(), ledger
        self._wire, self._store, self._allowed = wire, store, frozenset(allowed)
        self._pending: dict[str, _Pending] = {}
        self._sent_s: dict[str, float] = {}
        self._read_s: dict[str, float] = {}
        self._replaced: dict[str, list[_Pending]] = {}  # the writes of the last moments
        self._overridden: set[str] = set()
        self._credit = MAX_WRITES_PS

    @property
    def acting(self) -> bool:
        return bool(self._allowed)

    def ask(self, message: Any) -> bool:
        """Sends a read, a request for a stream, our heartbeat or status text, and nothing else."""
        if harmless := is_question(message):
            self._wire.transmit(message)
        return harmless

    def refusal(self, lever: Lever) -> Outcome | None:
        """Why this lever cannot be pulled now."""
        now, needs = self.situation, NEEDS[lever]
        checks = (
            (self.acting, Outcome.READ_ONLY),
            (lever in self._allowed, Outcome.NOT_ALLOWED),
            (now.baseline or not needs.baseline, Outcome.NO_BASELINE),
            (now.fits or not needs.fit, Outcome.UNPROVEN),
            (now.delay_s <= needs.delay_s, Outcome.STALE),
            (now.imu_hz >= needs.imu_hz, Outcome.SLOW_LINK),
            (not (now.by_hand and needs.automatic), Outcome.BY_HAND),
        )
        return next((outcome for holds, outcome in checks if not holds), None)

    def feed(self, lever: Lever, message: Any) -> Outcome:
        """Sends a position, a setpoint or a change of mode."""
        rule = FEEDS.get((lever, message.get_type()))
        if rule is None:
            return Outcome.NOT_LISTED
        if not rule.within_bounds(message):
            return Outcome.OUT_OF_BOUNDS
        if refusal := self.refusal(lever) or self._too_soon(message.get_type(), rule.pace_s):
            return refusal
        if rule.journalled and not self.ledger.note(lever, message.to_dict()):
            return Outcome.NO_JOURNAL
        self._sent_s[message.get_type()] = self.situation.time_s
        return Outcome.SENT if self._wire.transmit(message) else Outcome.UNSENT

    def write(self, lever: Lever, name: str, value: float, reason: str) -> Outcome:
        """Sets a parameter. Call it until that has been read back, each time with the value that is right by then."""
        rule = next((each for each in WRITES[lever] if re.fullmatch(each.pattern, name)), None)
        if rule is None or name not in self._store.values:
            return Outcome.NOT_LISTED
        value, old = self._store.nearest(name, value), self._store.values[name]
        if not rule.within_bounds(value, self.original(name)):
            return Outcome.OUT_OF_BOUNDS
        if name in self._overridden:
            return Outcome.OVERRIDDEN
        pace_s = RETRY_S + self._delay_s if name in self._pending else rule.pace_s
        if refusal := self.refusal(lever) or self._too_soon(name, pace_s):
            return refusal
        if self._credit < 1:
            return Outcome.TOO_SOON
        if not self.ledger.write(lever, name, old, value, reason):
            return Outcome.NO_JOURNAL
        self._set(name, old, value)
        return Outcome.SENT

    def undo(self, name: str, reason: str) -> bool:
        """Puts back what stood before our first write. Call it until it is true.

        Handing control back waits for no fit, no fresh data and no disk.
        """
        held, pending = self.ledger.held.get(name), self._pending.get(name)
        if held is None:
            return True
        # While another value is on its way, an old answer could pass for the echo of this one.
        free = not pending or (pending.new == held.original and not self._too_soon(name, RETRY_S + self._delay_s))
        if free and self.acting and name in self._store.values and self._credit >= 1:
            self.ledger.write(held.lever, name, self._store.values[name], held.original, reason)
            self._set(name, self._store.values[name], held.original)
        return False

    def original(self, name: str) -> float:
        held = self.ledger.held.get(name)
        return held.original if held else self._store.values[name]

    def settled(self, name: str) -> bool:
        return name not in self._pending

    def hear(self, name: str, value: float) -> bool:
        """The vehicle has told a parameter's value. True if that value is our doing.

        An answer that our write has overtaken is taken out of the store again, so that nobody else need know of those.
        """
        pending, held = self._pending.get(name), self.ledger.held.get(name)
        lately = self._lately(name)
        if pending and value == pending.new:
            del self._pending[name]
            self.ledger.confirm(name, value)
            return True
        if any(value in (write.old, write.new) for write in lately) and value != lately[-1].new:
            if pending is lately[-1] and all(value != write.old for write in lately):  # an earlier try has arrived
                pending.old = value
            pending = self._pending.setdefault(name, _Pending(lately[-1].new, lately[-1].new, self.situation.time_s))
            self._store.values[name] = pending.old
            return True
        self._pending.pop(name, None)
        if held and value in held.ours:
            return True
        if held and any(is_recalibration(name, value, ours, held.original) for ours in held.ours):
            self.ledger.confirm(name, value)
            return True
        if held:
            self.ledger.release(name, value)
            self._overridden.add(name)
        return False

    def advance(self, now: Situation) -> None:
        """Call it on every tick, before any write."""
        if now.time_s < self.situation.time_s:  # a reboot: what the vehicle holds must be heard again
            self._pending.clear()
            self._sent_s.clear()
            self._replaced.clear()
        else:
            self._credit = min(self._credit + MAX_WRITES_PS * (now.time_s - self.situation.time_s), MAX_WRITES_PS)
        self.situation = now
        for name in self._pending:
            if now.time_s - self._read_s[name] >= REREAD_S + self._delay_s:
                self._read(name)

    def forget_overrides(self) -> None:
        """The flight is over, and with it anyone's objection."""
        self._overridden.clear()

    @property
    def _delay_s(self) -> float:
        """How long an answer is waited for, even while the delay is not known."""
        return min(self.situation.delay_s, 1)

    def _too_soon(self, name: str, pace_s: float) -> Outcome | None:
        return Outcome.TOO_SOON if self.situation.time_s - self._sent_s.get(name, -math.inf) < pace_s else None

    def _lately(self, name: str) -> list[_Pending]:
        return [write for write in self._replaced.get(name, ()) if self.situation.time_s - write.sent_s <= ECHO_S]

    def _set(self, name: str, old: float, new: float) -> None:
        self._credit -= 1
        self._sent_s[name] = self.situation.time_s
        self._pending[name] = _Pending(old, new, self.situation.time_s)
        self._replaced[name] = [*self._lately(name), self._pending[name]]
        self._wire.transmit(self._store.write_message(name, new))
        self._read(name)  # an echo is not promised

    def _read(self, name: str) -> None:
        self._read_s[name] = self.situation.time_s
        self._wire.transmit(self._store.read_message(name))
