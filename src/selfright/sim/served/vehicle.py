"""The served vehicle in lockstep: messages in, one tick of 20 ms, messages out. It has no socket, thread or clock."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from selfright.core.errors import InputError
from selfright.sim.autopilot.estimator import POSITION, VELOCITY
from selfright.sim.autopilot.navigator import DISARMED, WAITING, is_armed
from selfright.sim.body.physics import Body
from selfright.sim.clock import TICK_HZ, TICK_US
from selfright.sim.flight import AFTERMATH_TICKS, Ending, SimulatedFlight, prepare
from selfright.sim.mavlink import announcements, telemetry
from selfright.sim.mavlink.announcements import GLITCH_CLEARS_TICKS, INFO, Progress
from selfright.sim.mavlink.packets import COMPONENT, SYSTEM, kind_of, mavlink, message
from selfright.sim.served.corrections import Corrections
from selfright.sim.served.memory import Machine
from selfright.sim.served.modes import Modes
from selfright.sim.served.receiver import Receiver
from selfright.sim.served.streams import Streams
from selfright.sim.served.table import ParameterTable

CAPABILITIES = mavlink.MAV_PROTOCOL_CAPABILITY_MAVLINK2 | mavlink.MAV_PROTOCOL_CAPABILITY_SET_ATTITUDE_TARGET
VERSION = 0x04050000  # 4.5.0-dev, whose names most of the parameters have
BOARD_ID, UID2_BYTES = b"selfright", 18
ACCEPTED, DENIED, FAILED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_DENIED, mavlink.MAV_RESULT_FAILED
_STATE = {"HEARTBEAT", "EXTENDED_SYS_STATE"}


@dataclass(frozen=True, eq=False)
class _SoFar(SimulatedFlight):
    """A flight of which only the newest tick is kept."""

    until_s: float

    @property
    def end_s(self) -> float:
        return self.until_s


class ServedVehicle:
    """Takes the arguments of `simulate`, and flies the same flight unless a client interferes.

    With `waits`, it stands disarmed until it hears a heartbeat. Its clock runs meanwhile, but not the attacks' times.
    """

    def __init__(
        self, vehicle: str = "copter", *, attacks: Sequence[str] = (), waits: bool = False, **choices: Any
    ) -> None:
        self.attacks, self.scenario = prepare(vehicle, attacks, **choices)
        if self.scenario.autopilot != "ardupilot":
            raise InputError("only the simulated ArduPilot can be served; leave the autopilot out, or write a log")
        self.waiting, self._released = waits, not waits
        self.board_id = BOARD_ID
        self._machine = Machine(self.scenario)
        memory = self._memory = self._machine.memory
        self._table = ParameterTable(self.scenario, memory.state.parameters)
        self._receiver = Receiver(memory, self.parameters)
        self._corrections = Corrections(memory, self.parameters)
        self._modes = Modes(self.scenario, memory, self.parameters)
        self._streams = Streams(self.scenario, memory.sample, self._receiver.report)
        self._home, self._count, *self._items = telemetry.mission(self.scenario)
        self._tick = self._row = self._last_tick = -1
        self._first_tick, self._rejected_tick = 0, -GLITCH_CLEARS_TICKS
        self._progress, self._state = Progress(False, 1, 0, False, False), (WAITING, self.mode)
        self._requested: set[str] = set()
        self._out: list[Any] = []
        self._handlers: dict[str, Callable[[Any], Any]] = {
            "HEARTBEAT": self._greet,
            "PARAM_REQUEST_LIST": self._list,
            "PARAM_REQUEST_READ": lambda request: self._out.extend(self._table.read(request)),
            "PARAM_SET": self._write,
            "GPS_INPUT": lambda fix: self._receiver.take(fix, self._tick),
            "SET_ATTITUDE_TARGET": self._modes.aim,
            "SET_MODE": lambda request: self._set_mode(request.base_mode, request.custom_mode),
            "COMMAND_LONG": self._command,
            "TIMESYNC": self._tell_time,
            "MISSION_REQUEST_LIST": self._tell_mission,
            "MISSION_REQUEST_INT": self._tell_mission,
        }

    @property
    def time_s(self) -> float:
        """Since boot, of the newest tick."""
        return max(self._tick, 0) / TICK_HZ

    @property
    def waited_s(self) -> float:
        """What to add to an attack's times, to have them on the vehicle's clock."""
        return self._first_tick / TICK_HZ

    @property
    def truth(self) -> Body:
        """A copy. Its `position_m` is north, east and down from home."""
        return Body(*(np.array(part) for part in self._memory.state.body))

    @property
    def parameters(self) -> Mapping[str, float]:
        return self._table.values

    @property
    def changed(self) -> dict[str, tuple[float, float]]:
        """Each parameter that differs from the start, with its value then and now."""
        pairs = {name: (old, self.parameters[name]) for name, old in self._table.at_boot.items()}
        return {name: (old, new) for name, (old, new) in pairs.items() if old != new}

    @property
    def mode(self) -> str:
        return self._modes.name

    @property
    def armed(self) -> bool:
        return bool(is_armed(self._memory.state.navigator.phase))

    @property
    def done(self) -> bool:
        """It disarmed or crashed a few seconds ago, or has run out of time. It can still be stepped."""
        return self._tick - self._last_tick >= AFTERMATH_TICKS or self._row + 1 >= len(self.scenario.inputs.tick)

    @property
    def end_s(self) -> float:
        """The moment of impact or disarming, or the present."""
        return max(self._last_tick, 0) / TICK_HZ

    @property
    def ending(self) -> Ending:
        return self._so_far().ending

    @property
    def miss_m(self) -> float:
        return self._so_far().miss_m

    @property
    def outcome(self) -> str:
        return self._so_far().outcome

    def set_mode(self, name: str) -> bool:
        """As a pilot's switch would. False if the autopilot refuses."""
        if name not in self._modes.numbers:
            raise InputError(f"the simulated {self.scenario.vehicle} has no mode {name}; use AUTO, for one")
        return self._modes.request(self._modes.numbers[name])

    def step(self, messages: Iterable[Any] = ()) -> list[Any]:
        """Both are pymavlink's messages. Those that it returns have their sender, but are not packed."""
        self._tick += 1
        self._out = []
        with np.errstate(all="ignore"):  # parameters have no range, so a client can make any number overflow
            for each in messages:
                ours = getattr(each, "target_system", 0) in (0, SYSTEM)
                if ours and getattr(each, "target_component", 0) in (0, COMPONENT):
                    self._handlers.get(each.get_type(), bool)(each)
            self._fly()
            self._announce()
            return self._stream() + self._out + self._table.tick()

    def _fly(self) -> None:
        state = self._memory.state
        if self.waiting and self._tick % TICK_HZ == 0:  # it lives its first second over and over
            self._first_tick, self.waiting = self._tick, not self._released
            state.navigator.phase_s[...] = 0
        if self._tick == self._first_tick and not self.waiting:
            self._say_banner()
        self._row = self._tick - self._first_tick
        self._machine.load(self._row % len(self.scenario.inputs.tick))
        self._corrections.tick()
        self._receiver.tick(self._tick)
        self._modes.before_tick()
        self._machine.run()
        self._modes.after_tick()
        if not (state.body.crashed or int(state.navigator.phase) == DISARMED):
            self._last_tick = self._tick

    def _announce(self) -> None:
        seen = self._memory.sample.telemetry
        if max(seen.estimate.ratios[0, POSITION], seen.estimate.ratios[0, VELOCITY]) > 1:
            self._rejected_tick = self._tick
        phase, glitch = seen.phase.item(), self._tick - self._rejected_tick < GLITCH_CLEARS_TICKS
        now = Progress(is_armed(phase), seen.item.item(), seen.estimate.lane.item(), glitch, seen.failsafe.item())
        if now != self._progress:
            for _, severity, text in announcements.news(self.scenario, Progress(*np.array([self._progress, now]).T)):
                self._say(severity, text)
            if now.armed > self._progress.armed:
                self._out.append(message(self._home[0], **self._home[1]))
        if (phase, self.mode) != self._state:
            self._requested |= _STATE
        self._progress, self._state = now, (phase, self.mode)

    def _stream(self) -> list[Any]:
        names, self._requested = self._streams.due(self._tick) | self._requested, set()
        if self.mode != "AUTO":
            names.discard("POSITION_TARGET_GLOBAL_INT")
        lane = self._memory.sample.telemetry.estimate.lane
        lane[0] = self._memory.levers.imus[lane[0]]  # ATTITUDE has the rates of the IMU that is flown on
        made = self._streams.make(self._tick, names)
        if "HEARTBEAT" in names:
            made[0].custom_mode = self._modes.numbers[self.mode]
        return made

    def _so_far(self) -> _SoFar:
        return _SoFar(self.attacks, self.scenario, jax.tree.map(np.array, self._memory.sample), self.end_s)

    def _say(self, severity: int, text: str) -> None:
        self._out.append(message("STATUSTEXT", severity=severity, text=text.encode()))

    def _say_banner(self) -> None:
        for text in announcements.banner(self.scenario):
            self._say(INFO, text)

    def _greet(self, _: Any) -> None:
        self._released = True

    def _list(self, _: Any) -> None:
        self._say_banner()
        self._table.start_list()

    def _write(self, request: Any) -> None:
        self._out += self._table.write(request)
        self._corrections.refresh()

    def _tell_time(self, request: Any) -> None:
        if request.tc1 == 0:
            self._out.append(message("TIMESYNC", tc1=self._tick * TICK_US * 1000, ts1=request.ts1))

    def _tell_mission(self, request: Any) -> None:
        found = self._items[request.seq : request.seq + 1] if hasattr(request, "seq") else [self._count]
        if request.mission_type != mavlink.MAV_MISSION_TYPE_MISSION:  # it has no fence and no rally points
            found = [("MISSION_COUNT", {"count": 0, "mission_type": request.mission_type})]
        self._out += [message(name, **fields, **_back_to(request)) for name, fields in found]

    def _command(self, request: Any) -> None:
        first, second = request.param1, request.param2
        match request.command:
            case _ if not math.isfinite(first):
                result = DENIED
            case mavlink.MAV_CMD_DO_SET_MODE:
                result = self._set_mode(int(first), second)
            case mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                result = ACCEPTED if first in self._streams.names and math.isfinite(second) else DENIED
                if result == ACCEPTED:
                    self._streams.set_interval(self._streams.names[first], second)
            case mavlink.MAV_CMD_REQUEST_MESSAGE:
                result = self._send_once(first)
            case mavlink.MAV_CMD_REQUEST_AUTOPILOT_CAPABILITIES:
                result = self._send_once(kind_of("AUTOPILOT_VERSION").id)
            case _:
                result = mavlink.MAV_RESULT_UNSUPPORTED
        self._out.append(message("COMMAND_ACK", command=request.command, result=result, **_back_to(request)))

    def _set_mode(self, flags: int, number: float) -> Any:
        if not flags & mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED:
            return DENIED
        return ACCEPTED if self._modes.request(number) else FAILED

    def _send_once(self, number: float) -> Any:
        if number == kind_of("AUTOPILOT_VERSION").id:
            uid2 = list(self.board_id.ljust(UID2_BYTES, b"\0"))
            self._out.append(
                message("AUTOPILOT_VERSION", capabilities=CAPABILITIES, flight_sw_version=VERSION, uid2=uid2)
            )
        elif number == kind_of("HOME_POSITION").id:
            self._out.append(message(self._home[0], **self._home[1]))
        elif number in self._streams.names:
            self._requested.add(self._streams.names[number])
        else:
            return FAILED
        return ACCEPTED


def _back_to(request: Any) -> dict[str, int]:
    return {"target_system": request.get_srcSystem(), "target_component": request.get_srcComponent()}
