"""One simulated flight, from boot to a few seconds after its end."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np

from selfright.core.arrays import Array
from selfright.core.compilation import Program
from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.core.inputs.plan import Plan
from selfright.core.rotation import to_euler
from selfright.sim.attack.attacks import Attack, parse_attack
from selfright.sim.autopilot.navigator import DISARMED
from selfright.sim.clock import STRETCH_TICKS, TICK_HZ
from selfright.sim.copter import SAMPLE, Inputs, Logged, Setup
from selfright.sim.scenario import Scenario, draw_scenario, step_of

AFTERMATH_TICKS = 4 * TICK_HZ  # the log goes on after disarming or impact

Ending = Literal["finished", "crashed", "failsafe", "aborted", "unfinished"]
_ENDINGS = {"failsafe": "landed by its failsafe", "aborted": "ended by the guard", "unfinished": "still not done"}


@dataclass(frozen=True, eq=False)
class SimulatedFlight:
    attacks: tuple[Attack, ...]
    scenario: Scenario = field(repr=False)
    samples: Logged = field(repr=False)  # NumPy arrays with one row a tick

    @property
    def time_s(self) -> Array:
        """Seconds since boot."""
        return np.arange(len(self.position_m)) / TICK_HZ

    @property
    def position_m(self) -> Array:
        """The true track: north, east and down from home."""
        return self.samples.truth.position_m

    @property
    def attitude_rad(self) -> Array:
        """The true roll, pitch and yaw."""
        return to_euler(self.samples.truth.attitude)

    @property
    def ending(self) -> Ending:
        """`finished` is the autopilot's view: it flew every item and landed, wherever that truly was."""
        if self.samples.truth.crashed[-1]:
            return "crashed"
        if self.samples.telemetry.phase[-1] != DISARMED:
            return "unfinished"
        if self.samples.telemetry.failsafe[-1]:
            return "failsafe"
        return "aborted" if self.samples.telemetry.aborted[-1] else "finished"

    @property
    def end_s(self) -> float:
        """The moment of impact or disarming, or the end of the log."""
        return float(self.time_s[~is_over(self.samples)][-1])

    @property
    def miss_m(self) -> float:
        """The true distance over the ground from where the mission should end."""
        return float(np.linalg.norm((self.position_m[-1] - self.scenario.mission.items[-1].position_m)[:2]))

    @property
    def outcome(self) -> str:
        """One line for people."""
        how = _ENDINGS.get(self.ending, self.ending)
        how = how.replace("landed", "stopped") if self.scenario.vehicle == "rover" else how
        setting = f"{self.scenario.mission.name} mission in {self.scenario.wind_mps:.1f} m/s of wind"
        return f"{setting}: {how} at {self.end_s:.0f} s, {self.miss_m:.1f} m from the goal"

    def to_tlog(self) -> bytes:
        from selfright.sim.mavlink.telemetry import to_tlog

        return to_tlog(self.scenario, self.samples)

    def write_tlog(self, path: str | Path) -> None:
        write_atomically(path, self.to_tlog())


def simulate(
    vehicle: str = "copter",
    *,
    attacks: Sequence[str] = (),
    seed: int = 0,
    airframe_seed: int | None = None,
    mission: str | Plan | None = None,
    wind_mps: float | None = None,
    motors: int = 4,
    length_m: float | None = None,
    speed_mps: float | None = None,
    autopilot: str = "ardupilot",
    build: str = "ordinary",
    parameters: Mapping[str, float] | None = None,
) -> SimulatedFlight:
    """Fly one mission, unguarded.

    `seed` draws the mission, wind and noise. `airframe_seed` draws the vehicle, which is otherwise always the same.
    `parameters` are laid over the vehicle's own from boot.
    """
    choices = {"mission": mission, "wind_mps": wind_mps, "motors": motors, "length_m": length_m, "speed_mps": speed_mps}
    setting: dict[str, Any] = {"autopilot": autopilot, "build": build, "parameters": parameters}
    parsed, scenario = prepare(vehicle, attacks, seed=seed, airframe_seed=airframe_seed, **choices, **setting)
    (samples,), ticks = until_over(_stretches(scenario))
    flight = SimulatedFlight(parsed, scenario, jax.tree.map(itemgetter(slice(ticks)), samples))
    cut_short = flight.ending in ("crashed", "failsafe") and any(attack.start_s < flight.end_s for attack in parsed)
    for attack in parsed:
        if attack.start_s >= flight.end_s and not cut_short:
            raise InputError(f"attack {attack.spec!r}: the flight is over at {flight.end_s:.0f} s; give an earlier at=")
    return flight


def prepare(
    vehicle: str = "copter", attacks: Sequence[str] = (), airframe_seed: int | None = None, **choices: Any
) -> tuple[tuple[Attack, ...], Scenario]:
    """What `simulate` flies for these arguments."""
    parsed = tuple(map(parse_attack, [attacks] if isinstance(attacks, str) else attacks))
    return parsed, draw_scenario(parsed, vehicle, airframe_seed=airframe_seed or 0, **choices)


def is_over(samples: Logged) -> Array:
    return samples.truth.crashed | (samples.telemetry.phase == DISARMED)


def fly(setup: Setup, state: Any, inputs: Inputs) -> tuple[Any, Logged]:
    """As many ticks as the inputs have rows."""
    return jax.lax.scan(partial(step_of(state), setup), state, inputs)


def until_over(stretches: Iterable[tuple[Any, ...]]) -> tuple[Any, int]:
    """Joins stretches, each led by its `Logged`, until the aftermath is in. Also gives the log's length in ticks."""
    flown, ticks_over = [], 0
    for stretch in stretches:
        flown.append(jax.tree.map(np.asarray, stretch))
        ticks_over += int(is_over(flown[-1][0]).sum())
        if ticks_over >= AFTERMATH_TICKS:
            break
    joined = jax.tree.map(lambda *parts: np.concatenate(parts), *flown)
    return joined, len(flown) * STRETCH_TICKS - max(ticks_over - AFTERMATH_TICKS, 0)


@cache
def _program(structure: Any) -> Program:
    """For the vehicle and the autopilot whose state has that structure."""
    return Program(fly, (jax.tree.unflatten(structure, range(structure.num_leaves)), SAMPLE))


def _stretches(scenario: Scenario) -> Iterator[tuple[Logged]]:
    setup, state = jax.device_put(scenario.setup), scenario.start
    program = _program(jax.tree.structure(state))
    for first in range(0, len(scenario.inputs.tick), STRETCH_TICKS):
        inputs = jax.tree.map(itemgetter(slice(first, first + STRETCH_TICKS)), scenario.inputs)
        state, samples = program(setup, state, inputs)
        yield (samples,)
