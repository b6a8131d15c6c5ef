"""Pulls the levers that each tick's action asks for, and sees to it that nothing of ours is left behind."""

from pathlib import Path
from typing import Any

import numpy as np

from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.live.vehicle.levers import modes
from selfright.live.vehicle.levers.imu import DropImu
from selfright.live.vehicle.levers.modes import MODES, Halt
from selfright.live.vehicle.levers.odometry import Odometry
from selfright.live.vehicle.levers.offsets import Offsets
from selfright.live.vehicle.levers.second_gps import SecondGps
from selfright.live.vehicle.levers.takeover import Takeover
from selfright.live.vehicle.levers.unrestored import Unrestored
from selfright.vehicle.action import CAUSES, Action, Reason
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.findings.wording import NAMES
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sampling.sample import CHANNEL_OF_SENSOR, GPS_POSITION, GPS_VELOCITY, SENSORS, Sample, ticks

_STILL_MPS = 0.3
# For which the autopilot is astray under a lever that has failed, before it is told to land. The longer one lets a
# takeover begin first.
_MISLED_TICKS, _TAKEOVERS_TICKS = ticks(2), ticks(10)
_CHANNELS = dict(zip(SENSORS, CHANNEL_OF_SENSOR, strict=True))
_JOINED_LATE = "The guard did not see this flight begin, so it corrects no sensor until the vehicle has been disarmed"
_START_EARLIER = "It could take a lie that is already there for the truth. Start it before arming."


