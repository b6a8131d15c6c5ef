"""Has the autopilot navigate on the guard's position: as ArduPilot's second GPS, or as PX4's external odometry."""

import math
from collections import deque
from typing import Any

import numpy as np
import pymap3d
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.links.mavlink.rules import SECOND_GPS_TYPES, Lever
from selfright.live.levers.grip import Grip
from selfright.live.levers.leftovers import NOTE_S
from selfright.live.vehicle.cockpit import Cockpit
from selfright.vehicle.action import Action
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sample import FIX_3D, GPS_POSITION, GPS_VELOCITY, Sample
from selfright.vehicle.sampling import to_local

_DEED = "replace the GPS with the guard's estimate"
_REASON = "the GPS lies"
_MAVLINK_GPS = 14  # GPS_TYPE
_ASSUMED_LAG_S = 0.2  # what ArduPilot takes a MAVLink receiver's delay to be
_HISTORY_TICKS = 8
_SATELLITES = 12  # ArduPilot trusts a fix fully from six up
_ACCURACY_M, _ACCURACY_MPS = 0.5, 0.3  # a good receiver's. A weaker claim would only let the autopilot drift from us
_USUAL_DELAY_S = 0.15  # of a real receiver
_BLIND_M = 10.0  # how far an autopilot may drift in the seconds that a restart takes
_PAIRS = 5  # a reset of the estimate between two messages spoils one


