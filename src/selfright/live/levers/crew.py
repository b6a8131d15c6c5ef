"""Pulls the levers that each tick's action asks for, and sees to it that nothing of ours is left behind."""

from dataclasses import replace
from typing import Any

import numpy as np

from selfright.core.finding import Finding
from selfright.links.mavlink.rules import Lever
from selfright.live.levers.imu import DropImu
from selfright.live.levers.modes import MODES, Halt
from selfright.live.levers.offsets import Offsets
from selfright.live.levers.position import Odometry, SecondGps
from selfright.live.levers.takeover import LONGEST_S, Takeover
from selfright.live.vehicle.cockpit import Cockpit
from selfright.vehicle.action import CAUSES, Action, Reason
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sample import GPS_POSITION, GPS_VELOCITY, Sample

_STILL_MPS = 0.3
_READING_S = 3.0  # what an earlier run left is not trusted before the vehicle has been asked, for at most this long


class Levers:
    def __init__(self, cockpit: Cockpit) -> None:
        self._cockpit, self._gate, self._modes = cockpit, cockpit.gate, MODES[cockpit.autopilot, cockpit.machine]
        self._position = (Odometry if cockpit.autopilot == "px4" else SecondGps)(cockpit)
        self._offsets, self._imu = Offsets(cockpit), DropImu(cockpit)
        self._takeover, self._halt = Takeover(cockpit, self._modes), Halt(cockpit, self._modes)
        parts = (self._position, self._offsets, self._imu, self._takeover)
        self.wanted = list(dict.fromkeys([*self._held, *(name for part in parts for name in part.wanted)]))
        self._inherited = bool(self._held)  # and not yet taken up
        self._began_s = cockpit.time_s
        self._leftover: Finding | None = None
        self._undoing = self._flown = self._moving = False

    @property
    def _held(self) -> list[str]:
        return [name for name, held in self._gate.ledger.held.items() if held.lever is not Lever.REPAIR]

    def hear(self, message: Any) -> None:
        self._position.hear(message)
        if message.get_type() == "HEARTBEAT":
            self._takeover.heed_mode()

    def changed(self, name: str, old: float | None, new: float, ours: bool) -> None:
        self._offsets.changed(name, announced=old is not None)

    def tick(self, sample: Sample, evidence: Evidence, action: Action) -> None:
        if not self._cockpit.armed:
            return self.rest()
        self._flown, self._moving = True, bool(np.hypot(*action.velocity_mps[:2]) > _STILL_MPS)
        self._tell_leftovers()
        if self._inherited:
            return self._resume(sample, evidence)
        self._offsets.tick(evidence, action)
        self._position.tick(sample, evidence, action)
        self._imu.tick(evidence)
        self._takeover.tick(sample, evidence, action)
        if action.give_up:
            self._halt.ask(CAUSES[Reason(int(action.reason))])
        elif self._takeover.overdue:
            self._halt.ask(f"the autopilot was still astray after {LONGEST_S:.0f} s of takeover")
        return None

    def rest(self) -> None:
        self._tell_leftovers()
        held = self._held
        if held and self._gate.acting and not self._reading:
            self._undoing = True
            for name in held:
                self._gate.undo(name, "the vehicle is disarmed")
        elif not held:
            if self._undoing:
                self._cockpit.act("put back every parameter that the recovery had changed")
            self._undoing = self._inherited = False
        if self._flown:
            self._flown = self._offsets.imu_accused = False
            self._takeover, self._halt = Takeover(self._cockpit, self._modes), Halt(self._cockpit, self._modes)
        self._gate.forget_overrides()

    def leave(self) -> bool:
        if not self._gate.acting or not (self._held or self._takeover.active):
            return True
        if self._cockpit.armed:
            self._halt.ask("the guard was told to stop in mid-recovery")
        # A rover that holds stays armed, and its sensor may still lie: the next start puts things back.
        if parked := self._cockpit.machine == "rover" and self._halt.halted and not self._moving:
            self._tell_left("are left changed, since the rover is still armed")
        return parked

    @property
    def _reading(self) -> bool:
        unheard = any(name not in self._cockpit.parameters.values for name in self._held)
        return unheard and self._cockpit.time_s - self._began_s < _READING_S

    def _tell_leftovers(self) -> None:
        if self._leftover and not self._held:
            self._cockpit.tell(replace(self._leftover, end=round(self._cockpit.time_s, 1)))
            self._leftover = None
        elif self._inherited and self._held and not self._reading:
            self._tell_left("were left changed by a guard that did not end cleanly")

    def _tell_left(self, how: str) -> None:
        if self._leftover or not (held := self._held):
            return
        cockpit, now_s = self._cockpit, round(self._cockpit.time_s, 1)
        listed = ", ".join(f"{name} (was {self._gate.original(name):g})" for name in held)
        self._leftover = Finding(
            cockpit.source,
            "note" if self._gate.acting and self._inherited else "alarm",
            "config",
            held[0],
            None,
            tuple(held),
            now_s,
            now_s,
            None,
            f"Parameters {how}: {listed}",
            "Do not fly so. Run `selfright watch` with --act while the vehicle is disarmed, or put them back by hand.",
        )
        cockpit.tell(self._leftover)

    def _resume(self, sample: Sample, evidence: Evidence) -> None:
        parts = self._offsets.false_parts()
        if self._reading or parts is None or not evidence.under_way:
            return
        if self._position.switch in self._held:
            if (lie := self._position.false_parts(sample)) is None:
                return
            parts[[GPS_POSITION, GPS_VELOCITY]] = lie
        self._inherited = False
        self._cockpit.resume(np.nan_to_num(parts).astype(np.float32))
        if self._held:
            self._cockpit.act("resume the recovery from the journal", sent=self._gate.acting)
