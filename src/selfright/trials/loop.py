"""Flies simulated missions with a method of recovery called inside the compiled loop."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright import sim, vehicle
from selfright.core.arrays import Array
from selfright.core.compilation import QUICK_TO_COMPILE, Program, enable_cache
from selfright.core.rotation import to_euler
from selfright.sim import copter, rover
from selfright.sim.autopilot.levers import UNTOUCHED, Levers
from selfright.sim.body.airframe import MAX_MOTORS
from selfright.sim.clock import STRETCH_TICKS, TICK_S
from selfright.sim.flight import SimulatedFlight, prepare, until_over
from selfright.sim.scenario import Scenario, step_of
from selfright.trials import link
from selfright.trials.link import TICKS
from selfright.trials.scores import Scores, score
from selfright.vehicle import pid_piper, recovery
from selfright.vehicle.action import Action, why_given_up
from selfright.vehicle.sampling.sample import Sample

FIRST_TICK = 110  # the method starts 3 s before arming, as it does in the flight's log
_BEFORE_BOOT = TICKS - 1  # so that each of the guard's ticks ends on a whole tenth of a second


class Method(NamedTuple):
    """Any object with these two will do, such as a module."""

    start: Callable[[], Any]
    step: Callable[[Any, Any, Sample], tuple[Any, Any]]  # (params, state, sample) -> (state, Action)


UNGUARDED = Method(lambda: (), lambda params, state, sample: (state, Action()))
_OURS = {UNGUARDED.step: "unguarded", recovery.step: "default", pid_piper.step: "pid_piper"}


@dataclass(frozen=True, eq=False)
class Trial:
    """One mission. The arrays have a row for each of the guard's ticks."""

    scores: Scores
    outcome: str  # one line for people
    time_s: Array = field(repr=False)
    position_m: Array = field(repr=False)  # the truth: north, east and down from home
    velocity_mps: Array = field(repr=False)
    attitude_rad: Array = field(repr=False)
    origin_m: Array = field(repr=False)  # the first fix: take it from `position_m` to get the guard's frame
    actions: Action = field(repr=False)
    samples: Sample | None = field(repr=False)  # what the method was given; with `keep_logs` only
    flight: SimulatedFlight | None = field(repr=False)  # at 50 Hz, to write a tlog of; the same


class _Loop(NamedTuple):
    vehicle: Any
    link: link.Link
    levers: Levers
    guard: Any


def fly_guarded(
    flights: Iterable[Mapping[str, Any]], method: Any = None, params: Any = None, *, keep_logs: bool = False
) -> list[Trial]:
    """Each flight is a mapping of `simulate`'s arguments. With no method, nothing guards them."""
    return list(trials(flights, method, params, keep_logs=keep_logs))


def trials(
    flights: Iterable[Mapping[str, Any]], method: Any = None, params: Any = None, *, keep_logs: bool = False
) -> Iterator[Trial]:
    """As `fly_guarded`, one at a time. On a processor that beats `vmap`, which runs both sides of every branch."""
    method, params = (method, jax.device_put(params)) if method else (UNGUARDED, None)
    for choices in flights:
        attacks, scenario = prepare(**choices)
        logged, samples, actions, origin_m = _fly(scenario, method, params)
        flight, truth = SimulatedFlight(attacks, scenario, logged), logged.truth
        ticks = slice(FIRST_TICK, None, TICKS)
        time_s = flight.time_s[ticks]
        yield Trial(
            score(flight, time_s, actions.alarm),
            _outcome(flight, time_s, actions),
            time_s,
            truth.position_m[ticks].copy(),
            truth.velocity_mps[ticks].copy(),
            to_euler(truth.attitude[ticks]),
            origin_m,
            actions,
            samples if keep_logs else None,
            flight if keep_logs else None,
        )


def _outcome(flight: SimulatedFlight, time_s: Array, actions: Action) -> str:
    asked = np.flatnonzero(actions.give_up & (time_s <= flight.end_s))
    if not asked.size:
        return flight.outcome
    why = why_given_up(Action(*(part[asked[0]] for part in actions)), flight.scenario.vehicle == "rover")
    return f"{flight.outcome}; at {time_s[asked[0]]:.0f} s, {why}"


def _like(tree: Any, model: Any) -> Any:
    return jax.tree.map(lambda leaf, like: jnp.asarray(leaf, jnp.result_type(like)), tree, model)


