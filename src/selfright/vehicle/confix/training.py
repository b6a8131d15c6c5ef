"""Trains the predictor and sets its threshold, on flights of the twin under many settings."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from selfright.core.arrays import Array
from selfright.core.compilation import enable_cache
from selfright.core.errors import InputError
from selfright.core.parameter_names import canonical
from selfright.core.rotation import from_euler, to_rotvec
from selfright.vehicle import tuning
from selfright.vehicle.confix import predictor
from selfright.vehicle.confix.predictor import CHANNELS, HISTORY, SEGMENT, SENSED, SHAPES, ConFix
from selfright.vehicle.confix.ranges import RANGES, as_shares
from selfright.vehicle.sampling.sample import ACCEL, GYRO, TICK_S
from selfright.vehicle.tuning.learned import Learned
from selfright.vehicle.twin.airframe import TrainingFlight

SETTINGS = 400  # flights of the twin, of 40 s each
STEPS, BATCH = 1200, 128
DROPOUT = 0.1  # the paper's
HELD_OUT = 0.1  # the same
LEARNING_RATE = 5e-3
ASTRAY_M, OVERTURNED_RAD = 10.0, np.radians(80)  # either dates an incident of the twin's
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


class Segments(NamedTuple):
    entries: Array  # (segments, SEGMENT, SENSED)
    shares: Array  # (segments, MOST): the configuration of each


def learn_confix(model: Learned, flights: Sequence[TrainingFlight], seed: int) -> tuple[ConFix, tuple[str, ...]]:
    """`model` is the default one of these flights. Also gives sentences on how it went."""
    source, autopilot, random = flights[0].flight.recording.source, model.autopilot, np.random.default_rng(seed)
    logged = _logged(flights, autopilot) if model.machine == "copter" and autopilot in RANGES else None
    if logged is None or not len(logged.entries) or not model.twin.copter.known:
        raise InputError(
            f"{source}: ConFix needs an ArduPilot or PX4 multicopter, with its attitude, IMU and motors logged at "
            "10 Hz; log those, or use the default method"
        )
    stable, unstable, sound = _flown(model, random)
    if not len(stable.entries) or not len(unstable.entries):
        raise InputError(
            f"{source}: the twin flew {sound} of {SETTINGS} settings without incident, and ConFix needs both kinds; "
            "learn from flights with more manoeuvres, or use the default method"
        )
    stable = Segments(*map(np.concatenate, zip(stable, logged, strict=True)))
    held_out = np.arange(len(stable.entries)) // 10 % round(1 / HELD_OUT) == 0  # in runs, as neighbours are alike
    history = HISTORY[autopilot]
    confix = _train(Segments(*(part[~held_out] for part in stable)), history, random)
    tested = Segments(*(part[held_out] for part in stable))
    calm, upset = (predictor.deviations(confix, *each, history) for each in (tested, unstable))
    # The paper takes means, but a few flights that tumble would lift those above nearly every other incident.
    usual = [np.median(predictor.trend(d, history)) for d in (calm, upset)]
    threshold = np.float32(np.mean(usual))
    unchanged = np.linalg.norm(predictor.windows(tested.entries, history)[1], axis=-1)
    return confix._replace(known=np.True_, threshold=threshold), (
        f"ConFix: the twin flew {sound} of {SETTINGS} settings without incident. On held-out stable flight the "
        f"predictor is off by {calm.mean():.3f} a tick, and a guess of no change by {unchanged.mean():.3f}.",
        f"Its deviation trend is typically {usual[0]:.2f} when stable and {usual[1]:.2f} before an incident, so the "
        f"threshold is {threshold:.2f}.",
    )


def draw_setting(autopilot: str, count: int, random: np.random.Generator) -> dict[str, float]:
    """That many of the paper's parameters, each anywhere in its range."""
    ranges = RANGES[autopilot]
    names = random.choice(list(ranges), count, replace=False).tolist()
    return {name: float(f"{random.uniform(*ranges[name]):.4g}") for name in names}


