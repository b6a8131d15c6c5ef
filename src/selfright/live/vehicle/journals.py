"""Which journal is this vehicle's: the one under its board's id, or the one that all with its system number share."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from selfright.links.mavlink.ledger import Ledger
from selfright.links.mavlink.parameters import Parameters

_ASK_S = 0.25
_PATIENCE_S = 3.0  # for the id, of a vehicle that answers other questions


def board_id(version: Any) -> str:
    """From AUTOPILOT_VERSION. PX4 fills both fields, and `uid` is also sent in MAVLink 1. ArduPilot fills `uid2`."""
    return f"{version.uid:016x}" if version.uid else bytes(version.uid2).rstrip(b"\0").hex()


class Journals:
    """The shared journal serves a board with no id, and may hold what an earlier release left."""

    def __init__(
        self, autopilot: str, target: tuple[int, int], parameters: Parameters, ask: Callable[[int], None]
    ) -> None:
        self.ledger = Ledger()  # it refuses every write until a journal is chosen
        self.sure = False  # of which vehicle this is. Until then nothing is put back, and nothing released
        self.replaced = False  # another board has answered in this one's place
        self.passed_over: dict[str, float] = {}  # the shared journal's originals, if they are another vehicle's
        self._autopilot, self._parameters, self._ask = autopilot, parameters, ask
        self.shared = _path(f"{autopilot}-{target[0]}-{target[1]}")
        self._own: Path | None = None
        self._earlier = Ledger()
        self._earlier.open(self.shared)
        # The shared journal is this vehicle's; it has told its id, or never will.
        self._claimed = self._answered = False
        self._asked, self._asked_s = 0, -math.inf
        self._met_s = self._answering_s = math.inf

    def hear(self, version: Any) -> None:
        own = _path(f"{self._autopilot}-{board}") if (board := board_id(version)) else None
        self.replaced = bool(self._own and own and own != self._own)
        self.sure &= own == self._own or not own
        self._own, self._answered = self._own or own, not self.replaced

    def doubt(self) -> None:
        """The link was lost, and another vehicle may come back on it."""
        if self._own:
            self.sure, self._answered, self._answering_s = False, False, math.inf

    def step(self, time_s: float) -> bool:
        """True if `ledger` has opened a journal."""
        self._met_s = min(self._met_s, time_s)
        if not self._answered:
            self._inquire(time_s)
        path = self._choice(time_s)
        self.sure = self._answered and path is not None
        if path is None or path == self.ledger.path:
            return False
        self.ledger.open(path)
        return True

    def _inquire(self, time_s: float) -> None:
        if self._parameters.answering:
            self._answering_s = min(self._answering_s, time_s)
            self._answered = time_s - self._answering_s > _PATIENCE_S
            if time_s - self._asked_s >= _ASK_S:
                self._asked, self._asked_s = self._asked + 1, time_s
                self._ask(self._asked)

    def _choice(self, time_s: float) -> Path | None:
        """None if it cannot be told yet."""
        if not (own := self._own):  # of one that answers nothing, what was left changed must still be told
            return self.shared if self._answered or time_s - self._met_s > _PATIENCE_S else None
        if self.ledger.path == own:
            return own
        earlier = self.ledger if self.ledger.path else self._earlier
        if not _unfinished(earlier):
            return own
        self._parameters.want(earlier.held)
        if earlier.held and self._parameters.awaits(earlier.held):
            return None
        if self._claimed or _fits(earlier, self._parameters.values):
            self._claimed = True
            return self.shared
        self.passed_over = {name: held.original for name, held in earlier.held.items()}
        return own


def _path(name: str) -> Path:
    return user_state_path("selfright") / f"{name}.jsonl"


def _unfinished(ledger: Ledger) -> bool:
    return bool(ledger.held) or ledger.memory.get("taken_from") is not None


def _fits(ledger: Ledger, values: Mapping[str, float]) -> bool:
    """Whether the vehicle holds what was written. One value may be alike by chance, or have been put back by hand."""
    return 2 * sum(values.get(name) in held.ours for name, held in ledger.held.items()) >= len(ledger.held)
