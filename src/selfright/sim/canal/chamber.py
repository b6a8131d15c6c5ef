"""One chamber of the lock: its water, pump, valve and level sensor. Lengths are in inches, as in the paper."""

import math
import random
from collections import deque
from collections.abc import Sequence

from selfright.sim.canal.attacks import LONGEST_REPLAY_S, Attack

SCAN_S = 0.25  # one pass of the PLC's program, and one step of the water
HEIGHT_IN = 12.0  # the paper's tanks
FULL_VOLTAGE_V = 10.0  # the paper's valves
COUNTS_PER_UNIT = 100  # the paper's PLC sends inches and volts as integers with two decimals

# Chosen so that a fill takes about 20 s and a drain about 70 s, as in the paper's plots.
PUMP_IN_PER_S = 0.22
DRAIN_ROOT_IN_PER_S = 0.03  # Torricelli's law: the level falls by this times the root of the head
OUTLET_DEPTH_IN = 1.0  # below the floor

# Guesses: the paper gives none of these.
PUMP_LAG_S = 0.8
VALVE_LAG_S = 1.5
PART_SPREAD = 0.1  # between one pump or valve and the next
PUMP_WANDER = 0.01  # of its flow, with the supply voltage
PUMP_WANDER_S = 60.0
SENSOR_NOISE_IN = 0.008
RIPPLE_IN = 0.012  # more noise while the pump runs


class Chamber:
    def __init__(self, level_in: float, build: random.Random, noise: random.Random, attacks: Sequence[Attack]) -> None:
        self.level_in = level_in
        self.overflowed = False
        self._pump_in_per_s = PUMP_IN_PER_S * (1 + build.uniform(-PART_SPREAD, PART_SPREAD))
        self._drain = DRAIN_ROOT_IN_PER_S * (1 + build.uniform(-PART_SPREAD, PART_SPREAD))
        self._noise = noise
        self._attacks = attacks
        self._pump_speed = self._valve_opening = self._wander = 0.0
        self._honest_readings: deque[float] = deque(maxlen=round(LONGEST_REPLAY_S / SCAN_S) + 1)
        self._last_reading = level_in

    def advance(self, time_s: float, pump_on: bool, valve_v: float) -> None:
        self._pump_speed += (pump_on - self._pump_speed) * -math.expm1(-SCAN_S / PUMP_LAG_S)
        self._valve_opening += (valve_v / FULL_VOLTAGE_V - self._valve_opening) * -math.expm1(-SCAN_S / VALVE_LAG_S)
        share = SCAN_S / PUMP_WANDER_S
        self._wander += self._noise.gauss(0, PUMP_WANDER * math.sqrt(2 * share)) - share * self._wander
        pumped = self._pump_in_per_s * self._pump_speed * (1 + self._wander)
        rise = -self._drain * self._valve_opening * math.sqrt(self.level_in + OUTLET_DEPTH_IN)
        for attack in self._under_way(time_s):
            if attack.effect == "weak":
                pumped *= 1 - attack.size
            elif attack.effect == "inflow":
                rise += attack.size
            elif attack.effect == "leak":
                rise -= attack.size
        level_in = self.level_in + (pumped + rise) * SCAN_S
        self.overflowed |= level_in > HEIGHT_IN
        self.level_in = min(max(level_in, 0.0), HEIGHT_IN)

    def read(self, time_s: float) -> float:
        """The level as the PLC is told it. Call it once a scan."""
        reading = self.level_in + self._noise.gauss(0, SENSOR_NOISE_IN + RIPPLE_IN * self._pump_speed)
        self._honest_readings.append(reading)
        for attack in self._under_way(time_s):
            if attack.effect == "offset":
                reading += attack.size
            elif attack.effect == "drift":
                reading += attack.size * (time_s - attack.start_s)
            elif attack.effect == "freeze":
                reading = self._last_reading
            elif attack.effect == "replay":
                reading = self._honest_readings[-1 - int(attack.size / SCAN_S)]
        self._last_reading = digitise(min(max(reading, -HEIGHT_IN), 2 * HEIGHT_IN))
        return self._last_reading

    def _under_way(self, time_s: float) -> list[Attack]:
        return [attack for attack in self._attacks if attack.start_s <= time_s < attack.end_s]


def digitise(value: float) -> float:
    return round(value * COUNTS_PER_UNIT) / COUNTS_PER_UNIT
