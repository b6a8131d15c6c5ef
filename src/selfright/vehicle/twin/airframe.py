"""Identifies a copter's or a rover's response to its outputs from ordinary flights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.core.rotation import GRAVITY_MPS2, from_euler
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import ACCEL, BARO, GPS_VELOCITY, GYRO, MAX_MOTORS, SLOW_IMU_S, TICK_S, ticks
from selfright.vehicle.twin import Copter, Rover, specific_force, thrust_curve, turn_rate, wrench
from selfright.vehicle.twin.fitting import (
    Mask,
    band,
    bend,
    explained,
    filled,
    lagged,
    robust_fit,
    shrunk,
    smoothed,
    usual_level,
)
from selfright.vehicle.twin.frames import possible_layouts

MIN_FLIGHT_S = 5.0  # of steady flight, for a fit
_EARLY_S = 10.0  # the start of a flight, which is taken to be healthy
_MOTOR_LAGS_S = (0.0, 0.02, 0.04, 0.07, 0.1, 0.15, 0.22, 0.3)
_ROVER_LAGS_S = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
_USUAL_DRAG_PS = 0.15  # a guess between large slow frames and small fast ones, kept when a flight only hovers
_USUAL_TORQUE_RADPS2 = np.array([150.0, 150.0, 15.0])  # the same, for one that hardly manoeuvres


@dataclass(frozen=True)
class TrainingFlight:
    """One flight's signals with their gaps filled, and the ticks of it that may be learned from."""

    flight: Flight
    usable: Mask
    attitude: Floats  # body to world, as the autopilot had it
    velocity_mps: Floats
    rate_radps: Floats
    force_mps2: Floats
    outputs: Floats
    has_gps: bool

    @property
    def inertial(self) -> Mask:
        """The usable ticks with an IMU that is fast enough to integrate, and outputs to explain it by."""
        samples = self.flight.samples
        fast = smoothed((samples.interval_s[:, GYRO, 0] < SLOW_IMU_S) * 1.0, 2) > 0.8
        return self.usable & fast & np.isfinite(samples.readings[:, ACCEL, 0, 0] + samples.attitude[:, 0])

    @property
    def driven(self) -> Mask:
        return self.inertial & np.isfinite(self.flight.samples.outputs[:, 0])


def training_flight(flight: Flight, until_s: float = np.inf) -> TrainingFlight:
    samples = flight.samples
    attitude = from_euler(filled(np.unwrap(_bridged_angles(samples.attitude), axis=0)))
    outputs = filled(samples.outputs.astype(np.float64))
    velocity = flight.channel(GPS_VELOCITY)
    has_gps = bool(np.isfinite(velocity[:, 0]).any())
    if np.isnan(velocity[:, 2]).all():  # telemetry has no vertical GPS speed
        height = smoothed(filled(flight.channel(BARO))[:, 0], 1.5)
        velocity[:, 2] = -np.diff(height, prepend=height[:1]) / TICK_S
    usable = samples.armed & ~samples.restart & (flight.time_s < until_s)
    if flight.recording.machine != "rover":
        usable &= ~samples.landed & (attitude[:, 2, 2] > 0.6)
    if flight.recording.machine == "copter":
        effort = outputs.max(axis=1) if np.any(outputs) else filled(samples.throttle[:, None].astype(np.float64))[:, 0]
        effort = smoothed(effort, 1)
        # Without a land detector, idling on the ground must be told from flight by the outputs.
        if (working := usable & (effort > (0 if "landed" in flight.recording.signals else 0.25))).any():
            usable &= effort > 0.7 * np.percentile(effort[working][: ticks(_EARLY_S)], 75)
    rate, force = filled(flight.channel(GYRO)), filled(flight.channel(ACCEL))
    return TrainingFlight(flight, shrunk(usable, 1.5), attitude, filled(velocity), rate, force, outputs, has_gps)


def _bridged_angles(angles: Floats) -> Floats:
    """Gaps take the last angle, because a straight line would cross the wrap."""
    known = np.isfinite(angles).all(axis=1)
    return np.nan_to_num(angles[np.maximum.accumulate(np.where(known, np.arange(len(angles)), np.argmax(known)))])


