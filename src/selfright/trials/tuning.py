"""Flies a simulated copter with a Python policy in the loop, which hears its parameters and may write them."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from selfright.core.arrays import Array
from selfright.sim.clock import TICK_HZ, TICK_S
from selfright.sim.flight import prepare
from selfright.sim.parameters import INDEX, own_defaults
from selfright.sim.scenario import Scenario
from selfright.trials import loop
from selfright.trials.incidents import Incident, Scorer
from selfright.trials.link import TICKS
from selfright.vehicle.sampling.sample import Sample

LINK_TICKS = 3  # 60 ms each way: ConFix's paper measured 32 ms over Wi-Fi. Writes then land one a tick
STRETCH_TICKS = 3 * TICK_HZ  # flown ahead of the policy, and flown again if it writes

Output = tuple[float, str, float]  # time, name and value


class Policy(Protocol):
    def hear(self, time_s: float, name: str, value: float) -> None:
        """Every value before the first tick, then each change, the policy's own included."""

    def tick(self, sample: Sample) -> Mapping[str, float]:
        """What to write. A write that is already on its way is not sent again."""


class Heard(NamedTuple):
    """One tick, as a policy is given it."""

    echoes: list[Output]
    sample: Sample


@dataclass(frozen=True, eq=False)
class TunedTrial:
    incident: Incident | None  # None: it landed at its goal in time
    incident_s: float
    shaking_s: int
    stray_m: float
    writes: list[Output]  # the policy's, as they took effect
    heard: list[Heard] = field(repr=False)


def fly_tuned(
    flight: Mapping[str, Any],
    policy: Policy | None = None,
    *,
    joins_s: float = 0,
    clock: Callable[[], float] = time.process_time,
) -> TunedTrial:
    """`flight` holds the arguments of `simulate`. It is flown until it has landed or failed.

    The policy hears nothing before `joins_s`. The time that it takes to think, by `clock`, delays its writes.
    """
    scenario = prepare(**flight)[1]
    scorer, radio = Scorer(scenario), _Radio(scenario, policy, joins_s, clock)
    stretches = loop.Stretches(scenario, loop.UNGUARDED, None, STRETCH_TICKS)
    state, first = stretches.start, 0
    while not scorer.done:
        after, (logged, samples, _) = stretches.fly(state, first)
        if radio.exchange(loop.guard_ticks(first, STRETCH_TICKS)[:, -1], logged.telemetry.parameters, samples):
            for second in _rows(jax.tree.map(lambda rows: rows.reshape(-1, TICK_HZ, *rows.shape[2:]), logged)):
                if not scorer.done:
                    scorer.watch(second)
            state, first = after, first + STRETCH_TICKS
    return TunedTrial(scorer.incident, scorer.incident_s, scorer.shaking_s, scorer.stray_m, radio.writes, radio.heard)


def _rows(tree: Any) -> Iterator[Any]:
    leaves, structure = jax.tree.flatten(tree)
    return (jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True))


class _Radio:
    """Between the policy and the flight. Writes go into the scenario's own schedule of them."""

    def __init__(self, scenario: Scenario, policy: Policy | None, joins_s: float, clock: Callable[[], float]) -> None:
        self.heard: list[Heard] = []
        self.writes: list[Output] = []
        self._policy, self._clock = policy, clock
        self._names = list(own_defaults(scenario.vehicle, scenario.autopilot))
        self._columns = np.array([INDEX[name] for name in self._names])
        self._schedule = scenario.inputs.faults.parameter_writes
        self._told = np.full(len(self._names), np.nan, np.float32)
        self._sent: dict[str, tuple[int, float]] = {}  # name -> the tick of its echo, and the value
        self._next_tick, self._free_tick = max(loop.FIRST_TICK, round(joins_s * TICK_HZ)), 0
        self._busy_until_s = 0.0

    def exchange(self, ticks: Array, parameters: Array, samples: Sample) -> bool:
        """Goes through the ticks that are new. False as soon as a write would have landed within this stretch."""
        for tick, values, sample in zip(ticks.tolist(), parameters, map(Sample._make, zip(*samples)), strict=True):  # noqa: B905
            if tick < self._next_tick:
                continue
            self._next_tick = tick + 1
            arrived = values[-1 - LINK_TICKS, self._columns]
            echoes = [(tick * TICK_S, self._names[n], float(arrived[n])) for n in np.flatnonzero(arrived != self._told)]
            self._told = arrived
            self.heard.append(Heard(echoes, sample if self.heard else sample._replace(restart=np.True_)))
            if self._policy and self._ask(self._policy, tick) <= ticks[-1]:
                return False
        return True

    def _ask(self, policy: Policy, tick: int) -> float:
        """The tick at which the first of its new writes lands."""
        began = self._clock()
        wanted = tell(policy, self.heard[-1])
        self._busy_until_s = max(self._busy_until_s, tick * TICK_S) + self._clock() - began
        earliest = math.inf
        for name, value in wanted.items():
            echo_tick, sent = self._sent.get(name, (0, math.nan))
            lands = max(math.ceil(self._busy_until_s * TICK_HZ - 1e-6) + LINK_TICKS, self._free_tick)
            if (value == sent and tick < echo_tick) or lands >= len(self._schedule):
                continue
            self._schedule[lands, INDEX[name]] = value
            self._sent[name], self._free_tick = (lands + LINK_TICKS + TICKS, value), lands + 1
            self.writes.append((lands * TICK_S, name, value))
            earliest = min(earliest, lands)
        return earliest


def tell(policy: Policy, heard: Heard) -> Mapping[str, float]:
    """One tick. Going through a trial's `heard` with this shows what another policy would have made of that flight."""
    for echo in heard.echoes:
        policy.hear(*echo)
    return policy.tick(heard.sample)
