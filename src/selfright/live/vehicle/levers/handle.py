"""What all levers do alike: ask the gate, tell the operator once, wait for an effect, and put things back."""

from collections.abc import Iterable
from dataclasses import replace

from selfright.core.open_findings import OpenFindings
from selfright.links.mavlink.gate import Outcome
from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.vehicle.checks.notes import flight_note

_READ_BACK_S = 4.0  # some twenty tries
_LONGEST_STEP_S = 0.6  # of a wait. A longer one is a hole, in which nothing was tried
_COMING_ROUND_S = 15.0  # a guess: an estimator sheds a fault's error in a few seconds
_ADVICE = "Take the controls, or land. Find the cause before the next flight."


class LeverHandle:
    def __init__(self, view: VehicleView, lever: Lever) -> None:
        self.failure = ""  # why the lever has failed in this flight
        self._view, self._lever = view, lever
        self._told: set[tuple[str, str]] = set()
        self._waits: dict[str, tuple[float, float]] = {}  # for how long each effect has been due, and as of when
        self._values: dict[str, float] = {}  # at the last try to set each
        self._open = OpenFindings(view.tell)

    @property
    def held(self) -> list[str]:
        """The parameters that this lever has changed."""
        return [name for name, held in self._view.gate.ledger.held.items() if held.lever is self._lever]

    def may(self, deed: str, obstacle: str = "") -> bool:
        """Whether the deed can be done now. The operator hears of it, and of each thing that stops it, once."""
        refusal = self._view.gate.refusal(self._lever)
        if refusal and not obstacle:
            obstacle = refusal.value + f" {self._lever}" * (refusal is Outcome.NOT_ALLOWED)
        self._tell(deed, obstacle)
        return not obstacle

    def set(self, name: str, value: float, reason: str) -> bool:
        """Call it until it is true: the vehicle then holds the value."""
        gate, parameters = self._view.gate, self._view.parameters
        now, before = parameters.values[name], self._values.get(name)
        self._values[name] = now
        self.expect(gate.settled(name) or now != before, f"the vehicle does not take a new {name}", _READ_BACK_S)
        if now == parameters.nearest(name, value):
            return gate.settled(name)
        outcome = gate.write(self._lever, name, value, reason)
        if outcome not in (Outcome.SENT, Outcome.TOO_SOON):
            self._tell(f"set {name}", outcome.value)
        return False

    def expect(self, seen: bool, lack: str, within_s: float, effect: str = "") -> bool:
        """Call it whenever an effect is due. False once it has been missing for too long: the lever has failed.

        `lack` says what is wrong then. `effect` names the wait, where those words may change in its course.
        """
        now_s, gate, effect = self._view.time_s, self._view.gate, effect or lack
        waited_s, then_s = self._waits.pop(effect, (0.0, now_s))
        if seen or gate.refusal(self._lever):
            return True
        waited_s += min(now_s - then_s, _LONGEST_STEP_S)
        self._waits[effect] = waited_s, now_s
        if overdue := waited_s > within_s + 2 * gate.situation.delay_s:
            self.fail(lack)
        return not overdue

    def expect_to_come_round(self, misled: bool) -> None:
        """The only effect that shows of a lever on the IMUs."""
        self.expect(not misled, "the autopilot is still astray", _COMING_ROUND_S)

    def fail(self, why: str) -> None:
        """The first failure of a flight is an alarm, which stands until `rest`."""
        if not self.failure:
            view, self.failure = self._view, f"the {self._lever} lever failed"
            message = f"{self.failure.capitalize()}: {why}"
            finding = flight_note(view.source, "config", None, [view.time_s], message, _ADVICE)
            self._open.begin("failed", replace(finding, severity="alarm"))

    def rest(self) -> None:
        """The flight is over."""
        self._open.end_all(round(self._view.time_s, 1))
        self.failure, self._waits = "", {}

    def put_back(self, names: Iterable[str], reason: str) -> bool:
        """Call it until it is true."""
        done = [self._view.gate.undo(name, reason) for name in names]
        return all(done)

    def let_go(self, deed: str, farewell: str = "") -> None:
        """The deed is over, so that a new one is told again, and has its full time."""
        if (deed, "") in self._told:
            self._waits = {}
            if farewell:
                self._view.act(farewell)
        self._told = {each for each in self._told if each[0] != deed}

    def _tell(self, deed: str, obstacle: str) -> None:
        if (deed, obstacle) not in self._told:
            self._told.add((deed, obstacle))
            self._view.act(f"{deed}; {obstacle}" if obstacle else deed, sent=not obstacle)
