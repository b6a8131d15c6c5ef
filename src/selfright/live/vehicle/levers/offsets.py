"""Cancels the false part of a gyro, an accelerometer or a barometer through its calibration offsets."""

import math
from typing import NamedTuple

import numpy as np

from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.live.vehicle.levers import calibrations
from selfright.live.vehicle.levers.calibrations import Calibration
from selfright.live.vehicle.levers.handle import LeverHandle
from selfright.live.vehicle.levers.uptake import Uptake
from selfright.vehicle.action import Action
from selfright.vehicle.findings.wording import NAMES
from selfright.vehicle.guard import Evidence
from selfright.vehicle.monitors.arbitration import EVERY_SLOT
from selfright.vehicle.recovery import UNWIND_PS
from selfright.vehicle.sampling.sample import BARO, CHANNEL_OF_SENSOR, CHANNELS, SENSORS, SLOTS, Sample


class Bands(NamedTuple):
    """In the sensor's unit. Every write is saved to the autopilot's flash, so small errors are left alone."""

    ignored: float
    urgent: float  # under this, a write can wait for `_CALM_PACE_S`
    noise: np.ndarray  # of the unwinding, by axis: no estimate of the heading is as steady as that of the tilt


class Write(NamedTuple):
    urgency: float  # the error that it mends, over the urgent one
    name: str
    value: float
    reason: str


# PX4 drops a change of under 0.01.
_BANDS = {
    "gyro": Bands(0.012, 0.04, np.array([0.03, 0.03, 0.1])),
    "accel": Bands(0.1, 0.5, np.full(3, 0.2)),
    "baro": Bands(0.4, 2.0, np.zeros(3)),
}
_CALM_PACE_S = 0.5
# PX4's sensors take up parameters once a second, and at once if they have not for that long; so a write is held
# back until it will apply on arrival. They save up one turn more.
_PX4_PACE_S = 1.1
_UNWOUND_SHARE = 0.5  # of the autopilot's error, between two of those writes; it mends some itself


