"""Fits the feed-forward pilot to ordinary flights, and measures it against the autopilot."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import jax
import numpy as np

from selfright.core.arrays import Array
from selfright.core.chunks import in_chunks
from selfright.core.compilation import Program
from selfright.core.inputs.recording import Floats
from selfright.core.rotation import wrap
from selfright.vehicle import pilot as flying
from selfright.vehicle.pilot import Pilot, State, to_acceleration
from selfright.vehicle.pilot.reference import TAPS, Guidance
from selfright.vehicle.sampling.sample import TICK_S, Sample, ticks
from selfright.vehicle.twin.airframe import MIN_FLIGHT_S, TrainingFlight
from selfright.vehicle.twin.fitting import Mask, robust_fit

FREE_S = 20.0
_MAX_TICKS = ticks(1200)  # of flight to fit on: a handful of numbers needs no more
_CRUISE_MPS = 0.5  # slower than this, a log shows no cruising speed
_USUAL_CRUISE_MPS = 2.0  # for logs that only hover: slow enough for any copter
# In the order of `TERMS`. The bounds keep the loop stable whatever the logs say.
_USUAL_GAINS = np.array([0.7, 0.2, 0.3, 0.4, 0.8])
GAIN_BOUNDS = np.array([[0.6, 0.0, 0.0, 0.35, 0.75], [1.1, 0.5, 0.4, 0.5, 1.1]])


class Flown(NamedTuple):
    """The pilot beside the autopilot, tick by tick."""

    targets: Array
    terms: Array
    wind_mps2: Array
    run_mps: Array  # the runner's velocity
    to_waypoint: Array


def _shadow_chunk(pilot: Pilot, state: State, inputs: tuple[Sample, Array]) -> tuple[State, Flown]:
    def step(state: State, tick: tuple[Sample, Array]) -> tuple[State, Flown]:
        sample, trust = tick
        state, targets = flying.step(pilot, state, sample, sample.position, sample.velocity, sample.attitude, trust)
        route = state.route
        return state, Flown(
            targets, state.terms, state.wind_mps2, route.strides[0] * route.cruise_mps, route.to_waypoint
        )

    return jax.lax.scan(step, state, inputs)


_program = Program(_shadow_chunk, (flying.start(), Flown(*range(len(Flown._fields)))))


def shadow(pilot: Pilot, samples: Sample, trusted: Mask) -> Flown:
    """Runs the pilot on the autopilot's own state, without letting it fly."""
    return in_chunks(_program, pilot, flying.start(), (samples, trusted))


def errors_deg(pilot: Pilot, samples: Sample, flying_ticks: Mask) -> Floats:
    """The absolute errors of roll, pitch and yaw on those ticks, each from a run that was free for up to `FREE_S`.

    Two runs take turns to be trusted, so that every tick is judged once, and none while it is trusted.
    """
    odd = np.cumsum(flying_ticks) // ticks(FREE_S) % 2 == 1
    first, second = (shadow(pilot, samples, ~(flying_ticks & free)).targets for free in (odd, ~odd))
    errors = wrap(np.where(odd[:, None], first, second) - samples.attitude_target)
    return np.degrees(np.abs(errors[flying_ticks]))


def mean_error_deg(pilot: Pilot, flights: Sequence[Sample]) -> tuple[float, float]:
    """Over roll and pitch, in the air: the pilot running free, and a level attitude for comparison."""
    pairs = []
    for samples in flights:
        judged = samples.armed & ~samples.landed & np.isfinite(samples.attitude_target[:, :2]).all(axis=1)
        level = np.degrees(np.abs(samples.attitude_target[judged, :2]))
        pairs.append(np.stack([errors_deg(pilot, samples, judged)[:, :2], level]))
    own, level = np.concatenate(pairs, axis=1).mean(axis=(1, 2))
    return float(own), float(level)


