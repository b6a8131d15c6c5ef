"""Connects the repair of bad parameters to a live vehicle: its values and words in, writes through the gate out."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

from selfright.core.parameter_names import spellings
from selfright.links.mavlink.gate import Outcome
from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.vehicle import tuning
from selfright.vehicle.action import Action
from selfright.vehicle.confix.policy import Rectifier
from selfright.vehicle.guard import Evidence
from selfright.vehicle.model import Model
from selfright.vehicle.parameters.ownership import AUTOTUNE_MODE, AUTOTUNE_SWITCH, AUTOTUNE_TEXT
from selfright.vehicle.parameters.repair_requests import RepairRequests, Submit
from selfright.vehicle.repair import Mender
from selfright.vehicle.sampling.sample import Sample

_NAMED = 4  # parameters in one sentence
_LEAVING_S = 2.0  # to finish a repair, since half of one may be worse than none
_DO_AUTOTUNE_ENABLE, _UNDER_WAY = 212, (0, 5)  # a MAV_CMD; MAV_RESULT_ACCEPTED and _IN_PROGRESS
_TWIN = ThreadPoolExecutor(1, "twin")


class Reader(Protocol):
    def poll(self, names: Iterable[str]) -> None: ...

    def reread(self, names: Iterable[str]) -> None: ...


def warm_up(model: Model | None) -> None:
    """Compiles the twin's flights. With no model the vehicle is not yet known, and the first verdict comes later."""
    if model and tuning.judged(model.autopilot, model.machine):
        tuning.warm_up(model)


def _tells_of_an_autotune(message: Any) -> bool:
    if message.get_type() == "COMMAND_ACK":  # PX4 answers the ground station's polls with the autotune's progress
        return message.command == _DO_AUTOTUNE_ENABLE and message.result in _UNDER_WAY
    return message.get_type() == "STATUSTEXT" and bool(AUTOTUNE_TEXT.match(message.text))


class Repair:
    """A `Responder`."""

    def __init__(self, view: VehicleView, model: Model | None, reader: Reader, submit: Submit = _TWIN.submit) -> None:
        own = model if model and (model.autopilot, model.machine) == (view.autopilot, view.machine) else None
        self._view, self._reader = view, reader
        about = view.autopilot, view.machine, view.source, submit
        self._mender = Rectifier(own, *about) if own and own.method == "confix" else Mender(own, *about)
        self.wanted = [spelling for name in self._mender.names for spelling in spellings(name)]
        self.wanted += [AUTOTUNE_SWITCH] * (view.autopilot == "px4")
        self._said: set[tuple[str, float, Outcome]] = set()
        self._writing = self._finished = False
        self._leaving_s: float | None = None
        reader.poll(self.wanted)

    def hear(self, message: Any) -> None:
        """A verdict is acted on with the next message, not the next tick."""
        view = self._view
        if view.mode == AUTOTUNE_MODE or _tells_of_an_autotune(message):
            self._mender.autotuning(view.time_s)
        if self._mender.undecided:
            self.rest()

    def changed(self, name: str, old: float | None, new: float, ours: bool) -> None:
        self._mender.hear(self._view.time_s, name, new, ours)
        if old is not None:
            self.rest()

    def tick(self, sample: Sample, evidence: Evidence, action: Action) -> None:
        self._mender.watch(sample, evidence)
        self.rest()

    def rest(self) -> None:
        if not self._finished:
            self._obey(self._mender.decide(self._view.time_s, self._view.armed))

    def leave(self) -> bool:
        self._leaving_s = self._view.time_s if self._leaving_s is None else self._leaving_s
        if self._writing and self._view.time_s - self._leaving_s < _LEAVING_S:
            return False
        self.finish()
        return True

    def finish(self) -> None:
        if not self._finished:
            self._finished = True
            self._obey(self._mender.finish())

    def _obey(self, requests: RepairRequests) -> None:
        view, origin = self._view, self._mender.origin
        outcomes = {
            name: view.gate.write(Lever.REPAIR, name, value, f"repair with {origin}")
            for name, value in requests.writes.items()
        }
        if requests.poll:
            self._reader.reread(self.wanted)
        for finding in requests.findings:
            view.tell(finding)
        self._writing = any(outcome in (Outcome.SENT, Outcome.TOO_SOON) for outcome in outcomes.values())
        self._report(requests.writes, outcomes)
        for text in requests.news:
            view.act(text, sent=view.gate.acting)

    def _report(self, writes: dict[str, float], outcomes: dict[str, Outcome]) -> None:
        """Each write once, and once for each reason why it was not sent."""
        self._said = {each for each in self._said if each[0] in writes}
        for outcome in dict.fromkeys(each for each in outcomes.values() if each is not Outcome.TOO_SOON):
            new = [(name, writes[name], outcome) for name in writes if outcomes[name] is outcome]
            if new := [each for each in new if each not in self._said]:
                self._said.update(new)
                values = ", ".join(f"{name} to {value:.6g}" for name, value, _ in new[:_NAMED])
                more = f" and {len(new) - _NAMED} more" * (len(new) > _NAMED)
                why = "" if outcome is Outcome.SENT else f"; {outcome.value}"
                self._view.act(f"set {values}{more} ({self._mender.origin}){why}", sent=outcome is Outcome.SENT)
