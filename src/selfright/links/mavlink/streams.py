"""Keeps the messages that the guard reads coming, as fast as the link bears."""

import math
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.formats.flight import vehicles
from selfright.formats.flight.clock import DISORDER_S
from selfright.links.mavlink import rates
from selfright.links.mavlink.capacity import CHOKED_DELAY_S, ENOUGH, Capacity
from selfright.links.mavlink.delay import Delay

HEARTBEAT_S = 1.0
BURST, BURST_S = 6, 0.05  # requests at a time: an autopilot's serial buffer holds about a dozen
REVIEW_S = 2.0
GLANCE_S, COLLAPSED = 0.3, 0.4  # a fast stream that falls to this share of its rate does not wait for the review
MAX_TRIES = 6  # for each stream, until it has been seen to come
LISTING_PS, LISTING_SLOWS = 10, 4  # ArduPilot slows its streams while it lists its parameters
VERSION = "AUTOPILOT_VERSION"


def heartbeat() -> Any:
    """An onboard controller's. A ground station's would keep the vehicle from noticing that the real one is lost."""
    kind, state = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_STATE_ACTIVE
    return mavlink.MAVLink_heartbeat_message(kind, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, state, 3)


class Streams:
    def __init__(
        self, ask: Callable[[Any], object], target: tuple[int, int], autopilot: str, bytes_ps: float = math.inf
    ) -> None:
        self.wanted_hz: dict[str, float] = {}
        self.heard_hz: dict[str, float] = {}  # over the last review
        self._ask, self._target, self._autopilot = ask, target, autopilot
        self._capacity, self._bytes_ps = Capacity(bytes_ps), bytes_ps  # the second as the rates were planned
        self._delay = Delay()
        self._copter: bool | None = None
        self._requests: deque[Any] = deque()
        self._tries, self._counts = Counter[str](), Counter[str]()
        self._bytes = self._beats = 0
        self._accepts = self._refuses = self._answers = self._has_version = False
        self._time_s = 0.0
        self._age_s = 0.0  # it goes on through reboots, and by heartbeats alone while no message tells the time
        self._beat_s = self._burst_s = self._polled_s = -math.inf
        self._review_s = self._glanced_s = 0.0
        self._attitudes, self._flowing = 0, False  # since the last glance, and at it

    @property
    def delay_s(self) -> float:
        """Infinite until the vehicle has answered, and when it has stopped."""
        return self._delay.delay_s

    def forget_delay(self) -> None:
        self._delay.forget()

    def ask_for_version(self, attempt: int) -> None:
        self._ask(self._ways_to_ask(VERSION, attempt)[0])

    def take(self, message: Any) -> None:
        kind = message.get_type()
        self._counts[kind] += 1
        self._bytes += len(message.get_msgbuf())
        if kind == "ATTITUDE":
            self._attitudes += 1
        elif kind == "TIMESYNC":
            self._delay.take(message)
        elif kind == "HEARTBEAT":
            self._beats += 1
            if self._copter != (copter := vehicles.machine_of(message.type) == "copter"):
                self._copter = copter
                self._plan()
        elif kind == "COMMAND_ACK" and message.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
            self._accepts |= message.result == mavlink.MAV_RESULT_ACCEPTED
            self._refuses |= message.result == mavlink.MAV_RESULT_UNSUPPORTED
        elif kind == VERSION:
            self._has_version = True

    def pump(self, time_s: float) -> None:
        """Call it after every batch of messages, with 0 while the vehicle has told no time."""
        if time_s < self._time_s - DISORDER_S:  # a reboot, which forgets our requests
            self._delay, self._has_version, self._time_s = Delay(), False, time_s
            self._plan()
        elif time_s > self._time_s > 0:
            self._age_s, self._beats = self._age_s + time_s - self._time_s, 0
        elif self._beats > 1:
            self._age_s, self._beats = self._age_s + (self._beats - 1) * HEARTBEAT_S, 1
        self._time_s = time_s = max(time_s, self._time_s)
        age_s = self._age_s
        if age_s - self._beat_s >= HEARTBEAT_S:
            self._beat_s = age_s
            self._ask(heartbeat())
        if time_s > 0 and (probe := self._delay.probe(time_s, age_s)):
            self._ask(probe)
        self._capacity.watch(age_s, self.delay_s)
        if self._capacity.bytes_ps != self._bytes_ps:
            self._plan()
        if self.wanted_hz.get("ATTITUDE", 0) >= rates.SLOW_LOOP_HZ and age_s - self._glanced_s >= GLANCE_S:
            self._glance(age_s - self._glanced_s)
        if self._requests and age_s - self._burst_s >= BURST_S:
            self._burst_s = self._review_s = age_s
            self._counts, self._bytes = Counter(), 0
            for _ in range(min(BURST, len(self._requests))):
                self._ask(self._requests.popleft())
        elif self.wanted_hz and age_s - self._review_s >= REVIEW_S:
            self._review(age_s - self._review_s)
        # PX4 will not send its heartbeat faster, but it sends one whenever it is asked.
        polls = self._autopilot == "px4" and self.wanted_hz and self.delay_s < CHOKED_DELAY_S
        if polls and age_s - self._polled_s >= 0.95 / self.wanted_hz["HEARTBEAT"]:
            self._polled_s = age_s
            self._ask(self._command(mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_HEARTBEAT))

    def _plan(self) -> None:
        self._bytes_ps = self._capacity.bytes_ps
        if self._copter is not None:
            self.wanted_hz = rates.plan(self._autopilot, self._copter, self._bytes_ps)
            self._tries.clear()
            self._requests.clear()
            self._request(list(self.wanted_hz))

    def _glance(self, span_s: float) -> None:
        """MAVProxy asks for every stream at 4 Hz each 15 s, which replaces ArduPilot's intervals."""
        share = self._attitudes / span_s / self.wanted_hz["ATTITUDE"]
        if self._flowing and share < COLLAPSED and self._autopilot != "px4" and self.delay_s < CHOKED_DELAY_S:
            self._request(list(self.wanted_hz))
        self._flowing = share >= (COLLAPSED if self._flowing else ENOUGH)
        self._glanced_s, self._attitudes = self._age_s, 0

    def _review(self, span_s: float) -> None:
        self.heard_hz = {name: count / span_s for name, count in self._counts.items()}
        enough = ENOUGH / (LISTING_SLOWS if self.heard_hz.get("PARAM_VALUE", 0) > LISTING_PS else 1)
        wrong = [name for name, hz in self.wanted_hz.items() if self._counts[name] < max(int(enough * hz * span_s), 1)]
        if math.isfinite(self._bytes_ps):  # here a stream that is too fast takes the others' room
            wrong += [name for name, hz in self.wanted_hz.items() if self._counts[name] > hz * span_s / ENOUGH + 1]
        answers, share = math.isfinite(self.delay_s), self.heard_hz.get("ATTITUDE", 0) / self.wanted_hz["ATTITUDE"]
        if answers or self._accepts:  # a vehicle that does not hear us cannot be choking the link at our request
            self._capacity.review(self._age_s, self.delay_s, self._bytes / span_s, share)
        if self._autopilot == "px4" and answers and "ATTITUDE" in wrong:
            wrong += [name for name in rates.PX4_OTHERS if self._counts[name] > 1]
        self._review_s, self._counts, self._bytes = self._age_s, Counter(), 0
        for name in self.wanted_hz:
            if name not in wrong or (answers and not self._answers):
                self._tries[name] = 0
        self._answers = answers
        self._request(wrong)

    def _request(self, names: list[str]) -> None:
        for name in names if self._has_version else [VERSION, *names]:
            if self._tries[name] < MAX_TRIES:
                self._tries[name] += 1
                self._requests.extend(self._ways_to_ask(name, self._tries[name]))

    def _ways_to_ask(self, name: str, attempt: int) -> list[Any]:
        if name == VERSION:
            newer = self._command(mavlink.MAV_CMD_REQUEST_MESSAGE, rates.number(name))
            return [newer if attempt % 2 else self._command(mavlink.MAV_CMD_REQUEST_AUTOPILOT_CAPABILITIES, 1)]
        if (name, self._autopilot) == ("HEARTBEAT", "px4"):
            return []
        hz = self.wanted_hz.get(name, rates.OTHERS_HZ)
        ways = [self._command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, rates.number(name), round(1e6 / hz))]
        # The last resort, since ArduPilot's rovers and planes save a group's rate as a parameter.
        if name in rates.GROUPS and self._autopilot != "px4" and not self._accepts and (self._refuses or attempt > 2):
            ways.append(
                mavlink.MAVLink_request_data_stream_message(*self._target, rates.GROUPS[name], math.ceil(hz), 1)
            )
        return ways

    def _command(self, command: int, first: float, second: float = 0) -> Any:
        return mavlink.MAVLink_command_long_message(*self._target, command, 0, first, second, 0, 0, 0, 0, 0)
