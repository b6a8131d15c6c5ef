"""Takes one IMU out of use while the others agree that it lies."""

from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.live.vehicle.levers.handle import LeverHandle
from selfright.vehicle.action import Action
from selfright.vehicle.guard import Evidence
from selfright.vehicle.monitors.arbitration import SPARES
from selfright.vehicle.sampling.sample import SENSORS, ticks

_SWITCHES = {
    "ardupilot": ("INS_USE", "INS_USE2", "INS_USE3"),
    "px4": ("CAL_GYRO0_PRIO", "CAL_GYRO1_PRIO", "CAL_GYRO2_PRIO"),
}
# PX4 does not say which calibration belongs to which stream, and ends the flight when its last IMU is switched off.
_MIN_LEFT = {"ardupilot": 1, "px4": 2}
_SURE_TICKS = ticks(0.5)  # the spares take this long to show that they have not moved too
_AGREED_TICKS = ticks(3)


class DropImu:
    def __init__(self, view: VehicleView) -> None:
        self._view, self.handle = view, LeverHandle(view, Lever.IMU)
        self.wanted = _SWITCHES[view.autopilot]
        self._isolated_ticks = self._agreed_ticks = 0
        self._deed = ""
        self.stays_out = False  # an earlier run dropped it, so this one has never seen it agree

    def obstacle(self) -> str:
        least = _MIN_LEFT[self._view.autopilot] + 1
        return f"it takes {least} IMUs in use" * (len(self._in_use()) + len(self.handle.held) < least)

    def tick(self, evidence: Evidence, action: Action) -> None:
        if self.handle.held:
            self.handle.expect_to_come_round(bool(action.misled and not action.replace_gps))
        bad, any_fault = self._isolated(evidence)
        self._isolated_ticks = self._isolated_ticks + 1 if len(bad) == 1 else 0
        # On the ground the guard judges nothing, and PX4 stops reporting an IMU that is off.
        agrees = not any_fault and evidence.under_way and self._view.autopilot != "px4" and not self.stays_out
        self._agreed_ticks = self._agreed_ticks + 1 if agrees else 0
        if self._isolated_ticks >= _SURE_TICKS:
            self._drop(*bad)
        elif self._agreed_ticks >= _AGREED_TICKS and self.handle.put_back(self.handle.held, "the IMU agrees again"):
            self.handle.let_go(self._deed, "take the IMU back into use")

    def _isolated(self, evidence: Evidence) -> tuple[set[int], bool]:
        """The instances that lie alone, and whether any IMU lies at all."""
        verdict, bad, any_fault = evidence.verdict, set(), False
        for sensor in ("gyro", "accel"):
            instances = self._view.instances.get(sensor, ())
            for watch in (SENSORS.index(sensor), SPARES.start + SENSORS.index(sensor)):
                any_fault |= bool(verdict.form[watch])
                if verdict.form[watch] and 0 <= verdict.which[watch] < len(instances) > 1:
                    bad.add(instances[verdict.which[watch]])
        return bad, any_fault

    def _in_use(self) -> list[int]:
        values, switches = self._view.parameters.values, dict(enumerate(self.wanted))
        return [each for each in self._view.instances["gyro"] if values.get(switches.get(each, ""), 0)]

    def _drop(self, instance: int) -> None:
        values, switches = self._view.parameters.values, dict(enumerate(self.wanted))
        if any(name != switches.get(instance) or not values[name] for name in self.handle.held):
            return  # one is out of use already, or another may be
        in_use = self._in_use()
        enough = instance in in_use and len(in_use) > _MIN_LEFT[self._view.autopilot]
        self._deed = f"drop IMU {instance}"
        if self.handle.may(self._deed, "" if enough else "it is not in use, or too few others are"):
            self.handle.set(switches[instance], 0, f"IMU {instance} lies")