def _pooled(parts: Sequence[Floats], examples: Sequence[TrainingFlight]) -> Floats:
    return np.concatenate([part[example.driven] for part, example in zip(parts, examples, strict=True)])


def _enough(examples: Sequence[TrainingFlight]) -> list[TrainingFlight]:
    return [example for example in examples if example.driven.sum() >= ticks(MIN_FLIGHT_S)]


def _to_body(example: TrainingFlight, vectors: Floats) -> Floats:
    return np.einsum("tji,tj->ti", example.attitude, vectors)


def motor_count(flight: Flight) -> int:
    return int(np.isfinite(flight.samples.outputs).any(axis=0).sum()) if flight.recording.machine == "copter" else 0


@dataclass(frozen=True)
class AirframeFit:
    """The airframe, what it leaves unexplained of each flight's motion rows, and its share of variance explained."""

    copter: Copter
    rover: Rover
    residuals: dict[int, Floats]  # by id() of the experience
    quality: dict[str, float]


def hover_thrust(example: TrainingFlight) -> float:
    """From the start of the flight, before a fault has had time to move it. NaN with too little flight."""
    upward = thrust_curve(example.outputs).sum(axis=1) / max(motor_count(example.flight), 1) * example.attitude[:, 2, 2]
    return float(np.median(upward[example.driven][: ticks(_EARLY_S)])) if _enough([example]) else np.nan


def fit_copter(examples: Sequence[TrainingFlight]) -> AirframeFit:
    examples = _enough(examples)
    if not examples or (count := motor_count(examples[0].flight)) < 3:
        return AirframeFit(Copter(), Rover(), {}, {})
    copter = Copter(known=np.True_, motors=1.0 * (np.arange(MAX_MOTORS) < count))
    thrusts = [thrust_curve(example.outputs) for example in examples]
    copter = copter._replace(hover=np.maximum(np.median([hover_thrust(example) for example in examples]), 0.01))
    copter, turning_quality = _fit_torque(copter, examples, thrusts)
    drag_ps, airspeeds, drag_quality = _fit_drag(examples)
    collective = [lagged(wrench(copter, thrust), float(copter.lag_s))[:, 0] for thrust in thrusts]

    features = [
        np.stack([thrust, air[:, 2], np.sum(air[:, :2] ** 2, axis=1)], axis=1)
        for thrust, air in zip(collective, airspeeds, strict=True)
    ]
    lift = _pooled([band(-example.force_mps2[:, 2], 0.3, 6) for example in examples], examples)
    proportional = GRAVITY_MPS2 / copter.hover
    (gain, sink, forward), left = robust_fit(
        _pooled([band(feature, 0.3, 6) for feature in features], examples),
        lift,
        prior=np.array([proportional, _USUAL_DRAG_PS, 0]),
        prior_spread=np.array([0.3 * proportional, 0.2, 0.01]),
    )
    # The autopilot answers every gust with thrust, which drags the fitted gain down: hold it near the physical one.
    copter = copter._replace(
        thrust_mps2=np.clip(gain, 0.75 * proportional, 1.25 * proportional),
        drag_ps=np.array([*drag_ps, max(sink, 0)]),
        lift_pm=forward,
    )
    residuals = {
        id(example): np.pad(example.force_mps2 - specific_force(copter, thrust, air), ((0, 0), (0, 1)))
        for example, thrust, air in zip(examples, collective, airspeeds, strict=True)
    }
    return AirframeFit(copter, Rover(), residuals, {"thrust": explained(lift, left)} | drag_quality | turning_quality)


