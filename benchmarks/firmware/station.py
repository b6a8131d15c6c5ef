"""The harness's own ground station, on a link that the guard does not share."""

import math
import struct
from collections.abc import Callable, Iterable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from benchmarks.firmware.plans import PX4, Plan
from benchmarks.firmware.wire import Wire, decode, ids

HOME = (-35.363262, 149.165237, 584.0)  # ArduPilot's test field, whose magnetic field our simulator has too
METRES_A_DEGREE = (111318.845, 111318.845 * math.cos(math.radians(HOME[0])))  # on ArduPilot's sphere
FORCE = 21196  # disarms in the air too
_HEARD = ids(
    *("HEARTBEAT", "PARAM_VALUE", "STATUSTEXT", "SYS_STATUS", "SYSTEM_TIME", "SIM_STATE", "EKF_STATUS_REPORT"),
    *("MISSION_REQUEST", "MISSION_REQUEST_INT", "MISSION_ACK", "MISSION_ITEM_REACHED", "COMMAND_ACK"),
)


def degrees(north_m: float, east_m: float) -> tuple[int, int]:
    return round((HOME[0] + north_m / METRES_A_DEGREE[0]) * 1e7), round((HOME[1] + east_m / METRES_A_DEGREE[1]) * 1e7)


class Station:
    def __init__(self, wire: Wire, plan: Plan, system: int, hear: Callable[[Any], None]) -> None:
        self.wire, self._hear, self._target = wire, hear, (system, 1)
        self._mav = mavlink.MAVLink(wire, 255, mavlink.MAV_COMP_ID_MISSIONPLANNER)
        self._items = _items(plan)
        self._last_waypoint = len(self._items) - (1 if plan.rover else 2)
        self._bytewise = plan.firmware == PX4
        self._unwanted: set[int] = set()
        self.latest: dict[str, Any] = {}
        self.parameters: dict[str, float] = {}
        self.armed = self.has_mission = self.mission_flown = False
        self.mode = -1

    def read(self) -> None:
        for kind, frame in self.wire.read():
            if kind in _HEARD:
                self._take(decode(frame))
            elif kind not in self._unwanted:
                self._unwanted.add(kind)
                self.command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, kind, -1)

    def _take(self, message: Any) -> None:
        if (message.get_srcSystem(), message.get_srcComponent()) != self._target:
            return
        self.latest[kind := message.get_type()] = message
        if kind == "HEARTBEAT":
            self.armed, self.mode = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED), message.custom_mode
        elif kind == "PARAM_VALUE":
            whole = self._bytewise and message.param_type != mavlink.MAV_PARAM_TYPE_REAL32
            value = message.param_value
            self.parameters[message.param_id] = struct.unpack("<i", struct.pack("<f", value))[0] if whole else value
        elif kind.startswith("MISSION_REQUEST"):
            command, (north_m, east_m, up_m) = self._items[message.seq]
            frame, yaw = mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT_INT, math.nan if self._bytewise else 0
            self._mav.mission_item_int_send(
                *self._target, message.seq, frame, command, 0, 1, 0, 0, 0, yaw, *degrees(north_m, east_m), up_m
            )
        elif kind == "MISSION_ACK":
            self.has_mission = message.type == mavlink.MAV_MISSION_ACCEPTED
        elif kind == "MISSION_ITEM_REACHED":
            self.mission_flown |= message.seq >= self._last_waypoint
        self._hear(message)

    @property
    def has_all_parameters(self) -> bool:
        return "PARAM_VALUE" in self.latest and len(self.parameters) >= self.latest["PARAM_VALUE"].param_count

    def beat(self) -> None:
        self._mav.heartbeat_send(mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0)

    def command(self, command: int, *values: float) -> None:
        self._mav.command_long_send(*self._target, command, 0, *values, *[0] * (7 - len(values)))

    def stream(self, name: str, hz: float) -> None:
        self.command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, *ids(name), 1e6 / hz)

    def set_mode(self, *mode: int) -> None:
        self.command(mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *mode)

    def arm(self) -> None:
        self.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)

    def disarm(self) -> None:
        self.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, FORCE)

    def write(self, name: str, value: float) -> None:
        self._mav.param_set_send(*self._target, name.encode(), value, mavlink.MAV_PARAM_TYPE_REAL32)

    def write_whole(self, name: str, value: int) -> None:
        """PX4 takes an integer's own bytes."""
        (packed,) = struct.unpack("<f", struct.pack("<i", value))
        self._mav.param_set_send(*self._target, name.encode(), packed, mavlink.MAV_PARAM_TYPE_INT32)

    def ask(self, names: Iterable[str]) -> None:
        for name in names:
            self._mav.param_request_read_send(*self._target, name.encode(), -1)

    def download(self) -> None:
        self._mav.param_request_list_send(*self._target)

    def upload(self) -> None:
        self._mav.mission_count_send(*self._target, len(self._items))


def _items(plan: Plan) -> list[tuple[int, tuple[float, ...]]]:
    first, *rest = plan.waypoints
    items = [(mavlink.MAV_CMD_NAV_WAYPOINT, point) for point in rest]
    if not plan.rover:
        items = [(mavlink.MAV_CMD_NAV_TAKEOFF, first), *items, (mavlink.MAV_CMD_NAV_LAND, (*rest[-1][:2], 0))]
    home = [] if plan.firmware == PX4 else [(mavlink.MAV_CMD_NAV_WAYPOINT, (0, 0, 0))]
    return home + items
