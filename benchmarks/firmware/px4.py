"""PX4 in lockstep with our simulator, which feeds it `HIL_*` messages and so gives it wind, noise and faults."""

import fcntl
import math
import os
import select
import socket
import tempfile
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from benchmarks.firmware.guard import FlightError
from benchmarks.firmware.plans import Plan
from benchmarks.firmware.scoring import TRUTH_HZ, Truth
from benchmarks.firmware.station import HOME, Station, degrees
from benchmarks.firmware.vehicle import Vehicle
from benchmarks.firmware.wire import LOOPBACK, Wire, decode, ids
from benchmarks.firmware.world import View, World
from selfright.sim.body.airframe import MAX_MOTORS
from selfright.sim.clock import SUBSTEP_S, SUBSTEPS, TICK_S

# PX4 locks each instance's number across all network namespaces. All ports below are for instance 0.
INSTANCES = tuple(map(int, os.environ.get("SELFRIGHT_PX4_INSTANCES", "2,3,4").split(",")))
SIMULATOR_PORT, STATION_PORTS, COMPANION_PORTS = 4560, (14550, 18570), (14540, 14580)
EXTERNAL_QUAD = 10016
IMU_FIELDS, COMPASS_FIELDS, BARO_FIELDS = 0x3F, 0x1C0, 0x1A00
BOOT_STEP_S, LONGEST_STEP_S = 0.004, 0.5  # how long to wait for its answer to a step, before and after the first
_CONTROLS = ids("HIL_ACTUATOR_CONTROLS")
_ARMS = ((1, 1), (-1, -1), (1, -1), (-1, 1))
_PARAMETERS = {
    "SDLOG_MODE": -1,
    "IMU_INTEG_RATE": round(1 / SUBSTEP_S) + 1,  # a value equal to the default would yield to the simulator's 250
    "EKF2_MULTI_IMU": 2,
    "EKF2_MULTI_MAG": 1,
    "EKF2_GPS_DELAY": 160,
    "EKF2_BARO_DELAY": 60,
    "THR_MDL_FAC": 0.85,
    "MPC_THR_HOVER": 0.42,
    "MPC_TKO_SPEED": 2.5,
    "COM_RC_IN_MODE": 4,  # no sticks
    **{f"CA_ROTOR{at}_P{axis}": 0.17 * arm[i] for at, arm in enumerate(_ARMS) for i, axis in enumerate("XY")},
}


