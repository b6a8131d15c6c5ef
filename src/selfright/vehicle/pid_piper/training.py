"""Trains PID-Piper on ordinary flights: 80% of them for the network, and the rest for its inputs and thresholds."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from selfright.core.errors import InputError
from selfright.core.recording import Floats
from selfright.core.rotation import Array
from selfright.vehicle.airframe import Experience
from selfright.vehicle.chunks import replay
from selfright.vehicle.fitting import Mask, lagged
from selfright.vehicle.pid_piper import features, monitor, selection, thresholds
from selfright.vehicle.pid_piper.monitor import PidPiper
from selfright.vehicle.pid_piper.network import (
    OUTPUTS,
    PAST_S,
    Network,
    Weights,
    answer,
    blank_cells,
    new_weights,
    remember,
)
from selfright.vehicle.sample import TICK_S, Sample, ticks

STEPS = 1200
FEED_FORWARD = ~features.among("last output")
# What the paper's own pruning kept. Chosen by error alone, the copy leans on the acceleration, and then cannot fly.
_KEPT = features.among("target", "way to go", "velocity error", "position variance", "attitude", "gyro")
_HELD_OUT = 0.2
_LEAST_S = 30.0
_BATCH, _WINDOW, _WARM_UP = 24, ticks(6), ticks(1)
_RATE = 6e-3
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


class Course(NamedTuple):
    """Flights end to end."""

    samples: Sample
    present: Floats
    fitted: Mask
    held_out: Mask


def _remembered(_: None, memory: features.Memory, sample: Sample) -> tuple[features.Memory, Array]:
    memory = features.step(memory, sample)
    return memory, memory.present


def inputs_of(samples: Sample) -> Floats:
    return replay(_remembered, None, features.start(), samples)


def course_of(flights: Sequence[Experience], seed: int) -> Course:
    samples = Sample(*map(np.concatenate, zip(*(each.flight.samples for each in flights), strict=True)))
    rover = flights[0].flight.recording.machine == "rover"
    needed = [samples.position[:, :2], samples.velocity[:, :2], samples.attitude]
    known = np.isfinite(np.hstack([*needed, samples.position_target[:, :2] if rover else samples.attitude_target])).all(
        axis=1
    )
    # Take-off and landing too, since the monitor watches them; nothing after a fault.
    healthy = np.concatenate([_until_last(each.usable) for each in flights])
    usable = healthy & known & samples.armed & (rover | ~samples.landed)
    if flights[0].flight.recording.machine not in ("copter", "rover") or usable.sum() < ticks(_LEAST_S):
        raise InputError(
            f"{flights[0].flight.recording.source}: PID-Piper needs {_LEAST_S:.0f} s of a copter's or a rover's "
            "position, velocity and attitude, with a copter's attitude targets or a rover's position targets; "
            "log those, or use the default method"
        )
    flight = np.repeat(np.arange(len(flights)), [len(each.flight) for each in flights])
    numbers = np.random.default_rng(seed).permutation(np.unique(flight[usable]))
    held_out = np.isin(flight, numbers[: max(round(_HELD_OUT * len(numbers)), 1)])
    if (usable & ~held_out).sum() < usable.sum() / 3:  # one flight, or nearly
        held_out = np.cumsum(usable) > (1 - _HELD_OUT) * usable.sum()
    return Course(samples, inputs_of(samples), usable & ~held_out, usable & held_out)


def _until_last(mask: Mask) -> Mask:
    return np.logical_or.accumulate(mask[::-1])[::-1]


def _loss(weights: Weights, network: Network, batch: tuple[Array, ...]) -> Array:
    present, y, counted = batch
    network = network._replace(weights=weights)
    x = jax.lax.scan(partial(remember, network), blank_cells(_BATCH), present)[1]
    errors = optax.huber_loss((answer(network, x) - y) / network.output_scale, delta=0.1)
    return jnp.mean((errors * counted[..., None])[_WARM_UP:])


@jax.jit
def _improve(network: Network, moments: Any, batch: tuple[Array, ...], rate: Array) -> tuple[Network, Any]:
    updates, moments = _ADAM.update(jax.grad(_loss)(network.weights, network, batch), moments)
    return network._replace(weights=jax.tree.map(lambda w, u: w - rate * u, network.weights, updates)), moments


def train(course: Course, y: Floats, candidates: Mask, seed: int, *, prune: bool = True, steps: int = STEPS) -> Network:
    """A network from those candidate inputs to `y`. `prune` is the paper's feature engineering."""
    fitted, random = course.fitted, np.random.default_rng(seed)
    y = np.pad(np.nan_to_num(y), ((0, 0), (0, OUTPUTS - y.shape[1]))).astype(np.float32)
    X = course.present.astype(np.float64)
    used = candidates & (X[fitted].std(axis=0) > 1e-6)
    if prune:
        used = selection.selected(X, y, fitted, course.held_out, selection.pruned(X[fitted], used, _KEPT), _KEPT)
    present, change = course.present[fitted], (X - lagged(X, PAST_S))[fitted].astype(np.float32)
    scales = (values.std(axis=0) + 1e-4 for values in (present, change))
    network = Network(new_weights(random), used, present.mean(axis=0), *scales)
    network = network._replace(output_centre=y[fitted].mean(axis=0), output_scale=y[fitted].std(axis=0) + 1e-4)
    moments = _ADAM.init(network.weights)
    for done in np.arange(steps) / steps:
        rows = np.maximum(random.choice(np.flatnonzero(fitted), _BATCH) + np.arange(1 - _WINDOW, 1)[:, None], 0)
        batch = course.present[rows], y[rows], fitted[rows]
        network, moments = _improve(network, moments, batch, np.float32(_RATE * np.cos(np.pi / 2 * done) ** 2))
    return jax.device_get(network)


