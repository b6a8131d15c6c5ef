"""The guard's position as ArduPilot's second GPS."""

import math
from typing import Any

import numpy as np
import pymap3d
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.links.mavlink.rules import SECOND_GPS_DELAY_MS, SECOND_GPS_DELAYS, SECOND_GPS_TYPES, Lever
from selfright.live.vehicle.levers.position import GOOD_M, REASON, Position
from selfright.vehicle.action import Action
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.sampling.sample import FIX_3D, Sample

_MAVLINK_GPS = 14  # GPS_TYPE
_ASSUMED_LAG_S = 0.2  # what ArduPilot takes a MAVLink receiver's delay to be
_SATELLITES = 12  # ArduPilot trusts a fix fully from six up
_FRESH_S = 1.5  # a slow link has GPS2_RAW once a second
_TAKE_UP_S = 5.0
_FROM_GPS, _YAW_FROM_GPS_ALONE, _GPS_AFFINITY = 3, 2, 1  # EK3_SRC1_POSXY, EK3_SRC1_YAW, a bit of EK3_AFFINITY
# ArduPilot keeps the second receiver's last place until it restarts, and will not arm this far from it.
_ARMS_WITHIN_M = 50.0
_TIDYING = "move the second GPS's last place to the landing site, so that the vehicle can arm again"
_RESTART = (
    "The autopilot will refuse to arm until it is restarted, since it keeps the place where the guard's GPS ended"
)


class SecondGps(Position):
    wanted = (
        *(*SECOND_GPS_TYPES, *SECOND_GPS_DELAYS, "GPS_AUTO_SWITCH", "GPS_PRIMARY", "GPS_BLEND_MASK"),
        *("EK3_AFFINITY", "EK3_SRC1_POSXY", "EK3_SRC1_YAW"),
    )
    overlap_s, switch = 1.0, "GPS_PRIMARY"
    _accepted_s = -math.inf
    _first: Any = None  # what each receiver reported last; the second only while we played it
    _second: Any = None
    _told_to_restart = False

    def hear(self, message: Any) -> None:
        if (kind := message.get_type()) == "GPS2_RAW":
            self._accepted_s = self._view.time_s if message.fix_type >= FIX_3D else -math.inf
            if message.fix_type and self._existing(SECOND_GPS_TYPES) in self.handle.held:  # with no driver it is 0
                self._second, self._told_to_restart = message, False
        elif kind == "GPS_RAW_INT" and message.fix_type >= FIX_3D:
            self._first = message

    def obstacle(self) -> str:
        kind, values = self._existing(SECOND_GPS_TYPES), self._view.parameters.values
        if not (kind and "GPS_AUTO_SWITCH" in values and self.switch in values):
            return "the parameters of a second GPS have not been read"
        if self._view.gate.original(kind):
            return f"{kind} shows that the vehicle has a second receiver of its own; if it has none, set that to 0"
        if int(values.get("EK3_AFFINITY", 0)) & _GPS_AFFINITY:
            return "EK3_AFFINITY ties the estimator to the first receiver; clear its GPS bit"
        if values.get("EK3_SRC1_YAW") == _YAW_FROM_GPS_ALONE:
            return "the heading would be lost with the receiver; set EK3_SRC1_YAW to 3, which falls back on the compass"
        return "EK3_SRC1_POSXY shows that no GPS is used" * (values.get("EK3_SRC1_POSXY", _FROM_GPS) != _FROM_GPS)

    def caveat(self) -> str:
        """Builds for small boards leave out the blending of receivers together with the MAVLink driver."""
        cut_down = "GPS_BLEND_MASK" not in self._view.parameters.values
        return "this looks like a cut-down build, which may lack the MAVLink GPS driver and GUIDED_NOGPS" * cut_down

    def tidy(self, sample: Sample, action: Action) -> bool:
        self._estimate(sample, action)
        if self._second is None or self._unplaced() or self._view.gate.refusal(Lever.GPS):
            return False
        fix = self._message(mavlink.GPS_FIX_TYPE_NO_FIX)  # so that nothing navigates on it
        if _apart_m(self._second, fix.lat, fix.lon, fix.alt) < _ARMS_WITHIN_M / 2:
            self.handle.let_go(_TIDYING)
            return False
        if self.handle.may(_TIDYING) and self.handle.set(
            self._existing(SECOND_GPS_TYPES), _MAVLINK_GPS, "it has landed"
        ):
            self._view.gate.feed(Lever.GPS, fix)
        return True

    def rest(self) -> None:
        super().rest()
        first, view = self._first, self._view
        if first and self._second and not (self.handle.held or self._told_to_restart):
            self._told_to_restart = _apart_m(self._second, first.lat, first.lon, first.alt / 1000) >= _ARMS_WITHIN_M
            if self._told_to_restart:
                view.tell(flight_note(view.source, "config", None, [view.time_s], _RESTART))

    def _existing(self, names: tuple[str, ...]) -> str:
        return next((name for name in names if name in self._view.parameters.values), "")

    @property
    def _accepted(self) -> bool:
        return self._view.time_s - self._accepted_s < _FRESH_S

    def _switch_over(self) -> None:
        self.handle.set(self._existing(SECOND_GPS_TYPES), _MAVLINK_GPS, REASON)
        # EKF3 keeps only as much past as the first receiver's delay, often 0.12 s, and misdates a fix that is older.
        if delay := self._existing(SECOND_GPS_DELAYS):
            self.handle.set(delay, SECOND_GPS_DELAY_MS, REASON)
        if self.handle.set("GPS_AUTO_SWITCH", 0, REASON) and self._accepted:
            self.handle.set(self.switch, 1, REASON)

    def _in_use(self) -> tuple[bool, str, float]:
        if not self._accepted:
            return False, "the autopilot shows no fix of the guard's, so it may lack the MAVLink GPS driver", _TAKE_UP_S
        values = self._view.parameters.values
        chosen = values[self.switch] == 1 and values["GPS_AUTO_SWITCH"] == 0
        return chosen, "the autopilot does not keep to the second GPS", _TAKE_UP_S

    def _message(self, fix_type: int = FIX_3D) -> Any:
        lag_s = self._view.parameters.values.get(self._existing(SECOND_GPS_DELAYS), 0) / 1000 or _ASSUMED_LAG_S
        (north, east, down), velocity = self._motion(lag_s)
        origin: Any = self._view.origin
        latitude, longitude, _ = pymap3d.ned2geodetic(north, east, 0, *origin)
        place = round(latitude * 1e7), round(longitude * 1e7), origin[2] - down
        accuracies = self._accuracy_mps, self._accuracy_m, 2 * GOOD_M  # the height rests on the barometer
        # With no GPS week the autopilot dates the fix by its arrival, and leaves its clock alone.
        return mavlink.MAVLink_gps_input_message(
            0, 1, 0, 0, 0, fix_type, *place, 1, 1, *velocity, *accuracies, _SATELLITES * (fix_type >= FIX_3D)
        )


def _apart_m(report: Any, latitude_e7: int, longitude_e7: int, altitude_m: float) -> float:
    places = report.lat / 1e7, report.lon / 1e7, report.alt / 1000, latitude_e7 / 1e7, longitude_e7 / 1e7, altitude_m
    return float(np.linalg.norm(pymap3d.geodetic2ned(*places)))
