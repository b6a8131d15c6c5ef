"""Between the autopilot and the guard: withholds the truth, loses packets to order, and notes what the guard does."""

import random
import re
from collections import deque
from pathlib import Path
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from benchmarks.firmware.wire import Wire, decode, ids, version

GUARD_PORT, RELAY_PORT, SCALE_PORT = 14600, 14601, 14602
TRUTH = ids("SIM_STATE", "SIMSTATE", "HIL_STATE_QUATERNION", "HIL_ACTUATOR_CONTROLS")
_NAMED = ids("PARAM_VALUE", "STATUSTEXT")
_CLOCK = ids("ATTITUDE")
_FEEDS = {kind: name for name in ("GPS_INPUT", "ODOMETRY", "SET_ATTITUDE_TARGET") for kind in ids(name)}
_ORDERS = ids("PARAM_SET", "COMMAND_LONG", "STATUSTEXT")
_UNASKED = 65535
_LEVERS = {"gps": r"GPS|EKF2_(EV|GPS)", "imu": r"INS_USE|CAL_.*_PRIO", "offsets": r".*OFF"}


class Relay:
    def __init__(self, autopilot: Wire, seed: int) -> None:
        self.autopilot, self.guard = autopilot, Wire.udp(RELAY_PORT, GUARD_PORT)
        self._random = random.Random(seed)
        self._sent_s: deque[float] = deque([0.0], 20_000)
        self._datagram_bytes = _kernel_bytes_a_datagram()
        self.loss = 1.0  # the share of packets lost, each way
        self.time_s = 0.0
        self.version = 0  # of MAVLink, in which the autopilot spoke last
        self.echoes: dict[str, float] = {}  # when each parameter was first passed to the guard, since it was cleared
        self.writes: list[tuple[float, str, float]] = []
        self.modes: list[tuple[float, int, int]] = []
        self.pulled_s: dict[str, float] = {}  # when each lever was first pulled
        self.texts: list[tuple[float, str]] = []

    def down(self) -> None:
        for kind, frame in self.autopilot.read():
            if kind in _CLOCK:
                self.version = version(frame)
                payload = frame[10:] if self.version == 2 else frame[6:]
                self.time_s = max(self.time_s, int.from_bytes(payload[:4], "little") / 1000)
            if self._lost() or kind in TRUTH:
                continue
            if passed := self._censored(frame) if kind in _NAMED else frame:
                self.guard.write(passed)
                self._sent_s.append(self.time_s)

    def up(self) -> None:
        for kind, frame in self.guard.read():
            if kind in _FEEDS:
                self.pulled_s.setdefault("takeover" if _FEEDS[kind] == "SET_ATTITUDE_TARGET" else "gps", self.time_s)
            elif kind in _ORDERS:
                self._note(decode(frame))
            if not self._lost():
                self.autopilot.write(frame)

    def backlog_s(self) -> float:
        """The age, on the vehicle's clock, of the oldest packet that the guard has not read."""
        unread = round(queued_bytes(GUARD_PORT) / self._datagram_bytes)
        return self.time_s - self._sent_s[-min(unread, len(self._sent_s))] if unread else 0.0

    def _lost(self) -> bool:
        return self.loss > 0 and self._random.random() < self.loss

    def _censored(self, frame: bytes) -> bytes:
        """ArduPilot announces each simulated fault on every link, and lists it among its parameters."""
        message = decode(frame)
        if message.get_type() == "STATUSTEXT":
            return b"" if message.text.startswith("SIM ") else frame
        self.echoes.setdefault(message.param_id, self.time_s)
        if not message.param_id.startswith("SIM_"):
            return frame
        if message.param_index == _UNASKED:
            return b""
        sender = mavlink.MAVLink(None, message.get_srcSystem(), message.get_srcComponent())
        sender.seq, message.param_value = message.get_seq(), 0.0
        return message.pack(sender, force_mavlink1=version(frame) == 1)

    def _note(self, message: Any) -> None:
        if message.get_type() == "STATUSTEXT":
            self.texts.append((self.time_s, message.text))
        elif message.get_type() == "PARAM_SET":
            self.writes.append((self.time_s, name := message.param_id, message.param_value))
            lever = next((lever for lever, pattern in _LEVERS.items() if re.match(pattern, name)), "repair")
            self.pulled_s.setdefault(lever, self.time_s)
        elif message.command == mavlink.MAV_CMD_DO_SET_MODE:
            self.modes.append((self.time_s, round(message.param2), round(message.param3)))


def queued_bytes(port: int) -> int:
    sockets = (line.split() for line in Path("/proc/net/udp").read_text().splitlines()[1:])
    return sum(int(fields[4].partition(":")[2], 16) for fields in sockets if fields[1].endswith(f":{port:04X}"))


def _kernel_bytes_a_datagram() -> int:
    """The kernel counts a queue in its own buffers, which are the same size for nearly all MAVLink frames."""
    scale = Wire.udp(SCALE_PORT, SCALE_PORT)
    with scale.socket:
        scale.write(bytes(40))
        return queued_bytes(SCALE_PORT)