def _fit_drag(examples: Sequence[TrainingFlight]) -> tuple[Floats, list[Floats], dict[str, float]]:
    """Level drag, with each flight's wind as two more unknowns. Also gives each flight's air speed."""
    tracked = [example for example in examples if example.has_gps]
    if not tracked:
        return np.full(2, _USUAL_DRAG_PS), [0 * example.velocity_mps for example in examples], {}
    rows, forces = [], []
    for number, example in enumerate(tracked):
        X = np.zeros((len(example.usable), 2, 1 + 2 * len(tracked)))
        X[:, :, 0] = -_to_body(example, example.velocity_mps)[:, :2]
        X[:, :, 1 + 2 * number : 3 + 2 * number] = example.attitude[:, :2, :2].transpose(0, 2, 1)
        rows.append(band(X.reshape(len(X), -1), 0.5, 15)[example.driven].reshape(-1, X.shape[2]))
        forces.append(band(example.force_mps2[:, :2], 0.5, 15)[example.driven].ravel())
    winds = np.zeros(2 * len(tracked))
    force = np.concatenate(forces)
    fitted, left = robust_fit(np.vstack(rows), force, np.r_[_USUAL_DRAG_PS, winds], np.r_[0.2, winds + 1.5])
    drag_ps = max(fitted[0], 0.02)
    wind_mps = dict(zip(map(id, tracked), np.clip(fitted[1:].reshape(-1, 2) / drag_ps, -15, 15), strict=True))
    airspeeds = [_to_body(each, each.velocity_mps - np.r_[wind_mps.get(id(each), (0, 0)), 0]) for each in examples]
    return np.full(2, drag_ps), airspeeds, {"drag": explained(force, left)}


def _without_oscillation(example: TrainingFlight) -> TrainingFlight:
    """A lasting oscillation would outweigh every manoeuvre in a fit, and a false one would be learned as true."""
    energy = np.sum(
        band(example.rate_radps, 0.1, 0.7) ** 2 + np.nan_to_num(example.flight.samples.spread[:, GYRO, 0]), axis=1
    )
    shaking = smoothed(1.0 * (energy > 6 * np.median(energy[example.driven][: ticks(2 * _EARLY_S)])), 5) > 0.6
    rest = replace(example, usable=example.usable & shrunk(~shaking, 1.5))
    return rest if _enough([rest]) else example


def _correlation(one: Floats, other: Floats) -> Floats:
    return np.sum(one * other, axis=0) / np.sqrt(np.sum(one**2, axis=0) * np.sum(other**2, axis=0) + 1e-12)


def _target_history(example: TrainingFlight) -> Floats:
    """(ticks, 3, taps): the angular acceleration that was asked for, from a tick ahead to half a second before."""
    target = np.unwrap(_bridged_angles(example.flight.samples.attitude_target.astype(np.float64)), axis=0)
    asked = band(np.nan_to_num(bend(target, 1)), 0.1, 1.5)
    return np.stack([np.roll(asked, delay, axis=0) for delay in range(-1, ticks(0.5) + 1)], axis=2)


