"""The whole lock, one poll at a time: two chambers, the PLC, and the ships that come."""

import itertools
import random
from collections.abc import Iterator, Sequence

from selfright.sim.canal.attacks import parse_attack
from selfright.sim.canal.chamber import SCAN_S, SENSOR_NOISE_IN, Chamber, digitise
from selfright.sim.canal.plc import LOWER_IN, UPPER_IN, Correction, Plc

POLL_S = 0.5  # the paper's
TAGS = ("L1", "L2", "L3", "L4", "G1", "G2", "G3", "P2", "P3", "V2", "V3", "Vv2", "Vv3", "D")
ANALOG_TAGS = ("L1", "L2", "L3", "L4", "Vv2", "Vv3")  # inches and volts; the others are 0 or 1
WAIT_S = (5.0, 60.0)  # between ships; a guess
SAFE_STEP_IN = 0.5  # a gate that opens on more than a tenth of the largest lift wrecks the passage; our choice


class Lock:
    def __init__(
        self, attacks: Sequence[str] = (), seed: int = 0, lock_seed: int = 0, ships: Sequence[str] | None = None
    ) -> None:
        """`seed` draws the traffic and the noise, `lock_seed` the pumps and valves. `ships` are "up" or "down"."""
        self.attacks = tuple(parse_attack(spec) for spec in attacks)
        self.plc = Plc(_traffic(random.Random(f"ships {seed}"), ships))
        build, self._noise = random.Random(f"lock {lock_seed}"), random.Random(f"noise {seed}")
        self.chambers = {
            number: Chamber(level_in, build, self._noise, [a for a in self.attacks if a.chamber == number])
            for number, level_in in self.plc.level_in.items()
        }
        self.corrections = {number: Correction() for number in self.chambers}
        self.time_s = 0.0
        self.worst_step_in = 0.0  # the largest true difference of level at which a gate has opened
        self._readings = {number: chamber.read(0.0) for number, chamber in self.chambers.items()}
        self.values = self._publish()

    @property
    def overflowed(self) -> bool:
        return any(chamber.overflowed for chamber in self.chambers.values())

    @property
    def safe(self) -> bool:
        return not self.overflowed and self.worst_step_in <= SAFE_STEP_IN

    @property
    def outcome(self) -> str:
        count = self.plc.ships_passed
        events = [f"{count} ship{'' if count == 1 else 's'} passed in {self.time_s:g} s"]
        if self.overflowed:
            events.append("a chamber overflowed")
        if self.worst_step_in > SAFE_STEP_IN:
            events.append(f"a gate opened on a step of {self.worst_step_in:.1f} inches")
        return "; ".join(events) + "."

    def step(self) -> dict[str, float]:
        """Runs until the next poll. Returns `values`: the fourteen tags as the PLC then holds them."""
        for _ in range(round(POLL_S / SCAN_S)):
            self._scan()
        self.values = self._publish()
        return self.values

    def _scan(self) -> None:
        plc = self.plc
        for number, chamber in self.chambers.items():
            chamber.advance(self.time_s, plc.pump_on[number], plc.valve_v[number])
        self.time_s += SCAN_S
        for number, chamber in self.chambers.items():
            self._readings[number] = chamber.read(self.time_s)
            plc.level_in[number] = self.corrections[number].choose(self.time_s, self._readings[number])
        before = plc.gate_open.copy()
        next(plc.program)
        if plc.gate_open != before:
            levels = (LOWER_IN, self.chambers[2].level_in, self.chambers[3].level_in, UPPER_IN)
            steps = [abs(levels[gate] - levels[gate - 1]) for gate, is_open in plc.gate_open.items() if is_open]
            self.worst_step_in = max([self.worst_step_in, *steps])

    def _publish(self) -> dict[str, float]:
        plc = self.plc
        lower, upper = (digitise(self._noise.gauss(level, SENSOR_NOISE_IN)) for level in (LOWER_IN, UPPER_IN))
        switches = (*plc.gate_open.values(), *plc.pump_on.values(), *plc.valve_on.values())
        values = (lower, *self._readings.values(), upper, *switches, *plc.valve_v.values(), plc.upward)
        return dict(zip(TAGS, map(float, values), strict=True))


def _traffic(draws: random.Random, ships: Sequence[str] | None) -> Iterator[tuple[float, bool]]:
    directions = (draws.choice(("up", "down")) for _ in itertools.count()) if ships is None else iter(ships)
    return ((draws.uniform(*WAIT_S), {"up": True, "down": False}[direction]) for direction in directions)