class Px4(Vehicle):
    AUTO, PILOTS_MODE, LANDING_MODES = (4, 4), (4, 6), ((4, 6), (4, 12))  # the pilot chooses Land

    def __init__(self, binary: Path, plan: Plan, folder: Path) -> None:
        super().__init__(binary, plan, folder)
        self._instance = self._take_instance()
        self.system = self._instance + 1

    def start(self) -> None:
        self._world = World(self.plan)
        self._outputs, self._lie_began_s = [0.0] * MAX_MOTORS, None
        self._answered = self._in_lockstep = False
        self._speed, self._due_s = math.inf, 0.0
        self._world.step(self._outputs)  # compiles
        at = self._instance
        self.station = Station(Wire.udp(STATION_PORTS[0], STATION_PORTS[1] + at), self.plan, self.system, self.hear)
        self.companion = Wire.udp(*(port + at for port in COMPANION_PORTS))
        values = _PARAMETERS | {"MPC_XY_CRUISE": self.plan.speed_mps}
        environment = {f"PX4_PARAM_{name}": str(value) for name, value in values.items()}
        with socket.create_server((LOOPBACK, SIMULATOR_PORT + at)) as server:
            server.settimeout(60)
            arguments = ["-d", "-i", at, "-w", self.folder, self.binary.parents[1] / "etc"]
            self.launch(arguments, environment | {"PX4_SYS_AUTOSTART": str(EXTERNAL_QUAD)})
            try:
                self._simulator = Wire.tcp(server.accept()[0])
            except TimeoutError as error:
                raise FlightError("PX4 did not connect to the simulator; see firmware.log") from error
        self._mav = mavlink.MAVLink(None, 1, 200)

    def _take_instance(self) -> int:
        while True:
            for instance in INSTANCES:
                self._lock = (Path(tempfile.gettempdir()) / f"selfright-px4-{instance}.lock").open("w")
                with suppress(BlockingIOError):
                    fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return instance
            time.sleep(1)

    def is_ready(self) -> bool:
        status = self.station.latest.get("SYS_STATUS")
        ready = bool(status and status.onboard_control_sensors_health & mavlink.MAV_SYS_STATUS_PREARM_CHECK)
        return ready and self.time_s > 15

    def set_speed(self, speed: float) -> None:
        self._speed, self._due_s = speed, time.monotonic()

    def paused(self) -> AbstractContextManager:
        return nullcontext()  # its clock is ours

    def lie(self, since_s: float | None) -> None:
        self._lie_began_s = None if since_s is None else self.time_s - since_s

    def step(self) -> float:
        """PX4's clock stands still until the next step, so waiting for its answer keeps no packet waiting."""
        if not self._answered:
            self._await_controls()
        if (early_s := self._due_s - time.monotonic()) > 0:
            return early_s
        self._due_s = max(self._due_s, time.monotonic() - TICK_S / self._speed) + SUBSTEP_S / self._speed
        view = self._world.step(self._outputs)
        self.time_s = self._world.substeps * SUBSTEP_S
        self._simulator.write(b"".join(message.pack(self._mav) for message in self._readings(view)))
        self._answered = False
        if self._world.substeps % round(1 / (SUBSTEP_S * TRUTH_HZ)) == 0:
            north_m, east_m, down_m, *rest = view.motion.tolist()
            self.truth.append(Truth(self.time_s, north_m, east_m, -down_m, *rest))
            self.crashed |= bool(view.crashed)
        return 0.0

    def _await_controls(self) -> None:
        while select.select([self._simulator], (), (), LONGEST_STEP_S if self._in_lockstep else BOOT_STEP_S)[0]:
            if controls := [frame for kind, frame in self._simulator.read() if kind in _CONTROLS]:
                self._outputs, self._in_lockstep = decode(controls[-1]).controls, True
                break
            if self.process.poll() is not None:
                raise FlightError("PX4 ended; see firmware.log")
        self._answered = True

    def _readings(self, view: View) -> list:
        attack, time_us = self.plan.attack, round(self.time_s * 1e6)
        if self._lie_began_s is not None:
            offset = attack.offset(self.time_s - self._lie_began_s)
            if attack.sensor == "gps":
                view.gps[:3] += offset
                view.gps[3:] += np.multiply(attack.drift, self.plan.seed % 2)  # half the drifts lie in velocity too
            else:
                view.imus[attack.instances, slice(0, 3) if attack.sensor == "gyro" else slice(3, 6)] += offset
        beat = self._world.substeps - 1
        fields = IMU_FIELDS | COMPASS_FIELDS * (beat % SUBSTEPS == 0) | BARO_FIELDS * (beat % (2 * SUBSTEPS) == 0)
        height_m = HOME[2] + view.baro_m
        others = (*view.compass_gauss.tolist(), 1013.25 * (1 - height_m / 44330.8) ** 5.25588, 0, height_m, 20)
        first, second = view.imus.tolist()
        messages = [
            mavlink.MAVLink_hil_sensor_message(time_us, *imu[3:], *imu[:3], *others, updated, number)
            for imu, updated, number in ((first, fields, 0), (second, IMU_FIELDS, 1))
        ]
        if view.gps_new:
            north_m, east_m, down_m, *velocity_mps = view.gps.tolist()
            place = (*degrees(north_m, east_m), round(1000 * (HOME[2] - down_m)))
            motion = [round(100 * mps) for mps in (math.hypot(*velocity_mps[:2]), *velocity_mps)]
            course = round(100 * math.degrees(math.atan2(velocity_mps[1], velocity_mps[0]))) % 36000
            messages.append(mavlink.MAVLink_hil_gps_message(time_us, 3, *place, 70, 110, *motion, course, 14))
        return messages
