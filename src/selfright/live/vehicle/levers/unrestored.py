"""What one run of the guard leaves to the next: changed parameters, and a note of which sensors were lying."""

import math
from collections.abc import Collection
from dataclasses import replace

from selfright.core.finding import Severity
from selfright.core.open_findings import OpenFindings
from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.vehicle.checks.notes import flight_note

NOTE_S = 1.0  # between notes in the journal
LONGEST_ABSENCE_S = 60.0  # a guess: several restarts of a slow computer. An older note may be of another flight
_READING_S = 3.0  # what an earlier run left is not trusted before the vehicle has been asked, for at most this long
_PATIENCE_S = 15.0  # a radio takes about 4 s for all that the levers need
_ADVICE = "Do not fly so. Run `selfright watch` with --act while the vehicle is disarmed, or put them back by hand."


class Unrestored:
    def __init__(self, view: VehicleView) -> None:
        self._view, self._ledger = view, view.gate.ledger
        self._began_s = view.time_s
        self._open = OpenFindings(view.tell)

    @property
    def names(self) -> list[str]:
        """The parameters that are to be put back."""
        return [name for name, held in self._ledger.held.items() if held.lever is not Lever.REPAIR]

    @property
    def reading(self) -> bool:
        unheard = any(name not in self._view.parameters.values for name in self.names)
        return unheard and self._view.time_s - self._began_s < _READING_S

    @property
    def overdue(self) -> bool:
        """What has not been read by now will not be."""
        return self._view.time_s - self._began_s > _PATIENCE_S

    def note(self, lying: list[str]) -> None:
        """Call it on every tick on which the vehicle depends on the guard."""
        noted_s, noted = self._noted
        if noted != lying or not 0 <= self._view.time_s - noted_s < NOTE_S:
            self._ledger.remember(lying=[self._view.time_s, *lying])

    def explain(self, known: Collection[str]) -> bool:
        """Whether the last run ended a moment ago, and had isolated no sensors but these, whose faults are known."""
        noted_s, noted = self._noted
        return 0 <= self._began_s - noted_s <= LONGEST_ABSENCE_S and set(noted) <= set(known)

    def tell(self, how: str, severity: Severity) -> None:
        """Once. The finding stands until all are put back."""
        if self._open or not (names := self.names):
            return
        view = self._view
        listed = ", ".join(f"{name} (was {view.gate.original(name):g})" for name in names)
        message = f"Parameters {how}: {listed}"
        finding = flight_note(view.source, "config", names[0], [view.time_s], message, _ADVICE)
        self._open.begin("left", replace(finding, severity=severity, suspects=tuple(names)))

    def tell_if_gone(self) -> None:
        if self._open and not self.names:
            self._open.end_all(round(self._view.time_s, 1))

    @property
    def _noted(self) -> tuple[float, list[str]]:
        noted_s, *lying = self._ledger.memory.get("lying", [math.nan])
        return noted_s, lying
