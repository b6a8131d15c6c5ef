"""Flies the vehicle by attitude targets from the feed-forward pilot, while nothing else brings the autopilot round."""

import math

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pymavlink.quaternion import QuaternionBase

from selfright.core.rotation import GRAVITY_MPS2
from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.live.vehicle.levers import modes
from selfright.live.vehicle.levers.handle import LeverHandle
from selfright.live.vehicle.levers.modes import CHANGE_S, Modes, ask_for
from selfright.vehicle.action import Action
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sampling.sample import TICK_S, Sample, ticks

_LONGEST_S = 45.0  # the mission does not advance meanwhile, so the pilot can only reach the next waypoint
_DEED = "take over with attitude targets"
_PATIENCE_TICKS = ticks(2)
_OTHERS_TICKS = ticks(8)  # a lever that has been pulled gets this long to work
_REFUSED_TICKS = ticks(3)  # ArduCopter has no failsafe for targets that stop coming
_NO_RATES = 0b111  # ATTITUDE_TARGET_TYPEMASK
_THRUST_AS_THRUST = 8  # GUID_OPTIONS
_HOLD_HEIGHT = 0.5  # ArduCopter reads the thrust as a climb rate
_HEIGHT_GAINS = np.array([1.0, 2.0]) / GRAVITY_MPS2  # critically damped at 1 rad/s
_HOVER_GAIN = TICK_S / 5


class Takeover:
    wanted = ("GUID_OPTIONS", "WP_SPEED", "CRUISE_SPEED", "MIS_RESTART")

    def __init__(self, view: VehicleView, numbers: Modes) -> None:
        self._view, self._modes, self.handle = view, numbers, LeverHandle(view, Lever.TAKEOVER)
        self._ledger = view.gate.ledger
        self._astray_ticks = self._flown_ticks = self._refused_ticks = 0
        self._steering = self._overruled = False
        self._down_m = self._hover = math.nan

    @property
    def _taken_from(self) -> int | None:
        """The mode to go back to."""
        return self._ledger.memory.get("taken_from")

    @property
    def active(self) -> bool:
        return self._taken_from is not None

    @property
    def flying(self) -> bool:
        """The vehicle waits for our targets."""
        return self.active and self._view.custom_mode == self._modes.steered

    @property
    def failure(self) -> str:
        """Why the vehicle must land instead, if it must."""
        if self.handle.failure:
            return self.handle.failure
        if self._flown_ticks > ticks(_LONGEST_S):
            return f"the autopilot was still astray after {_LONGEST_S:.0f} s of takeover"
        return "the takeover's targets can no longer be sent" * (self.flying and self._refused_ticks > _REFUSED_TICKS)

    def obstacle(self) -> str:
        """What in the vehicle's set-up stands in the way."""
        options = int(self._view.parameters.values.get("GUID_OPTIONS", _THRUST_AS_THRUST))
        if self._is("ardupilot", "copter") and options & _THRUST_AS_THRUST:
            return "GUID_OPTIONS is unread, or makes the climb rate a thrust; clear its bit 3"
        if self._view.machine == "rover" and not self._cruise_mps() > 0:
            return "its cruising speed is unread"
        return modes.obstacle(self._view)

    def heed_mode(self) -> None:
        """Any change of mode but our own ends the takeover, and none follows in this flight."""
        if not self.active:
            return
        mode = self._view.custom_mode
        if mode == self._modes.steered and self._view.armed:
            self._steering = True
        elif self._steering or mode != self._taken_from or not self._view.armed:
            self._overruled = self._astray_ticks > 0
            self._end("end the takeover: the mode was changed" if self._overruled else "hand the controls back")

    def tick(self, sample: Sample, evidence: Evidence, action: Action) -> None:
        astray = bool(action.take_over and evidence.under_way and not evidence.near_ground)
        self._astray_ticks = self._astray_ticks + 1 if astray else 0
        if not self.active or math.isnan(self._down_m):
            self._down_m = float(action.position_m[2])
        if math.isfinite(lift := float(sample.throttle * _uprightness(evidence.attitude_rad))):
            self._hover = lift if math.isnan(self._hover) else self._hover + _HOVER_GAIN * (lift - self._hover)
        # Stock firmware halts its mission for a takeover, which is worse than flying it with a wrong heading.
        if astray and not self.active and action.misled:
            self._begin_if_due()
        if (mission := self._taken_from) is None:
            self.handle.put_back(self.handle.held, "the takeover is over")
            return
        self._flown_ticks += 1
        self._refused_ticks = self._refused_ticks + 1 if self._view.gate.refusal(Lever.TAKEOVER) else 0
        self._steer(evidence, action)
        resumes = self._keep_the_missions_place()
        if astray and not self.handle.expect(self._steering, "the vehicle refuses the mode, or lacks it", CHANGE_S):
            self._end("")
        elif astray != self._steering and (astray or resumes):
            ask_for(self._view, Lever.TAKEOVER, self._modes.steered if astray else mission)
        elif not (astray or self._steering):
            self._end("")

    def _keep_the_missions_place(self) -> bool:
        """True once going back to AUTO will not start the mission again."""
        view = self._view
        restarts = "MIS_RESTART" in view.parameters.values and view.gate.original("MIS_RESTART")
        return not restarts or self.handle.set("MIS_RESTART", 0, "the mission is to go on after the takeover")

    def _begin_if_due(self) -> None:
        mode = self._view.custom_mode
        if (
            self._astray_ticks < (_OTHERS_TICKS if self._ledger.held else _PATIENCE_TICKS)
            or self._overruled
            or self.failure
        ):
            return
        obstacles = {
            "the vehicle is not on a mission": mode not in self._modes.missions,
            "its thrust is not reported": self._is("px4", "copter") and math.isnan(self._hover),
        }
        if self.handle.may(_DEED, next((text for text, holds in obstacles.items() if holds), self.obstacle())):
            self._ledger.remember(taken_from=mode)

    def _end(self, farewell: str) -> None:
        self._ledger.remember(taken_from=None)
        self._steering = False
        self.handle.let_go(_DEED, farewell)

    def _is(self, autopilot: str, machine: str) -> bool:
        return (self._view.autopilot, self._view.machine) == (autopilot, machine)

    def _cruise_mps(self) -> float:
        values = self._view.parameters.values
        return values.get("WP_SPEED") or values.get("CRUISE_SPEED", 0)

    def _steer(self, evidence: Evidence, action: Action) -> None:
        angles, thrust = action.targets.tolist(), _HOLD_HEIGHT
        if self._view.machine == "rover":
            angles, thrust = [0, 0, angles[2]], min(angles[0] / max(self._cruise_mps(), 0.1), 1)
        elif self._view.autopilot == "px4":  # which holds no height in this mode
            extra = _HEIGHT_GAINS @ [action.position_m[2] - self._down_m, action.velocity_mps[2]]
            thrust = min(self._hover * (1 + extra.clip(-0.3, 0.3)) / _uprightness(evidence.attitude_rad), 1)
        attitude = QuaternionBase(angles).q.tolist()
        target = mavlink.MAVLink_set_attitude_target_message(
            0, *self._view.target, _NO_RATES, attitude, 0, 0, 0, thrust
        )
        self._view.gate.feed(Lever.TAKEOVER, target)


def _uprightness(attitude_rad: np.ndarray) -> float:
    return max(math.cos(attitude_rad[0]) * math.cos(attitude_rad[1]), 0.7)
