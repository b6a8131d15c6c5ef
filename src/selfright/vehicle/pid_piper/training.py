"""Trains PID-Piper on ordinary flights: 80% of them for the network, and the rest for its inputs and threshold."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from selfright.core.arrays import Array
from selfright.core.chunks import replay
from selfright.core.errors import InputError
from selfright.core.inputs.recording import Floats
from selfright.core.rotation import wrap
from selfright.vehicle.pid_piper import features, monitor, selection, thresholds
from selfright.vehicle.pid_piper.monitor import PidPiper
from selfright.vehicle.pid_piper.network import (
    OUTPUTS,
    PAST_S,
    Cells,
    Network,
    Weights,
    answer,
    blank_cells,
    gate,
    new_weights,
    remember,
)
from selfright.vehicle.sampling.sample import TICK_S, Sample, ticks
from selfright.vehicle.twin.airframe import TrainingFlight
from selfright.vehicle.twin.fitting import Mask, lagged

STEPS = 1200
# A log holds the targets after the autopilot has smoothed them. Commanded as they are, they come too late to damp.
LEAD = ticks(0.5)
FEED_FORWARD = ~features.among("last output")
_ERRORS = features.among("way to go", "position error", "velocity error", "acceleration")
_DAMPING = features.among("velocity error", "acceleration")
# What the paper's own pruning kept, and what the copy needs to damp its loop.
_KEPT = features.among("target", "way to go", "position variance", "attitude", "gyro") | _DAMPING
# The other inputs mostly follow from the controller's output. A copy that sees them sharply repeats the vehicle's
# last move and never learns to steer, so a copter's are blurred in training.
_CAUSES = features.TARGET | _ERRORS
_BLUR = 2.0  # standard deviations of the input
_MAX_STRETCH = 12.0
_MIN_SCALE = np.where(_ERRORS, 1, 1e-4).astype(np.float32)  # m, m/s and m/s2
# A gate that shuts on the damping opens the loop, and the vehicle runs away.
_MIN_CHANGE = _MIN_SCALE * np.where(_DAMPING, 3, 0.5).astype(np.float32)
_NONE, _LEANS = np.zeros(OUTPUTS, bool), np.array([True, True, False] * 2)
_HELD_OUT = 0.2
_MIN_S = 30.0
_BATCH, _WINDOW, _WARM_UP = 24, ticks(6), ticks(1)
_RATE = 6e-3
_NOISE_ROWS = 1000  # drawn once, which is quicker
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


class Dataset(NamedTuple):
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


def dataset_of(flights: Sequence[TrainingFlight], seed: int) -> Dataset:
    samples = Sample(*map(np.concatenate, zip(*(each.flight.samples for each in flights), strict=True)))
    rover = flights[0].flight.recording.machine == "rover"
    needed = [samples.position[:, :2], samples.velocity[:, :2], samples.attitude]
    known = np.isfinite(np.hstack([*needed, samples.position_target[:, :2] if rover else samples.attitude_target])).all(
        axis=1
    )
    # Take-off and landing too, since the monitor watches them; nothing after a fault.
    healthy = np.concatenate([_until_last(each.usable) for each in flights])
    usable = healthy & known & samples.armed & (rover | ~samples.landed)
    if flights[0].flight.recording.machine not in ("copter", "rover") or usable.sum() < ticks(_MIN_S):
        raise InputError(
            f"{flights[0].flight.recording.source}: PID-Piper needs {_MIN_S:.0f} s of a copter's or a rover's "
            "position, velocity and attitude, with a copter's attitude targets or a rover's position targets; "
            "log those, or use the default method"
        )
    flight = np.repeat(np.arange(len(flights)), [len(each.flight) for each in flights])
    numbers = np.random.default_rng(seed).permutation(np.unique(flight[usable]))
    held_out = np.isin(flight, numbers[: max(round(_HELD_OUT * len(numbers)), 1)])
    if (usable & ~held_out).sum() < usable.sum() / 3:  # one flight, or nearly
        held_out = np.cumsum(usable) > (1 - _HELD_OUT) * usable.sum()
    return Dataset(samples, inputs_of(samples), usable & ~held_out, usable & held_out)


def _until_last(mask: Mask) -> Mask:
    return np.logical_or.accumulate(mask[::-1])[::-1]


class _Batch(NamedTuple):
    present: Array
    stretch: Array
    noise: Array
    y: Array
    weight: Array


def _loss(weights: Weights, network: Network, batch: _Batch) -> Array:
    network = network._replace(weights=weights)

    def tick(cells: Cells, row: tuple[Array, Array]) -> tuple[Cells, Array]:
        cells, x = gate(network, cells, row[0])
        return remember(network, cells, x * batch.stretch + row[1])

    x = jax.lax.scan(tick, blank_cells(_BATCH), (batch.present, batch.noise))[1]
    errors = optax.huber_loss((answer(network, x) - batch.y) / network.output_scale, delta=0.1)
    return jnp.mean((errors * batch.weight)[_WARM_UP:])


@jax.jit
def _improve(network: Network, moments: Any, batch: _Batch, rate: Array) -> tuple[Network, Any]:
    updates, moments = _ADAM.update(jax.grad(_loss)(network.weights, network, batch), moments)
    return network._replace(weights=jax.tree.map(lambda w, u: w - rate * u, network.weights, updates)), moments


def _batches(dataset: Dataset, y: Floats, linear: Mask, random: np.random.Generator) -> Iterator[_Batch]:
    """Windows of flight. In each, the errors and the `linear` outputs are stretched by one factor, of either sign.

    Clean flights stay within centimetres of their route, and a recovery starts metres from it.
    """
    blur = (random.normal(0, _BLUR, (_NOISE_ROWS, _BATCH, len(_CAUSES))) * ~_CAUSES * linear.any()).astype(np.float32)
    ends = np.flatnonzero(dataset.fitted)
    while True:
        rows = np.maximum(random.choice(ends, _BATCH) + np.arange(1 - _WINDOW, 1)[:, None], 0)
        factor = random.choice([-1, 1], (_BATCH, 1)) * _MAX_STRETCH ** random.random((_BATCH, 1))
        factor = np.where(linear.any(), factor, 1).astype(np.float32)
        gain = np.where(linear, factor, 1)
        weight = dataset.fitted[rows, None] / np.sqrt(np.abs(gain))
        noise = blur[random.integers(_NOISE_ROWS, size=_WINDOW)]
        yield _Batch(dataset.present[rows], np.where(_ERRORS, factor, 1), noise, y[rows] * gain, weight)


def train(
    dataset: Dataset,
    y: Floats,
    candidates: Mask,
    seed: int,
    *,
    linear: Mask = _NONE,
    prune: bool = True,
    steps: int = STEPS,
) -> Network:
    """A network from those candidate inputs to `y`. `prune` is the paper's feature engineering.

    `linear` marks the outputs that are in proportion to the errors of position, velocity and acceleration.
    """
    fitted, random = dataset.fitted, np.random.default_rng(seed)
    y = np.pad(np.nan_to_num(y), ((0, 0), (0, OUTPUTS - y.shape[1]))).astype(np.float32)
    X = dataset.present.astype(np.float64)
    used = candidates & (X[fitted].std(axis=0) > 1e-6)
    if prune:
        used = selection.selected(X, y, fitted, dataset.held_out, selection.pruned(X[fitted], used, _KEPT), _KEPT)
    present, change = dataset.present[fitted], (X - lagged(X, PAST_S))[fitted].astype(np.float32)
    scale, usual_change = np.maximum(present.std(axis=0), _MIN_SCALE), np.maximum(change.std(axis=0), _MIN_CHANGE)
    network = Network(new_weights(random), used, present.mean(axis=0) * ~_ERRORS, scale, usual_change)
    output_scale = y[fitted].std(axis=0) * np.where(linear, np.float32(_MAX_STRETCH / 2), 1) + 1e-4
    network = network._replace(output_centre=y[fitted].mean(axis=0), output_scale=output_scale)
    moments = _ADAM.init(network.weights)
    for done, batch in zip(np.arange(steps) / steps, _batches(dataset, y, linear, random), strict=False):
        network, moments = _improve(network, moments, batch, np.float32(_RATE * np.cos(np.pi / 2 * done) ** 2))
    return jax.device_get(network)


def _lesson(piper: PidPiper, _: None, sample: Sample) -> tuple[None, Array]:
    return None, monitor.training_target(piper, sample)


def _ahead(y: Floats, samples: Sample, is_rover: Array) -> Floats:
    """What to command now for the logged targets to come about. It is turned to the present heading."""
    later = np.minimum(np.arange(len(y)) + LEAD, len(y) - 1)
    turn = wrap(samples.attitude[later, 2] - samples.attitude[:, 2])
    ahead = np.column_stack([*features.turned(y[later].T, -turn), y[later, 2] + turn])
    return np.where(np.isfinite(ahead) & ~is_rover, ahead, y)


def _missions(mask: Mask) -> list[Array]:
    rows = np.flatnonzero(mask)
    return np.split(rows, np.flatnonzero(np.diff(rows) > ticks(2)) + 1)


def learn_pid_piper(
    flights: Sequence[TrainingFlight], seed: int = 0, false_alarms: float | None = None, steps: int = STEPS
) -> tuple[PidPiper, tuple[str, ...]]:
    """The method's parameters, and sentences on what it learned."""
    dataset = dataset_of(flights, seed)
    piper = PidPiper(np.True_, np.bool_(flights[0].flight.recording.machine == "rover"))
    y = replay(_lesson, piper, None, dataset.samples)
    y = np.hstack([y, _ahead(y, dataset.samples, piper.is_rover)]) - np.tile(monitor.lean_of(piper, dataset.present), 2)
    piper = piper._replace(network=train(dataset, y, FEED_FORWARD, seed, linear=_LEANS & ~piper.is_rover, steps=steps))
    seen = replay(monitor.watch, piper, monitor.start(), dataset.samples)
    bias, threshold, errors = np.ones(3, np.float32), np.ones(3, np.float32), {}
    axes = (2,) if piper.is_rover else (0, 1, 2)
    for axis in axes:
        controller, copy = seen.controller_rad[:, axis], seen.copy_rad[:, axis]
        gap, watched = np.abs(wrap(controller - copy)), np.isfinite(controller)
        held_out, every = (_missions(rows & watched) for rows in (dataset.held_out, dataset.held_out | dataset.fitted))
        turns = {each[0]: np.unwrap(controller[each]) - controller[each] for each in held_out}
        pairs = [(controller[each] + turns[each[0]], copy[each] + turns[each[0]]) for each in held_out]
        threshold[axis] = thresholds.threshold(pairs)
        rate = false_alarms and false_alarms / len(axes)
        bias[axis] = thresholds.bias([gap[each] for each in every], threshold[axis], rate, len(flights))
        errors[axis] = gap[dataset.held_out & watched].mean()
    piper = piper._replace(bias_rad=bias, threshold_rad=threshold)
    return piper, tuple(_describe(piper, errors, dataset.held_out.sum() * TICK_S))


def _describe(piper: PidPiper, errors_rad: dict[int, float], held_out_s: float) -> Iterator[str]:
    used = [name.replace(":", "") for name, on in zip(features.NAMES, piper.network.used, strict=True) if on]
    yield f"PID-Piper reads {len(used)} of {FEED_FORWARD.sum()} inputs: {', '.join(used)}."
    axes = "; ".join(
        f"{monitor.AXES[axis]} {np.degrees(error):.2f}°, {np.degrees(piper.bias_rad[axis]):.2f}° "
        f"and {np.degrees(piper.threshold_rad[axis]):.0f}°"
        for axis, error in errors_rad.items()
    )
    yield f"Its mean error, bias and threshold, from {held_out_s:.0f} s held out: {axes}."
