"""What all levers do alike: ask the gate, tell the operator once, and put back what they changed."""

from collections.abc import Iterable

from selfright.links.mavlink.gate import Outcome
from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.cockpit import Cockpit


class Grip:
    def __init__(self, cockpit: Cockpit, lever: Lever) -> None:
        self._cockpit, self._lever = cockpit, lever
        self._told: set[tuple[str, str]] = set()

    @property
    def held(self) -> list[str]:
        """The parameters that this lever has changed."""
        return [name for name, held in self._cockpit.gate.ledger.held.items() if held.lever is self._lever]

    def may(self, deed: str, obstacle: str = "") -> bool:
        """Whether the deed can be done now. The operator hears of it, and of each thing that stops it, once."""
        refusal = self._cockpit.gate.refusal(self._lever)
        if refusal and not obstacle:
            obstacle = refusal.value + f" {self._lever}" * (refusal is Outcome.NOT_ALLOWED)
        self._tell(deed, obstacle)
        return not obstacle

    def set(self, name: str, value: float, reason: str) -> bool:
        """Call it until it is true: the vehicle then holds the value."""
        gate, parameters = self._cockpit.gate, self._cockpit.parameters
        if parameters.values[name] == parameters.nearest(name, value):
            return gate.settled(name)
        outcome = gate.write(self._lever, name, value, reason)
        if outcome not in (Outcome.SENT, Outcome.TOO_SOON):
            self._tell(f"set {name}", outcome.value)
        return False

    def put_back(self, names: Iterable[str], reason: str) -> bool:
        """Call it until it is true."""
        done = [self._cockpit.gate.undo(name, reason) for name in names]
        return all(done)

    def let_go(self, deed: str, farewell: str = "") -> None:
        """The deed is over, so that a new one is told again."""
        if farewell and (deed, "") in self._told:
            self._cockpit.act(farewell)
        self._told = {each for each in self._told if each[0] != deed}

    def _tell(self, deed: str, obstacle: str) -> None:
        if (deed, obstacle) not in self._told:
            self._told.add((deed, obstacle))
            self._cockpit.act(f"{deed}; {obstacle}" if obstacle else deed, sent=not obstacle)
