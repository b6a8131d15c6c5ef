"""Each method's step with a `Command` for its answer, and the same run in Python that the C must repeat."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.chunks import replay
from selfright.export import gathering
from selfright.export.signals import Command, Readings
from selfright.vehicle import pid_piper, recovery
from selfright.vehicle.action import Action
from selfright.vehicle.drivers.packed import PackedRecovery
from selfright.vehicle.model import Model
from selfright.vehicle.monitors.arbitration import WATCHES
from selfright.vehicle.sampling import from_loop
from selfright.vehicle.sampling.sample import ACCEL, BARO, COMPASS, GYRO, TICK_S, Sample


class Method(NamedTuple):
    name: str
    step: Callable[[Any, Any, Sample], tuple[Any, Command]]
    params: Any
    start: Any


def method_of(model: Model) -> Method:
    if model.method == "pid-piper":
        return Method("pid-piper", _pid_piper, model.pid_piper, pid_piper.start())
    return Method("default", _default, (model.twin, model.pilot), recovery.start())


def _default(params: Any, state: recovery.Recovery, sample: Sample) -> tuple[recovery.Recovery, Command]:
    state, action = recovery.step(params, state, sample)
    return state, _command(action, state.guard.verdict.form > 0)


def _pid_piper(params: Any, state: Any, sample: Sample) -> tuple[Any, Command]:
    state, action = pid_piper.step(params, state, sample)
    return state, _command(action, jnp.zeros(len(WATCHES), bool))


def _command(action: Action, fault: Array) -> Command:
    return Command(
        **{name: part for name, part in action._asdict().items() if name in Command._fields},
        gyro_offset_radps=action.offsets[..., GYRO, :],
        accel_offset_mps2=action.offsets[..., ACCEL, :],
        compass_offset_gauss=action.offsets[..., COMPASS, :],
        baro_offset_m=action.offsets[..., BARO, 0],
        fault=fault,
    )


def _tick(_: None, heard: from_loop.Heard, given: tuple[Readings, Array]) -> tuple[from_loop.Heard, Sample]:
    rows, restart = given
    elapsed_s = TICK_S / len(rows.armed)
    heard, _ = jax.lax.scan(lambda heard, row: (gathering.hear(heard, row, elapsed_s), None), heard, rows)
    return gathering.close(heard, jax.tree.map(lambda column: column[-1], rows), restart)


def samples_of(rows: Readings, each_tick: int) -> Sample:
    """Of evenly spaced calls, the first of which comes one interval after a call that told nothing."""
    count = len(rows.armed) // each_tick
    ticks = jax.tree.map(lambda column: column[: count * each_tick].reshape(count, each_tick, *column.shape[1:]), rows)
    return replay(_tick, None, from_loop.start(), (ticks, np.arange(count) == 0))


def commands_of(model: Model, rows: Readings, each_tick: int) -> Command:
    """By the programs that Python runs anyway, so the default's answers are those that `watch` would get."""
    samples = samples_of(rows, each_tick)
    if model.method == "pid-piper":
        actions = replay(pid_piper.step, model.pid_piper, pid_piper.start(), samples)
        return _command(actions, np.zeros((len(actions.alarm), len(WATCHES)), bool))
    guard = PackedRecovery(model.twin, model.pilot)
    answers = map(guard.step, map(Sample._make, zip(*samples, strict=True)))
    commands = [_command(answer.action, answer.evidence.verdict.form > 0) for answer in answers]
    return Command(*map(np.stack, zip(*commands, strict=True)))