def _stretch(
    guard_step: Callable[..., Any], setup: copter.Setup, params: Any, fitted: Array, loop: _Loop, inputs: copter.Inputs
) -> Any:
    step, is_rover = step_of(loop.vehicle), isinstance(loop.vehicle, rover.State)

    def decide(guard: Any, sample: Sample) -> tuple[Any, Action]:
        return _like(guard_step(params, guard, sample), (guard, Action()))

    def guard_tick(loop: _Loop, inputs: copter.Inputs) -> tuple[_Loop, Any]:
        moved, logged = jax.lax.scan(lambda *each: step(setup, *each, loop.levers), loop.vehicle, inputs)
        seen = logged.telemetry._replace(outputs=jnp.where(fitted, logged.telemetry.outputs, np.nan))
        heard, sample = link.listen(loop.link, seen, inputs.tick, is_rover)
        sample = sample._replace(restart=inputs.tick[-1] == FIRST_TICK)
        started = inputs.tick[-1] >= FIRST_TICK
        guard, action = jax.lax.cond(started, decide, lambda same, _: (same, Action()), loop.guard, sample)
        return _Loop(moved, heard, link.pull(action, heard), guard), (logged, sample, action)

    return jax.lax.scan(guard_tick, loop, inputs)


@cache
def _program(guard_step: Callable[..., Any], structure: Any, ticks: int) -> Callable[..., Any]:
    """One for each structure of the loop and length of a stretch. Only our own methods' are kept between runs."""

    def stretch(*arguments: Any) -> Any:
        return _stretch(guard_step, *arguments)

    if guard_step not in _OURS:
        enable_cache()
        return jax.jit(stretch, compiler_options=QUICK_TO_COMPILE)
    stretch.__name__ = f"stretch_{_OURS[guard_step]}"
    loop = jax.tree.unflatten(structure, range(structure.num_leaves))
    return Program(stretch, (loop, (copter.SAMPLE, Sample(*Sample._fields), Action())), also=(sim, vehicle))


class Stretches:
    """Flies one scenario with one method, so many ticks at a time."""

    def __init__(self, scenario: Scenario, method: Any, params: Any, ticks: int) -> None:
        self.start, self._scenario, self._ticks = at_boot(scenario, method), scenario, ticks
        self._program = _program(method.step, jax.tree.structure(self.start), ticks)
        self._fixed = jax.device_put((scenario.setup, params, fitted(scenario)))

    def fly(self, loop: _Loop, first: int) -> tuple[_Loop, tuple[copter.Logged, Sample, Action]]:
        """From that tick on. The arrays have a row for each of the guard's ticks."""
        loop, outputs = self._program(*self._fixed, loop, stretch_of(self._scenario, first, self._ticks))
        return loop, jax.tree.map(np.asarray, outputs)


def fitted(scenario: Scenario) -> Array:
    return np.arange(MAX_MOTORS) < scenario.motors


def at_boot(scenario: Scenario, method: Any) -> _Loop:
    early = scenario.start.navigator._replace(phase_s=np.float32(-_BEFORE_BOOT * TICK_S))
    guard = jax.tree.map(lambda leaf: np.asarray(leaf, jnp.result_type(leaf)), method.start())
    return _Loop(scenario.start._replace(navigator=early), link.connect(), UNTOUCHED, guard)


def guard_ticks(first: int, count: int) -> Array:
    """That many of the simulator's ticks, with a row for each of the guard's."""
    return np.arange(first, first + count, dtype=np.int32).reshape(-1, TICKS) - _BEFORE_BOOT


def stretch_of(scenario: Scenario, first: int, count: int) -> copter.Inputs:
    ticks = guard_ticks(first, count)
    return jax.tree.map(lambda rows: rows.take(ticks, axis=0, mode="clip"), scenario.inputs)._replace(tick=ticks)


def _fly(scenario: Scenario, method: Any, params: Any) -> tuple[copter.Logged, Sample, Action, Array]:
    stretches = Stretches(scenario, method, params, STRETCH_TICKS)
    loop = stretches.start

    def flown() -> Iterator[tuple[copter.Logged, Sample, Action]]:
        nonlocal loop
        for first in range(0, len(scenario.inputs.tick), STRETCH_TICKS):
            loop, outputs = stretches.fly(loop, first)
            yield outputs

    (logged, samples, actions), end = until_over(flown())
    logged = jax.tree.map(lambda rows: rows.reshape(-1, *rows.shape[2:])[_BEFORE_BOOT:end], logged)
    samples, actions = jax.tree.map(lambda rows: rows[FIRST_TICK // TICKS : end // TICKS], (samples, actions))
    return logged, samples, actions, np.asarray(loop.link.origin_m)
