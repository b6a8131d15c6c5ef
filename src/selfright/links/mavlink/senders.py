"""Which of a link's senders is our autopilot, and where it speaks from."""

import math
from collections.abc import Callable
from typing import Any

from selfright.core.errors import InputError
from selfright.formats.flight import vehicles
from selfright.formats.mavlink.recording import ACCESSORY_TYPES, AUTOPILOTS, NOT_AN_AUTOPILOT
from selfright.links.mavlink.framing import Sender
from selfright.links.mavlink.ports import Origin

LISTEN_S = 2.2  # for a second vehicle: two of its heartbeats
SILENCE_S = 2.5  # two missed heartbeats
MAX_LISTED = 16


class Senders:
    """Times are this computer's: a vehicle that is not yet chosen, or is silent, has no clock."""

    def __init__(self, source: str, system: int | None, signed: bool, tell: Callable[[str], None]) -> None:
        self.target: Sender | None = None
        self.origin: Origin = None
        self.heard_s = -math.inf  # when the target last spoke
        self._source, self._system, self._signed, self._tell = source, system, signed, tell
        self._vehicles: dict[tuple[Sender, Origin], str] = {}
        self._first_s = math.inf

    @property
    def listening(self) -> bool:
        """A vehicle has been heard, and there may yet be another."""
        return self.target is None and bool(self._vehicles)

    def hear(self, heartbeat: Any, sender: Sender, origin: Origin, now_s: float) -> None:
        """Any heartbeat but the target's own from its own place, and a double's."""
        if heartbeat.autopilot == NOT_AN_AUTOPILOT or heartbeat.type in ACCESSORY_TYPES or 0 in sender:
            return
        name = _name(heartbeat, sender, origin)
        if sender == self.target:
            self.origin = origin
            self._tell(f"the vehicle now speaks{_place(origin)}")
        elif self.target:
            self._tell(f"{name} is also on the link, and is ignored")
        elif self._system == sender[0]:
            self.target, self.origin, self.heard_s = sender, origin, now_s
        elif self._system is not None:
            self._tell(f"{name} is on the link, but system {self._system} was asked for")
        elif len(self._vehicles) < MAX_LISTED:
            self._vehicles[sender, origin] = name
            self._first_s = min(self._first_s, now_s)

    def choose(self, now_s: float) -> None:
        if now_s - self._first_s < LISTEN_S:
            return
        if len(self._vehicles) > 1:
            systems = {sender[0] for sender, _ in self._vehicles}
            way_out = "choose one with --system" if len(systems) > 1 else "give each its own port or system number"
            raise InputError(f"{self._source}: it carries {' and '.join(sorted(self._vehicles.values()))}; {way_out}")
        ((self.target, self.origin),) = self._vehicles
        self.heard_s = now_s

    def is_double(self, sender: Sender, origin: Origin, now_s: float) -> bool:
        """Whether a packet from a new place is only in the target's name.

        A relay that restarts comes back from another port. Only a signature vouches for another host.
        """
        trusted = self._signed or (origin and self.origin and origin[0] == self.origin[0])
        if sender != self.target or (trusted and now_s - self.heard_s > SILENCE_S):
            return False
        self._tell(f"packets in the vehicle's name come{_place(origin)}, which is not its address, and are ignored")
        return True


def _name(heartbeat: Any, sender: Sender, origin: Origin) -> str:
    maker = {"ardupilot": "ArduPilot ", "px4": "PX4 "}.get(AUTOPILOTS.get(heartbeat.autopilot, ""), "")
    machine = vehicles.machine_of(heartbeat.type).replace("other", "vehicle")
    return f"system {sender[0]} ({maker}{machine}{_place(origin)})"


def _place(origin: Origin) -> str:
    return f" from {origin[0]}:{origin[1]}" if origin else ""
