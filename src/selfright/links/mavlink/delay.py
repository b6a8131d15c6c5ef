"""How long the loop takes on the vehicle's own clock, from a reading to the arrival of our answer to it."""

import math
import secrets
import statistics
from collections import deque
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.formats.flight.clock import MILLISECOND_WRAP_S

PROBE_S, HURRIED_PROBE_S = 0.25, 0.1
OVERDUE_S = 0.5
SILENCE_S = 2.0  # 16 probes: with a fifth lost each way, all fail once in ten million times
EARLIEST_S = -0.1  # ArduPilot dates a probe by its first byte; anything earlier is on another clock
MAX_WAITING = 64


class Delay:
    def __init__(self) -> None:
        self._asked_s: dict[int, float] = {}
        self._answers_s: deque[float] = deque(maxlen=3)
        self._age_s = self._probed_s = self._answered_s = -math.inf

    @property
    def delay_s(self) -> float:
        return statistics.median_high(self._answers_s) if self._answers_s else math.inf

    def probe(self, time_s: float, age_s: float) -> Any:
        """A TIMESYNC, if one is due. `time_s` is the newest time told; `age_s` runs on even when that stands still."""
        self._age_s, waited_s = age_s, age_s - self._answered_s
        if waited_s > SILENCE_S:
            self._answers_s.clear()
        if age_s - self._probed_s < (HURRIED_PROBE_S if OVERDUE_S < waited_s <= SILENCE_S else PROBE_S):
            return None
        # At random, so that neither a recording played back nor the answer to another client can pass for ours.
        token = secrets.randbits(62) + 1
        self._asked_s[token], self._probed_s = time_s, age_s
        if len(self._asked_s) > MAX_WAITING:
            del self._asked_s[next(iter(self._asked_s))]
        return mavlink.MAVLink_timesync_message(0, token)

    def forget(self) -> None:
        """What was measured no longer holds, and neither would the answer to a probe from before."""
        self._answers_s.clear()
        self._asked_s.clear()
        self._probed_s = -math.inf

    def take(self, timesync: Any) -> None:
        if timesync.tc1 and (asked_s := self._asked_s.pop(timesync.ts1, None)) is not None:
            delay_s = math.remainder(timesync.tc1 * 1e-9 - asked_s, MILLISECOND_WRAP_S)
            if delay_s >= EARLIEST_S:
                self._answers_s.append(max(delay_s, 0))
                self._answered_s = self._age_s