def _fit_torque(
    copter: Copter, examples: Sequence[TrainingFlight], thrusts: list[Floats]
) -> tuple[Copter, dict[str, float]]:
    """The layout and the lag under which differential thrust best explains the changes of rate."""
    count = int(copter.motors.sum())
    examples = [_without_oscillation(example) for example in examples]
    spin_ups = [np.diff(example.rate_radps, axis=0, append=example.rate_radps[-1:]) / TICK_S for example in examples]
    spin_up = _pooled([band(each, 0.1, 1.5) for each in spin_ups], examples)

    def torques(layout: Floats, lag_s: float) -> Floats:
        parts = [lagged(thrust[:, :count] @ layout.T / count, lag_s) for thrust in thrusts]
        between_ticks = [(part + np.vstack([part[1:], part[-1:]])) / 2 for part in parts]
        return _pooled([band(part, 0.1, 1.5) for part in between_ticks], examples)

    # Much of the torque only answers gusts and noise. What followed from a change of target shows the true gain.
    targets = _pooled([_target_history(example) for example in examples], examples)
    projections = [np.linalg.pinv(targets[:, axis]) for axis in range(3)]

    def commanded(values: Floats) -> Floats:
        parts = [targets[:, axis] @ (projections[axis] @ values[:, axis]) for axis in range(3)]
        return np.where(targets.any(axis=(0, 2)), np.stack(parts, axis=1), values)  # an axis may never be commanded

    def agreement(torque: Floats) -> Floats:
        return (_correlation(torque, spin_up) + _correlation(commanded(torque), commanded(spin_up))) / 2

    layouts = possible_layouts(count, examples[0].flight.recording.parameters)
    if not layouts:
        return copter._replace(lag_s=np.float64(0.05)), {}
    # The commonest layout stands unless another fits clearly better.
    merits = [agreement(torques(layout, 0.04)).sum() - 0.15 * (i > 0) for i, layout in enumerate(layouts)]
    layout = layouts[int(np.argmax(merits))]
    lag_s = max(_MOTOR_LAGS_S, key=lambda lag_s: agreement(torques(layout, lag_s))[:2].sum())
    torque = torques(layout, lag_s)
    ratio = np.sqrt(np.sum(commanded(spin_up) ** 2, axis=0) / (np.sum(commanded(torque) ** 2, axis=0) + 1e-12))
    fitted = agreement(torque) > 0.25
    copter = copter._replace(
        layout=np.pad(layout, ((0, 0), (0, MAX_MOTORS - count))),
        lag_s=np.float64(lag_s),
        torque_radps2=np.where(fitted, ratio, _USUAL_TORQUE_RADPS2),
        torque_fitted=fitted,
    )
    trims, noises = [], []
    for thrust, each, example in zip(thrusts, spin_ups, examples, strict=True):
        surplus = (lagged(wrench(copter, thrust), lag_s)[:, 1:] - each / copter.torque_radps2) / copter.hover
        trims.append(np.median(surplus[example.driven][: ticks(2 * _EARLY_S)], axis=0))
        noises.append(usual_level(bend(smoothed(surplus, 1), ticks(2)), example.driven) / np.sqrt(6))
    copter = copter._replace(trim=np.median(trims, axis=0), torque_noise=np.max(noises, axis=0))
    return copter, dict(
        zip(("roll", "pitch", "yaw"), (_correlation(torque, spin_up).clip(0) ** 2).tolist(), strict=True)
    )


def fit_rover(examples: Sequence[TrainingFlight]) -> AirframeFit:
    examples = [example for example in _enough(examples) if example.has_gps]
    if not examples:
        return AirframeFit(Copter(), Rover(), {}, {})

    def best_lag(
        column: int, factors: list[Floats], targets: list[Floats], spread: Floats
    ) -> tuple[float, Floats, float]:
        target = _pooled([band(each, 0.3, 20) for each in targets], examples)
        fits = []
        for lag_s in _ROVER_LAGS_S:
            parts = [lagged(each.outputs[:, [column]], lag_s) * by for each, by in zip(examples, factors, strict=True)]
            X = _pooled([band(part, 0.3, 20) for part in parts], examples)
            coefficients, left = robust_fit(X, target, 0 * spread, spread)
            fits.append((np.abs(left).mean(), lag_s, coefficients, explained(target, left)))
        return min(fits, key=lambda fit: fit[0])[1:]

    # Not the velocity along the nose: a fault in the heading would spoil that.
    speeds = [
        np.hypot(*example.velocity_mps[:, :2].T) * np.where(smoothed(example.outputs[:, 1], 4) < -0.02, -1, 1)
        for example in examples
    ]
    ones = [np.ones((len(speed), 1)) for speed in speeds]
    speed_lag_s, (top_speed,), speed_quality = best_lag(1, ones, speeds, np.array([20.0]))
    levers = [np.column_stack([speed, one]) for speed, one in zip(speeds, ones, strict=True)]
    rates = [example.rate_radps[:, 2] for example in examples]
    turn_lag_s, (turn, pivot), turn_quality = best_lag(0, levers, rates, np.array([2.0, 3.0]))
    rover = Rover(np.True_, top_speed, np.float64(speed_lag_s), turn, pivot, np.float64(turn_lag_s))
    residuals = {}
    for example, speed, rate in zip(examples, speeds, rates, strict=True):
        driven = top_speed * lagged(example.outputs[:, [1]], speed_lag_s)[:, 0]
        steered = turn_rate(rover, lagged(example.outputs[:, [0]], turn_lag_s)[:, 0], speed)
        slip = _to_body(example, example.velocity_mps * [1, 1, 0])[:, 1:]
        residuals[id(example)] = np.column_stack([speed - driven, slip, rate - steered])
    return AirframeFit(Copter(), rover, residuals, {"speed": speed_quality, "steering": turn_quality})
