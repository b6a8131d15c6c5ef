"""What the parameters of the IMUs and the barometer do to their readings."""

from collections.abc import Mapping

import numpy as np

from selfright.core.arrays import Array
from selfright.sim.clock import TICK_S
from selfright.sim.mavlink.announcements import IMU_OFFSETS
from selfright.sim.served.memory import Memory

BARO_LAG_S = 5.0  # AP_Baro takes up 2% of a new offset ten times a second


class Corrections:
    def __init__(self, memory: Memory, parameters: Mapping[str, float]) -> None:
        self._memory, self._parameters = memory, parameters
        self._calibration = self._read_offsets()
        self._offsets = np.zeros_like(self._calibration)
        self._baro_m = 0.0

    def refresh(self) -> None:
        """Takes up parameters that have been written."""
        state, imus = self._memory.state, self._memory.levers.imus
        offsets = self._read_offsets() - self._calibration
        gyro, accel = offsets - self._offsets
        state.sensors.readings.gyro_radps[...] -= gyro  # a frozen sensor repeats these
        state.sensors.readings.accel_mps2[...] -= accel
        self._offsets = offsets

        # As in EKF3, a lane whose IMU is not used takes the first that is, with the bias learned for that one.
        used = [bool(self._parameters[name]) for name in ("INS_USE", "INS_USE2")]
        for lane in range(len(used)):
            imu = lane if used[lane] else int(np.argmax(used))
            if imu != imus[lane]:
                state.estimator.lanes.bias[lane] = state.estimator.lanes.bias[imu] if imu != lane else 0
                imus[lane] = imu

    def tick(self) -> None:
        """The IMUs report with their offsets taken off. The barometers' is added to the altitude, not the pressure."""
        faults = self._memory.inputs.faults
        faults.gyro.offset[...] -= self._offsets[0]
        faults.accel.offset[...] -= self._offsets[1]
        self._baro_m += (self._parameters["BARO_ALT_OFFSET"] - self._baro_m) * TICK_S / BARO_LAG_S
        self._memory.levers.baro_offset_m[...] = -self._baro_m

    def _read_offsets(self) -> Array:
        """By kind of sensor, instance and axis."""
        values = [self._parameters[f"{name}_{axis}"] for name in IMU_OFFSETS for axis in "XYZ"]
        return np.array(values, np.float32).reshape(2, 2, 3)