def learn_pilot(flights: Sequence[TrainingFlight]) -> Pilot:
    """Blank unless the logs are a copter's or a rover's, with the autopilot's own position and velocity."""
    machine = flights[0].flight.recording.machine
    parts, room = [], _MAX_TICKS
    for each in reversed(flights):
        samples = each.flight.samples
        usable = each.usable & np.isfinite(samples.position[:, 0] + samples.velocity[:, 0] + samples.attitude[:, 0])
        if room > 0 and usable.sum() >= ticks(MIN_FLIGHT_S):
            stop = np.flatnonzero(usable)[:room][-1] + 1
            parts.append(Sample(*(part[:stop] for part in samples))._replace(armed=usable[:stop]))
            room -= usable.sum()
    if machine not in ("copter", "rover") or not parts:
        return Pilot()
    pilot = Pilot(np.True_, np.bool_(machine == "rover"), Guidance(_smoothing(2.5, 1.0), _cruising_speeds(parts)))
    pilot = pilot._replace(gains=_USUAL_GAINS.astype(np.float32))
    if machine == "rover":
        return pilot
    samples = Sample(*map(np.concatenate, zip(*parts, strict=True)))
    usable, trusted = samples.armed, np.ones(len(samples.armed), bool)
    flown = shadow(pilot, samples, trusted)
    if (on_legs := usable & flown.to_waypoint).sum() >= ticks(MIN_FLIGHT_S):
        pilot = pilot._replace(guidance=pilot.guidance._replace(smoothing=_fit_smoothing(flown, samples, on_legs)))
        flown = shadow(pilot, samples, trusted)
    told = usable & np.isfinite(samples.attitude_target).all(axis=1)
    guided = told & np.isfinite(samples.position_target[:, 0])
    X = flown.terms[guided].transpose(0, 2, 1).reshape(-1, len(_USUAL_GAINS))
    y = (to_acceleration(samples.attitude_target[guided]) - flown.wind_mps2[guided]).ravel()
    gains, spread = _USUAL_GAINS, np.full(len(_USUAL_GAINS), 0.3)
    for _ in range(3):  # a gain that meets its bound is held there, and the others are fitted again
        fit = robust_fit(X, y, gains, spread)[0]
        gains = np.clip(fit, *GAIN_BOUNDS)
        spread = np.where(gains == fit, spread, 1e-5)
    return pilot._replace(gains=gains.astype(np.float32), slew_radps=_slew(samples, guided))


def _cruising_speeds(flights: Sequence[Sample]) -> Array:
    speeds = [np.percentile(np.hypot(*each.velocity[each.armed, :2].T), 80) for each in flights]
    speeds = [speed for speed in speeds if speed > _CRUISE_MPS] or [_USUAL_CRUISE_MPS]
    return np.array([0.9 * min(speeds), 1.1 * max(speeds)], np.float32)


def _smoothing(speeding_s: float, easing_s: float, delay: int = 0) -> Array:
    """Two moving averages in a row, which bound the acceleration and the jerk."""
    weights = np.convolve(np.ones(ticks(speeding_s)), np.ones(ticks(easing_s)))
    weights = np.pad(weights, (delay, TAPS))[: TAPS - 2]  # two zeros at the end, for its differences
    return np.pad(weights / weights.sum(), (0, 2)).astype(np.float32)


def _fit_smoothing(flown: Flown, samples: Sample, usable: Mask) -> Array:
    """The one that best turns the runner's velocity into the vehicle's."""
    history = np.lib.stride_tricks.sliding_window_view(np.pad(flown.run_mps, ((TAPS - 1, 0), (0, 0))), TAPS, axis=0)
    X, y = history[usable][..., ::-1].reshape(-1, TAPS).astype(np.float64), samples.velocity[usable, :2].ravel()
    shapes = product(np.arange(1, 3.6, 0.25), (0.5, 0.75, 1.0, 1.25), range(3))
    candidates = np.array([_smoothing(2.5, 1.0), *(_smoothing(*shape) for shape in shapes)])
    costs = np.sum(candidates @ (X.T @ X) * candidates, axis=1) - 2 * candidates @ (X.T @ y)
    return candidates[np.argmin(costs)]


def _slew(samples: Sample, usable: Mask) -> Array:
    """How fast the yaw target turns at most, if the vehicle faces the way that it goes."""
    north, east = samples.velocity[:, :2].T
    moving = usable & (np.hypot(north, east) > 2 * _CRUISE_MPS)
    yaw = samples.attitude_target[:, 2]
    if not moving.any() or np.median(np.abs(wrap(yaw - np.arctan2(east, north)))[moving]) > np.radians(20):
        return np.float32(0)
    rates = np.abs(wrap(yaw[5:] - yaw[:-5]))[usable[5:] & usable[:-5]] / (5 * TICK_S)
    return np.float32(np.clip(np.percentile(rates, 99.5) if len(rates) else 0, 0.3, 2))
