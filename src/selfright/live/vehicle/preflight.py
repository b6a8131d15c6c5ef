"""Tells before the arming which levers this vehicle and link allow, and what to set for the others."""

import math

import numpy as np

from selfright.core.errors import InputError
from selfright.formats.flight import outputs
from selfright.links.mavlink.parameters import Parameters
from selfright.links.mavlink.rules import NEED_CONSENT, NEEDS, Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.live.vehicle.levers import Levers
from selfright.live.vehicle.status import outputs_advice
from selfright.vehicle import tuning
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.sampling.sample import Sample, ticks

_MEASURED_TICKS = ticks(3)  # after the vehicle's first answer: it has then sent at the new rates for a whole window
DEAF_S = 30.0  # PX4 answers nothing while it boots, which may take 20 s
_DEAF_TICKS = ticks(DEAF_S)
_REVIEW_TICKS = ticks(0.5)
_OUTPUTS_GONE_S = 2.0
_DEAF = "the vehicle does not answer; see that it can hear the guard, and that both have the same key"
_FASTER = {"px4": "raise the port's baud rate, and set its MAV_n_RATE to 0", "ardupilot": "raise the port's baud rate"}


def refusal(source: str, reasons: str = _DEAF) -> InputError:
    return InputError(f"{source}: --act has no lever here ({reasons}); mend that, or leave --act out")


class Preflight:
    """The link is judged by the best that it has done, since listing the parameters slows it for a while."""

    def __init__(
        self, view: VehicleView, levers: Levers | None, parameters: Parameters, allowed: frozenset[Lever]
    ) -> None:
        self._view, self._levers, self._parameters, self._allowed = view, levers, parameters, allowed
        self._repairs = bool(tuning.judged(view.autopilot, view.machine))
        self._needed = [*outputs.wiring_names(view.autopilot, view.machine), *(levers.wanted if levers else ())]
        self._told = ""
        self._ticks = self._answered_ticks = 0
        self._delay_s, self._imu_hz, self._outputs_s = math.inf, 0.0, -math.inf

    @property
    def measuring(self) -> bool:
        return bool(self._levers or self._repairs) and not self._told and self._answered_ticks < _MEASURED_TICKS

    def step(self, sample: Sample) -> None:
        """Raises `InputError` if the guard is to act, and has nothing to act with."""
        view, now = self._view, self._view.gate.situation
        if not (self._levers or self._repairs) or (self._told and view.armed):
            return
        self._delay_s = min(self._delay_s, now.delay_s)
        self._ticks += self._answers or not view.armed
        self._answered_ticks += self._answers
        if np.isfinite(sample.outputs[0]):  # until the wiring has been read, these may be of something else
            self._outputs_s = view.time_s
        if measured := self._answered_ticks >= _MEASURED_TICKS:
            self._imu_hz = max(self._imu_hz, now.imu_hz)
        known = measured and not self._parameters.awaits(self._needed)
        if (known or (self._ticks >= _DEAF_TICKS and not self._answers)) and not (
            self._told and self._ticks % _REVIEW_TICKS
        ):
            self._review()

    @property
    def _answers(self) -> bool:
        return self._parameters.answering and math.isfinite(self._delay_s)

    def _review(self) -> None:
        view, obstacles = self._view, self._obstacles()
        helpless = self._allowed and all(obstacles[lever] for lever in self._allowed)
        # Not while it flies, or has something to put back: there the watch is still of use.
        if helpless and self._ticks >= _DEAF_TICKS and not (view.armed or view.gate.ledger.held):
            reasons = "; ".join(dict.fromkeys(obstacles[lever] for lever in Lever if lever in self._allowed))
            raise refusal(view.source, reasons)
        if (message := self._message(obstacles)) != self._told:
            self._told = message
            view.tell(flight_note(view.source, "config", None, [view.time_s], message))

    def _obstacles(self) -> dict[Lever, str]:
        own = dict.fromkeys(Lever, f"a {self._view.machine} on this autopilot has none")
        own |= self._levers.obstacles() if self._levers else {}
        own |= {Lever.REPAIR: ""} if self._repairs else {}
        if not self._answers:
            return dict.fromkeys(Lever, _DEAF)
        return {lever: own[lever] or self._of_the_link(lever) for lever in Lever}

    def _of_the_link(self, lever: Lever) -> str:
        needs, autopilot = NEEDS[lever], self._view.autopilot
        if needs.fit and self._view.time_s - self._outputs_s > _OUTPUTS_GONE_S:
            return f"no motor outputs come; {outputs_advice(autopilot)}"
        if self._delay_s > needs.delay_s:
            return f"the link's delay is over {needs.delay_s:g} s; connect the guard more directly"
        if self._imu_hz < needs.imu_hz:
            return f"the IMU comes less than {needs.imu_hz:g} times a second; {_FASTER[autopilot]}"
        return ""

    def _message(self, obstacles: dict[Lever, str]) -> str:
        ready = [lever for lever in Lever if not obstacles[lever]]
        names = [
            f"{lever} (with --allow)" if lever in NEED_CONSENT and lever not in self._allowed else lever
            for lever in ready
        ]
        sentences = [f"Levers {'ready' if self._allowed else 'for --act'}: {', '.join(names) or 'none'}"]
        for why in dict.fromkeys(filter(None, obstacles.values())):
            sentences.append(f"Not {', '.join(lever for lever in Lever if obstacles[lever] == why)}: {why}")
        caveats = self._levers.caveats() if self._levers else {}
        sentences += [f"About {lever}: {text}" for lever, text in caveats.items() if text and lever in ready]
        return ". ".join(sentences)
