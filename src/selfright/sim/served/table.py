"""The parameters, and ArduPilot's side of their protocol."""

import math
from collections import deque
from typing import Any

import numpy as np

from selfright.core.arrays import Array
from selfright.sim.mavlink.announcements import IMU_OFFSETS, SWITCHES, boot_parameters
from selfright.sim.mavlink.packets import mavlink, message
from selfright.sim.mavlink.telemetry import UNKNOWN_UINT16
from selfright.sim.parameters import INDEX
from selfright.sim.scenario import Scenario

LISTED_A_TICK = 5  # a guess at a fast link's download: 250 a second
INT8 = (-128, 127)
# What only a companion asks for, as the firmware has it by default.
COMPANIONS = {"GPS2_DELAY_MS": 0, "GPS_BLEND_MASK": 5}


class ParameterTable:
    def __init__(self, scenario: Scenario, tuning: Array) -> None:
        """`tuning` is the array that the vehicle flies by, and that attacks write to."""
        self.at_boot = {
            name: float(np.float32(value)) for name, value in (COMPANIONS | boot_parameters(scenario)).items()
        }
        self.values = dict(self.at_boot)
        self._names, self._unlisted = list(self.values), deque[int]()
        self._tuning, self._told = tuning, tuning.tobytes()

    def start_list(self) -> None:
        self._unlisted = deque(range(len(self._names)))

    def read(self, request: Any) -> list[Any]:
        if request.param_index == -1:
            return [self._tell(request.param_id)] if request.param_id in self.values else []
        listed = 0 <= request.param_index < len(self._names)
        return [self._tell(self._names[request.param_index], request.param_index)] if listed else []

    def write(self, request: Any) -> list[Any]:
        name, value = request.param_id, float(np.float32(request.param_value))
        if name not in self.values or not math.isfinite(value):
            return []
        if name in SWITCHES:  # cut to a whole number, as AP_Param::set_float does
            value = float(int(np.clip(value + math.copysign(0.01, value), *INT8)))
        self.values[name] = value
        if name in INDEX:
            self._tuning[INDEX[name]] = value
        vector = name.removesuffix("_X")  # the firmware cannot tell a vector from its first part
        return [self._tell(f"{vector}_{axis}") for axis in "XYZ"] if vector in IMU_OFFSETS else [self._tell(name)]

    def tick(self) -> list[Any]:
        """Echoes of what an attack has written, and the next part of the list."""
        told = []
        if (now := self._tuning.tobytes()) != self._told:
            self._told = now
            for name, old in self.values.items():
                if name in INDEX and (new := float(self._tuning[INDEX[name]])) != old:
                    self.values[name] = new
                    told.append(self._tell(name))
        for _ in range(min(LISTED_A_TICK, len(self._unlisted))):
            index = self._unlisted.popleft()
            told.append(self._tell(self._names[index], index))
        return told

    def _tell(self, name: str, index: int = UNKNOWN_UINT16) -> Any:
        return message(
            "PARAM_VALUE",
            param_id=name.encode(),
            param_value=self.values[name],
            param_type=mavlink.MAV_PARAM_TYPE_INT8 if name in SWITCHES else mavlink.MAV_PARAM_TYPE_REAL32,
            param_count=len(self._names),
            param_index=index,
        )
