"""ArduPilot in its own simulator, which is told of wind, noise and faults through its stock `SIM_*` parameters."""

import re
import socket
import time
from contextlib import suppress
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from benchmarks.firmware.guard import FlightError
from benchmarks.firmware.plans import GUST_EVERY_S
from benchmarks.firmware.scoring import CRASH_MPS, TRUTH_HZ, Truth
from benchmarks.firmware.station import HOME, METRES_A_DEGREE, Station
from benchmarks.firmware.vehicle import Vehicle
from benchmarks.firmware.wire import LOOPBACK, Wire

STATION_PORT, COMPANION_PORT = 5760, 5762
BOOT_SPEED = 100

_WIND = ("SIM_WIND_SPD", "SIM_WIND_DIR", "SIM_WIND_DIR_Z")  # SIM_WIND_TURB turns at every step, and averages out
_COMPASS_OFFSETS_MG = (5, 13, -18)  # the simulator's own, for which the vehicle is calibrated
_BOTH = {
    "LOG_BACKEND_TYPE": 0,
    "SERIAL1_BAUD": 921,
    "BATT_MONITOR": 4,
    "SIM_TERRAIN": 0,
    "TERRAIN_ENABLE": 0,
    # It arms only with accelerometers that look calibrated, and compasses that are.
    **{f"INS_ACC{imu}OFFS_{axis}": 0.001 for imu in ("", "2") for axis in "XYZ"},
    **{f"INS_ACC{imu}SCAL_{axis}": 1.001 for imu in ("", "2") for axis in "XYZ"},
    **{f"RC{channel}_{end}": pwm for channel in range(1, 5) for end, pwm in (("MIN", 1000), ("MAX", 2000))},
    "SIM_MAG_RND": 8,
    "SIM_BARO_RND": 0.3,
    "SIM_BAR2_RND": 0.3,
    "SIM_GPS1_NOISE": 0.5,
    "SIM_GPS1_ACC": 0.7,
    **{f"SIM_GPS1_VERR_{axis}": mps for axis, mps in zip("XYZ", (0.1, 0.1, 0.15), strict=True)},
}
_COPTER = {
    "FRAME_CLASS": 1,
    "FRAME_TYPE": 0,
    "AUTO_OPTIONS": 3,  # arms and takes off in Auto, with no pilot
    "LAND_SPEED": 80,
    "ATC_RAT_YAW_P": 0.3,
    "ATC_RAT_YAW_I": 0.02,
    "MOT_THST_HOVER": 0.39,
    "MOT_BAT_VOLT_MIN": 9.6,
    "MOT_BAT_VOLT_MAX": 12.8,
    "SIM_WIND_T": 0,
    "SIM_WIND_T_ALT": 10,
    "SIM_WIND_TC": 0.1,  # the least: it would smooth our gusts away
    # The accelerometers' noise needs a vibration. One that follows the motors turns into a bias as they stop.
    **{"SIM_VIB_FREQ_X": 61.3, "SIM_VIB_FREQ_Y": 73.7, "SIM_VIB_FREQ_Z": 67.1},
    **{"SIM_GYR1_RND": 40, "SIM_GYR2_RND": 25, "SIM_ACC1_RND": 3.0, "SIM_ACC2_RND": 2.0},
}
_ROVER = {
    "ATC_SPEED_P": 0.1,
    "ATC_STR_RAT_FF": 0.75,
    "CRUISE_SPEED": 5,
    "CRUISE_THROTTLE": 30,
    "WP_RADIUS": 3,
    **{f"SERVO{channel}_{end}": pwm for channel in (1, 3) for end, pwm in (("MIN", 1000), ("MAX", 2000))},
    **{"SIM_VIB_FREQ_X": 31, "SIM_VIB_FREQ_Y": 37, "SIM_VIB_FREQ_Z": 43},
    **{"SIM_GYR1_RND": 10, "SIM_GYR2_RND": 6, "SIM_ACC1_RND": 1.0, "SIM_ACC2_RND": 0.7},
}