def _lesson(piper: PidPiper, _: None, sample: Sample) -> tuple[None, Array]:
    return None, monitor.lesson(piper, sample)


def learn_pid_piper(
    flights: Sequence[Experience], seed: int = 0, false_alarms: float | None = None, steps: int = STEPS
) -> tuple[PidPiper, tuple[str, ...]]:
    """The method's parameters, and sentences on what it learned."""
    course = course_of(flights, seed)
    piper = PidPiper(np.True_, np.bool_(flights[0].flight.recording.machine == "rover"))
    y = replay(_lesson, piper, None, course.samples)
    piper = piper._replace(network=train(course, y, FEED_FORWARD, seed, steps=steps))
    seen = replay(monitor.watch, piper, monitor.start(), course.samples)
    bias, threshold, errors = np.ones(3, np.float32), np.ones(3, np.float32), {}
    axes = (2,) if piper.is_rover else (0, 1, 2)
    for axis in axes:
        controller, copy = seen.controller_rad[:, axis], seen.copy_rad[:, axis]
        rows = np.flatnonzero(course.held_out & np.isfinite(controller))
        missions = np.split(rows, np.flatnonzero(np.diff(rows) > ticks(2)) + 1)
        turns = [np.unwrap(controller[each]) - controller[each] for each in missions]
        pairs = [(controller[each] + turn, copy[each] + turn) for each, turn in zip(missions, turns, strict=True)]
        bias[axis], threshold[axis] = thresholds.calibrate(pairs, false_alarms and false_alarms / len(axes))
        errors[axis] = np.abs(controller - copy)[rows].mean()
    piper = piper._replace(bias_rad=bias, threshold_rad=threshold)
    return piper, tuple(_describe(piper, errors, course.held_out.sum() * TICK_S))


def _describe(piper: PidPiper, errors_rad: dict[int, float], held_out_s: float) -> Iterator[str]:
    used = [name.replace(":", "") for name, on in zip(features.NAMES, piper.network.used, strict=True) if on]
    yield f"PID-Piper reads {len(used)} of {FEED_FORWARD.sum()} inputs: {', '.join(used)}."
    axes = "; ".join(
        f"{monitor.AXES[axis]} {np.degrees(error):.2f}°, {np.degrees(piper.bias_rad[axis]):.2f}° "
        f"and {np.degrees(piper.threshold_rad[axis]):.0f}°"
        for axis, error in errors_rad.items()
    )
    yield f"Its mean error, bias and threshold, from {held_out_s:.0f} s held out: {axes}."
