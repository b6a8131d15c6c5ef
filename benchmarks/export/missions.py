"""Simulated missions with the C in the loop, from raw readings to the autopilot's levers, and Python's beside it."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback
from jax.flatten_util import ravel_pytree

from benchmarks.export import native
from selfright.core.arrays import Array
from selfright.core.compilation import QUICK_TO_COMPILE, enable_cache
from selfright.core.rotation import to_euler, wrap
from selfright.export.compiler import flat
from selfright.export.methods import commands_of
from selfright.export.signals import Command, Readings, blank, fields
from selfright.sim.autopilot.levers import UNTOUCHED, Levers
from selfright.sim.autopilot.navigator import WAITING, is_armed, is_flying
from selfright.sim.clock import STRETCH_TICKS
from selfright.sim.flight import SimulatedFlight, is_over, prepare
from selfright.sim.mavlink import telemetry
from selfright.sim.scenario import VEHICLES
from selfright.trials import link, loop
from selfright.trials.link import TICKS
from selfright.trials.scores import Scores, score
from selfright.vehicle.action import Action
from selfright.vehicle.model import Model
from selfright.vehicle.sampling.sample import ACCEL, AUTOMATIC, BARO, COMPASS, FIX_3D, GYRO, PILOTED

_NOTHING = blank(Readings, np.nan)
_running: list[native.Running] = []  # the compiled loop is kept, so it finds the program here


class Mission(NamedTuple):
    scores: Scores
    rows: Readings  # for each of the simulator's ticks
    commands: Command


def _readings(seen: Any, tick: Array, fitted: Array, rover: bool) -> Readings:
    sensors, estimate = seen.readings, seen.estimate
    told = {
        "gyro_new": [True, True],
        "gyro_radps": sensors.gyro_radps,
        "accel_new": [True, True],
        "accel_mps2": sensors.accel_mps2,
        "compass_new": [True, True],
        "compass_gauss": sensors.compass_gauss,
        "baro_new": [tick % TICKS == 0] * 2,
        "baro_m": sensors.baro_m[:, 0] + telemetry.HOME[2],
        "gps_new": [sensors.gps_new & (tick >= 0)],
        "gps_fix": [jnp.where(sensors.gps_fix, FIX_3D, 1)],
        "gps_position_m": sensors.gps[:, :3],
        "gps_velocity_mps": sensors.gps[:, 3:].at[:, 2].set(np.nan),  # as in the logs that were learned from
        "outputs": jnp.where(fitted, seen.outputs, np.nan),
        "attitude_rad": to_euler(estimate.attitude),
        "position_m": estimate.position_m,
        "velocity_mps": estimate.velocity_mps,
        "position_target_m": seen.setpoint_m[: 2 if rover else 3],
    }
    readings = _NOTHING._replace(
        **{name: jnp.asarray(getattr(_NOTHING, name)).at[: len(x)].set(jnp.asarray(x)) for name, x in told.items()},
        gps_accuracy_m=telemetry.CLAIMED_ACCURACY[0],
        gps_speed_accuracy_mps=telemetry.CLAIMED_ACCURACY[1],
        mode=jnp.where(seen.phase == WAITING, PILOTED, AUTOMATIC),
        armed=is_armed(seen.phase),
    )
    if rover:
        return readings
    return readings._replace(
        throttle=seen.throttle, attitude_target_rad=wrap(seen.target_rad), landed=~is_flying(seen.phase)
    )


def _levers(command: Command) -> Levers:
    offsets = jnp.asarray(Action().offsets).at[BARO, 0].set(command.baro_offset_m)
    offsets = offsets.at[GYRO].set(command.gyro_offset_radps).at[ACCEL].set(command.accel_offset_mps2)
    alike = {name: part for name, part in command._asdict().items() if name in Action._fields}
    action = Action(**alike, offsets=offsets.at[COMPASS].set(command.compass_offset_gauss))
    return link.pull(action, link.connect()._replace(origin_m=np.zeros(3, np.float32)))


@cache
def _program(machine: str) -> Any:
    idle, to_command = ravel_pytree(blank(Command, 0))
    ends = np.cumsum([part.size for part in _NOTHING])

    def call(values: Array) -> Array:
        parts = zip(np.split(np.asarray(values), ends), _NOTHING, strict=False)
        return flat(_running[-1].step(Readings(*(part.reshape(like.shape) for part, like in parts))))

    def stretch(setup: Any, fitted: Array, state: Any, inputs: Any) -> Any:
        def tick(state: Any, inputs: Any) -> Any:
            vehicle, logged = VEHICLES[machine].step(setup, state[0], inputs, state[1])
            readings = _readings(logged.telemetry, inputs.tick, fitted, machine == "rover")
            values = jnp.concat([jnp.ravel(jnp.asarray(part, np.float32)) for part in readings])
            command = to_command(io_callback(call, idle, values, ordered=True))
            return (vehicle, _levers(command)), (logged, readings, command)

        return jax.lax.scan(tick, state, jax.tree.map(lambda rows: rows.reshape(-1, *rows.shape[2:]), inputs))

    return jax.jit(stretch, compiler_options=QUICK_TO_COMPILE)


def fly(program: Path, flight: Mapping[str, Any]) -> Mission:
    """`flight` is the arguments of `simulate`."""
    enable_cache()
    attacks, scenario = prepare(**flight)
    state, stretches = (loop.at_boot(scenario, loop.UNGUARDED).vehicle, UNTOUCHED), []
    with native.Running(program) as running:
        _running.append(running)
        for first in range(0, len(scenario.inputs.tick), STRETCH_TICKS):
            inputs = loop.stretch_of(scenario, first, STRETCH_TICKS)
            state, outputs = _program(scenario.vehicle)(scenario.setup, loop.fitted(scenario), state, inputs)
            stretches.append(jax.tree.map(np.asarray, outputs))
            if is_over(stretches[-1][0]).any():
                break
        _running.pop()
    logged, rows, commands = jax.tree.map(lambda *parts: np.concatenate(parts), *stretches)
    flown = SimulatedFlight(attacks, scenario, jax.tree.map(lambda column: column[TICKS - 1 :], logged))
    return Mission(score(flown, flown.time_s, commands.alarm[TICKS - 1 :]), rows, commands)


def differences(model: Model, rows: Readings, commands: Command) -> dict[str, float]:
    """Against Python on the same readings: for a number the largest gap, for anything else the ticks that differ."""
    in_c = Command(*(part[2 * TICKS - 2 :: TICKS] for part in commands))  # just before the next tick ends
    in_python, found = commands_of(model, rows, TICKS), {}
    for (name, field), ours, theirs in zip(fields(Command).items(), in_c, in_python, strict=True):
        theirs = theirs[: len(ours)]
        if field.dtype != "float32":
            found[name] = float((ours != theirs).reshape(len(ours), -1).any(axis=1).sum())
        else:
            found[name] = float(np.abs(wrap(ours - theirs) if name == "targets" else ours - theirs).max())
    return found