class Levers:
    def __init__(self, view: VehicleView) -> None:
        self._view, self._gate, self._modes = view, view.gate, MODES[view.autopilot, view.machine]
        self._position = (Odometry if view.autopilot == "px4" else SecondGps)(view)
        self._offsets, self._imu = Offsets(view), DropImu(view)
        self._takeover, self._halt = Takeover(view, self._modes), Halt(view, self._modes)
        self._left = Unrestored(view)
        parts = (self._position, self._offsets, self._imu, self._takeover)
        names = [name for part in parts for name in part.wanted]
        self.wanted = list(dict.fromkeys([modes.KIND_PROOF] * (view.autopilot == "ardupilot") + names))
        self._journal: Path | None = None
        self._inherited = False  # the journal holds a recovery that is not yet taken up
        self._misled_ticks = 0
        self._undoing = self._flown = self._moving = self._told_late = False

    def obstacles(self) -> dict[Lever, str]:
        """What in the vehicle's set-up stands in each lever's way, if anything."""
        offsets = list(self._offsets.obstacles().values())
        return {
            Lever.GPS: self._position.obstacle(),
            Lever.IMU: self._imu.obstacle(),
            Lever.LAND: modes.obstacle(self._view),
            Lever.OFFSETS: next(iter(offsets), "no sensor reports") if all(offsets) else "",
            Lever.TAKEOVER: self._takeover.obstacle(),
        }

    def caveats(self) -> dict[Lever, str]:
        lacking = (
            f"not of the {NAMES[sensor]}, since {why}" for sensor, why in self._offsets.obstacles().items() if why
        )
        return {Lever.GPS: self._position.caveat(), Lever.OFFSETS: "; ".join(lacking)}

    def hear(self, message: Any) -> None:
        self._position.hear(message)
        if message.get_type() == "HEARTBEAT":
            self._takeover.heed_mode()

    def changed(self, name: str, old: float | None, new: float, ours: bool) -> None:
        self._offsets.changed(name, announced=old is not None)

    def tick(self, sample: Sample, evidence: Evidence, action: Action) -> None:
        if not self._view.armed:
            return None if self._flown and self._position.tidy(sample, action) else self.rest()
        self._flown, self._moving = True, bool(np.hypot(*action.velocity_mps[:2]) > _STILL_MPS)
        self._mind_unrestored()
        if self._journal is None:  # which may hold a recovery to resume
            return None
        if self._inherited:
            return self._take_up(sample, evidence)
        self._tell_if_late()
        self._position.tick(sample, evidence, action)
        self._imu.tick(evidence, action)
        self._takeover.tick(sample, evidence, action)
        self._offsets.check(sample, action)
        self._offsets.tick(evidence, action)  # last, since it may use up the gate's writes
        self._misled_ticks = self._misled_ticks + 1 if action.alarm and action.misled else 0
        if self._gate.acting and self._engaged:
            self._left.note([name for name, form in zip(SENSORS, evidence.verdict.form, strict=False) if form])
        # Only a lost position needs a baseline, since it follows from blaming the GPS.
        if action.give_up and (self._gate.situation.baseline or action.reason != Reason.POSITION_UNKNOWN):
            self._halt.ask(CAUSES[Reason(int(action.reason))])
        elif failure := self._takeover.failure or self._unhelped():
            self._halt.ask(failure)
        return None

    def rest(self) -> None:
        self._mind_unrestored()
        names = self._left.names
        if names and self._gate.acting and self._view.identified and not self._left.reading:
            self._undoing = True
            for name in names:
                self._gate.undo(name, "the vehicle is disarmed")
        elif not names and self._undoing:
            self._view.act("put back every parameter that the recovery had changed")
            self._undoing = False
        self._position.rest()
        if self._flown:
            self._flown = self._told_late = self._imu.stays_out = False
            self._offsets.rest()
            for handle in (self._imu.handle, self._takeover.handle, self._halt.handle):
                handle.rest()
            self._takeover, self._halt = Takeover(self._view, self._modes), Halt(self._view, self._modes)
        self._gate.forget_overrides()

    def leave(self) -> bool:
        if not (self._gate.acting and self._engaged):
            return True
        if self._view.armed:
            self._halt.ask("the guard was told to stop in mid-recovery")
        # A rover that holds stays armed, and its sensor may still lie: the next start puts things back.
        if parked := self._view.machine == "rover" and self._halt.halted and not self._moving:
            self._left.tell("are left changed, since the rover is still armed", "alarm")
        return parked

    @property
    def _engaged(self) -> bool:
        return bool(self._left.names) or self._takeover.active

    def _unhelped(self) -> str:
        """A lever's failure, if the autopilot is being misled meanwhile. Else it does best to carry on."""
        patience = _MISLED_TICKS if self._gate.refusal(Lever.TAKEOVER) else _TAKEOVERS_TICKS
        if self._takeover.active or self._misled_ticks < patience:
            return ""
        return self._position.handle.failure or self._offsets.handle.failure or self._imu.handle.failure

    def _mind_unrestored(self) -> None:
        if self._journal != self._gate.ledger.path:
            self._journal, self._inherited = self._gate.ledger.path, self._engaged
            for name in self._left.names:
                self._offsets.changed(name, announced=False)
        self._left.tell_if_gone()
        self._inherited &= self._engaged
        if self._inherited and not self._left.reading:
            how = "were left changed by a guard that did not end cleanly"
            self._left.tell(how, "note" if self._gate.acting else "alarm")

    def _tell_if_late(self) -> None:
        view = self._view
        if view.joined_late and self._gate.acting and not self._told_late:
            self._told_late = True
            view.tell(flight_note(view.source, "config", None, [view.time_s], _JOINED_LATE, _START_EARLIER))

    def _take_up(self, sample: Sample, evidence: Evidence) -> None:
        """Resumes the last run's recovery if every fault that it was fighting is known. Else all stays as it is."""
        parts, replaced = self._offsets.fault_estimates(), self._position.switch in self._left.names
        if self._left.reading or not evidence.under_way or (parts is None and not self._left.overdue):
            return
        known = [] if parts is None else [name for name, at in _CHANNELS.items() if parts[at].any()]
        if parts is None or not self._left.explain(known + ["gps"] * replaced):
            self._stand_off()
            return
        if replaced:
            if (fault := self._position.fault_estimates(sample)) is None:
                return
            parts[[GPS_POSITION, GPS_VELOCITY]] = fault
        self._inherited, self._imu.stays_out = False, bool(self._imu.handle.held)
        self._view.resume(np.nan_to_num(parts).astype(np.float32))
        self._view.act("resume the recovery from the journal", sent=self._gate.acting)

    def _stand_off(self) -> None:
        """A vehicle flies on without one IMU, but not with a correction that nobody keeps up."""
        self._tell_if_late()
        levers = {held.lever for held in self._gate.ledger.held.values()}
        if self._takeover.flying or levers & {Lever.GPS, Lever.OFFSETS}:
            self._halt.ask("the last run's recovery cannot be resumed")