def _cut(entries: Array) -> Array:
    return entries[: len(entries) // SEGMENT * SEGMENT].reshape(-1, SEGMENT, SENSED)


def _gathered(parts: Sequence[tuple[Array, Array]]) -> Segments:
    """From each flight's segments and its one configuration. Segments with gaps are left out."""
    entries = np.concatenate([segments for segments, _ in parts] or [np.zeros((0, SEGMENT, SENSED))])
    shares = np.repeat([shares for _, shares in parts], [len(segments) for segments, _ in parts], axis=0)
    whole = np.isfinite(entries).all(axis=(1, 2))
    return Segments(entries[whole], shares[whole])


def _logged(flights: Sequence[TrainingFlight], autopilot: str) -> Segments:
    parts = []
    for each in flights:
        samples = each.flight.samples
        entries = predictor.entries(samples.attitude, samples.readings[:, GYRO, 0], samples.readings[:, ACCEL, 0])
        entries[~each.usable[1:]] = np.nan
        parts.append((_cut(entries), as_shares(autopilot, canonical(each.flight.recording.parameters))))
    return _gathered(parts)


def _flown(model: Learned, random: np.random.Generator) -> tuple[Segments, Segments, int]:
    """The segments of flights with no incident, the last before each incident, and how many flights had none."""
    autopilot, stable, unstable = model.autopilot, [], []
    own: Mapping[str, float] = {name: each.default for name, each in tuning.judged(autopilot, "copter").items()}
    own = {**own, **canonical(model.parameters)}
    # Most change few, since hardly any setting of many is stable.
    counts = np.geomspace(1, len(RANGES[autopilot]), SETTINGS).round().astype(int)
    settings = [draw_setting(autopilot, count, random) for count in random.permutation(counts)]
    flown = tuning.fly(model, autopilot, "copter", settings, seed=int(random.integers(2**31)))
    for n, setting in enumerate(settings):
        attitude = np.asarray(flown.attitude_rad[n], float)
        entries, shares = _as_sampled(attitude, flown.accel_mps2[n]), as_shares(autopilot, {**own, **setting})
        if flown.incident[n] is None:
            stable.append((_cut(entries), shares))
            continue
        lost = ~((flown.off_path_m[n] < ASTRAY_M) & (np.abs(attitude[:, :2]).max(axis=1) < OVERTURNED_RAD))
        end = max(int(np.argmax(lost)) if lost.any() else len(entries), SEGMENT)
        unstable.append((entries[None, end - SEGMENT : end], shares))
    return _gathered(stable), _gathered(unstable), len(stable)


def _as_sampled(attitude_rad: Array, accel_mps2: Array) -> Array:
    """The twin's instants as a `Sample` would have them: its gyro and accelerometer are means over the tick."""
    turned = from_euler(attitude_rad)
    gyro = to_rotvec(turned[:-1].swapaxes(1, 2) @ turned[1:]) / TICK_S
    means = (np.vstack([each[:1], each]) for each in (gyro, (accel_mps2[:-1] + accel_mps2[1:]) / 2))
    return predictor.entries(attitude_rad, *means)


def _train(stable: Segments, history: int, random: np.random.Generator) -> ConFix:
    enable_cache()
    past, followed = predictor.windows(stable.entries, history)
    weights = {
        name: np.vstack([random.normal(0, rows**-0.5, (rows, columns)), np.zeros(columns)]).astype(np.float32)
        for name, (rows, columns) in SHAPES.items()
    }
    weights["output"] *= 0  # it starts as the guess of no change
    scales = past.mean(axis=(0, 1, 2)), past.std(axis=(0, 1, 2)) + 1e-3, followed.std(axis=(0, 1)) + 1e-4
    confix, moments = ConFix(np.False_, weights, *scales), _ADAM.init(weights)
    for step in range(STEPS):
        segments, ticks = (random.integers(size, size=BATCH) for size in followed.shape[:2])
        kept = (random.random((BATCH, CHANNELS), np.float32) > DROPOUT) / np.float32(1 - DROPOUT)
        batch = past[segments, ticks], stable.shares[segments], kept, followed[segments, ticks]
        rate = np.float32(LEARNING_RATE * (1 + np.cos(np.pi * step / STEPS)) / 2)
        confix, moments = _improve(confix, moments, batch, rate)
    return jax.tree.map(np.asarray, confix)


@jax.jit
def _improve(confix: ConFix, moments: Any, batch: tuple[Array, ...], rate: Array) -> tuple[ConFix, Any]:
    *given, followed = batch

    def loss(weights: Any) -> Array:
        errors = (predictor.forecast(confix._replace(weights=weights), *given) - followed) / confix.step_scale
        return jnp.mean(optax.huber_loss(errors))

    updates, moments = _ADAM.update(jax.grad(loss)(confix.weights), moments)
    return confix._replace(weights=jax.tree.map(lambda w, u: w - rate * u, confix.weights, updates)), moments
