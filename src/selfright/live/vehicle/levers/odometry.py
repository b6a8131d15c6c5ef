"""The guard's position as PX4's external odometry.

PX4 does not tell which sources it fuses, only whether some position is. So the receiver goes in two steps: first its
position, while its velocity still carries the estimate, and the rest once a position is seen to be fused without it.
"""

import math
from collections import deque
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.live.vehicle.interface import VehicleView
from selfright.live.vehicle.levers.position import GOOD_M, GOOD_MPS, REASON, Position
from selfright.vehicle.sampling.from_log import to_local

_PAIRS = 5  # a reset of the estimate between two messages spoils one
_POSITION, _VELOCITY, _HEADING = 0b11, 0b100, 0b1000  # bits of EKF2_GPS_CTRL; the first two include the height
_OURS, _OLD_DEFAULT = 5, 15  # EKF2_EV_CTRL: level position and velocity; everything, as it came before 1.16
_BY_BARO, _BY_GPS, _BY_VISION = 0, 1, 3  # EKF2_HGT_REF
_VISION_SET_UP = ("EKF2_EV_DELAY", "EKF2_EV_POS_X", "EKF2_EV_POS_Y", "EKF2_EV_POS_Z")  # all come as zero
_PORTS = tuple((f"MAV_{number}_CONFIG", f"MAV_{number}_FORWARD") for number in range(3))
_APPLIED_S = 1.3  # EKF2 takes up parameters once a second
_FRESH_S = 1.5
_TAKE_UP_S, _BLIND_S = 5.0, 2.0  # with the receiver's velocity, and without: PX4 gives up after 5 s blind
_REVERTS_BEFORE = (1, 15)  # earlier releases switch the receiver on again while it is the height's reference


class Odometry(Position):
    wanted = (
        *("EKF2_EV_CTRL", "EKF2_GPS_CTRL", "EKF2_HGT_REF", "EKF2_BARO_CTRL", *_VISION_SET_UP),
        *(name for port in _PORTS for name in port),
    )
    overlap_s, switch = 12.0, "EKF2_GPS_CTRL"  # PX4 watches a receiver for up to 10 s before it fuses it again

    def __init__(self, view: VehicleView) -> None:
        super().__init__(view)
        self._local: Any = None
        self._pairs: deque[tuple[Any, Any]] = deque(maxlen=_PAIRS)
        self._fused_s = self._placed_by_gps_s = -math.inf

    def hear(self, message: Any) -> None:
        if (kind := message.get_type()) == "LOCAL_POSITION_NED":
            self._local = message
        elif kind == "GLOBAL_POSITION_INT" and self._local:
            self._pairs.append((message, self._local))
        elif kind == "ESTIMATOR_STATUS":
            self._fused_s = self._view.time_s if math.isfinite(message.pos_horiz_ratio) else -math.inf

    def obstacle(self) -> str:
        view, values = self._view, self._view.parameters.values
        if view.mavlink_version == 1:
            return "the vehicle keeps to MAVLink 1, which has no odometry; set MAV_PROTO_VER to 2"
        if "EKF2_EV_CTRL" not in values or self.switch not in values:
            return "EKF2_EV_CTRL and EKF2_GPS_CTRL have not been read; they came with PX4 1.14"
        set_up = any(map(values.get, _VISION_SET_UP)) or values.get("EKF2_HGT_REF") == _BY_VISION
        control = view.gate.original("EKF2_EV_CTRL")
        if control and (control != _OLD_DEFAULT or set_up or view.carries_vision):
            return "EKF2_EV_CTRL shows that the vehicle has external vision of its own; if it has none, set that to 0"
        if view.carries_vision:
            return "another program sends the vehicle its position, which would be fused too; stop that program"
        return "the height would be lost with the receiver; set EKF2_BARO_CTRL to 1" * (
            values.get("EKF2_BARO_CTRL") == 0
        )

    def caveat(self) -> str:
        values = self._view.parameters.values
        forwarding = [forward for port, forward in _PORTS if values.get(port) and values.get(forward)]
        text = "its feed of 2.4 kB/s may be copied to a radio; if that is slow, set MAV_n_FORWARD of this port to 0"
        return text * (len(forwarding) > 1)

    def _unplaced(self) -> str:
        return super()._unplaced() or "the autopilot has told no local position" * (not self._pairs)

    @property
    def _fusing(self) -> int:
        """What PX4 is told to take of the receiver."""
        return int(self._view.parameters.values[self.switch])

    @property
    def _fused(self) -> bool:
        """A position is fused, and it is not the receiver's. Before 1.16 that is certain only once all of it is off."""
        return self._fused_s > max(self._placed_by_gps_s + _APPLIED_S, self._view.time_s - _FRESH_S)

    def _switch_over(self) -> None:
        view = self._view
        if self._fusing & _POSITION:
            self._placed_by_gps_s = view.time_s
        ready = self.handle.set("EKF2_EV_CTRL", _OURS, REASON)
        reverts = (0, 0) < view.release < _REVERTS_BEFORE and "EKF2_HGT_REF" in view.parameters.values
        if reverts and view.gate.original("EKF2_HGT_REF") == _BY_GPS:
            ready &= self.handle.set("EKF2_HGT_REF", _BY_BARO, REASON)
        if ready:
            self.handle.set(self.switch, self._fusing & (_HEADING | _VELOCITY * (not self._fused)), REASON)

    def _in_use(self) -> tuple[bool, str, float]:
        if self._fusing & (_POSITION | _VELOCITY):
            return False, "PX4 was not seen to fuse the guard's position in place of the receiver's", _TAKE_UP_S
        return self._fused, "PX4 does not fuse the guard's position", _BLIND_S

    def _shift_m(self) -> np.ndarray:
        """From the guard's frame to the autopilot's, which tells one position in both."""
        origin: Any = self._view.origin
        places = np.array([(world.lat * 1e-7, world.lon * 1e-7, world.alt * 1e-3) for world, _ in self._pairs])
        apart_s = np.array([[(world.time_boot_ms - local.time_boot_ms) / 1000] for world, local in self._pairs])
        motion = np.array([(local.x, local.y, local.z, local.vx, local.vy, local.vz) for _, local in self._pairs])
        return np.median(motion[:, :3] + motion[:, 3:] * apart_s.clip(-1, 1) - to_local(places, origin), axis=0)

    def _message(self) -> Any:
        position, velocity = self._motion(0)
        frame, unknown = mavlink.MAV_FRAME_LOCAL_NED, math.nan

        def covariance(level: float, vertical: float) -> list[float]:  # the upper triangle of 6 x 6, row by row
            return [{0: level, 6: level, 11: vertical}.get(index, 0.0) ** 2 for index in range(21)]

        motion = *(position + self._shift_m()), [unknown] * 4, *velocity, unknown, unknown, unknown
        doubts = covariance(self._accuracy_m, GOOD_M), covariance(self._accuracy_mps, GOOD_MPS)
        return mavlink.MAVLink_odometry_message(
            0, frame, frame, *motion, *doubts, estimator_type=mavlink.MAV_ESTIMATOR_TYPE_VISION, quality=100
        )
