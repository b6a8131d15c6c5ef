"""The second GPS, which a companion plays with GPS_INPUT, and the choice between the two, as in AP_GPS."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymap3d

from selfright.sim.clock import FUSION_TICKS, TICK_HZ, TICK_S, TICK_US
from selfright.sim.mavlink.packets import mavlink, message
from selfright.sim.mavlink.telemetry import HOME, SATELLITES
from selfright.sim.sensors import GPS_DELAY_TICKS
from selfright.sim.served.memory import Memory

NO_RECEIVER, MAVLINK_RECEIVER = 0, 14  # GPS2_TYPE
NEVER_SWITCH, PRIMARY_IF_FIXED = 0, 4  # GPS_AUTO_SWITCH; any other value takes the better receiver
# These are ArduPilot's.
LAG_S = 0.2  # how old it takes such a fix to be, unless GPS2_DELAY_MS is set
TIMEOUT_TICKS = 4 * TICK_HZ  # of silence, after which there is no fix
SWITCH_AFTER_TICKS = (20 * TICK_HZ, 5 * TICK_HZ)  # since the last switch, for one satellite more and for two
FIXED, UNFIXED = mavlink.GPS_FIX_TYPE_3D_FIX, mavlink.GPS_FIX_TYPE_NO_FIX


class Receiver:
    def __init__(self, memory: Memory, parameters: Mapping[str, float]) -> None:
        self._memory, self._parameters = memory, parameters
        self._fix: Any = None
        self._heard_tick = self._switched_tick = self._chosen = 0
        self._unfused = False

    def take(self, fix: Any, tick: int) -> None:
        numbers = (fix.alt, fix.vn, fix.ve, fix.vd, fix.hdop, fix.vdop)
        sound = abs(fix.lat) <= 90e7 and all(map(math.isfinite, numbers))
        if self._parameters["GPS2_TYPE"] == MAVLINK_RECEIVER and fix.gps_id == 1 and sound:
            self._fix, self._heard_tick, self._unfused = fix, tick, fix.fix_type >= FIXED

    def tick(self, tick: int) -> None:
        """Offers the estimator the newest fix, if it fuses in this tick."""
        if tick % FUSION_TICKS:
            return
        if self._parameters["GPS2_TYPE"] != MAVLINK_RECEIVER or tick - self._heard_tick > TIMEOUT_TICKS:
            self._fix, self._unfused = None, False
        if (chosen := self._choose(tick)) != self._chosen:
            self._chosen, self._switched_tick = chosen, tick
        levers, fix = self._memory.levers, self._fix
        levers.second_gps[...], levers.gps_new[...] = chosen, self._unfused
        if self._unfused and chosen:
            north, east, _ = pymap3d.geodetic2ned(fix.lat / 1e7, fix.lon / 1e7, HOME[2], *HOME)
            velocity_mps = np.array([fix.vn, fix.ve, fix.vd])
            # The estimator compares every fix with where it was GPS_DELAY_TICKS ago.
            lag_s = max(self._parameters["GPS2_DELAY_MS"], 0) / 1000 or LAG_S
            ahead_s = (tick - GPS_DELAY_TICKS - self._heard_tick) * TICK_S + lag_s
            levers.gps[:] = *([north, east, HOME[2] - fix.alt] + velocity_mps * ahead_s), *velocity_mps
        self._unfused = False

    def report(self) -> list[Any]:
        if self._parameters["GPS2_TYPE"] == NO_RECEIVER:
            return []
        if (fix := self._fix) is None:
            return [message("GPS2_RAW", fix_type=self._status(), eph=math.inf, epv=math.inf)]
        report = message(
            "GPS2_RAW",
            time_usec=self._heard_tick * TICK_US,
            fix_type=fix.fix_type,
            lat=fix.lat,
            lon=fix.lon,
            alt=fix.alt * 1000,
            eph=fix.hdop * 100,
            epv=fix.vdop * 100,
            vel=math.hypot(fix.vn, fix.ve) * 100,
            cog=math.degrees(math.atan2(fix.ve, fix.vn)) % 360 * 100,
            satellites_visible=fix.satellites_visible,
            h_acc=fix.horiz_accuracy * 1000,
            v_acc=fix.vert_accuracy * 1000,
            vel_acc=fix.speed_accuracy * 1000,
        )
        return [report]

    def _status(self) -> int:
        if self._fix is not None:
            return int(self._fix.fix_type)
        return int(UNFIXED if self._parameters["GPS2_TYPE"] == MAVLINK_RECEIVER else mavlink.GPS_FIX_TYPE_NO_GPS)

    def _choose(self, tick: int) -> int:
        rule = self._parameters["GPS_AUTO_SWITCH"]
        primary = int(self._parameters["GPS_PRIMARY"] == 1 and self._parameters["GPS2_TYPE"] != NO_RECEIVER)
        fixed = bool(self._memory.state.sensors.readings.gps_fix)
        status = (FIXED if fixed else UNFIXED, self._status())
        if rule == NEVER_SWITCH or (rule == PRIMARY_IF_FIXED and status[primary] >= FIXED):
            return primary
        own, other = self._chosen, 1 - self._chosen
        if status[other] != status[own]:
            return other if status[other] > status[own] else own
        satellites = (SATELLITES * fixed, self._fix.satellites_visible if self._fix else 0)
        more = min(satellites[other] - satellites[own], 2)
        return other if more > 0 and tick - self._switched_tick >= SWITCH_AFTER_TICKS[more - 1] else own