class ArduPilot(Vehicle):
    UNLISTED = ("GPS2_DELAY_MS",)

    def start(self) -> None:
        plan = self.plan
        own = _ROVER | {"WP_SPEED": plan.speed_mps} if plan.rover else _COPTER | {"WPNAV_SPEED": 100 * plan.speed_mps}
        values = _BOTH | own | dict(zip(_WIND, plan.wind_at(0), strict=True))
        (self.folder / "defaults.parm").write_text("".join(f"{name} {value:g}\n" for name, value in values.items()))
        home = ",".join(map(str, (*HOME, plan.heading_deg)))
        arguments = ["-w", "-M", "rover" if plan.rover else "+", "-s", BOOT_SPEED, "-O", home, "--serial2", "none"]
        self.launch([*arguments, "--defaults", "defaults.parm"], {})
        self.station = Station(_connect(STATION_PORT), plan, self.system, self.hear)
        self.companion = _connect(COMPANION_PORT)
        self._told: dict[str, float] = {}
        self._blown_s = 0.0

    def hear(self, message: Any) -> None:
        super().hear(message)
        kind = message.get_type()
        if kind == "SYSTEM_TIME":
            self.time_s = message.time_boot_ms / 1000
        elif kind == "HEARTBEAT" and "SIM_STATE" not in self.station.latest:
            for name, hz in (("SYSTEM_TIME", TRUTH_HZ), ("SIM_STATE", TRUTH_HZ), ("EKF_STATUS_REPORT", 1)):
                self.station.stream(name, hz)
        elif kind == "SIM_STATE":
            north_m = (message.lat_int / 1e7 - HOME[0]) * METRES_A_DEGREE[0]
            east_m = (message.lon_int / 1e7 - HOME[1]) * METRES_A_DEGREE[1]
            motion = (message.vn, message.ve, message.vd, message.roll, message.pitch, message.xgyro, message.ygyro)
            self.truth.append(Truth(self.time_s, north_m, east_m, message.alt - HOME[2], *motion))
        elif kind == "STATUSTEXT" and (hit := re.match(r"SIM Hit ground at ([\d.]+)", message.text)):
            self.crashed |= float(hit[1]) > CRASH_MPS

    def is_ready(self) -> bool:
        report = self.station.latest.get("EKF_STATUS_REPORT")
        return bool(report and report.flags & mavlink.EKF_POS_HORIZ_ABS)

    def set_speed(self, speed: float) -> None:
        self.station.write("SIM_SPEEDUP", speed)

    def blow(self, flown_s: float) -> None:
        if self.plan.wind_mps and flown_s >= self._blown_s:
            self._blown_s = (flown_s // GUST_EVERY_S + 1) * GUST_EVERY_S
            for name, value in zip(_WIND, self.plan.wind_at(flown_s), strict=True):
                self.station.write(name, value)

    def lie(self, since_s: float | None) -> None:
        attack = self.plan.attack
        offset = (0, 0, 0) if since_s is None else attack.offset(since_s)
        if attack.sensor == "gps":
            values = {f"SIM_GPS1_GLTCH_{axis}": offset[at] / METRES_A_DEGREE[at] for at, axis in enumerate("XY")}
        elif attack.sensor == "baro":
            values = dict.fromkeys(("SIM_BARO_DRIFT", "SIM_BAR2_DRIFT"), 0 if since_s is None else attack.drift[0])
        elif attack.sensor == "compass":
            eighths = 0 if since_s is None else attack.turn_deg // 45  # as the mountings are numbered
            own = {f"OFS_{axis}": _COMPASS_OFFSETS_MG[at] - offset[at] for at, axis in enumerate("XYZ")}
            own["ORIENT"] = eighths
            values = {f"SIM_MAG{each + 1}_{name}": value for each in attack.instances for name, value in own.items()}
        else:
            names = [f"SIM_{attack.sensor[:3].upper()}{instance + 1}_BIAS" for instance in attack.instances]
            values = {f"{name}_{axis}": offset[at] for name in names for at, axis in enumerate("XYZ")}
        for name, value in values.items():
            if name not in self.station.parameters:
                raise FlightError(f"{self.binary} has no {name}; the harness knows the names of ArduPilot 4.7")
            if value != self._told.get(name, 0):
                self.station.write(name, value)
        self._told = values


class Copter(ArduPilot):
    AUTO, PILOTS_MODE, LANDING_MODES = (3,), (9,), ((9, 0),)  # the pilot chooses Land


class Rover(ArduPilot):
    AUTO, PILOTS_MODE, LANDING_MODES = (10,), (4,), ((4, 0),)  # Hold


def _connect(port: int) -> Wire:
    for _ in range(500):
        with suppress(ConnectionRefusedError):
            return Wire.tcp(socket.create_connection((LOOPBACK, port)))
        time.sleep(0.02)
    raise FlightError(f"the firmware did not open port {port}")