class Position:
    """Subclasses say how to switch over and back, and what to send."""

    wanted: tuple[str, ...]
    overlap_s: float  # for which the feed goes on after the receiver is back in use
    switch: str  # the parameter that takes the receiver out of use

    def __init__(self, cockpit: Cockpit) -> None:
        self._cockpit, self.grip = cockpit, Grip(cockpit, Lever.GPS)
        self._track: deque[np.ndarray] = deque(maxlen=_HISTORY_TICKS)  # time, position and velocity
        self._needed_s = self._noted_s = -math.inf

    def false_parts(self, sample: Sample) -> np.ndarray | None:
        """The GPS's lie in position and velocity, for a guard that resumes. None until there is a fix to judge by.

        The journal has the lie as it was. The autopilot, which has been reckoning blind since, shows whether it holds.
        """
        late_s = sample.age_s[GPS_POSITION, 0] + _USUAL_DELAY_S
        fix_m, fix_mps = sample.readings[[GPS_POSITION, GPS_VELOCITY], 0]
        if np.isnan(fix_m[0]) and late_s < 1:
            return None
        seen_m = (fix_m + fix_mps * late_s - sample.position) * [1, 1, 0]
        noted_s, *noted = self._cockpit.gate.ledger.memory.get("gps_lie", [math.nan] * 7)
        offset_m, drag_mps = np.reshape(noted, (2, 3))
        offset_m += drag_mps * (sample.time_s - noted_s)
        if np.hypot(*(seen_m - offset_m)[:2]) < _BLIND_M:
            return np.array([offset_m, drag_mps])
        return np.array([seen_m, np.zeros(3)])

    def tick(self, sample: Sample, evidence: Evidence, action: Action) -> None:
        self._track.append(np.concatenate([[sample.time_s], action.position_m, action.velocity_mps]))
        if action.replace_gps:
            self._needed_s = sample.time_s
            if self.grip.may(_DEED, self._obstacle()):
                self._cockpit.gate.feed(Lever.GPS, self._message())
                self._switch_over()
                self._note(float(sample.time_s), evidence)
        elif self.grip.held:
            if not self._obstacle() and math.isfinite(self._cockpit.gate.situation.delay_s):  # which dates the fix
                self._cockpit.gate.feed(Lever.GPS, self._message())
            if not self.grip.put_back([self.switch], "the GPS agrees again"):
                self._needed_s = sample.time_s
            elif sample.time_s - self._needed_s > self.overlap_s:
                self.grip.put_back(self.grip.held, "the GPS agrees again")
        else:
            self.grip.let_go(_DEED, "hand navigation back to the GPS")

    def hear(self, message: Any) -> None:
        raise NotImplementedError

    def _obstacle(self) -> str:
        raise NotImplementedError

    def _switch_over(self) -> None:
        raise NotImplementedError

    def _message(self) -> Any:
        raise NotImplementedError

    def _note(self, time_s: float, evidence: Evidence) -> None:
        if time_s - self._noted_s >= NOTE_S:
            self._noted_s, lie = time_s, evidence.false_part[[GPS_POSITION, GPS_VELOCITY]]
            self._cockpit.gate.ledger.remember(gps_lie=np.append(time_s, lie).round(3).tolist())

    def _motion(self, before_arrival_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Position and velocity, this long before a message that is sent now reaches the autopilot."""
        track = np.array(self._track)
        moment_s = track[-1, 0] + self._cockpit.gate.situation.delay_s - before_arrival_s
        nearest = track[np.argmin(np.abs(track[:, 0] - moment_s))]
        return nearest[1:4] + nearest[4:] * (moment_s - nearest[0]), nearest[4:]


class SecondGps(Position):
    _DELAYS = ("GPS2_DELAY_MS", "GPS_DELAY_MS2")
    wanted = (*SECOND_GPS_TYPES, *_DELAYS, "GPS_AUTO_SWITCH", "GPS_PRIMARY")
    overlap_s, switch = 1.0, "GPS_PRIMARY"
    _accepted_s = -math.inf

    def hear(self, message: Any) -> None:
        if message.get_type() == "GPS2_RAW" and message.fix_type >= FIX_3D:
            self._accepted_s = self._cockpit.time_s

    def _existing(self, names: tuple[str, ...]) -> str:
        return next((name for name in names if name in self._cockpit.parameters.values), "")

    def _obstacle(self) -> str:
        kind = self._existing(SECOND_GPS_TYPES)
        if not (kind and self._existing(("GPS_AUTO_SWITCH",)) and self._existing((self.switch,))):
            return "the parameters of a second GPS have not been read"
        if self._cockpit.gate.original(kind):
            return f"{kind} shows that the vehicle has a second receiver of its own"
        return "" if self._cockpit.origin else "there has been no fix to start from"

    def _switch_over(self) -> None:
        self.grip.set(self._existing(SECOND_GPS_TYPES), _MAVLINK_GPS, _REASON)
        fixed = self.grip.set("GPS_AUTO_SWITCH", 0, _REASON)
        if fixed and self._cockpit.time_s - self._accepted_s < 1:  # else it would switch to a receiver with no fix
            self.grip.set(self.switch, 1, _REASON)

    def _message(self) -> Any:
        lag_s = self._cockpit.parameters.values.get(self._existing(self._DELAYS), 0) / 1000 or _ASSUMED_LAG_S
        (north, east, down), velocity = self._motion(lag_s)
        origin: Any = self._cockpit.origin
        latitude, longitude, _ = pymap3d.ned2geodetic(north, east, 0, *origin)
        place = round(latitude * 1e7), round(longitude * 1e7), origin[2] - down
        accuracies = _ACCURACY_MPS, _ACCURACY_M, 2 * _ACCURACY_M
        # With no GPS week the autopilot dates the fix by its arrival, and leaves its clock alone.
        return mavlink.MAVLink_gps_input_message(
            0, 1, 0, 0, 0, FIX_3D, *place, 1, 1, *velocity, *accuracies, _SATELLITES
        )


class Odometry(Position):
    wanted = ("EKF2_EV_CTRL", "EKF2_GPS_CTRL")
    overlap_s, switch = 12.0, "EKF2_GPS_CTRL"  # PX4 watches a receiver for up to 10 s before it fuses it again

    def __init__(self, cockpit: Cockpit) -> None:
        super().__init__(cockpit)
        self._local: Any = None
        self._pairs: deque[tuple[Any, Any]] = deque(maxlen=_PAIRS)

    def hear(self, message: Any) -> None:
        if message.get_type() == "LOCAL_POSITION_NED":
            self._local = message
        elif message.get_type() == "GLOBAL_POSITION_INT" and self._local:
            self._pairs.append((message, self._local))

    def _obstacle(self) -> str:
        if not all(name in self._cockpit.parameters.values for name in self.wanted):
            return "the parameters of external vision have not been read"
        if self._cockpit.gate.original("EKF2_EV_CTRL"):
            return "EKF2_EV_CTRL shows that the vehicle has external vision of its own"
        return "" if self._cockpit.origin and self._pairs else "the autopilot has told no local position"

    def _switch_over(self) -> None:
        self.grip.set("EKF2_EV_CTRL", 5, _REASON)
        if "EKF2_EV_CTRL" in self.grip.held:
            self.grip.set(self.switch, 0, _REASON)

    def _shift_m(self) -> np.ndarray:
        """From the guard's frame to the autopilot's, which tells one position in both."""
        origin: Any = self._cockpit.origin
        places = np.array([(world.lat * 1e-7, world.lon * 1e-7, world.alt * 1e-3) for world, _ in self._pairs])
        apart_s = np.array([[(world.time_boot_ms - local.time_boot_ms) / 1000] for world, local in self._pairs])
        motion = np.array([(local.x, local.y, local.z, local.vx, local.vy, local.vz) for _, local in self._pairs])
        return np.median(motion[:, :3] + motion[:, 3:] * apart_s.clip(-1, 1) - to_local(places, origin), axis=0)

    def _message(self) -> Any:
        position, velocity = self._motion(0)
        frame, unknown = mavlink.MAV_FRAME_LOCAL_NED, math.nan

        def covariance(accuracy: float) -> list[float]:  # the upper triangle of 6 x 6, row by row
            return [accuracy**2 if index in (0, 6, 11) else 0.0 for index in range(21)]

        motion = *(position + self._shift_m()), [unknown] * 4, *velocity, unknown, unknown, unknown
        doubts = covariance(_ACCURACY_M), covariance(_ACCURACY_MPS)
        return mavlink.MAVLink_odometry_message(
            0, frame, frame, *motion, *doubts, estimator_type=mavlink.MAV_ESTIMATOR_TYPE_VISION, quality=100
        )
