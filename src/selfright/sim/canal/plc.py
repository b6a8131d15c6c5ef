"""The lock's PLC program: the paper's two algorithms, its PID valves, and the use of corrected levels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from selfright.sim.canal.chamber import FULL_VOLTAGE_V, SCAN_S, digitise

LOWER_IN = 1.0  # L1
UPPER_IN = 9.0  # L4
MIDDLE_IN = (UPPER_IN - LOWER_IN) / 2  # the paper's L3_low
GATE_OPEN_S = 10.0  # the paper's timer for a ship to pass a gate
FRESH_S = 2.0  # a corrected level is dropped when its flag has stood still for four polls

# Guesses: the paper gives no gains or tolerances.
NEAR_ENOUGH_IN = 0.15
PUMP_COAST_IN = 0.15  # what flows in after the pump is switched off
VALVE_DONE_IN = 0.05
SETTLE_S = 2.0
GAIN_V_PER_IN = 12.0
INTEGRAL_S = 20.0
DERIVATIVE_S = 0.5
SLOPE_FILTER_S = 2.0


@dataclass
class Correction:
    """Two registers that a guard may write. The flag is 0, or a count that changes with each new level."""

    level_in: float = 0.0
    flag: int = 0
    _flag_seen: int = 0
    _changed_s: float = -math.inf

    def choose(self, time_s: float, reading_in: float) -> float:
        if self.flag != self._flag_seen:
            self._flag_seen, self._changed_s = self.flag, time_s
        return self.level_in if self.flag and time_s - self._changed_s <= FRESH_S else reading_in


class Plc:
    """Each `next(plc.program)` is one scan. Chambers are numbered 2 and 3 and gates 1 to 3, as in the paper."""

    def __init__(self, ships: Iterator[tuple[float, bool]]) -> None:
        """`ships` gives the wait for each ship in seconds, and whether it goes up."""
        self.level_in = {2: MIDDLE_IN, 3: UPPER_IN}  # the inputs; an upward passage leaves the lock so
        self.pump_on = {2: False, 3: False}
        self.valve_on = {2: False, 3: False}
        self.valve_v = {2: 0.0, 3: 0.0}
        self.gate_open = {1: False, 2: False, 3: False}
        self.upward = True
        self.ships_passed = 0
        self.program = self._serve(ships)

    def _serve(self, ships: Iterator[tuple[float, bool]]) -> Iterator[None]:
        for wait_s, upward in ships:
            yield from self._wait(wait_s)
            self.upward = upward
            yield from self._up() if upward else self._down()
            self.ships_passed += 1
        while True:
            yield

    def _up(self) -> Iterator[None]:
        """Algorithm 1."""
        yield from self._bring(2, LOWER_IN)
        yield from self._pass(1)
        yield from self._bring(2, MIDDLE_IN)
        yield from self._bring(3, MIDDLE_IN)
        yield from self._pass(2)
        yield from self._bring(3, UPPER_IN)
        yield from self._pass(3)

    def _down(self) -> Iterator[None]:
        """Algorithm 2."""
        yield from self._bring(3, UPPER_IN)
        yield from self._pass(3)
        yield from self._bring(3, MIDDLE_IN)
        yield from self._bring(2, MIDDLE_IN)
        yield from self._pass(2)
        yield from self._bring(2, LOWER_IN)
        yield from self._pass(1)

    def _bring(self, chamber: int, target_in: float) -> Iterator[None]:
        while abs(error_in := self.level_in[chamber] - target_in) > NEAR_ENOUGH_IN:
            yield from self._fill(chamber, target_in) if error_in < 0 else self._drain(chamber, target_in)
            yield from self._wait(SETTLE_S)

    def _fill(self, chamber: int, target_in: float) -> Iterator[None]:
        self.pump_on[chamber] = True
        while self.level_in[chamber] < target_in - PUMP_COAST_IN:
            yield
        self.pump_on[chamber] = False

    def _drain(self, chamber: int, target_in: float) -> Iterator[None]:
        self.valve_on[chamber] = True
        integral, smooth_in = 0.0, self.level_in[chamber] - target_in
        while (error_in := self.level_in[chamber] - target_in) > VALVE_DONE_IN:
            slope = (error_in - smooth_in) / SLOPE_FILTER_S
            smooth_in += slope * SCAN_S
            volts = GAIN_V_PER_IN * (error_in + integral / INTEGRAL_S + slope * DERIVATIVE_S)
            if volts < FULL_VOLTAGE_V:  # no winding up against the stop
                integral += error_in * SCAN_S
            self.valve_v[chamber] = digitise(min(max(volts, 0.0), FULL_VOLTAGE_V))
            yield
        self.valve_on[chamber], self.valve_v[chamber] = False, 0.0

    def _pass(self, gate: int) -> Iterator[None]:
        self.gate_open[gate] = True
        yield from self._wait(GATE_OPEN_S)
        self.gate_open[gate] = False

    @staticmethod
    def _wait(seconds: float) -> Iterator[None]:
        for _ in range(round(seconds / SCAN_S)):
            yield
