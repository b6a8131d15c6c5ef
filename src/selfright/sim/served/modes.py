"""The flight modes, and the attitude targets that a guided one takes."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from pymavlink.quaternion import QuaternionBase

from selfright.core.errors import InputError
from selfright.core.rotation import to_euler
from selfright.sim.autopilot.estimator import POSITION, VELOCITY
from selfright.sim.autopilot.navigator import DEAD_RECKONING_S, FAILSAFE_AFTER_S, FLYING, LANDING, WAITING
from selfright.sim.clock import TICK_HZ
from selfright.sim.mavlink.packets import mavlink
from selfright.sim.scenario import Scenario
from selfright.sim.served.course import RouteWindow
from selfright.sim.served.memory import Memory

TARGET_TIMEOUT_TICKS = 3 * TICK_HZ  # GUID_TIMEOUT: then a copter levels out and drifts, and a rover stops
UNIT_TOLERANCE = 1e-3  # of a quaternion's squared length, in ArduPilot


class Names(NamedTuple):
    at_boot: str
    mission: str
    ending: str
    guided: str
    by_hand: str  # with the sticks centred


NAMES = {
    "copter": Names("STABILIZE", "AUTO", "LAND", "GUIDED_NOGPS", "LOITER"),
    "rover": Names("MANUAL", "AUTO", "HOLD", "GUIDED", "MANUAL"),
}
NEED_POSITION = ("AUTO", "LOITER", "GUIDED")


class Modes:
    def __init__(self, scenario: Scenario, memory: Memory, parameters: Mapping[str, float]) -> None:
        self._memory, self._parameters, self._course = memory, parameters, RouteWindow(scenario, memory)
        self._names, self._rover = NAMES[scenario.vehicle], scenario.vehicle == "rover"
        self.numbers = {name: getattr(mavlink, f"{scenario.vehicle.upper()}_MODE_{name}") for name in self._names}
        self.name, self._started = self._names.at_boot, False
        self._climb_mps, self._ticks_left = 0.0, 0

    def request(self, number: float) -> bool:
        """Whether the vehicle is in that mode now."""
        name = next((name for name, known in self.numbers.items() if known == number), None)
        if name == self.name:
            return True
        if name is None or name not in self._names[1:] or (name in NEED_POSITION and not self._has_position()):
            return False
        if self._started:
            plan = self._memory.state.navigator
            if name != self._names.ending and plan.phase in (FLYING, LANDING):
                plan.phase[...], plan.failsafe[...], plan.aborted[...], plan.doubt_s[...] = FLYING, False, False, 0
            try:
                self._course.resume() if name == self._names.mission else self._course.leave()
            except InputError:  # the estimate is over an hour from the mission
                return False
        self._enter(name)
        return True

    def aim(self, target: Any) -> None:
        """Takes a SET_ATTITUDE_TARGET. A copter's thrust is a rate of climb, and a rover's a share of WP_SPEED."""
        if self.name != self._names.guided:
            return
        if not self._is_usable(target):
            self._ticks_left *= self._rover  # a copter drops its last target too
            return
        roll, pitch, yaw = QuaternionBase(list(target.q)).euler
        p, thrust = self._parameters, min(max(target.thrust, 0), 1)
        if self._rover:
            self._memory.levers.targets[:] = thrust * p["WP_SPEED"], 0, yaw
        else:
            self._memory.levers.targets[:] = roll, pitch, yaw
            self._climb_mps = (2 * thrust - 1) * p["WPNAV_SPEED_UP" if thrust > 0.5 else "WPNAV_SPEED_DN"] / 100
            self._course.face(yaw)
        self._ticks_left = TARGET_TIMEOUT_TICKS

    def before_tick(self) -> None:
        if self.name == self._names.mission or not self._started:
            self._course.follow()
            return
        self._ticks_left -= 1
        if self._ticks_left < 0:
            self._memory.levers.targets[:2], self._climb_mps = 0, 0.0
        self._course.hold(self._climb_mps, drifting=self.name != self._names.by_hand)

    def after_tick(self) -> None:
        plan, seen = self._memory.state.navigator, self._memory.sample.telemetry
        if not self._started and int(plan.phase) != WAITING:
            self._started = True
            self._enter(self._names.mission)
        if plan.failsafe:
            plan.doubt_s[...] = min(float(plan.doubt_s), FAILSAFE_AFTER_S)  # as soon cleared as raised
            if self.name != self._names.ending:
                self._course.leave()
                self._enter(self._names.ending)
        if self.name == self._names.guided and not self._rover:
            seen.target_rad[0] = self._memory.state.controller.angles_rad  # stock firmware tells the one that it flies

    def _enter(self, name: str) -> None:
        levers, self.name = self._memory.levers, name
        self._climb_mps, self._ticks_left = 0.0, 0
        levers.abort[...] = name == self._names.ending
        levers.guided[...] = name == self._names.guided or (self._rover and name == self._names.by_hand)
        levers.guided_failsafe[...] = name in NEED_POSITION
        heading_rad = to_euler(self._memory.sample.telemetry.estimate.attitude[0])[2]
        levers.targets[:] = 0, 0, heading_rad
        if name != self._names.mission and self._started:
            self._course.face(heading_rad)

    def _has_position(self) -> bool:
        plan, unused_s = self._memory.state.navigator, self._memory.sample.telemetry.estimate.unused_s[0]
        return bool(unused_s[[POSITION, VELOCITY]].min() <= DEAD_RECKONING_S and not (plan.failsafe and plan.doubt_s))

    def _is_usable(self, target: Any) -> bool:
        """It must give an attitude and a thrust, and be well formed. Body rates are not flown."""
        rates = target.type_mask & 0b111
        ignored = mavlink.ATTITUDE_TARGET_TYPEMASK_THROTTLE_IGNORE | mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
        formed = rates & mavlink.ATTITUDE_TARGET_TYPEMASK_BODY_YAW_RATE_IGNORE if self._rover else rates in (0, 0b111)
        unit = abs(math.hypot(*target.q) ** 2 - 1) < UNIT_TOLERANCE
        return bool(formed and unit and not target.type_mask & ignored and math.isfinite(target.thrust))
