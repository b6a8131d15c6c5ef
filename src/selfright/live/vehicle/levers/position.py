"""Has the autopilot navigate on the guard's position, and sees that it does. Each firmware has its own way."""

import math
from collections import deque
from typing import Any

import numpy as np

from selfright.links.mavlink.gate import Outcome
from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.live.vehicle.levers.handle import LeverHandle
from selfright.live.vehicle.levers.unrestored import NOTE_S
from selfright.vehicle.action import Action
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sampling.sample import GPS_POSITION, GPS_VELOCITY, Sample

_DEED = "replace the GPS with the guard's estimate"
REASON = "the GPS lies"
GOOD_M, GOOD_MPS = 0.5, 0.3  # a good receiver's accuracies, and the best that we claim
# The worst that we claim until the autopilot follows. EKF3 resumes navigating only on a fix within 5 m and 1 m/s, and
# EKF2 takes our variance for its own when it resets to us, which from 9 m on starts its failsafe.
_ACCEPTED_M, _ACCEPTED_MPS = 4.5, 0.9
_APART_M, _APART_SIGMAS, _FOLLOWING_S = 10.0, 3.0, 15.0  # EKF3 watches a receiver for 10 s before it resumes
_HISTORY_TICKS = 8
_USUAL_DELAY_S = 0.15  # of a real receiver
_BLIND_M = 10.0  # how far an autopilot may drift in the seconds that a restart takes


class Position:
    """Subclasses say how to switch over and back, and what to send."""

    wanted: tuple[str, ...]
    overlap_s: float  # for which the feed goes on after the receiver is back in use
    switch: str  # the parameter that takes the receiver out of use

    def __init__(self, view: VehicleView) -> None:
        self._view, self.handle = view, LeverHandle(view, Lever.GPS)
        self._track: deque[np.ndarray] = deque(maxlen=_HISTORY_TICKS)  # time, position and velocity
        self._needed_s = self._noted_s = -math.inf
        self._accuracy_m, self._accuracy_mps = GOOD_M, GOOD_MPS
        self._feeding = self._followed = self._withdrawn = False

    def fault_estimates(self, sample: Sample) -> np.ndarray | None:
        """The GPS's fault in position and velocity, for a guard that resumes. None until there is a fix to judge by.

        The journal has the fault as it was. The autopilot, which has been dead reckoning since, shows whether it holds.
        """
        late_s = sample.age_s[GPS_POSITION, 0] + _USUAL_DELAY_S
        fix_m, fix_mps = sample.readings[[GPS_POSITION, GPS_VELOCITY], 0]
        if np.isnan(fix_m[0]) and late_s < 1:
            return None
        seen_m = (fix_m + fix_mps * late_s - sample.position) * [1, 1, 0]
        noted_s, *noted = self._view.gate.ledger.memory.get("gps_lie", [math.nan] * 7)
        offset_m, drag_mps = np.reshape(noted, (2, 3))
        offset_m += drag_mps * (sample.time_s - noted_s)
        if np.hypot(*(seen_m - offset_m)[:2]) < _BLIND_M:
            return np.array([offset_m, drag_mps])
        return np.array([seen_m, np.zeros(3)])

    def tick(self, sample: Sample, evidence: Evidence, action: Action) -> None:
        self._estimate(sample, action)
        if action.replace_gps and not self._withdrawn:
            self._needed_s = sample.time_s
            if self.handle.may(_DEED, self._hindrance()):
                self._replace(sample, action)
                self._note(float(sample.time_s), evidence)
        elif self.handle.held:
            if not self._hindrance() and math.isfinite(self._view.gate.situation.delay_s):  # which dates the fix
                self._view.gate.feed(Lever.GPS, self._message())
            reason = self.handle.failure if self._withdrawn else "the GPS agrees again"
            if not self.handle.put_back([self.switch], reason):
                self._needed_s = sample.time_s
            elif sample.time_s - self._needed_s > self.overlap_s:
                self.handle.put_back(self.handle.held, reason)
        else:
            self._feeding = self._followed = False
            self.handle.let_go(_DEED, "hand navigation back to the GPS")

    def tidy(self, sample: Sample, action: Action) -> bool:
        """In place of `tick` for some seconds after the disarming. True while nothing may be put back yet."""
        return False

    def rest(self) -> None:
        """The flight is over."""
        self._feeding = self._followed = self._withdrawn = False
        self.handle.let_go(_DEED)
        self.handle.rest()

    def hear(self, message: Any) -> None:
        raise NotImplementedError

    def obstacle(self) -> str:
        """What in the vehicle's set-up stands in the way, and how to change that."""
        raise NotImplementedError

    def caveat(self) -> str:
        """What the operator should know, although the lever can be pulled."""
        raise NotImplementedError

    def _hindrance(self) -> str:
        """None once the feed has begun: the autopilot may by then have nothing else."""
        return "" if self._feeding else self.obstacle() or self._unplaced()

    def _unplaced(self) -> str:
        """Why the guard cannot yet say where the vehicle is, in the autopilot's terms."""
        return "" if self._view.origin else "there has been no fix to start from"

    def _switch_over(self) -> None:
        """The next step that is safe by now."""
        raise NotImplementedError

    def _in_use(self) -> tuple[bool, str, float]:
        """Whether the feed is seen to be in the receiver's place, what it means if not, and how long that may take."""
        raise NotImplementedError

    def _estimate(self, sample: Sample, action: Action) -> None:
        self._track.append(np.concatenate([[sample.time_s], action.position_m, action.velocity_mps]))
        worst_m, worst_mps = (math.inf, math.inf) if self._followed else (_ACCEPTED_M, _ACCEPTED_MPS)
        self._accuracy_m = min(max(float(action.uncertainty_m), GOOD_M), worst_m)
        self._accuracy_mps = min(max(float(action.uncertainty_mps), GOOD_MPS), worst_mps)

    def _replace(self, sample: Sample, action: Action) -> None:
        self._feeding = True
        if self._view.gate.feed(Lever.GPS, self._message()) is Outcome.SENT:
            self._switch_over()
        in_use, lack, within_s = self._in_use()
        self._withdrawn = not self.handle.expect(in_use, lack, within_s, "in use")
        apart_m = np.hypot(*(sample.position - action.position_m)[:2])
        self._followed = in_use and not apart_m > _APART_M + _APART_SIGMAS * action.uncertainty_m
        if in_use:  # if this fails the feed goes on, since the receiver is no better
            self.handle.expect(self._followed, "the autopilot's position does not follow the guard's", _FOLLOWING_S)

    def _message(self) -> Any:
        raise NotImplementedError

    def _note(self, time_s: float, evidence: Evidence) -> None:
        if time_s - self._noted_s >= NOTE_S:
            self._noted_s, fault = time_s, evidence.fault_estimate[[GPS_POSITION, GPS_VELOCITY]]
            self._view.gate.ledger.remember(gps_lie=np.append(time_s, fault).round(3).tolist())

    def _motion(self, before_arrival_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Position and velocity, this long before a message that is sent now reaches the autopilot."""
        track = np.array(self._track)
        moment_s = track[-1, 0] + self._view.gate.situation.delay_s - before_arrival_s
        nearest = track[np.argmin(np.abs(track[:, 0] - moment_s))]
        return nearest[1:4] + nearest[4:] * (moment_s - nearest[0]), nearest[4:]