class Offsets:
    def __init__(self, view: VehicleView) -> None:
        self._view, self.handle = view, LeverHandle(view, Lever.OFFSETS)
        self.wanted = calibrations.every_name(view.autopilot)
        self._alike = dict.fromkeys(calibrations.SENSORS, True)  # all instances lie, and not the first alone
        self.imu_isolated = False  # in this flight
        self._written_s = dict.fromkeys(calibrations.SENSORS, -math.inf)
        self._turn_s = -math.inf  # when PX4 will next take up a parameter at once
        self._uptake = Uptake()

    def obstacles(self) -> dict[str, str]:
        """For each sensor that the vehicle has, why its offsets cannot be written, if so."""
        return {sensor: self._obstacle(sensor) for sensor in calibrations.SENSORS if self._view.instances.get(sensor)}

    def rest(self) -> None:
        self.imu_isolated, self._uptake = False, Uptake()
        self.handle.rest()

    def check(self, sample: Sample, action: Action) -> None:
        """Call it on every tick: whether what was written has its effect."""
        if self.imu_isolated and self.handle.held:
            self.handle.expect_to_come_round(bool(action.misled and not action.replace_gps))
        known = self._calibration("baro", 0) if self._view.autopilot == "px4" else None
        if known and not self._uptake.ignored:
            self._uptake.step(float(sample.readings[BARO, 0, 0] + action.position_m[2]), self._cancelled(known)[0])
            if self._uptake.ignored:
                self.handle.fail(f"the barometer in use does not take {known.names[0]}")

    def changed(self, name: str, announced: bool) -> None:
        """Has the view add back what the vehicle now takes off by our doing."""
        if announced:
            self._turn_s = max(self._turn_s + _PX4_PACE_S, self._view.time_s) if self._has_turn else self._turn_s
        for sensor in calibrations.SENSORS if name in self.wanted else ():
            for instance in range(SLOTS):
                known = self._calibration(sensor, instance)
                if known and known.shows and (name in known.names or self._cancelled(known).any()):
                    self._view.cancel(sensor, instance, self._cancelled(known))

    def fault_estimates(self) -> np.ndarray | None:
        """What the first instances' offsets cancel now, by channel. None while some that we hold cannot be told."""
        parts, held = np.zeros((len(CHANNELS), 3)), set(self.handle.held)
        for sensor in calibrations.SENSORS:
            for instance in range(SLOTS):
                held -= set(known.names if (known := self._calibration(sensor, instance)) else ())
            if known := self._calibration(sensor, next(iter(self._view.instances.get(sensor, ())), 0)):
                parts[CHANNEL_OF_SENSOR[SENSORS.index(sensor)]] = self._cancelled(known)
        return None if held else parts

    def tick(self, evidence: Evidence, action: Action) -> None:
        writes: list[Write] = []
        for sensor in calibrations.SENSORS:
            index, instances = SENSORS.index(sensor), self._view.instances.get(sensor, ())
            channel, deed = CHANNEL_OF_SENSOR[index], f"cancel the {NAMES[sensor]}'s false offset"
            lying = evidence.verdict.form[index] > 0
            if lying:
                self._alike[sensor] = evidence.verdict.which[index] == EVERY_SLOT or len(instances) == 1
                self.imu_isolated |= sensor != "baro"
            # At touchdown the recovery also steadies an IMU that no alarm has named, which a rough landing can fake.
            # In firmware that costs nothing. Here each offset goes to flash, and outlives a guard that is switched off.
            if sensor == "baro" and self._uptake.ignored:
                self._put_back(sensor, self.handle.failure)
            elif action.offsets[channel].any() and (self.imu_isolated or sensor == "baro"):
                writes += self._follow(
                    sensor, deed, action.offsets[channel] - action.unwinding[channel], action.unwinding[channel]
                )
            elif not lying and self._put_back(sensor, f"the {NAMES[sensor]} agrees again"):
                self.handle.let_go(deed, f"take the offset off the {NAMES[sensor]}")
                self._alike[sensor] = True
        for write in sorted(writes, key=lambda each: -each.urgency):  # the gate may have room for only a few
            self.handle.set(write.name, write.value, write.reason)

    @property
    def _has_turn(self) -> bool:
        return self._view.autopilot != "px4" or self._view.time_s >= self._turn_s

    def _calibration(self, sensor: str, instance: int) -> Calibration | None:
        return calibrations.calibration(self._view.autopilot, sensor, instance, self._view.parameters.values)

    def _obstacle(self, sensor: str) -> str:
        instances = self._view.instances.get(sensor, ())
        if instances and all(self._calibration(sensor, instance) for instance in instances):
            return ""
        if (self._view.autopilot, sensor) == ("px4", "baro"):
            return "no CAL_BAROn_ID is known to name it; calibrate the barometer"
        return "its offsets or its mounting are not known"

    def _moved(self, known: Calibration) -> np.ndarray:
        values, gate = self._view.parameters.values, self._view.gate
        return np.array([values[name] - gate.original(name) for name in known.names])

    def _cancelled(self, known: Calibration) -> np.ndarray:
        return known.effect @ self._moved(known)

    def _follow(self, sensor: str, deed: str, steady: np.ndarray, unwinding: np.ndarray) -> list[Write]:
        bands, now_s = _BANDS[sensor], self._view.time_s
        unwinding = unwinding - unwinding.clip(-bands.noise, bands.noise)
        if self._view.autopilot == "px4":
            unwinding = unwinding * _UNWOUND_SHARE / (UNWIND_PS * _PX4_PACE_S)
        every = [self._calibration(sensor, instance) for instance in self._view.instances.get(sensor, ())]
        known = [each for each in every if each]
        if len(known) < len(every) or not every:
            self.handle.may(deed, self._obstacle(sensor))
            return []
        if len(known) > 1 and known[0].names == known[1].names:  # one offset serves all barometers
            known = known[:1]
        writes = []
        for slot, each in enumerate(known):
            wanted = steady * (slot == 0 or self._alike[sensor]) + unwinding
            units = np.linalg.norm(each.effect, axis=0)
            change = wanted @ each.effect / units**2
            for name, moved, error in zip(each.names, change, (change - self._moved(each)) * units, strict=True):
                if abs(error) > bands.ignored:
                    value = self._view.gate.original(name) + moved
                    writes.append(Write(abs(error) / bands.urgent, name, value, f"the {NAMES[sensor]} lies"))
        due = any(write.urgency > 1 for write in writes) or now_s - self._written_s[sensor] >= _CALM_PACE_S
        if not (writes and due and self._has_turn and self.handle.may(deed)):
            return []
        self._written_s[sensor] = now_s
        return writes

    def _put_back(self, sensor: str, reason: str) -> bool:
        if not (held := self.handle.held):
            return True
        each = (calibrations.names_of(self._view.autopilot, sensor, instance) for instance in range(SLOTS))
        names = [name for instance in each for name in instance.offsets if name in held]
        return not names or (self._has_turn and self.handle.put_back(names, reason))
